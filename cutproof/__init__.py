"""Shows whether an agent survives a model reply that was cut off, and gives it the fix."""

__version__ = "0.1.0"
