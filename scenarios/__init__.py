"""The scenario format, its loader, and the built-in files."""
