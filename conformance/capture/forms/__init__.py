"""The forms in which people keep a reply: archives, cassettes, terminal output and SDK dumps."""
