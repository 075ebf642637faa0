"""Plays cases against a target, and sees what they do."""
