"""The fake model: what it means to say, and where that is cut."""
