"""The structured answer that a request asks for, and where it can be cut."""
