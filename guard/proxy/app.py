"""The guard as a proxy: an ASGI app that talks to one upstream and to nothing else."""

import os
import re
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from cutproof.guard.clients.runners import AsyncRunner
from cutproof.guard.clients.signing import SECRET_VARIABLE, Signer, is_signed
from cutproof.guard.deciding.limits import Limits
from cutproof.guard.dialects import DIALECTS, dialect_of
from cutproof.guard.log import log
from cutproof.guard.policy import Policy
from cutproof.guard.proxy.downstream import Downstream
from cutproof.guard.proxy.room import Room, Share
from cutproof.guard.proxy.tally import Tally
from cutproof.guard.proxy.upstream import FAILURES, Upstream, UpstreamDriver
from cutproof.guard.wire.encodings import MOST_BODY_BYTES
from cutproof.guard.wire.gate import Gate
from cutproof.guard.wire.guarded import NO_ROOM, GuardedRequest
from cutproof.guard.wire.headers import HOP_BY_HOP, error_answer, value_of, without
from cutproof.guard.wire.seam import ClientRequest, Headers

_NOT_FORWARDED = HOP_BY_HOP | {b"host", b"expect"}
_PRINTABLE = re.compile(rb"[!-~]+")
_OWN_PATHS = "/_cutproof/"
# An object, after a byte-order mark or after a great deal of space.
_STARTS_OF_JSON = (b"{", b"\xef", b"")


class _ProxyError(Exception):
    """The proxy's own answer to a request that it cannot forward: a status, a message and a code."""


def create_app(upstream: str, policy: Policy | None = None, *, limits: Limits | None = None) -> "GuardProxy":
    """Each request's path is added to `upstream`. Raises `ValueError` if that is no plain HTTP or HTTPS URL."""
    return GuardProxy(upstream, policy, limits, Tally(), Room())


