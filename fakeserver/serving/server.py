"""Serves wires over a real socket, faults included."""

import asyncio
import socket
import sys
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, Self, TypeVar

from starlette.types import ASGIApp, Receive, Scope, Send

from cutproof.fakeserver.serving.sending import send_wire
from cutproof.fakeserver.serving.uvicorn_internals import Connections
from cutproof.fakeserver.values import MOST_BODY_BYTES, PING_SECONDS, STALL_SECONDS, HttpRequest, Responder

T = TypeVar("T")


def create_app(responder: Responder, stall: float = STALL_SECONDS) -> ASGIApp:
    """There is no router: a responder finds its own routes, so that they are the same on respx, which has no ASGI."""

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        chunks = []
        size = 0
        more = True
        # A body that is too big is still read to its end, or the client would see a reset and not the 413.
        while more:
            message = await receive()
            if message["type"] == "http.disconnect":
                return
            size += len(chunk := message.get("body", b""))
            if size <= MOST_BODY_BYTES:
                chunks.append(chunk)
            more = message.get("more_body", False)
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        query = scope["query_string"].decode("latin-1")
        http = HttpRequest(scope["method"], scope["path"], query, headers, b"".join(chunks))
        wire = responder.too_big(http) if size > MOST_BODY_BYTES else responder.handle(http)
        await send_wire(wire, scope, send, stall)

    return app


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
        self._connections = Connections(self._loop)
        self._thread = threading.Thread(target=self._loop.run_forever, name="cutproof-server", daemon=True)
        self._thread.start()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def listen(self, app: ASGIApp, host: str = "127.0.0.1", port: int = 0) -> str:
        """Serve an app, and return its URL."""
        return self.accept(self._connections.factory(app), host, port)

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
            self._connections.abort()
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
