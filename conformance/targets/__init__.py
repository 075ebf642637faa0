"""The things that can be checked, and how each is run."""
