"""Learns the shape of a real reply, from a file or a live endpoint, and keeps it as a scenario."""
