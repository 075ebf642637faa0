"""How a reply reaches a client: over a socket, or through respx."""
