"""One driver for each HTTP client. All I/O with a provider is here."""
