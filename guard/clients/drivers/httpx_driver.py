"""The drivers for a transport of httpx2 or of httpx, blocking or not."""

import sys
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

from cutproof.guard.clients.messages import as_decoded
from cutproof.guard.clients.runners import AsyncOpened, ClientErrors, Opened
from cutproof.guard.wire.seam import Head, Send

if TYPE_CHECKING:
    from httpx2 import AsyncBaseTransport, BaseTransport, Request, Response


class Library:
    """httpx2 or httpx. They have one interface, but each has its own classes of streams and of exceptions."""

    def __init__(self, module: Any) -> None:
        self.module = module
        self.errors = ClientErrors(
            sending=(module.TransportError,),
            reading=(module.RequestError,),
            closed=module.ReadError,
        )
        self.stream = type("GuardStream", (_Stream, module.SyncByteStream), {})
        self.async_stream = type("AsyncGuardStream", (_AsyncStream, module.AsyncByteStream), {})


def library_of(request: object) -> Library:
    request_class: type = type(request)
    return _library(request_class)


@cache
def _library(request_class: type) -> Library:
    base = next(each for each in reversed(request_class.__mro__) if each.__name__ == "Request")
    # A vendored copy has a longer name, and its classes may name the module that defines them.
    return Library(sys.modules[base.__module__.removesuffix("._models")])


class _Stream:
    def __init__(self, chunks: Iterable[bytes], source: Any) -> None:
        self._chunks = chunks
        self.close = source.close

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._chunks)


class _AsyncStream:
    def __init__(self, chunks: AsyncIterable[bytes], source: Any) -> None:
        self._chunks = chunks
        self.aclose = source.aclose

    def __aiter__(self) -> AsyncIterator[bytes]:
        return aiter(self._chunks)


class _Attempts:
    def __init__(self, request: "Request") -> None:
        self.library = library_of(request)
        self.errors = self.library.errors
        self._request = request
        self._latest: Response | None = None

    def response(self, head: Head, stream: Any) -> "Response":
        """The response for the client. Its extensions, such as the HTTP version, are the latest attempt's."""
        extensions = dict(self._latest.extensions) if self._latest else {}
        if self._latest and self._latest.status_code != head.status:
            extensions.pop("reason_phrase", None)
        new_response: type[Response] = self.library.module.Response
        return new_response(head.status, headers=head.headers, stream=stream, extensions=extensions)

    def _attempt(self, command: Send) -> "Request":
        extensions = dict(self._request.extensions)
        longest = command.read_timeout
        if longest:
            timeout = dict(extensions.get("timeout") or {})
            extensions["timeout"] = timeout | {"read": min(timeout.get("read") or longest, longest)}
        httpx = self.library.module
        stream = httpx.ByteStream(command.body)
        attempt: Request = httpx.Request(
            self._request.method, self._request.url, headers=command.headers, stream=stream, extensions=extensions
        )
        attempt.read()  # Custom transports use `content`.
        return attempt


class HttpxDriver(_Attempts):
    def __init__(self, request: "Request", transport: "BaseTransport") -> None:
        super().__init__(request)
        self._transport = transport

    def send(self, command: Send) -> Opened:
        self._latest = response = self._transport.handle_request(self._attempt(command))
        stream = response.stream
        chunks = stream if _as_it_comes(response, command) and isinstance(stream, Iterable) else response.iter_bytes()
        return Opened(_head(response, command), iter(chunks), response.close)


class AsyncHttpxDriver(_Attempts):
    def __init__(self, request: "Request", transport: "AsyncBaseTransport") -> None:
        super().__init__(request)
        self._transport = transport

    async def send(self, command: Send) -> AsyncOpened:
        self._latest = response = await self._transport.handle_async_request(self._attempt(command))
        stream = response.stream
        plain = _as_it_comes(response, command)
        chunks = stream if plain and isinstance(stream, AsyncIterable) else response.aiter_bytes()
        return AsyncOpened(_head(response, command), aiter(chunks), response.aclose)


def _head(response: "Response", command: Send) -> Head:
    head = Head(response.status_code, response.headers.raw)
    return head if command.decode or _as_it_comes(response, command) else as_decoded(head)


def _as_it_comes(response: "Response", command: Send) -> bool:
    """Whether the body can be read from the stream itself, which saves over a tenth of the CPU an event."""
    if not command.decode:
        # A transport may have read its response. Only a stream of bytes in memory can be read again.
        return not response.is_stream_consumed or type(response.stream).__name__ == "ByteStream"
    return "content-encoding" not in response.headers and not response.is_stream_consumed
