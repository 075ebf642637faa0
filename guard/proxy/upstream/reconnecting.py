"""Keeps the proxy's own idle connections from failing a request that a direct client would have got through."""

from time import monotonic

import httpx2

from cutproof.guard.clients.drivers.httpx_driver import AsyncHttpxDriver, library_of
from cutproof.guard.clients.runners import AsyncOpened
from cutproof.guard.proxy.upstream.pools import KEEP_ALIVE_SECONDS, Pool
from cutproof.guard.wire.seam import Send

_CLOSED_UNDER_THE_REQUEST = (httpx2.ReadError, httpx2.WriteError, httpx2.RemoteProtocolError)


class UpstreamConnections:
    def __init__(self, upstream: httpx2.URL) -> None:
        self._kept = Pool(upstream)
        self._single_use = Pool(upstream, keep_alive=False)
        self._idle_until = 0.0

    def kept(self) -> httpx2.AsyncBaseTransport:
        return self._kept.transport()

    def fresh(self) -> httpx2.AsyncBaseTransport:
        return self._single_use.transport()

    def note_idle(self) -> None:
        """A response is over, and its connection may have been kept."""
        self._idle_until = monotonic() + KEEP_ALIVE_SECONDS

    @property
    def may_be_stale(self) -> bool:
        return monotonic() < self._idle_until

    async def aclose(self) -> None:
        await self._kept.aclose()
        await self._single_use.aclose()


class ReconnectingDriver:
    """An upstream may close an idle connection just as it is reused. The request then goes once more, on a new one."""

    def __init__(self, request: httpx2.Request, connections: UpstreamConnections, *, repeatable: bool) -> None:
        self.errors = library_of(request).errors
        self._request = request
        self._connections = connections
        self._repeatable = repeatable

    async def send(self, command: Send) -> AsyncOpened:
        connections = self._connections
        may_be_stale = connections.may_be_stale
        try:
            opened = await AsyncHttpxDriver(self._request, connections.kept()).send(command)
        except _CLOSED_UNDER_THE_REQUEST:
            if not (may_be_stale and self._repeatable):
                raise
            return await AsyncHttpxDriver(self._request, connections.fresh()).send(command)

        async def close() -> None:
            await opened.close()
            connections.note_idle()

        return opened._replace(close=close)
