"""A real aiohttp response whose body comes from the guard. SDKs check its class, and read it in every way there is."""

import asyncio
from contextlib import aclosing
from inspect import signature
from types import SimpleNamespace
from typing import Any

import aiohttp
from multidict import CIMultiDict, CIMultiDictProxy

from cutproof.guard.clients.messages import reason_phrase, text_headers
from cutproof.guard.clients.runners import AsyncRunner
from cutproof.guard.wire.seam import Head

HEADER_ENCODING = "utf-8"
_RESPONSE_PARAMETERS = signature(aiohttp.ClientResponse).parameters

_feeding: set[asyncio.Task[None]] = set()
"""The tasks under way, which the event loop itself holds only weakly."""


def client_response(
    session: Any, head: Head, runner: AsyncRunner, latest: aiohttp.ClientResponse | None, asked: aiohttp.RequestInfo
) -> aiohttp.ClientResponse:
    """The response for the client. `latest` is the response to the last attempt, if there was one."""
    known = {
        "method": asked.method,
        "url": latest.url if latest else asked.url,
        "request_info": latest.request_info if latest else asked,
        "traces": [],
        "loop": asyncio.get_running_loop(),
        "session": session,
        "stream_writer": SimpleNamespace(output_size=0),
    }
    # Versions differ in what else they take, all of it about the sending.
    response: aiohttp.ClientResponse = session._response_class(
        **{name: known.get(name) for name in _RESPONSE_PARAMETERS}
    )
    response.status = head.status
    response.reason = latest.reason if latest and latest.status == head.status else reason_phrase(head.status)
    response.version = latest.version if latest else aiohttp.HttpVersion11
    response._headers = CIMultiDictProxy(CIMultiDict(text_headers(head.headers, HEADER_ENCODING)))
    response._raw_headers = tuple(head.headers)
    if latest:
        response._history = latest.history
        response.cookies = latest.cookies
    feed: Any = _Feed(runner, session._read_bufsize)
    response.content = feed.content
    response._connection = feed
    response._closed = False
    response.content.on_eof(response._response_eof)
    return response


class _Feed:
    """Feeds the guard's bytes to a response. The response takes it for its connection, the content for its protocol."""

    connected = True
    protocol = None
    transport = None
    _reading_paused = True
    """Before 3.14, the content asks for more only if this is set."""

    def __init__(self, runner: AsyncRunner, buffer_bytes: int) -> None:
        self._runner = runner
        self._has_room = asyncio.Event()
        self._has_room.set()
        self._is_closed = False
        self._has_begun = False
        loop = asyncio.get_running_loop()
        self.content = aiohttp.StreamReader(self, buffer_bytes, loop=loop)  # type: ignore[arg-type]
        self._task = loop.create_task(self._run())
        _feeding.add(self._task)
        self._task.add_done_callback(_feeding.discard)

    def pause_reading(self) -> None:
        self._has_room.clear()

    def resume_reading(self, **options: object) -> None:
        self._has_room.set()

    def close(self) -> None:
        self._is_closed = True
        # A task that is cancelled before its start never runs, and so would not close the runner.
        if self._has_begun and not self.content.is_eof() and not self._task.get_loop().is_closed():
            self._task.cancel()

    release = close

    async def _run(self) -> None:
        self._has_begun = True
        try:
            async with aclosing(self._runner):
                if self._is_closed:
                    return
                async for chunk in self._runner:
                    self.content.feed_data(chunk)
                    await self._has_room.wait()
        except Exception as error:
            # An exception hides what the content still holds, so a reader that is waiting gets its turn first.
            await asyncio.sleep(0)
            self.content.set_exception(error)
        except asyncio.CancelledError:
            self.content.set_exception(aiohttp.ClientConnectionError("Connection closed"))
            raise
        else:
            self.content.feed_eof()