class GuardProxy:
    """An ASGI app for asyncio, with or without lifespan events. Several may share a tally and a room."""

    def __init__(self, upstream: str, policy: Policy | None, limits: Limits | None, tally: Tally, room: Room) -> None:
        self._upstream = Upstream(upstream)
        self._host = self._upstream.url.netloc
        self._origin = f"{self._upstream.url.scheme}://{self._host.decode()}"
        self._gate = Gate(policy, limits, on_event=tally.add_event)
        self._tally = tally
        self._room = room
        self._warned_of_signature = False
        own = [Route(f"{_OWN_PATHS}health", self._health), Route(f"{_OWN_PATHS}metrics", self._metrics)]
        # Whatever no route of the proxy's own takes is the upstream's, with any method and any path.
        self._router = Router(own, default=self._forward, redirect_slashes=False, lifespan=self._lifespan)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and not scope["path"].startswith(_OWN_PATHS):
            await self._forward(scope, receive, send)
        else:
            await self._router(scope, receive, send)

    async def aclose(self) -> None:
        await self._upstream.aclose()

    @asynccontextmanager
    async def _lifespan(self, app: object) -> AsyncIterator[None]:
        yield
        await self.aclose()

    async def _health(self, request: Request) -> Response:
        return JSONResponse({"status": "ok", "observing": self._gate.policy.observe})

    async def _metrics(self, request: Request) -> Response:
        try:
            from cutproof.guard.proxy.metrics import CONTENT_TYPE, exposition
        except ImportError:
            return PlainTextResponse("Metrics need prometheus_client: pip install 'cutproof[metrics]'\n", 501)
        return Response(exposition(self._tally, observing=self._gate.policy.observe), media_type=CONTENT_TYPE)

    async def _forward(self, scope: Scope, receive: Receive, send: Send) -> None:
        client = Downstream(receive, send, Share(self._room))
        try:
            await self._relay(scope, client)
            return
        except ClientDisconnect:
            return
        except _ProxyError as error:
            status, message, code = error.args
        except FAILURES as failure:
            # The failure's own text may quote the request, and with it a key.
            message = f"The upstream at {self._host.decode()} failed ({type(failure).__name__})."
            status = 504 if isinstance(failure, TimeoutError) else 502
            code = "upstream_failed"
            log.error("%s", message)
            self._tally.add("upstream_failures")
        finally:
            client.share.give_back()
        # Once a body has begun, returning makes the server break the connection as the upstream did.
        if not client.started:
            body, head = error_answer(dialect_of(scope["path"]) or DIALECTS["openai-chat"], status, message, code)
            response = Response(body, status)
            response.raw_headers += head.headers
            with suppress(OSError):  # The client has left.
                await response(scope, receive, send)

    async def _relay(self, scope: Scope, client: Downstream) -> None:
        # A server with no WebSocket support presents the upgrade as a plain request.
        if scope["type"] == "websocket" or value_of(scope["headers"], b"upgrade").lower() == b"websocket":
            # Replies on a WebSocket would go unguarded. On this status, clients fall back to HTTP at once.
            raise _ProxyError(426, "WebSockets are not supported; use HTTP.", "upgrade_required")
        method = scope["method"]
        path = scope.get("raw_path") or scope["path"].encode()
        target = self._upstream.target(path, scope["query_string"])
        if not (path.startswith(b"/") and _PRINTABLE.fullmatch(target)):
            raise _ProxyError(400, "The request's path is not valid.", "invalid_path")
        headers = [(b"host", self._host), *without(scope["headers"], _NOT_FORWARDED)]
        # Over HTTP/2 a body needs neither header.
        may_have_body = value_of(scope["headers"], b"transfer-encoding") or scope.get("http_version") == "2"
        if may_have_body and not value_of(headers, b"content-length"):
            headers.append((b"transfer-encoding", b"chunked"))
        signer = await self._signer(scope, path, client) if is_signed(headers) else None
        guarded = (
            await self._admit(method, target, headers, client) if self._gate.may_guard(method, scope["path"]) else None
        )
        self._tally.add("requests", "model" if guarded else "other")
        if guarded:
            runner = AsyncRunner(guarded, UpstreamDriver(self._upstream, method, target, signer, guarded.repeatable))
            await client.watch(_guard(guarded, runner, client), guarded.response, self._gate.policy.keep_alive_seconds)
            return
        if signer:
            headers = signer.sign(method, target, headers, await client.whole_body() or b"")
        await client.watch(self._pass_through(method, target, headers, client))

    async def _admit(self, method: str, target: bytes, headers: Headers, client: Downstream) -> GuardedRequest | None:
        """The guarded request. None means that it has to flow on as it comes."""
        start = (await client.first_bytes()).lstrip()[:1]
        if start not in _STARTS_OF_JSON and not value_of(headers, b"content-encoding"):
            return None
        body = await client.whole_body()
        if body is not None:
            # Unless it is signed again, a signature covers the wrong host: an upstream that takes it checks none.
            request = ClientRequest(
                origin=self._origin,
                target=target.decode(),
                headers=headers,
                body=body,
                method=method,
                signature_binds=False,
            )
            guarded = self._gate.admit(request)
            # A compressed request takes the room of what it stands for.
            if guarded is None or client.share.take(guarded.request_bytes - len(body)):
                return guarded
        if self._gate.policy.observe:
            self._gate.note_unjudged("a model's path", "the proxy has no room for it")
            return None
        async for _ in client.body():
            pass  # A client that is still sending cannot read a refusal.
        if client.kept_bytes > MOST_BODY_BYTES:
            raise _ProxyError(413, f"The request is larger than {MOST_BODY_BYTES >> 20} MiB.", "request_too_large")
        raise _ProxyError(503, NO_ROOM, "overloaded")

    async def _signer(self, scope: Scope, path: bytes, client: Downstream) -> Signer | None:
        signer = None
        body = await client.whole_body() if os.environ.get(SECRET_VARIABLE) else None
        if body is not None:
            signer = Signer.verified(scope["method"], path + b"?" + scope["query_string"], scope["headers"], body)
        if not (signer or self._warned_of_signature):
            self._warned_of_signature = True
            log.warning(
                "a SigV4 signature covers the proxy's address, so AWS will reject it; give the proxy the client's %s, "
                "or use a Bedrock API key or cutproof.guard.install()",
                SECRET_VARIABLE,
            )
        return signer

    async def _pass_through(self, method: str, target: bytes, headers: Headers, client: Downstream) -> None:
        head, chunks, close = await self._upstream.open(method, target, headers, client.body())
        try:
            await client.write(head, b"")
            async for chunk in chunks:
                await client.write(head, chunk)
        finally:
            await close()
        await client.write(head, b"", last=True)


async def _guard(guarded: GuardedRequest, runner: AsyncRunner, client: Downstream) -> None:
    response = guarded.response
    guarded.make_room = client.share.take
    async with aclosing(runner):
        async for chunk in runner:
            await client.write(response.head, chunk, last=response.finished)
    if not client.ended:
        await client.write(response.head, b"", last=True)
