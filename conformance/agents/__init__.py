"""`check`: the suite for agent loops."""
