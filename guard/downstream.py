"""The proxy's side of one ASGI request."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, MutableMapping
from contextlib import asynccontextmanager
from time import monotonic
from typing import Any

from cutproof.guard.wire.headers import Answer, Headers

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]


class ClientLeft(Exception):
    pass


class Client:
    def __init__(self, scope: Message, receive: Receive, send: Send) -> None:
        self.started = self.ended = False
        self._scope, self._receive, self._send = scope, receive, send
        self._prefix = "websocket." if scope["type"] == "websocket" else ""
        self._uploaded = asyncio.Event()
        self._writing = asyncio.Lock()
        self._written_at = monotonic()

    @property
    def wants_websocket(self) -> bool:
        upgrades = (value.lower() for name, value in self._scope["headers"] if name == b"upgrade")
        return bool(self._prefix) or b"websocket" in upgrades

    async def body(self) -> AsyncIterator[bytes]:
        more = True
        while more:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                raise ClientLeft
            more = message.get("more_body", False)
            if not more:
                self._uploaded.set()
            yield message.get("body", b"")

    async def write(self, status: int, headers: Headers, body: bytes, *, last: bool = False) -> None:
        """Send part of the response. The status and the headers count only the first time."""
        async with self._writing:
            self.ended, self._written_at = last, monotonic()
            try:
                if not self.started:
                    self.started = True
                    await self._send(
                        {"type": f"{self._prefix}http.response.start", "status": status, "headers": headers}
                    )
                await self._send({"type": f"{self._prefix}http.response.body", "body": body, "more_body": not last})
            except OSError:
                raise ClientLeft from None

    async def answer(self, answer: Answer) -> None:
        headers = [*answer.headers, (b"content-length", b"%d" % len(answer.body))]
        await self.write(answer.status, headers, answer.body, last=True)

    @asynccontextmanager
    async def watched(
        self, on_silence: Callable[[], Awaitable[None]] | None = None, seconds: float = 0
    ) -> AsyncIterator[None]:
        """Cancel the block if the client leaves, and call `on_silence` when nothing has been written for a time."""
        try:
            async with asyncio.timeout(None) as deadline:
                helpers = [asyncio.create_task(self._expire_on_leaving(deadline))]
                if on_silence:
                    helpers.append(asyncio.create_task(self._fill_silences(on_silence, seconds)))
                try:
                    yield
                finally:
                    for helper in helpers:
                        helper.cancel()
        except TimeoutError:
            raise ClientLeft from None

    async def _expire_on_leaving(self, deadline: asyncio.Timeout) -> None:
        await self._uploaded.wait()
        # Servers also report a disconnect once the response is complete.
        if (await self._receive())["type"] == "http.disconnect" and not self.ended:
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
            except ClientLeft:
                return
