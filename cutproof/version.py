"""The release. It stands apart so that any layer may import it."""

__version__ = "0.3.0"
