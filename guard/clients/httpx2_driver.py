"""The drivers for an httpx2 transport, blocking or not."""

from collections.abc import AsyncIterable, Iterable

import httpx2

from cutproof.guard.clients.runners import AsyncOpened, AsyncRunner, ClientErrors, Opened, Runner
from cutproof.guard.wire.guarded import GuardedRequest
from cutproof.guard.wire.seam import ClientRequest, Head, Send

_ERRORS = ClientErrors(
    sending=(httpx2.TransportError,),
    reading=(httpx2.RequestError,),
    closed=httpx2.ReadError,
)


def client_request(request: httpx2.Request, body: bytes, *, signature_binds: bool = True) -> ClientRequest:
    url = request.url
    origin = f"{url.scheme}://{url.netloc.decode()}"
    return ClientRequest(
        origin=origin,
        target=url.raw_path.decode(),
        headers=request.headers.raw,
        body=body,
        signature_binds=signature_binds,
    )


class Httpx2Driver:
    errors = _ERRORS

    def __init__(self, request: httpx2.Request, transport: httpx2.BaseTransport) -> None:
        self._request = request
        self._transport = transport

    def respond(self, guarded: GuardedRequest) -> httpx2.Response:
        body = _Body(guarded, self)
        head = body.start()
        return httpx2.Response(head.status, headers=head.headers, stream=body)

    def send(self, command: Send) -> Opened:
        response = self._transport.handle_request(_attempt(self._request, command))
        stream = response.stream
        chunks = stream if _as_it_comes(response, command) and isinstance(stream, Iterable) else response.iter_bytes()
        return Opened(Head(response.status_code, response.headers.raw), iter(chunks), response.close)


class AsyncHttpx2Driver:
    errors = _ERRORS

    def __init__(self, request: httpx2.Request, transport: httpx2.AsyncBaseTransport) -> None:
        self._request = request
        self._transport = transport

    async def respond(self, guarded: GuardedRequest) -> httpx2.Response:
        body = _AsyncBody(guarded, self)
        head = await body.start()
        return httpx2.Response(head.status, headers=head.headers, stream=body)

    async def send(self, command: Send) -> AsyncOpened:
        response = await self._transport.handle_async_request(_attempt(self._request, command))
        stream = response.stream
        plain = _as_it_comes(response, command)
        chunks = stream if plain and isinstance(stream, AsyncIterable) else response.aiter_bytes()
        return AsyncOpened(Head(response.status_code, response.headers.raw), aiter(chunks), response.aclose)


class _Body(Runner, httpx2.SyncByteStream):
    pass


class _AsyncBody(AsyncRunner, httpx2.AsyncByteStream):
    pass


def _as_it_comes(response: httpx2.Response, command: Send) -> bool:
    """Whether the body can be read from the stream itself, which saves over a tenth of the CPU an event."""
    if not command.decode:
        return True
    return "content-encoding" not in response.headers and not response.is_stream_consumed


def _attempt(request: httpx2.Request, command: Send) -> httpx2.Request:
    timeout = dict(request.extensions.get("timeout") or {})
    if longest := command.read_timeout:
        timeout["read"] = min(timeout.get("read") or longest, longest)
    extensions = {**request.extensions, "timeout": timeout}
    stream = httpx2.ByteStream(command.body)
    return httpx2.Request("POST", request.url, headers=command.headers, stream=stream, extensions=extensions)
