"""The proxy's upstream: its URL, the way to it, and the connections that are kept."""

import asyncio
import ipaddress
import zlib
from base64 import b64encode
from collections.abc import AsyncIterable, AsyncIterator
from functools import cache, partial
from time import monotonic
from urllib.request import getproxies, proxy_bypass

import httptools
import httpx2

from cutproof.guard.clients.runners import AsyncOpened, ClientErrors
from cutproof.guard.clients.signing import Signer
from cutproof.guard.dialects.facts import CannotJudge
from cutproof.guard.proxy.connection import Connection
from cutproof.guard.wire.encodings import decoder_for
from cutproof.guard.wire.headers import value_of
from cutproof.guard.wire.seam import Headers, Send

CONNECT_SECONDS = 10.0
KEEP_ALIVE_SECONDS = 5.0
MOST_IDLE_CONNECTIONS = 100

FAILURES = (OSError, httptools.HttpParserError, httptools.HttpParserUpgrade, zlib.error, CannotJudge)
"""What an upstream that is down, or whose reply is damaged, raises."""


class Upstream:
    """Raises `ValueError` if the URL is no plain HTTP or HTTPS one."""

    def __init__(self, url: str) -> None:
        self.url = parse_upstream(url)
        self._prefix = self.url.raw_path.rstrip(b"/")
        self._idle: list[tuple[float, Connection]] = []
        """Each with the time at which its last response ended."""
        proxy = environment_proxy(self.url.scheme, self.url.host)
        self._proxy = httpx2.Proxy(proxy) if proxy else None
        if self._proxy and self._proxy.url.scheme.startswith("socks"):
            raise ValueError("the environment names a SOCKS proxy; set HTTPS_PROXY to an HTTP one, or use install()")
        self._for_the_proxy: Headers = []
        if self._proxy and self._proxy.raw_auth:
            self._for_the_proxy.append((b"proxy-authorization", b"Basic " + b64encode(b":".join(self._proxy.raw_auth))))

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
        timeout: float | None = None,
        repeatable: bool = False,
    ) -> AsyncOpened:
        """Send a request. With no `timeout`, it waits for its response for as long as its client does."""
        if self._proxy and self.url.scheme == "http":
            target = b"http://" + self.url.netloc + target
            headers = headers + self._for_the_proxy
        kept = self._take_idle()
        while True:
            connection = kept or await asyncio.wait_for(self._connect(), CONNECT_SECONDS)
            try:
                head = await connection.request(method, target, headers, body, timeout)
            except BaseException as error:
                connection.writer.transport.abort()
                # An upstream may close an idle connection just as it is reused, which is no fault of the client's.
                if not (kept and repeatable and isinstance(error, ConnectionError)):
                    raise
                kept = None
            else:
                return AsyncOpened(head, connection.body(), partial(self._release, [connection]))

    async def aclose(self) -> None:
        while self._idle:
            self._idle.pop()[1].writer.transport.abort()

    def _take_idle(self) -> Connection | None:
        while self._idle:
            since, connection = self._idle.pop()
            if connection.is_reusable and monotonic() - since < KEEP_ALIVE_SECONDS:
                return connection
            connection.writer.transport.abort()
        return None

    async def _release(self, held: list[Connection]) -> None:
        """Keep or close the connection. It is in a list, so that a second call finds nothing to do."""
        while held:
            connection = held.pop()
            if connection.is_reusable and len(self._idle) < MOST_IDLE_CONNECTIONS:
                self._idle.append((monotonic(), connection))
            else:
                connection.writer.transport.abort()

    async def _connect(self) -> Connection:
        first = self._proxy.url if self._proxy else self.url
        tls = _tls() if first.scheme == "https" else None
        connection = Connection(*await asyncio.open_connection(first.host, first.port or (443 if tls else 80), ssl=tls))
        if self._proxy and self.url.scheme == "https":
            address = self.url.netloc if self.url.port else self.url.netloc + b":443"
            head = await connection.request("CONNECT", address, [(b"host", address), *self._for_the_proxy], b"", None)
            if head.status != 200:
                connection.writer.close()
                raise ConnectionRefusedError
            await connection.writer.start_tls(_tls(), server_hostname=self.url.host)
        return connection


class UpstreamDriver:
    """Sends the attempts of one guarded request."""

    errors = ClientErrors(sending=FAILURES, reading=FAILURES, closed=ConnectionAbortedError)

    def __init__(self, upstream: Upstream, method: str, target: bytes, signer: Signer | None, repeatable: bool) -> None:
        self._open = partial(upstream.open, method, target, repeatable=repeatable)
        self._sign = partial(signer.sign, method, target) if signer else None

    async def send(self, command: Send) -> AsyncOpened:
        headers = self._sign(command.headers, command.body) if self._sign else command.headers
        opened = await self._open(headers, command.body, timeout=command.read_timeout)
        if command.decode and value_of(opened.head.headers, b"content-encoding"):
            return opened._replace(chunks=_decoded(opened))
        return opened


async def _decoded(opened: AsyncOpened) -> AsyncIterator[bytes]:
    decode = decoder_for(opened.head.headers)
    async for chunk in opened.chunks:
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
