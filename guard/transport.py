"""The guard as an httpx2 transport, for the `http_client=` of an official SDK."""

import httpx2

from cutproof.guard.clients.driving import AsyncDrive, Drive
from cutproof.guard.clients.upstream import Pools
from cutproof.guard.deciding.limits import Limits
from cutproof.guard.dialects import dialect_of
from cutproof.guard.policy import Policy
from cutproof.guard.wire.gate import Gate


class GuardTransport(httpx2.BaseTransport):
    """Guards the model requests of a client. `transport` is the one that does the sending, if not httpx2's own."""

    def __init__(
        self,
        policy: Policy | None = None,
        *,
        transport: httpx2.BaseTransport | None = None,
        limits: Limits | None = None,
    ) -> None:
        self._gate, self._given = Gate(policy, limits), transport
        self._pools: Pools[httpx2.BaseTransport] = Pools(httpx2.HTTPTransport)

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        transport = self._given or self._pools.get(request.url)
        dialect = request.method == "POST" and dialect_of(request.url.path)
        exchange = dialect and self._gate.admit(dialect, request.url.raw_path.decode(), request.read())
        if not exchange:
            return transport.handle_request(request)
        return Drive(exchange, request, transport).response()

    def close(self) -> None:
        for transport in [self._given] if self._given else self._pools.drain():
            transport.close()


class AsyncGuardTransport(httpx2.AsyncBaseTransport):
    """`GuardTransport` for an `httpx2.AsyncClient`."""

    def __init__(
        self,
        policy: Policy | None = None,
        *,
        transport: httpx2.AsyncBaseTransport | None = None,
        limits: Limits | None = None,
    ) -> None:
        self._gate, self._given = Gate(policy, limits), transport
        self._pools: Pools[httpx2.AsyncBaseTransport] = Pools(httpx2.AsyncHTTPTransport)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        transport = self._given or self._pools.get(request.url)
        dialect = request.method == "POST" and dialect_of(request.url.path)
        exchange = dialect and self._gate.admit(dialect, request.url.raw_path.decode(), await request.aread())
        if not exchange:
            return await transport.handle_async_request(request)
        return await AsyncDrive(exchange, request, transport).response()

    async def aclose(self) -> None:
        for transport in [self._given] if self._given else self._pools.drain():
            await transport.aclose()
