"""A driver for each HTTP client. Each is loaded only once its client is in use."""
