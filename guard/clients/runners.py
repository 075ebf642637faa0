"""Carries out a guarded request's commands through any HTTP client, blocking or not. Nothing is decided here.

To support a client, write a `Driver` or an `AsyncDriver`, and wrap the runner in that client's kind of response.
"""

import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Generator, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple, Protocol, Self

import anyio

from cutproof.guard.wire.guarded import GuardedRequest
from cutproof.guard.wire.seam import READ, Failed, Head, Send, Wait

_Kinds = tuple[type[Exception], ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class ClientErrors:
    """An HTTP client's exceptions, by what they mean. Any other goes straight to the caller."""

    sending: _Kinds
    """No response came."""
    reading: _Kinds
    """A response's body broke off."""
    closed: Callable[[str], Exception]
    """Makes what a reader gets when the response is closed under it."""


class Opened(NamedTuple):
    """An upstream response whose body has not been read."""

    head: Head
    chunks: Iterator[bytes]
    """Bytes as soon as they arrive. A body that breaks off must raise, and not just end."""
    close: Callable[[], object]
    """It may be called twice, and from another thread."""


class AsyncOpened(NamedTuple):
    head: Head
    chunks: AsyncIterator[bytes]
    close: Callable[[], Awaitable[object]]


class Driver(Protocol):
    """Sends the attempts of one client request."""

    @property
    def errors(self) -> ClientErrors: ...

    def send(self, command: Send) -> Opened: ...


class AsyncDriver(Protocol):
    @property
    def errors(self) -> ClientErrors: ...

    async def send(self, command: Send) -> AsyncOpened: ...


class Runner:
    """The bytes for the client. Closing it ends the upstream request, even under a reader in another thread."""

    def __init__(self, guarded: GuardedRequest, driver: Driver) -> None:
        self._guarded = guarded
        self._driver = driver
        self._opened: Opened | None = None
        self._closed = False
        self._rest = self._run()
        self._chunks: Iterator[bytes] = self._rest

    def start(self) -> Head:
        """Run until there is something for the client, since only then is the status known."""
        self._chunks = chain([next(self._rest, b"")], self._rest)
        return self._guarded.response.head

    def __iter__(self) -> Iterator[bytes]:
        return self._chunks

    def close(self) -> None:
        self._closed = True
        try:
            self._rest.close()
        except ValueError:  # It is being read.
            opened = self._opened
            if opened:
                opened.close()

    def _run(self) -> Generator[bytes, None, None]:
        commands = self._guarded.commands()
        errors = self._driver.errors
        result: object = None
        try:
            while not self._closed:
                try:
                    command = commands.send(result)
                except StopIteration:
                    return
                result = None
                if command is READ:
                    assert self._opened
                    try:
                        result = next(self._opened.chunks, None)
                    except errors.reading as error:
                        result = Failed(error=error)
                elif isinstance(command, bytes):
                    yield command
                elif isinstance(command, Send):
                    try:
                        self._opened = self._driver.send(command)
                        result = self._opened.head
                    except errors.sending as error:
                        result = Failed(error=error)
                elif isinstance(command, Wait):
                    time.sleep(command.seconds)
                else:
                    self._close_upstream()
            raise errors.closed("The response was closed.")
        finally:
            self._close_upstream()

    def _close_upstream(self) -> None:
        opened, self._opened = self._opened, None
        if opened:
            opened.close()


class AsyncRunner:
    """`Runner` for asyncio and trio."""

    def __init__(self, guarded: GuardedRequest, driver: AsyncDriver) -> None:
        self._guarded = guarded
        self._driver = driver
        self._opened: AsyncOpened | None = None
        self._closed = False
        self._rest = self._run()
        self._first: bytes | None = None

    async def start(self) -> Head:
        self._first = await anext(self._rest, b"")
        return self._guarded.response.head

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
            if self._opened:
                await self._opened.close()

    async def _run(self) -> AsyncGenerator[bytes, None]:
        commands = self._guarded.commands()
        errors = self._driver.errors
        result: object = None
        try:
            while not self._closed:
                try:
                    command = commands.send(result)
                except StopIteration:
                    return
                result = None
                if command is READ:
                    assert self._opened
                    try:
                        result = await anext(self._opened.chunks, None)
                    except errors.reading as error:
                        result = Failed(error=error)
                elif isinstance(command, bytes):
                    yield command
                elif isinstance(command, Send):
                    try:
                        self._opened = await self._driver.send(command)
                        result = self._opened.head
                    except errors.sending as error:
                        result = Failed(error=error)
                elif isinstance(command, Wait):
                    await anyio.sleep(command.seconds)
                else:
                    await self._close_upstream()
            raise errors.closed("The response was closed.")
        finally:
            await self._close_upstream()

    async def _close_upstream(self) -> None:
        opened, self._opened = self._opened, None
        if opened:
            await opened.close()
