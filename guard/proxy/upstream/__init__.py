"""The proxy's own connections to its upstream."""
