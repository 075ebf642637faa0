"""Serves an ASGI app on a loop of our own. uvicorn does not document how, so `test_internals.py` pins each use."""

import asyncio
from collections.abc import Callable

from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn import Config
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState

from cutproof.fakeserver.serving.connection import without_http2_offer


def protocol_for(app: ASGIApp, open_transports: set[asyncio.Transport]) -> Callable[[], asyncio.Protocol]:
    async def breaking_off_quietly(scope: Scope, receive: Receive, send: Send) -> None:
        """A guard passes a broken connection on by returning in mid-response, which uvicorn would log as a fault."""
        cycle = scope["state"]["connection"].cycle
        await app(scope, receive, send)
        if cycle.response_started and not (cycle.response_complete or cycle.disconnected):
            cycle.disconnected = True
            cycle.transport.close()

    config = Config(
        breaking_off_quietly,
        ws="none",
        lifespan="off",
        interface="asgi3",
        log_config=None,
        proxy_headers=False,
        timeout_keep_alive=600,
    )
    config.load()

    class AppConnection(HttpToolsProtocol):
        def __init__(self) -> None:
            super().__init__(config, ServerState(), {"connection": self}, asyncio.get_running_loop())
            self.access_log = False

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            open_transports.add(transport)

        def connection_lost(self, error: Exception | None) -> None:
            super().connection_lost(error)
            open_transports.discard(self.transport)

        def data_received(self, data: bytes) -> None:
            super().data_received(without_http2_offer(data))

        def _unsupported_upgrade_warning(self) -> None:
            pass

    return AppConnection
