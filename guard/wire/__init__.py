"""The guard between a client and a provider. Only `driving`, `upstream` and `client` do I/O."""
