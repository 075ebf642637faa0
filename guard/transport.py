"""The guard as a transport of httpx2 or httpx, for the `http_client=` of an SDK."""

from threading import Lock
from typing import Any, ClassVar

import httpx2

from cutproof.guard.clients.drivers.httpx_driver import library_of
from cutproof.guard.clients.drivers.httpx_guard import Guarding, send, send_async
from cutproof.guard.clients.installation import SDKS
from cutproof.guard.deciding.limits import Limits
from cutproof.guard.policy import Policy
from cutproof.guard.wire.gate import Gate

MOST_IDLE_CONNECTIONS = 100


class _Base(Guarding):
    _client_class: ClassVar[str]

    def __init__(
        self,
        policy: Policy | None = None,
        *,
        transport: httpx2.BaseTransport | httpx2.AsyncBaseTransport | None = None,
        limits: Limits | None = None,
    ) -> None:
        self._gate = Gate(policy, limits)
        self._given = transport
        self._clients: dict[object, Any] = {}
        self._lock = Lock()
        SDKS.apply()

    def _sender(self, request: httpx2.Request) -> Any:
        """The given transport, or else a plain client's, since only a client reads the proxy variables.

        That client is made at the first request, which shows whether it has to be of httpx2 or of httpx.
        """
        if self._given:
            return self._given
        httpx = library_of(request).module
        with self._lock:
            if httpx not in self._clients:
                limits = httpx.Limits(max_connections=None, max_keepalive_connections=MOST_IDLE_CONNECTIONS)
                self._clients[httpx] = getattr(httpx, self._client_class)(limits=limits)
            return self._clients[httpx]._transport_for_url(request.url)

    def _to_close(self) -> list[Any]:
        with self._lock:
            clients, self._clients = self._clients, {}
        return [self._given] if self._given else list(clients.values())


class GuardTransport(_Base, httpx2.BaseTransport):
    """Guards the model requests of a client. `transport` does the sending, in place of the client's usual one."""

    _client_class = "Client"

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        return send(self._gate, request, self._sender(request))

    def close(self) -> None:
        for each in self._to_close():
            each.close()


class AsyncGuardTransport(_Base, httpx2.AsyncBaseTransport):
    """`GuardTransport` for an `AsyncClient`."""

    _client_class = "AsyncClient"

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        return await send_async(self._gate, request, self._sender(request))

    async def aclose(self) -> None:
        for each in self._to_close():
            await each.aclose()
