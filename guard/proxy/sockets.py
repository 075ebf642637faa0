"""asyncio's own streams under httpcore2, whose usual ones go through anyio and add a fifth to the proxy's time."""

import asyncio
import ssl
from collections.abc import Awaitable
from typing import Any, TypeVar

import httpcore2

T = TypeVar("T")
_CONNECTING = (httpcore2.ConnectTimeout, httpcore2.ConnectError)
_READING = (httpcore2.ReadTimeout, httpcore2.ReadError)
_WRITING = (httpcore2.WriteTimeout, httpcore2.WriteError)


class AsyncioBackend(httpcore2.AsyncNetworkBackend):
    async def connect_tcp(self, host: str, port: int, timeout: float | None = None, *_: Any, **__: Any) -> "_Stream":
        opening = asyncio.open_connection(host, port)
        return _Stream(*await _within(timeout, opening, _CONNECTING))


class _Stream(httpcore2.AsyncNetworkStream):
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._unsent: list[bytes] = []

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return await _within(timeout, self._reader.read(max_bytes), _READING)

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        if self._writer.is_closing():
            raise httpcore2.WriteError
        # A request's head and body are written one after the other, and go out in one packet.
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self._flush)
        self._unsent.append(buffer)
        if len(self._unsent) > 1:
            self._flush()
        await _within(timeout, self._writer.drain(), _WRITING)

    def _flush(self) -> None:
        if not self._writer.is_closing():
            self._writer.writelines(self._unsent)
        self._unsent = []

    async def aclose(self) -> None:
        self._writer.transport.abort()

    async def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> "_Stream":
        await _within(timeout, self._writer.start_tls(ssl_context, server_hostname=server_hostname), _CONNECTING)
        return self

    def get_extra_info(self, info: str) -> Any:
        # The pool asks this of an idle connection, to learn whether the server has closed it.
        if info == "is_readable":
            return self._reader.at_eof() or self._writer.is_closing()
        return self._writer.get_extra_info(info)


async def _within(seconds: float | None, work: Awaitable[T], errors: tuple[type[Exception], type[Exception]]) -> T:
    """The result of the work. If it takes too long or fails, the first or the second of httpcore2's errors."""
    try:
        return await asyncio.wait_for(work, seconds)
    except OSError as error:
        raise errors[0] if isinstance(error, TimeoutError) else errors[1] from error
