"""Turns a capture into wire events that hold its layout and none of its content."""
