"""The proxy's connection to its client, for one request.

The response is written as raw ASGI. Starlette's `StreamingResponse` needs its status before the first byte is known,
and on some servers it notices that the client has left only at the next write, which a held call puts off for minutes.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from time import monotonic

from starlette.requests import ClientDisconnect, Request
from starlette.types import Send

from cutproof.guard.wire.headers import HOP_BY_HOP, without
from cutproof.guard.wire.seam import Head

_WATCH_AFTER_SECONDS = 0.01


class Downstream:
    """Its methods raise `ClientDisconnect` once the client has left."""

    def __init__(self, request: Request, send: Send) -> None:
        self.started = False
        self.ended = False
        self._request = request
        self._send = send
        self._uploaded = asyncio.Event()
        self._writing = asyncio.Lock()
        self._written_at = monotonic()

    async def body(self) -> AsyncIterator[bytes]:
        async for chunk in self._request.stream():
            yield chunk
        self._uploaded.set()

    async def write(self, head: Head, body: bytes, *, last: bool = False) -> None:
        """Send part of the response. The head counts only the first time."""
        async with self._writing:
            self.ended = last
            self._written_at = monotonic()
            try:
                if not self.started:
                    self.started = True
                    headers = without(head.headers, HOP_BY_HOP)
                    await self._send({"type": "http.response.start", "status": head.status, "headers": headers})
                await self._send({"type": "http.response.body", "body": body, "more_body": not last})
            except OSError:
                raise ClientDisconnect from None

    @asynccontextmanager
    async def watched(
        self, on_silence: Callable[[], Awaitable[None]] | None = None, seconds: float = 0
    ) -> AsyncIterator[None]:
        """Cancel the block if the client leaves, and call `on_silence` when nothing has been written for a time."""
        helpers: list[asyncio.Task[None]] = []

        def start_helpers() -> None:
            helpers.append(asyncio.create_task(self._expire_on_leaving(deadline)))
            if on_silence:
                helpers.append(asyncio.create_task(self._fill_silences(on_silence, seconds)))

        try:
            async with asyncio.timeout(None) as deadline:
                # Started at once, they would delay the request on its way upstream.
                start = asyncio.get_running_loop().call_later(_WATCH_AFTER_SECONDS, start_helpers)
                try:
                    yield
                finally:
                    start.cancel()
                    for helper in helpers:
                        helper.cancel()
        except TimeoutError:
            raise ClientDisconnect from None

    async def _expire_on_leaving(self, deadline: asyncio.Timeout) -> None:
        await self._uploaded.wait()
        # Servers also report a disconnect once the response is complete.
        if (await self._request.receive())["type"] == "http.disconnect" and not self.ended:
            deadline.reschedule(0)

    async def _fill_silences(self, on_silence: Callable[[], Awaitable[None]], seconds: float) -> None:
        while not self.ended:
            wait = self._written_at + seconds - monotonic()
            if wait > 0:
                await asyncio.sleep(wait)
                continue
            self._written_at = monotonic()
            try:
                await on_silence()
            except ClientDisconnect:
                return
