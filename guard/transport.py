"""The guard as a transport of httpx2 or httpx, for the `http_client=` of an SDK."""

from threading import Lock
from typing import Any

import httpx2

from cutproof.guard.clients.drivers.httpx_driver import library_of
from cutproof.guard.clients.drivers.httpx_guard import Guarding, send, send_async
from cutproof.guard.clients.installation import SDKS
from cutproof.guard.deciding.limits import Limits
from cutproof.guard.policy import Policy
from cutproof.guard.wire.gate import Gate

MOST_IDLE_CONNECTIONS = 100


class GuardTransport(Guarding, httpx2.BaseTransport):
    """Guards the model requests of a client. `transport` does the sending, in place of the client's usual one."""

    def __init__(
        self,
        policy: Policy | None = None,
        *,
        transport: httpx2.BaseTransport | None = None,
        limits: Limits | None = None,
    ) -> None:
        self._gate = Gate(policy, limits)
        self._given = transport
        self._usual = _UsualTransports("Client")
        SDKS.apply()

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        return send(self._gate, request, self._given or self._usual.get(request))

    def close(self) -> None:
        for each in [self._given] if self._given else self._usual.drain():
            each.close()


class AsyncGuardTransport(Guarding, httpx2.AsyncBaseTransport):
    """`GuardTransport` for an `AsyncClient`."""

    def __init__(
        self,
        policy: Policy | None = None,
        *,
        transport: httpx2.AsyncBaseTransport | None = None,
        limits: Limits | None = None,
    ) -> None:
        self._gate = Gate(policy, limits)
        self._given = transport
        self._usual = _UsualTransports("AsyncClient")
        SDKS.apply()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        return await send_async(self._gate, request, self._given or self._usual.get(request))

    async def aclose(self) -> None:
        for each in [self._given] if self._given else self._usual.drain():
            await each.aclose()


class _UsualTransports:
    """A client that is given a transport stops reading the proxy variables, so a plain one picks the way instead.

    It is made at the first request, which shows whether it has to be of httpx2 or of httpx.
    """

    def __init__(self, client_class: str) -> None:
        self._client_class = client_class
        self._clients: dict[object, Any] = {}
        self._lock = Lock()

    def get(self, request: httpx2.Request) -> Any:
        httpx = library_of(request).module
        with self._lock:
            if httpx not in self._clients:
                limits = httpx.Limits(max_connections=None, max_keepalive_connections=MOST_IDLE_CONNECTIONS)
                self._clients[httpx] = getattr(httpx, self._client_class)(limits=limits)
            return self._clients[httpx]._transport_for_url(request.url)

    def drain(self) -> list[Any]:
        with self._lock:
            clients, self._clients = self._clients, {}
        return list(clients.values())
