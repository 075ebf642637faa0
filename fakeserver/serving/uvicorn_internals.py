"""All that the fake uses of uvicorn beyond its documented API. `test_internals.py` names each thing."""

import asyncio
import re
from collections.abc import Callable

from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn import Config
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState

_HTTP2_OFFER = re.compile(rb"(?<=\r\n)upgrade: h2c\r\n", re.IGNORECASE)


class Connection(HttpToolsProtocol):
    """Lets an app reach its connection, which ASGI has no way to break."""

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self.scope["state"]["connection"] = self

    def data_received(self, data: bytes) -> None:
        # Java's client offers HTTP/2 in each plain-text request, and httptools drops the body of any upgrade.
        super().data_received(_HTTP2_OFFER.sub(b"", data) if b"h2c\r\n" in data else data)

    def _unsupported_upgrade_warning(self) -> None:
        pass


def transport_of(scope: Scope) -> asyncio.Transport:
    connection: Connection = scope["state"]["connection"]
    return connection.transport


def abandon_response(scope: Scope) -> None:
    """Without this, uvicorn logs that the response was never completed."""
    scope["state"]["connection"].cycle.disconnected = True


def _breaking_off_quietly(app: ASGIApp) -> ASGIApp:
    """A guard passes a broken connection on by returning in mid-response, which is no fault to log."""

    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        cycle = scope["state"]["connection"].cycle
        await app(scope, receive, send)
        if cycle.response_started and not (cycle.response_complete or cycle.disconnected):
            abandon_response(scope)
            transport_of(scope).close()

    return wrapped


class Connections:
    """The HTTP connections of every app on one event loop."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._state = ServerState()

    def factory(self, app: ASGIApp) -> Callable[[], asyncio.Protocol]:
        config = Config(
            _breaking_off_quietly(app),
            http=Connection,
            ws="none",
            lifespan="off",
            interface="asgi3",
            log_config=None,
            proxy_headers=False,
            timeout_keep_alive=600,
        )
        config.load()

        def connect() -> asyncio.Protocol:
            connection = Connection(config, self._state, {}, self._loop)
            connection.access_log = False
            return connection

        return connect

    def abort(self) -> None:
        """uvicorn's own shutdown would wait for every stall to end."""
        for connection in list(self._state.connections):
            connection.transport.abort()
