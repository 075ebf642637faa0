"""All I/O with a provider: two runners that carry out the wire's commands, and `drivers` for the HTTP clients."""
