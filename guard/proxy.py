"""The guard as a proxy: an ASGI app that talks to one upstream and to nothing else."""

from collections.abc import AsyncIterator, Awaitable, Callable, MutableMapping
from contextlib import aclosing
from functools import lru_cache
from typing import Any

import httpx2

from cutproof.guard.clients.client import Client, ClientLeft, Receive, Send
from cutproof.guard.clients.driving import AsyncDrive
from cutproof.guard.clients.upstream import Pools
from cutproof.guard.deciding.limits import Limits
from cutproof.guard.dialects import DIALECTS, dialect_of
from cutproof.guard.dialects.base import Dialect
from cutproof.guard.policy import Policy
from cutproof.guard.telemetry import log
from cutproof.guard.wire.exchange import Exchange
from cutproof.guard.wire.gate import Gate
from cutproof.guard.wire.headers import HOP_BY_HOP, error_answer, without

__all__ = ["GuardProxy", "create_app"]

MOST_REQUEST_BYTES = 64 * 1024 * 1024
CONNECT_SECONDS = 10.0

Scope = MutableMapping[str, Any]

_NOT_FORWARDED = HOP_BY_HOP | {b"host", b"expect"}
_FALLBACK_DIALECT = DIALECTS["openai-chat"]


def create_app(upstream: str, policy: Policy | None = None, *, limits: Limits | None = None) -> "GuardProxy":
    """Each request's path is added to `upstream`. Raises `ValueError` if that is no plain HTTP or HTTPS URL."""
    return GuardProxy(_parse_upstream(upstream), Gate(policy, limits))


class GuardProxy:
    """Runs on asyncio, with or without lifespan events."""

    def __init__(self, upstream: httpx2.URL, gate: Gate) -> None:
        self._upstream, self._gate = upstream, gate
        self._pools: Pools[httpx2.AsyncBaseTransport] = Pools(httpx2.AsyncHTTPTransport)
        # Parsing a URL costs as much as judging a short reply, and clients use few paths.
        self._url_for = lru_cache(64)(lambda path: upstream.copy_with(raw_path=_join_paths(upstream.raw_path, path)))
        stall = gate.policy.stall_seconds
        self._timeout = httpx2.Timeout(stall, connect=min(CONNECT_SECONDS, stall)).as_dict()

    async def aclose(self) -> None:
        for transport in self._pools.drain():
            await transport.aclose()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await receive()
            await send({"type": "lifespan.startup.complete"})
            await receive()
            await self.aclose()
            await send({"type": "lifespan.shutdown.complete"})
            return
        client, dialect = Client(scope, receive, send), dialect_of(scope["path"])

        def error(status: int, message: str, code: str) -> Awaitable[None]:
            return client.answer(error_answer(dialect or _FALLBACK_DIALECT, status, f"cutproof guard: {message}", code))

        if client.wants_websocket:
            # Replies on a WebSocket would go unguarded. On this status, clients fall back to HTTP at once.
            await error(426, "WebSockets are not supported; use HTTP.", "upgrade_required")
            return
        try:
            await self._serve(scope, client, dialect if scope["method"] == "POST" else None)
        except ClientLeft:
            pass
        except _TooLarge:
            await error(413, f"The request is larger than {MOST_REQUEST_BYTES >> 20} MiB.", "request_too_large")
        except (httpx2.InvalidURL, UnicodeDecodeError):
            await error(400, "The request's path is not valid.", "invalid_path")
        except httpx2.RequestError as failure:
            # The failure's own text may quote the request, and with it a key.
            message = f"The upstream at {self._upstream.netloc.decode()} failed ({type(failure).__name__})."
            log.error("%s", message)
            # Once a relayed body has begun, returning makes the server break the connection as the upstream did.
            if not client.started:
                await error(504 if isinstance(failure, httpx2.TimeoutException) else 502, message, "upstream_failed")

    async def _serve(self, scope: Scope, client: Client, dialect: Dialect | None) -> None:
        request = self._request(scope, client)
        transport, exchange = self._pools.get(self._upstream), None
        if dialect:
            content = await _read(client.body())
            request.stream = httpx2.ByteStream(content)
            exchange = self._gate.admit(dialect, request.url.raw_path.decode(), content)
        if exchange:
            async with client.watched(lambda: self._keep_alive(exchange, client), self._gate.policy.keep_alive_seconds):
                await self._guard(exchange, request, transport, client)
        else:
            async with client.watched():
                await _pass_through(request, transport, client)

    def _request(self, scope: Scope, client: Client) -> httpx2.Request:
        path: bytes = scope.get("raw_path") or scope["path"].encode()
        if not path.startswith(b"/"):
            raise httpx2.InvalidURL("the path is not absolute")
        url = self._url_for(path)
        if query := scope["query_string"]:
            url = url.copy_with(query=query)
        headers = [(b"host", self._upstream.netloc), *without(scope["headers"], _NOT_FORWARDED)]
        if any(name == b"transfer-encoding" for name, _ in scope["headers"]):
            headers.append((b"transfer-encoding", b"chunked"))
        extensions = {"timeout": self._timeout}
        return httpx2.Request(scope["method"], url, headers=headers, stream=_Upload(client.body), extensions=extensions)

    async def _guard(
        self, exchange: Exchange, request: httpx2.Request, transport: httpx2.AsyncBaseTransport, client: Client
    ) -> None:
        async with aclosing(AsyncDrive(exchange, request, transport).run()) as chunks:
            async for chunk in chunks:
                await client.write(exchange.status, exchange.headers, chunk, last=exchange.finished)
        if not client.ended:
            await client.write(exchange.status, exchange.headers, b"", last=True)

    async def _keep_alive(self, exchange: Exchange, client: Client) -> None:
        if filler := exchange.keep_alive():
            await client.write(exchange.status, exchange.headers, filler)


class _TooLarge(Exception):
    pass


class _Upload(httpx2.AsyncByteStream):
    def __init__(self, body: Callable[[], AsyncIterator[bytes]]) -> None:
        self._body = body

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._body()


async def _read(body: AsyncIterator[bytes]) -> bytes:
    chunks, size = [], 0
    # A client that is still sending cannot read a refusal, so the excess is taken in and thrown away.
    async for chunk in body:
        size += len(chunk)
        if size <= MOST_REQUEST_BYTES:
            chunks.append(chunk)
    if size > MOST_REQUEST_BYTES:
        raise _TooLarge
    return b"".join(chunks)


async def _pass_through(request: httpx2.Request, transport: httpx2.AsyncBaseTransport, client: Client) -> None:
    response = await transport.handle_async_request(request)
    headers = without(response.headers.raw, HOP_BY_HOP)
    try:
        await client.write(response.status_code, headers, b"")
        async for chunk in response.aiter_raw():
            await client.write(response.status_code, headers, chunk)
    finally:
        await response.aclose()
    await client.write(response.status_code, headers, b"", last=True)


def _join_paths(prefix: bytes, path: bytes) -> bytes:
    """A base URL that ends in `/v1` works whether or not the client's does too."""
    prefix = prefix.rstrip(b"/")
    starts = (start for start, byte in enumerate(prefix) if byte == ord("/"))
    return next((prefix[:start] for start in starts if path.startswith(prefix[start:] + b"/")), prefix) + path


def _parse_upstream(upstream: str) -> httpx2.URL:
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
