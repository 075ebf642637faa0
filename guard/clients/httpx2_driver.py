"""Carries out an exchange over an httpx2 transport, blocking or not."""

import time
from collections.abc import AsyncGenerator, AsyncIterable, Generator, Iterable, Iterator
from itertools import chain
from typing import Self

import anyio
import httpx2

from cutproof.guard.wire.exchange import Exchange
from cutproof.guard.wire.headers import without

_REPLACED = frozenset((b"content-length", b"transfer-encoding", b"accept-encoding"))
# These break off a request that was under way. Failing to connect at all is the client's to deal with.
_DROPS = (httpx2.ReadError, httpx2.WriteError, httpx2.RemoteProtocolError)


class _Driver:
    _upstream: httpx2.Response | None = None
    _closed = False

    def _check_open(self) -> None:
        if self._closed:
            raise httpx2.ReadError("The response was closed.")


class Drive(_Driver, httpx2.SyncByteStream):
    """The bytes for the client. Closing it ends the upstream request, even under a reader in another thread."""

    def __init__(self, exchange: Exchange, request: httpx2.Request, transport: httpx2.BaseTransport) -> None:
        self._exchange, self._request, self._transport = exchange, request, transport

    def response(self) -> httpx2.Response:
        # The status is known only once there is something to send.
        self._rest = self._run()
        self._first = next(self._rest, b"")
        return httpx2.Response(self._exchange.status, headers=self._exchange.headers, stream=self)

    def __iter__(self) -> Iterator[bytes]:
        return chain([self._first], self._rest)

    def close(self) -> None:
        self._closed = True
        try:
            self._rest.close()
        except ValueError:  # It is being read.
            if self._upstream:
                self._upstream.close()

    def _run(self) -> Generator[bytes, None, None]:
        exchange = self._exchange
        while not exchange.finished:
            if exchange.delay:
                time.sleep(exchange.delay)
            cleanly = False
            try:
                self._check_open()
                self._upstream = upstream = self._transport.handle_request(_attempt(exchange, self._request))
            except httpx2.TransportError as error:
                _unanswered(exchange, error)
            else:
                try:
                    exchange.begin(upstream.status_code, upstream.headers.raw)
                    for chunk in _chunks(upstream):
                        if out := exchange.feed(chunk):
                            yield out
                        if exchange.hopeless or self._closed:
                            break
                    cleanly = True
                except httpx2.RequestError:
                    pass
                finally:
                    upstream.close()
            self._check_open()
            if out := exchange.end(cleanly=cleanly):
                yield out


class AsyncDrive(_Driver, httpx2.AsyncByteStream):
    def __init__(self, exchange: Exchange, request: httpx2.Request, transport: httpx2.AsyncBaseTransport) -> None:
        self._exchange, self._request, self._transport = exchange, request, transport

    async def response(self) -> httpx2.Response:
        self._rest = self.run()
        self._first: bytes | None = await anext(self._rest, b"")
        return httpx2.Response(self._exchange.status, headers=self._exchange.headers, stream=self)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        first, self._first = self._first, None
        return await anext(self._rest) if first is None else first

    async def aclose(self) -> None:
        self._closed = True
        try:
            await self._rest.aclose()
        except RuntimeError:  # It is being read.
            if self._upstream:
                await self._upstream.aclose()

    async def run(self) -> AsyncGenerator[bytes, None]:
        exchange = self._exchange
        while not exchange.finished:
            if exchange.delay:
                await anyio.sleep(exchange.delay)
            cleanly = False
            try:
                self._check_open()
                upstream = await self._transport.handle_async_request(_attempt(exchange, self._request))
            except httpx2.TransportError as error:
                _unanswered(exchange, error)
            else:
                try:
                    self._upstream = upstream
                    exchange.begin(upstream.status_code, upstream.headers.raw)
                    async for chunk in _chunks_async(upstream):
                        if out := exchange.feed(chunk):
                            yield out
                        if exchange.hopeless or self._closed:
                            break
                    cleanly = True
                except httpx2.RequestError:
                    pass
                finally:
                    await upstream.aclose()
            self._check_open()
            if out := exchange.end(cleanly=cleanly):
                yield out


def _unanswered(exchange: Exchange, error: httpx2.TransportError) -> None:
    if not exchange.attempts and not isinstance(error, _DROPS):
        raise error
    # The error's own text may quote the request, and with it a key.
    exchange.begin_unanswered(f"the connection failed ({type(error).__name__})")


def _chunks(response: httpx2.Response) -> Iterable[bytes]:
    """The decoded body. A plain one is read from the stream itself, which spares each token two generators."""
    plain = "content-encoding" not in response.headers and not response.is_stream_consumed
    return response.stream if plain and isinstance(response.stream, Iterable) else response.iter_bytes()


def _chunks_async(response: httpx2.Response) -> AsyncIterable[bytes]:
    plain = "content-encoding" not in response.headers and not response.is_stream_consumed
    return response.stream if plain and isinstance(response.stream, AsyncIterable) else response.aiter_bytes()


def _attempt(exchange: Exchange, request: httpx2.Request) -> httpx2.Request:
    content, stall_seconds = exchange.content, exchange.policy.stall_seconds
    headers = without(request.headers.raw, _REPLACED)
    # The client may accept encodings that cannot be decoded here.
    headers += [(b"accept-encoding", b"gzip, deflate"), (b"content-length", b"%d" % len(content))]
    if exchange.attempts:
        # A server that honours this key would answer the retry with the cut reply again.
        headers = [(n, b"%b-%d" % (v, exchange.attempts) if n == b"idempotency-key" else v) for n, v in headers]
    timeout = request.extensions.get("timeout") or {}
    timeout = {**timeout, "read": min(timeout.get("read") or stall_seconds, stall_seconds)}
    extensions = {**request.extensions, "timeout": timeout}
    return httpx2.Request(
        "POST", request.url, headers=headers, stream=httpx2.ByteStream(content), extensions=extensions
    )
