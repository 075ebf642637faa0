"""The thread on which the fake, and a guard in front of it, listen."""

import asyncio
import socket
import sys
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, Self, TypeVar

from starlette.types import ASGIApp

from cutproof.fakeserver.serving.connection import Connection
from cutproof.fakeserver.values import STALL_SECONDS, Responder

T = TypeVar("T")
_SECONDS_TO_FINISH = 0.4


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
        self._transports: set[asyncio.Transport] = set()
        self._thread = threading.Thread(target=self._loop.run_forever, name="cutproof-server", daemon=True)
        self._thread.start()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def serve(self, responder: Responder, stall: float = STALL_SECONDS, host: str = "127.0.0.1", port: int = 0) -> str:
        """Serve a responder's wires, faults included, and return its URL."""
        return self.accept(lambda: Connection(responder, stall, self._transports), host, port)

    def listen(self, app: ASGIApp, host: str = "127.0.0.1", port: int = 0) -> str:
        """Serve an ASGI app, and return its URL."""
        # uvicorn is slow to import, and only a guard needs it.
        from cutproof.fakeserver.serving.uvicorn_internals import protocol_for

        return self.accept(protocol_for(app, self._transports), host, port)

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
            # A polite close would wait for every stall to end.
            for transport in list(self._transports):
                transport.abort()
            await asyncio.sleep(0)
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            if tasks:
                await asyncio.wait(tasks, timeout=_SECONDS_TO_FINISH)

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
