"""The proxy's connections to its upstream.

They are httpcore2's. httpx2's requests and responses on top of those would add a tenth to the proxy's time.
"""

import ipaddress
import ssl
import zlib
from collections.abc import AsyncIterable, AsyncIterator
from functools import cache, partial
from time import monotonic
from urllib.request import getproxies, proxy_bypass

import httpcore2
import httpx2

from cutproof.guard.clients.runners import AsyncOpened, ClientErrors
from cutproof.guard.clients.signing import Signer
from cutproof.guard.dialects.facts import CannotJudge
from cutproof.guard.proxy.sockets import AsyncioBackend
from cutproof.guard.wire.encodings import decoder_for
from cutproof.guard.wire.headers import value_of
from cutproof.guard.wire.seam import Head, Headers, Send

CONNECT_SECONDS = 10.0
KEEP_ALIVE_SECONDS = 5.0
MOST_IDLE_CONNECTIONS = 100

FAILURES = (
    *(httpcore2.TimeoutException, httpcore2.NetworkError, httpcore2.ProtocolError, httpcore2.ProxyError),
    *(ssl.SSLError, zlib.error, CannotJudge),
)
"""What an upstream that is down, or whose reply is damaged, raises."""
_CLOSED_UNDER_THE_REQUEST = (httpcore2.ReadError, httpcore2.WriteError, httpcore2.RemoteProtocolError)


class Upstream:
    """Raises `ValueError` if the URL is no plain HTTP or HTTPS one."""

    def __init__(self, url: str) -> None:
        self.url = parse_upstream(url)
        self.idle_until = 0.0
        """Until then, a connection may have been kept from an earlier request."""
        self._pools: dict[bool, httpcore2.AsyncConnectionPool] = {}
        """By whether each of its connections serves one request only."""
        self._prefix = self.url.raw_path.rstrip(b"/")

    def target(self, path: bytes, query: bytes) -> bytes:
        """The upstream's path and query for a client's. If both have `/v1`, it appears once."""
        prefix = self._prefix
        for start in range(len(prefix)):
            if path.startswith(prefix[start:] + b"/"):
                prefix = prefix[:start]
                break
        return prefix + path + (b"?" + query if query else b"")

    async def open(
        self,
        method: str,
        target: bytes,
        headers: Headers,
        body: bytes | AsyncIterable[bytes],
        *,
        read_timeout: float | None = None,
        fresh: bool = False,
    ) -> httpcore2.Response:
        """With no `read_timeout`, a request waits for as long as its client does. `fresh` takes a new connection."""
        url = httpcore2.URL(scheme=self.url.raw_scheme, host=self.url.raw_host, port=self.url.port, target=target)
        timeout = {"connect": CONNECT_SECONDS, "read": read_timeout}
        request = httpcore2.Request(method, url, headers=headers, content=body, extensions={"timeout": timeout})
        if fresh not in self._pools:
            self._pools[fresh] = self._new_pool(0 if fresh else MOST_IDLE_CONNECTIONS)
        return await self._pools[fresh].handle_async_request(request)

    async def release(self, response: httpcore2.Response) -> None:
        await response.aclose()
        self.idle_until = monotonic() + KEEP_ALIVE_SECONDS

    async def aclose(self) -> None:
        while self._pools:
            await self._pools.popitem()[1].aclose()

    def _new_pool(self, most_idle: int) -> httpcore2.AsyncConnectionPool:
        proxy = None
        proxy_url = environment_proxy(self.url.scheme, self.url.host)
        if proxy_url:
            parsed = httpx2.Proxy(proxy_url)
            proxy = httpcore2.Proxy(str(parsed.url), auth=parsed.raw_auth)
        return httpcore2.AsyncConnectionPool(
            # Loading the certificates is slow, and plain HTTP needs none.
            ssl_context=_tls() if self.url.scheme == "https" else None,
            proxy=proxy,
            network_backend=AsyncioBackend(),
            max_connections=None,
            max_keepalive_connections=most_idle,
            keepalive_expiry=KEEP_ALIVE_SECONDS,
        )


class UpstreamDriver:
    """Sends the attempts of one guarded request."""

    errors = ClientErrors(sending=FAILURES, reading=FAILURES, closed=httpcore2.ReadError)

    def __init__(self, upstream: Upstream, method: str, target: bytes, signer: Signer | None, repeatable: bool) -> None:
        self._upstream = upstream
        self._line = method, target
        self._signer = signer
        self._repeatable = repeatable

    async def send(self, command: Send) -> AsyncOpened:
        upstream = self._upstream
        headers = self._signer.sign(*self._line, command.headers, command.body) if self._signer else command.headers
        send = partial(upstream.open, *self._line, headers, command.body, read_timeout=command.read_timeout)
        may_be_stale = monotonic() < upstream.idle_until
        try:
            response = await send()
        except _CLOSED_UNDER_THE_REQUEST:
            # An upstream may close an idle connection just as it is reused, which a direct client would not have met.
            if not (may_be_stale and self._repeatable):
                raise
            response = await send(fresh=True)
        chunks: AsyncIterator[bytes] = response.aiter_stream()
        if command.decode and value_of(response.headers, b"content-encoding"):
            chunks = _decoded(chunks, response.headers)
        return AsyncOpened(Head(response.status, response.headers), chunks, partial(upstream.release, response))


async def _decoded(chunks: AsyncIterator[bytes], headers: Headers) -> AsyncIterator[bytes]:
    decode = decoder_for(headers)
    async for chunk in chunks:
        yield decode(chunk)


def parse_upstream(upstream: str) -> httpx2.URL:
    try:
        url = httpx2.URL(upstream)
    except (httpx2.InvalidURL, TypeError):
        url = httpx2.URL()
    # The URL is not quoted back, since it may hold a key.
    if url.scheme not in ("http", "https") or not url.host or "%" in url.host or not 0 < (url.port or 80) < 65536:
        raise ValueError("the upstream must be an http or https URL, such as https://api.openai.com")
    if url.userinfo or url.query or url.fragment:
        raise ValueError("the upstream URL takes no credentials, query or fragment; each client sends its own key")
    return url


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def environment_proxy(scheme: str, host: str) -> str | None:
    """The proxy that the environment names for a host. Plain HTTP on loopback is out of any proxy's reach."""
    if (scheme == "http" and is_loopback(host)) or proxy_bypass(host):
        return None
    proxies = getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"


_tls = cache(httpx2.create_ssl_context)
