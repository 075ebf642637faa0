"""Cutting a reply and going on with it, as both players do."""
