"""The guard as a proxy: an ASGI app that talks to one upstream and to nothing else."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from functools import lru_cache

import httpx2
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import Response
from starlette.routing import Router
from starlette.types import Receive, Scope, Send

from cutproof.guard.clients.httpx_driver import client_request
from cutproof.guard.clients.reconnecting import ReconnectingDriver, UpstreamConnections
from cutproof.guard.clients.runners import AsyncDriver, AsyncRunner
from cutproof.guard.deciding.limits import Limits
from cutproof.guard.dialects import DIALECTS, dialect_of
from cutproof.guard.downstream import Downstream
from cutproof.guard.policy import Policy
from cutproof.guard.telemetry import log
from cutproof.guard.wire.gate import Gate
from cutproof.guard.wire.guarded import GuardedRequest
from cutproof.guard.wire.headers import HOP_BY_HOP, error_answer, without
from cutproof.guard.wire.seam import Head

__all__ = ["GuardProxy", "create_app"]

MOST_REQUEST_BYTES = 64 * 1024 * 1024
CONNECT_SECONDS = 10.0

_NOT_FORWARDED = HOP_BY_HOP | {b"host", b"expect"}
_FALLBACK_DIALECT = DIALECTS["openai-chat"]


def create_app(upstream: str, policy: Policy | None = None, *, limits: Limits | None = None) -> "GuardProxy":
    """Each request's path is added to `upstream`. Raises `ValueError` if that is no plain HTTP or HTTPS URL."""
    return GuardProxy(_parse_upstream(upstream), Gate(policy, limits))


class GuardProxy:
    """Runs on asyncio, with or without lifespan events."""

    def __init__(self, upstream: httpx2.URL, gate: Gate) -> None:
        self._upstream = upstream
        self._gate = gate
        self._connections = UpstreamConnections(upstream)
        # Parsing a URL costs as much as judging a short reply, and clients use few paths.
        self._url_for = lru_cache(64)(lambda path: upstream.copy_with(raw_path=_join_paths(upstream.raw_path, path)))
        stall = gate.policy.stall_seconds
        self._timeout = httpx2.Timeout(stall, connect=min(CONNECT_SECONDS, stall)).as_dict()
        # Whatever no route of the proxy's own takes is the upstream's, with any method and any path.
        self._router = Router(default=self._forward, redirect_slashes=False, lifespan=self._lifespan)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._router(scope, receive, send)

    async def aclose(self) -> None:
        await self._connections.aclose()

    def forget_give_ups(self) -> None:
        """Give every conversation its retries again, as between the cases of a test."""
        self._gate.forget_give_ups()

    @asynccontextmanager
    async def _lifespan(self, app: object) -> AsyncIterator[None]:
        yield
        await self.aclose()

    async def _forward(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if _wants_websocket(HTTPConnection(scope)):
                # Replies on a WebSocket would go unguarded. On this status, clients fall back to HTTP at once.
                raise _ProxyError(426, "WebSockets are not supported; use HTTP.", "upgrade_required")
            await self._serve(scope, Downstream(Request(scope, receive), send))
        except ClientDisconnect:
            pass
        except _ProxyError as error:
            with suppress(OSError):  # The client has left.
                await error.response(scope["path"])(scope, receive, send)

    async def _serve(self, scope: Scope, client: Downstream) -> None:
        try:
            request = self._request(scope, client)
            guarded = None
            if self._gate.may_guard(scope["method"], scope["path"]):
                body = await _read(client.body())
                request.stream = httpx2.ByteStream(body)
                # A signature covers the host, which has changed: an upstream that takes the request does not check it.
                guarded = self._gate.admit(client_request(request, body, signature_binds=False))
            if guarded:
                driver = ReconnectingDriver(request, self._connections, repeatable=guarded.repeatable)
                await self._guard(guarded, driver, client)
            else:
                await _pass_through(request, self._connections.kept(), client)
                self._connections.note_idle()
        except (httpx2.InvalidURL, UnicodeDecodeError):
            raise _ProxyError(400, "The request's path is not valid.", "invalid_path") from None
        except httpx2.RequestError as failure:
            # The failure's own text may quote the request, and with it a key.
            message = f"The upstream at {self._upstream.netloc.decode()} failed ({type(failure).__name__})."
            log.error("%s", message)
            # Once a body has begun, returning makes the server break the connection as the upstream did.
            if not client.started:
                status = 504 if isinstance(failure, httpx2.TimeoutException) else 502
                raise _ProxyError(status, message, "upstream_failed") from None

    def _request(self, scope: Scope, client: Downstream) -> httpx2.Request:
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
        return httpx2.Request(scope["method"], url, headers=headers, stream=_Upload(client), extensions=extensions)

    async def _guard(self, guarded: GuardedRequest, driver: AsyncDriver, client: Downstream) -> None:
        response = guarded.response

        async def keep_alive() -> None:
            if filler := response.keep_alive():
                await client.write(response.head, filler)

        async with client.watched(keep_alive, self._gate.policy.keep_alive_seconds):
            async with aclosing(AsyncRunner(guarded, driver)) as chunks:
                async for chunk in chunks:
                    await client.write(response.head, chunk, last=response.finished)
            if not client.ended:
                await client.write(response.head, b"", last=True)


class _ProxyError(Exception):
    """The proxy's own answer to a request that it cannot forward."""

    def __init__(self, status: int, message: str, code: str) -> None:
        self._status = status
        self._message = f"cutproof guard: {message}"
        self._code = code

    def response(self, path: str) -> Response:
        answer = error_answer(dialect_of(path) or _FALLBACK_DIALECT, self._status, self._message, self._code)
        return Response(answer.body, answer.status, {name.decode(): value.decode() for name, value in answer.headers})


class _Upload(httpx2.AsyncByteStream):
    def __init__(self, client: Downstream) -> None:
        self._client = client

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._client.body()


def _wants_websocket(connection: HTTPConnection) -> bool:
    # A server with no WebSocket support presents the upgrade as a plain request.
    upgrades = [value.lower() for value in connection.headers.getlist("upgrade")]
    return connection.scope["type"] == "websocket" or "websocket" in upgrades


async def _read(body: AsyncIterator[bytes]) -> bytes:
    chunks = []
    size = 0
    # A client that is still sending cannot read a refusal, so the excess is taken in and thrown away.
    async for chunk in body:
        size += len(chunk)
        if size <= MOST_REQUEST_BYTES:
            chunks.append(chunk)
    if size > MOST_REQUEST_BYTES:
        raise _ProxyError(413, f"The request is larger than {MOST_REQUEST_BYTES >> 20} MiB.", "request_too_large")
    return b"".join(chunks)


async def _pass_through(request: httpx2.Request, transport: httpx2.AsyncBaseTransport, client: Downstream) -> None:
    async with client.watched():
        async with aclosing(await transport.handle_async_request(request)) as response:
            head = Head(response.status_code, response.headers.raw)
            await client.write(head, b"")
            async for chunk in response.aiter_raw():
                await client.write(head, chunk)
        await client.write(head, b"", last=True)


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
