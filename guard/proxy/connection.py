"""One HTTP/1.1 connection to the upstream, on asyncio's streams and httptools' parser.

A general HTTP client costs more time for each request than all of the guard's own work.
"""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator

import httptools

from cutproof.guard.wire.headers import value_of
from cutproof.guard.wire.seam import Head, Headers

_READ_BYTES = 64 * 1024
_LAST_CHUNK = b"0\r\n\r\n"


class Connection:
    """Its methods raise `OSError` if the upstream fails, or `httptools.HttpParserError` if it speaks no HTTP."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.writer = writer
        self._reader = reader
        self._start_response(None)

    def _start_response(self, timeout: float | None) -> None:
        self._parser = httptools.HttpResponseParser(self)
        self._timeout = timeout
        self._headers: Headers = []
        self._head: Head | None = None
        self._pieces: list[bytes] = []
        self._keeps_alive = False
        self._is_complete = False

    @property
    def is_reusable(self) -> bool:
        return self._is_complete and self._keeps_alive and not (self._reader.at_eof() or self.writer.is_closing())

    async def request(
        self, method: str, target: bytes, headers: Headers, body: bytes | AsyncIterable[bytes], timeout: float | None
    ) -> Head:
        """Send a request, and wait for the head of its response. `timeout` is the longest wait for bytes."""
        self._start_response(timeout)
        lines = b"".join([b"%b: %b\r\n" % header for header in headers])
        head = b"%b %b HTTP/1.1\r\n%b\r\n" % (method.encode(), target, lines)
        is_chunked = bool(value_of(headers, b"transfer-encoding"))
        if isinstance(body, bytes):
            self.writer.writelines([head, _framed(body), _LAST_CHUNK] if is_chunked else [head, body])
        else:
            self.writer.write(head)
            await self._upload(body, is_chunked=is_chunked)
        while self._head is None:
            if not await self._receive():
                raise ConnectionResetError
        # The parser cannot know that this response has no body.
        self._is_complete = self._is_complete or method == "HEAD"
        return self._head

    async def body(self) -> AsyncIterator[bytes]:
        while self._pieces or not self._is_complete:
            if self._pieces:
                pieces, self._pieces = self._pieces, []
                yield b"".join(pieces)
            elif not await self._receive():
                if value_of(self._headers, b"content-length") or value_of(self._headers, b"transfer-encoding"):
                    raise ConnectionResetError
                return  # With neither of those, a body ends with its connection.

    async def _upload(self, body: AsyncIterable[bytes], *, is_chunked: bool) -> None:
        async for chunk in body:
            if self.writer.is_closing():
                return  # The upstream may have answered early.
            self.writer.write(_framed(chunk) if is_chunked else chunk)
            await self.writer.drain()
        if is_chunked and not self.writer.is_closing():
            self.writer.write(_LAST_CHUNK)

    async def _receive(self) -> bool:
        data = await asyncio.wait_for(self._reader.read(_READ_BYTES), self._timeout)
        self._parser.feed_data(data)
        return bool(data)

    # The parser calls these.

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers.append((name, value))

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if status < 200:
            self._headers = []  # The real response is yet to come.
        else:
            self._head = Head(status, list(self._headers))
            self._keeps_alive = self._parser.should_keep_alive()

    def on_body(self, piece: bytes) -> None:
        self._pieces.append(piece)

    def on_message_complete(self) -> None:
        self._is_complete = self._head is not None


def _framed(chunk: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(chunk), chunk) if chunk else b""
