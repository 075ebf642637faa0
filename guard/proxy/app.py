"""The guard as a proxy: an ASGI app that talks to one upstream and to nothing else."""

import os
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import replace
from functools import lru_cache

import httpx2
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from cutproof.guard.clients.runners import AsyncDriver, AsyncOpened, AsyncRunner
from cutproof.guard.clients.signing import SECRET_VARIABLE, Signer, is_signed
from cutproof.guard.deciding.limits import Limits
from cutproof.guard.dialects import DIALECTS, dialect_of
from cutproof.guard.log import log
from cutproof.guard.policy import Policy
from cutproof.guard.proxy.downstream import Downstream
from cutproof.guard.proxy.tally import Tally
from cutproof.guard.proxy.upstream.reconnecting import ReconnectingDriver, UpstreamConnections
from cutproof.guard.wire import seam
from cutproof.guard.wire.gate import Gate
from cutproof.guard.wire.guarded import GuardedRequest
from cutproof.guard.wire.headers import HOP_BY_HOP, error_answer, without
from cutproof.guard.wire.seam import ClientRequest, Head, Headers

MOST_REQUEST_BYTES = 64 * 1024 * 1024
CONNECT_SECONDS = 10.0

_NOT_FORWARDED = HOP_BY_HOP | {b"host", b"expect"}
_OWN_PATHS = "/_cutproof/"
# An object, after a byte-order mark or after a great deal of space.
_STARTS_OF_JSON = (b"{", b"\xef", b"")
_FALLBACK_DIALECT = DIALECTS["openai-chat"]


def create_app(upstream: str, policy: Policy | None = None, *, limits: Limits | None = None) -> "GuardProxy":
    """Each request's path is added to `upstream`. Raises `ValueError` if that is no plain HTTP or HTTPS URL."""
    return counted_app(upstream, policy, limits, Tally())


def counted_app(upstream: str, policy: Policy | None, limits: Limits | None, tally: Tally) -> "GuardProxy":
    """A proxy that adds to a tally which others may share."""
    gate = Gate(policy, limits, on_event=tally.add_event)
    return GuardProxy(parse_upstream(upstream), gate, tally)


