"""Connections to the upstream, made as httpx2's own client would make them."""

import ssl
from functools import cache

import httpx2

from cutproof.guard.proxy.upstream.hosts import environment_proxy

KEEP_ALIVE_SECONDS = 5.0
MOST_IDLE_CONNECTIONS = 100


class Pool:
    """Its transport is built on first use. A bare transport does not read the proxy variables, so that is done here."""

    def __init__(self, upstream: httpx2.URL, *, keep_alive: bool = True) -> None:
        self._upstream = upstream
        self._limits = httpx2.Limits(
            max_connections=None,
            max_keepalive_connections=MOST_IDLE_CONNECTIONS if keep_alive else 0,
            keepalive_expiry=KEEP_ALIVE_SECONDS,
        )
        self._transport: httpx2.AsyncBaseTransport | None = None

    def transport(self) -> httpx2.AsyncBaseTransport:
        if self._transport is None:
            url = self._upstream
            # Loading the certificates is slow, and plain HTTP needs none.
            tls = _tls() if url.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            proxy = environment_proxy(url.scheme, url.host)
            self._transport = httpx2.AsyncHTTPTransport(verify=tls, proxy=proxy, limits=self._limits)
        return self._transport

    async def aclose(self) -> None:
        if transport := self._transport:
            self._transport = None
            await transport.aclose()


@cache
def _tls() -> ssl.SSLContext:
    return httpx2.create_ssl_context()
