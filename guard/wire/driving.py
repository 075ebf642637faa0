"""Carries out an exchange over an httpx2 transport, blocking or not."""

import time
from collections.abc import AsyncGenerator, Generator

import anyio
import httpx2

from cutproof.guard.wire.exchange import Exchange
from cutproof.guard.wire.headers import without

_REPLACED = frozenset((b"content-length", b"transfer-encoding", b"accept-encoding"))
_UNREACHABLE = 502


def drive(
    exchange: Exchange, request: httpx2.Request, transport: httpx2.BaseTransport, stall_seconds: float
) -> Generator[bytes, None, None]:
    """The bytes for the client. Closing the generator ends the upstream request."""
    while not exchange.finished:
        cleanly = False
        try:
            response = transport.handle_request(_attempt(exchange, request, stall_seconds))
        except httpx2.TransportError:
            if not exchange.attempts:
                raise
            exchange.begin(_UNREACHABLE, [])
        else:
            try:
                exchange.begin(response.status_code, response.headers.raw)
                for chunk in response.iter_bytes():
                    if out := exchange.feed(chunk):
                        yield out
                    if exchange.hopeless:
                        break
                cleanly = True
            except httpx2.RequestError:
                pass
            finally:
                response.close()
        if out := exchange.end(cleanly=cleanly):
            yield out
        if exchange.delay and not exchange.finished:
            time.sleep(exchange.delay)


async def drive_async(
    exchange: Exchange, request: httpx2.Request, transport: httpx2.AsyncBaseTransport, stall_seconds: float
) -> AsyncGenerator[bytes, None]:
    while not exchange.finished:
        cleanly = False
        try:
            response = await transport.handle_async_request(_attempt(exchange, request, stall_seconds))
        except httpx2.TransportError:
            if not exchange.attempts:
                raise
            exchange.begin(_UNREACHABLE, [])
        else:
            try:
                exchange.begin(response.status_code, response.headers.raw)
                async for chunk in response.aiter_bytes():
                    if out := exchange.feed(chunk):
                        yield out
                    if exchange.hopeless:
                        break
                cleanly = True
            except httpx2.RequestError:
                pass
            finally:
                await response.aclose()
        if out := exchange.end(cleanly=cleanly):
            yield out
        if exchange.delay and not exchange.finished:
            await anyio.sleep(exchange.delay)


def _attempt(exchange: Exchange, request: httpx2.Request, stall_seconds: float) -> httpx2.Request:
    content = exchange.content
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
