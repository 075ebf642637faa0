"""The proxy's connection to its client, for one request.

The response is written as raw ASGI. Starlette's `StreamingResponse` needs its status before the first byte is known,
and on some servers it notices that the client has left only at the next write, which a held call puts off for minutes.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import suppress
from time import monotonic

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Send

from cutproof.guard.proxy.room import Share
from cutproof.guard.wire.encodings import MOST_BODY_BYTES
from cutproof.guard.wire.headers import HOP_BY_HOP, without
from cutproof.guard.wire.response import ClientResponse
from cutproof.guard.wire.seam import Head

_WATCH_AFTER_SECONDS = 0.01
_POLL_SECONDS = 0.05


class Downstream:
    """Its methods raise `ClientDisconnect` once the client has left."""

    def __init__(self, receive: Receive, send: Send, share: Share) -> None:
        self.share = share
        self.kept_bytes = 0
        self.started = False
        self.ended = False
        self._receive = receive
        self._send = send
        self._kept: list[bytes] = []
        """What has been read of the request's body, and not yet passed on."""
        self._fits = True
        self._uploaded = asyncio.Event()
        self._writing = asyncio.Lock()
        self._written_at = monotonic()

    async def first_bytes(self) -> bytes:
        """The start of the request's body."""
        while not (self._kept or self._uploaded.is_set()):
            await self._keep_more()
        return self._kept[0] if self._kept else b""

    async def whole_body(self) -> bytes | None:
        """The request's body. None means that it is too large, or that the proxy has no room for it."""
        while self._fits and not self._uploaded.is_set():
            await self._keep_more()
        if not self._fits:
            return None
        self._kept = [b"".join(self._kept)]
        return self._kept[0]

    async def body(self) -> AsyncIterator[bytes]:
        """The request's body as it comes. It can be read once."""
        while self._kept:
            yield self._kept.pop(0)
        self.share.give_back()
        while not self._uploaded.is_set():
            yield await self._read()

    async def _keep_more(self) -> None:
        chunk = await self._read()
        if chunk:
            self._kept.append(chunk)
            self.kept_bytes += len(chunk)
        self._fits = self.kept_bytes <= MOST_BODY_BYTES and self.share.take(len(chunk))

    async def _read(self) -> bytes:
        message = await self._receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        if not message.get("more_body"):
            self._uploaded.set()
        return bytes(message.get("body", b""))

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

    async def watch(self, work: Awaitable[None], response: ClientResponse | None = None, seconds: float = 0) -> None:
        """Do the work, unless the client leaves. Send the response's keep-alives after this many seconds of silence."""
        helpers: list[asyncio.Task[None]] = []

        def start_helpers() -> None:
            helpers.append(asyncio.create_task(self._expire_on_leaving(deadline)))
            if response:
                helpers.append(asyncio.create_task(self._fill_silences(response, seconds)))

        # Started at once, they would delay the request on its way upstream.
        start = asyncio.get_running_loop().call_later(_WATCH_AFTER_SECONDS, start_helpers)
        try:
            async with asyncio.timeout(None) as deadline:
                await work
        except TimeoutError:
            if deadline.expired():
                raise ClientDisconnect from None
            raise  # It is the upstream's.
        finally:
            start.cancel()
            for helper in helpers:
                helper.cancel()

    async def _expire_on_leaving(self, deadline: asyncio.Timeout) -> None:
        await self._uploaded.wait()
        # Servers also report a disconnect once the response is complete.
        if (await self._receive())["type"] == "http.disconnect" and not self.ended:
            deadline.reschedule(0)

    async def _fill_silences(self, response: ClientResponse, seconds: float) -> None:
        with suppress(ClientDisconnect):
            while not self.ended:
                wait = self._written_at + seconds - monotonic()
                filler = response.keep_alive() if wait <= 0 else None
                if filler is None:
                    await asyncio.sleep(max(wait, min(seconds, _POLL_SECONDS)))
                else:
                    await self.write(response.head, filler)
