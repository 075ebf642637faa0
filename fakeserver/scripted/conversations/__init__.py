"""Which conversation a request is in. What kind of agent sent it is the business of `kinds`."""
