"""Serves wires over a real socket, faults included."""

import asyncio
import re
import socket
import struct
import sys
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, Self, TypeVar

from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn import Config
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState

from cutproof.fakeserver.values import MOST_BODY_BYTES, PING_SECONDS, STALL_SECONDS, HttpRequest, Responder, Wire

__all__ = ["STALL_SECONDS", "Responder", "ServerThread", "create_app", "listening_socket"]

# Node discards what it has not read when a reset arrives.
RESET_DELAY = 0.05
_HTTP2_OFFER = re.compile(rb"(?<=\r\n)upgrade: h2c\r\n", re.IGNORECASE)

T = TypeVar("T")


class _Connection(HttpToolsProtocol):
    """Lets the app reach its connection, which ASGI has no way to break."""

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self.scope["state"]["connection"] = self

    def data_received(self, data: bytes) -> None:
        # Java's client offers HTTP/2 in each plain-text request, and httptools drops the body of any upgrade.
        super().data_received(_HTTP2_OFFER.sub(b"", data) if b"h2c\r\n" in data else data)

    def _unsupported_upgrade_warning(self) -> None:
        pass


def create_app(responder: Responder, stall: float = STALL_SECONDS) -> ASGIApp:
    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        http = HttpRequest(scope["method"], scope["path"], scope["query_string"].decode("latin-1"), headers, b"")
        chunks, size, more = [], 0, True
        # A body that is too big is still read to its end, or the client would see a reset and not the 413.
        while more:
            message = await receive()
            if message["type"] == "http.disconnect":
                return
            size, more = size + len(message["body"]), message["more_body"]
            if size <= MOST_BODY_BYTES:
                chunks.append(message["body"])
        if size > MOST_BODY_BYTES:
            wire = responder.too_big(http)
        else:
            http.body = b"".join(chunks)
            wire = responder.handle(http)
        await _send(wire, send, scope["state"]["connection"], stall)

    return app


async def _send(wire: Wire, send: Send, connection: _Connection, stall: float) -> None:
    async def write(body: bytes, more: bool = True) -> None:
        await send({"type": "http.response.body", "body": body, "more_body": more})

    body = b"".join(wire.frames)
    headers = [(name.encode(), value.encode()) for name, value in wire.headers]
    if not wire.streamed:
        headers.append((b"content-length", b"%d" % (wire.promised_length or len(body))))
    await send({"type": "http.response.start", "status": wire.status, "headers": headers})
    if wire.pause:
        body = b""
        for frame in wire.frames:
            await write(frame)
            await asyncio.sleep(wire.pause)
    await write(body, more=wire.ending != "complete")
    if wire.ending == "complete":
        return
    transport, clock = connection.transport, asyncio.get_running_loop().time
    until = clock() + stall if wire.ending == "stall" else 0
    while not transport.is_closing() and (clock() < until or _unsent(transport, wire.ending == "reset")):
        await asyncio.sleep(min(PING_SECONDS, max(until - clock(), 0.001)))
        if wire.ping and clock() < until:
            await write(wire.ping)
    if wire.ending == "reset":
        await asyncio.sleep(RESET_DELAY)
    # Without this, uvicorn logs that the response was never completed.
    connection.cycle.disconnected = True
    if wire.ending == "reset" and not transport.is_closing():
        transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        transport.abort()
    else:
        transport.close()


def _unsent(transport: asyncio.Transport, in_kernel_too: bool) -> bool:
    """A reset discards what the kernel still holds. Only Linux tells; elsewhere `RESET_DELAY` has to do."""
    if transport.get_write_buffer_size():
        return True
    if sys.platform == "linux" and in_kernel_too:
        import fcntl
        import termios

        with suppress(OSError):
            return any(fcntl.ioctl(transport.get_extra_info("socket").fileno(), termios.TIOCOUTQ, bytes(4)))
    return False


def listening_socket(host: str = "127.0.0.1", port: int = 0) -> socket.socket:
    # Without IPPROTO_TCP asyncio leaves Nagle on, and each keep-alive request takes 44 ms.
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
    except OSError:
        listener.close()
        raise
    return listener


def _new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32" or sys.implementation.name != "cpython":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


class ServerThread:
    """An event loop in the background, on which any number of apps listen."""

    def __init__(self) -> None:
        self._loop = _new_loop()
        self._servers: list[asyncio.Server] = []
        self._state = ServerState()
        self._thread = threading.Thread(target=self._loop.run_forever, name="cutproof-server", daemon=True)
        self._thread.start()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def listen(self, app: ASGIApp, host: str = "127.0.0.1", port: int = 0) -> str:
        """Serve an app, and return its URL."""
        config = Config(
            app,
            http=_Connection,
            ws="none",
            lifespan="off",
            interface="asgi3",
            log_config=None,
            proxy_headers=False,
            timeout_keep_alive=600,
        )
        config.load()

        def connect() -> asyncio.Protocol:
            connection = _Connection(config, self._state, {}, self._loop)
            connection.access_log = False
            return connection

        return self.accept(connect, host, port)

    def accept(self, protocol: Callable[[], asyncio.Protocol], host: str = "127.0.0.1", port: int = 0) -> str:
        listener = listening_socket(host, port)

        async def start() -> None:
            self._servers.append(await self._loop.create_server(protocol, sock=listener, backlog=1024))

        self.run(start())
        return f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"

    def close(self) -> None:
        async def stop() -> None:
            for server in self._servers:
                server.close()
            # uvicorn's own shutdown would wait for every stall to end.
            for connection in list(self._state.connections):
                connection.transport.abort()
            await asyncio.sleep(0)
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            if tasks:
                await asyncio.wait(tasks, timeout=PING_SECONDS * 2)

        if self._thread.is_alive():
            self.run(stop())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            with suppress(RuntimeError):
                self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
