"""One client's connection to the fake. ASGI has no way to stop short, stall or reset, so this is a plain protocol."""

import asyncio
import re
import socket
import struct
import sys
from contextlib import suppress
from http.client import responses
from typing import cast
from urllib.parse import unquote

import httptools

from cutproof.fakeserver.values import MOST_BODY_BYTES, PING_SECONDS, HttpRequest, Responder, Wire

RESET_DELAY = 0.05
"""Node discards what it has not read when a reset arrives, so a reset waits this many seconds."""
_HTTP2_OFFER = re.compile(rb"(?<=\r\n)upgrade: h2c\r\n", re.IGNORECASE)
_LAST_CHUNK = b"0\r\n\r\n"


def without_http2_offer(data: bytes) -> bytes:
    """Java's client offers HTTP/2 in each plain-text request, and httptools drops the body of any upgrade."""
    return _HTTP2_OFFER.sub(b"", data) if b"h2c\r\n" in data else data


class Connection(asyncio.Protocol):
    """httptools parses the requests, and calls the `on_` methods."""

    def __init__(self, responder: Responder, stall: float, open_transports: set[asyncio.Transport]) -> None:
        self._responder = responder
        self._stall = stall
        self._open_transports = open_transports
        self._parser = httptools.HttpRequestParser(self)
        self._received: list[tuple[HttpRequest, int, bool]] = []
        """The requests that await an answer, each with its true size and whether the connection outlives it."""
        self._sending: asyncio.Task[None] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._open_transports.add(self._transport)

    def connection_lost(self, error: Exception | None) -> None:
        self._open_transports.discard(self._transport)
        if self._sending:
            self._sending.cancel()

    def data_received(self, data: bytes) -> None:
        try:
            self._parser.feed_data(without_http2_offer(data))
        except httptools.HttpParserUpgrade:
            pass  # The responder turns it down.
        except httptools.HttpParserError:
            self._transport.write(_head(Wire(400, [], []), 0, keep_alive=False))
            self._transport.close()
        self._answer_requests()

    def on_message_begin(self) -> None:
        self._url = b""
        self._headers: dict[str, str] = {}
        self._chunks: list[bytes] = []
        self._size = 0

    def on_url(self, piece: bytes) -> None:
        self._url += piece

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.decode("latin-1").lower()] = value.decode("latin-1")

    def on_headers_complete(self) -> None:
        if self._headers.get("expect", "").lower() == "100-continue":
            self._transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def on_body(self, chunk: bytes) -> None:
        # A body that is too big is still read to its end, or the client would see a reset and not the 413.
        self._size += len(chunk)
        if self._size <= MOST_BODY_BYTES:
            self._chunks.append(chunk)

    def on_message_complete(self) -> None:
        url = httptools.parse_url(self._url)
        path = unquote(url.path.decode("latin-1"))
        query = (url.query or b"").decode("latin-1")
        http = HttpRequest(self._parser.get_method().decode(), path, query, self._headers, b"".join(self._chunks))
        self._chunks = []
        keep_alive = self._parser.should_keep_alive() and not self._parser.should_upgrade()
        self._received.append((http, self._size, keep_alive))

    def _answer_requests(self) -> None:
        while self._received and not self._sending and not self._transport.is_closing():
            http, size, keep_alive = self._received.pop(0)
            wire = self._responder.too_big(http) if size > MOST_BODY_BYTES else self._responder.handle(http)
            body = b"".join(wire.frames)
            head = _head(wire, wire.promised_length or len(body), keep_alive)
            if http.method == "HEAD":
                self._finish(head, keep_alive)
            elif wire.pause or wire.ending != "complete":
                self._sending = asyncio.create_task(self._send_over_time(head, wire, keep_alive))
            else:
                self._finish(head + (_chunk(body) + _LAST_CHUNK if wire.streamed else body), keep_alive)

    def _finish(self, rest: bytes, keep_alive: bool) -> None:
        self._transport.write(rest)
        if not keep_alive:
            self._transport.close()

    async def _send_over_time(self, head: bytes, wire: Wire, keep_alive: bool) -> None:
        self._transport.write(head)
        for piece in wire.frames if wire.pause else [b"".join(wire.frames)]:
            self._transport.write(_chunk(piece) if wire.streamed else piece)
            await asyncio.sleep(wire.pause)
        if wire.ending == "complete":
            self._finish(_LAST_CHUNK if wire.streamed else b"", keep_alive)
            self._sending = None
            self._answer_requests()
        elif wire.ending == "reset":
            await self._reset()
        else:
            await self._stay_silent(self._stall if wire.ending == "stall" else 0, wire.ping)
            self._transport.close()

    async def _stay_silent(self, seconds: float, ping: bytes) -> None:
        clock = asyncio.get_running_loop().time
        until = clock() + seconds
        while ping and until - clock() > PING_SECONDS:
            await asyncio.sleep(PING_SECONDS)
            self._transport.write(_chunk(ping))
        await asyncio.sleep(until - clock())

    async def _reset(self) -> None:
        while _has_unsent_bytes(self._transport):
            await asyncio.sleep(0.001)
        await asyncio.sleep(RESET_DELAY)
        no_lingering = struct.pack("ii", 1, 0)
        self._transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, no_lingering)
        self._transport.abort()


def _head(wire: Wire, length: int, keep_alive: bool) -> bytes:
    head = f"HTTP/1.1 {wire.status} {responses.get(wire.status, '')}\r\n"
    for name, value in wire.headers:
        # A recording supplies headers too, and none may start a line of its own.
        head += " ".join(f"{name}: {value}".splitlines()) + "\r\n"
    head += "transfer-encoding: chunked\r\n" if wire.streamed else f"content-length: {length}\r\n"
    head += "\r\n" if keep_alive else "connection: close\r\n\r\n"
    return head.encode()


def _chunk(piece: bytes) -> bytes:
    """An empty chunk would end the body, so an empty piece is left out."""
    return b"%x\r\n%b\r\n" % (len(piece), piece) if piece else b""


def _has_unsent_bytes(transport: asyncio.Transport) -> bool:
    """A reset discards what the kernel still holds. Only Linux tells; elsewhere `RESET_DELAY` has to do."""
    if transport.get_write_buffer_size():
        return True
    if sys.platform == "linux":
        import fcntl
        import termios

        with suppress(OSError):
            return any(fcntl.ioctl(transport.get_extra_info("socket").fileno(), termios.TIOCOUTQ, bytes(4)))
    return False
