"""The loops that the demo compares."""
