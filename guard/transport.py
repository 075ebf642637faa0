"""The guard as an httpx2 transport, for the `http_client=` of an official SDK."""

import httpx2

from cutproof.guard.clients.httpx2_driver import AsyncHttpx2Driver, Httpx2Driver, client_request
from cutproof.guard.clients.httpx2_pools import Pools
from cutproof.guard.deciding.limits import Limits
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
        self._gate = Gate(policy, limits)
        self._given = transport
        self._pools: Pools[httpx2.BaseTransport] = Pools(httpx2.HTTPTransport)

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        transport = self._given or self._pools.get(request.url)
        if self._gate.may_guard(request.method, request.url.path):
            guarded = self._gate.admit(client_request(request, request.read()))
            if guarded:
                return Httpx2Driver(request, transport).respond(guarded)
        return transport.handle_request(request)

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
        self._gate = Gate(policy, limits)
        self._given = transport
        self._pools: Pools[httpx2.AsyncBaseTransport] = Pools(httpx2.AsyncHTTPTransport)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        transport = self._given or self._pools.get(request.url)
        if self._gate.may_guard(request.method, request.url.path):
            guarded = self._gate.admit(client_request(request, await request.aread()))
            if guarded:
                return await AsyncHttpx2Driver(request, transport).respond(guarded)
        return await transport.handle_async_request(request)

    async def aclose(self) -> None:
        for transport in [self._given] if self._given else self._pools.drain():
            await transport.aclose()
