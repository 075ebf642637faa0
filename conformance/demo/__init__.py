"""The demo, and the loops that it compares."""