class GuardProxy:
    """Runs on asyncio, with or without lifespan events."""

    def __init__(self, upstream: httpx2.URL, gate: Gate, tally: Tally | None = None) -> None:
        self._upstream = upstream
        self._gate = gate
        self._tally = tally or Tally()
        self._warned_of_signature = False
        self._connections = UpstreamConnections(upstream)
        self._origin = f"{upstream.scheme}://{upstream.netloc.decode()}"
        self._host_header = (b"host", upstream.netloc)
        # Parsing a URL costs as much as judging a short reply, and clients use few paths.
        self._blank_request = lru_cache(64)(self._new_blank_request)
        # A request waits for its reply for as long as its client does.
        self._timeout = httpx2.Timeout(None, connect=CONNECT_SECONDS).as_dict()
        own = [Route(f"{_OWN_PATHS}health", self._health), Route(f"{_OWN_PATHS}metrics", self._metrics)]
        # Whatever no route of the proxy's own takes is the upstream's, with any method and any path.
        self._router = Router(own, default=self._forward, redirect_slashes=False, lifespan=self._lifespan)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and not scope["path"].startswith(_OWN_PATHS):
            await self._forward(scope, receive, send)
        else:
            await self._router(scope, receive, send)

    async def aclose(self) -> None:
        await self._connections.aclose()

    @asynccontextmanager
    async def _lifespan(self, app: object) -> AsyncIterator[None]:
        yield
        await self.aclose()

    async def _forward(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if _wants_websocket(scope):
                # Replies on a WebSocket would go unguarded. On this status, clients fall back to HTTP at once.
                raise _ProxyError(426, "WebSockets are not supported; use HTTP.", "upgrade_required")
            await self._serve(scope, Downstream(Request(scope, receive), send))
        except ClientDisconnect:
            pass
        except _ProxyError as error:
            with suppress(OSError):  # The client has left.
                await error.response(scope["path"])(scope, receive, send)

    async def _health(self, request: Request) -> Response:
        return JSONResponse({"status": "ok", "observing": self._gate.policy.observe})

    async def _metrics(self, request: Request) -> Response:
        try:
            from cutproof.guard.proxy.metrics import CONTENT_TYPE, exposition
        except ImportError:
            return PlainTextResponse("Metrics need prometheus_client: pip install 'cutproof[metrics]'\n", 501)
        return Response(exposition(self._tally, observing=self._gate.policy.observe), media_type=CONTENT_TYPE)

    async def _serve(self, scope: Scope, client: Downstream) -> None:
        try:
            await self._relay(scope, client)
        except (httpx2.InvalidURL, UnicodeDecodeError):
            raise _ProxyError(400, "The request's path is not valid.", "invalid_path") from None
        except httpx2.RequestError as failure:
            # The failure's own text may quote the request, and with it a key.
            message = f"The upstream at {self._upstream.netloc.decode()} failed ({type(failure).__name__})."
            log.error("%s", message)
            self._tally.add("upstream_failures")
            # Once a body has begun, returning makes the server break the connection as the upstream did.
            if not client.started:
                status = 504 if isinstance(failure, httpx2.TimeoutException) else 502
                raise _ProxyError(status, message, "upstream_failed") from None

    async def _relay(self, scope: Scope, client: Downstream) -> None:
        upload = _Upload(client)
        blank = self._blank_request(_raw_path(scope))
        if query := scope["query_string"]:  # It may hold a key, and so stays out of the cache.
            blank = httpx2.Request("POST", blank.url.copy_with(query=query), extensions=blank.extensions)
        headers = self._headers(scope)
        signer = await self._signer(scope, upload) if is_signed(headers) else None
        guarded = None
        if self._gate.may_guard(scope["method"], scope["path"]) and (body := await self._model_body(scope, upload)):
            target = blank.url.raw_path.decode()
            # Unless it is signed again, a signature covers the wrong host: an upstream that takes it checks none.
            guarded = self._gate.admit(
                ClientRequest(origin=self._origin, target=target, headers=headers, body=body, signature_binds=False)
            )
        self._tally.add("requests", "model" if guarded else "other")
        if guarded:
            driver: AsyncDriver = ReconnectingDriver(blank, self._connections, repeatable=guarded.repeatable)
            await self._guard(guarded, _SigningDriver(driver, signer, blank.url) if signer else driver, client)
            return
        if signer:
            headers = signer.sign(scope["method"], blank.url.raw_path, headers, await upload.whole() or b"")
        request = httpx2.Request(
            scope["method"], blank.url, headers=headers, stream=upload, extensions=blank.extensions
        )
        await _pass_through(request, self._connections.kept(), client)
        self._connections.note_idle()

    async def _model_body(self, scope: Scope, upload: "_Upload") -> bytes | None:
        """None for an upload that has to flow on as it comes."""
        if not (await upload.may_be_json() or _values(scope, b"content-encoding")):
            return None
        if (body := await upload.whole()) is not None:
            return body
        if self._gate.policy.observe:
            log.warning("a request passes through unguarded: it is larger than %d MiB", MOST_REQUEST_BYTES >> 20)
            self._tally.add("unjudged")
            return None
        async for _ in upload:
            pass  # A client that is still sending cannot read a refusal.
        raise _ProxyError(413, f"The request is larger than {MOST_REQUEST_BYTES >> 20} MiB.", "request_too_large")

    async def _signer(self, scope: Scope, upload: "_Upload") -> Signer | None:
        signer = None
        if os.environ.get(SECRET_VARIABLE) and (body := await upload.whole()) is not None:
            target = _raw_path(scope) + b"?" + scope["query_string"]
            signer = Signer.verified(scope["method"], target, scope["headers"], body)
        if not (signer or self._warned_of_signature):
            self._warned_of_signature = True
            log.warning(
                "a SigV4 signature covers the proxy's address, so AWS will reject it; give the proxy the client's %s, "
                "or use a Bedrock API key or cutproof.guard.install()",
                SECRET_VARIABLE,
            )
        return signer

    def _new_blank_request(self, path: bytes) -> httpx2.Request:
        """The upstream's URL and the timeouts, which a driver copies into each attempt."""
        if not path.startswith(b"/"):
            raise httpx2.InvalidURL("the path is not absolute")
        url = self._upstream.copy_with(raw_path=_join_paths(self._upstream.raw_path, path))
        return httpx2.Request("POST", url, extensions={"timeout": self._timeout})

    def _headers(self, scope: Scope) -> Headers:
        headers = [self._host_header, *without(scope["headers"], _NOT_FORWARDED)]
        if _values(scope, b"transfer-encoding"):
            headers.append((b"transfer-encoding", b"chunked"))
        return headers

    async def _guard(self, guarded: GuardedRequest, driver: AsyncDriver, client: Downstream) -> None:
        response = guarded.response

        async def keep_alive() -> None:
            filler = response.keep_alive()
            if filler is not None:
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
        self._message = message
        self._code = code

    def response(self, path: str) -> Response:
        answer = error_answer(dialect_of(path) or _FALLBACK_DIALECT, self._status, self._message, self._code)
        return Response(answer.body, answer.status, {name.decode(): value.decode() for name, value in answer.headers})


class _Upload(httpx2.AsyncByteStream):
    """The client's body, read once. What has been looked at is kept until it is passed on."""

    def __init__(self, client: Downstream) -> None:
        self._rest = client.body()
        self._kept = bytearray()

    async def may_be_json(self) -> bool:
        while not (start := self._kept[:1024].lstrip()[:1]) and len(self._kept) < 1024 and await self._read_more():
            pass
        return bool(self._kept) and start in _STARTS_OF_JSON

    async def whole(self) -> bytes | None:
        """None if it is too large to keep."""
        while len(self._kept) <= MOST_REQUEST_BYTES:
            if not await self._read_more():
                return bytes(self._kept)
        return None

    async def _read_more(self) -> bool:
        chunk = await anext(self._rest, None)
        self._kept += chunk or b""
        return chunk is not None

    async def __aiter__(self) -> AsyncIterator[bytes]:
        if self._kept:
            yield bytes(self._kept)
            self._kept.clear()
        async for chunk in self._rest:
            yield chunk


class _SigningDriver:
    def __init__(self, driver: AsyncDriver, signer: Signer, url: httpx2.URL) -> None:
        self.errors = driver.errors
        self._driver = driver
        self._signer = signer
        self._url = url

    async def send(self, command: seam.Send) -> AsyncOpened:
        headers = self._signer.sign("POST", self._url.raw_path, command.headers, command.body)
        return await self._driver.send(replace(command, headers=headers))


def _raw_path(scope: Scope) -> bytes:
    path: bytes = scope.get("raw_path") or scope["path"].encode()
    return path


def _values(scope: Scope, header: bytes) -> list[bytes]:
    return [value.lower() for name, value in scope["headers"] if name == header]


def _wants_websocket(scope: Scope) -> bool:
    # A server with no WebSocket support presents the upgrade as a plain request.
    return scope["type"] == "websocket" or b"websocket" in _values(scope, b"upgrade")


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
