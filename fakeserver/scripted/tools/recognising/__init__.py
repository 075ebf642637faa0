"""Tells what one of the agent's tools is for, by its name, its description and its parameters."""
