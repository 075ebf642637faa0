"""The guard as a proxy: an ASGI app, the server around it, and one run of a program behind it."""

from cutproof.guard.proxy.app import GuardProxy, create_app

__all__ = ["GuardProxy", "create_app"]
