"""Calls that travel in the text of a reply: how an agent's prompt describes them, and how they are written."""
