"""Connections to providers, made as httpx2's own client would make them."""

import ssl
from collections.abc import Callable
from functools import cache
from threading import Lock
from typing import Generic, TypeVar

import httpx2

from cutproof.guard.proxy.upstream.hosts import environment_proxy

T = TypeVar("T")

KEEP_ALIVE_SECONDS = 5.0
MOST_IDLE_CONNECTIONS = 100


class Pools(Generic[T]):
    """A transport for each origin, built on first use.

    A client that is given a transport stops reading the proxy variables, so they are read here.
    """

    def __init__(self, build: Callable[..., T], *, keep_alive: bool = True) -> None:
        self._build = build
        self._limits = httpx2.Limits(
            max_connections=None,
            max_keepalive_connections=MOST_IDLE_CONNECTIONS if keep_alive else 0,
            keepalive_expiry=KEEP_ALIVE_SECONDS,
        )
        self._pools: dict[tuple[bytes, bytes], T] = {}
        self._lock = Lock()

    def get(self, url: httpx2.URL) -> T:
        key = url.raw_scheme, url.raw_host
        with self._lock:
            if key not in self._pools:
                # Loading the certificates is slow, and plain HTTP needs none.
                tls = _tls() if url.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
                proxy = environment_proxy(url.scheme, url.host)
                self._pools[key] = self._build(verify=tls, proxy=proxy, limits=self._limits)
            return self._pools[key]

    def drain(self) -> list[T]:
        with self._lock:
            pools, self._pools = self._pools, {}
        return list(pools.values())


@cache
def _tls() -> ssl.SSLContext:
    return httpx2.create_ssl_context()
