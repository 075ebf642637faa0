"""The guard between a client and a provider, with no I/O and no HTTP client. `seam` says how `clients` drives it."""
