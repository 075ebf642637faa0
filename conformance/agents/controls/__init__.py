"""The runs with no fault, which show what an agent is and can do, and why one does not work."""
