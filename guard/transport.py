"""The guard as an httpx2 transport, for the `http_client=` of an official SDK."""

from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator

import httpx2

from cutproof.guard.dialects import dialect_of
from cutproof.guard.limits import Limits
from cutproof.guard.policy import Policy
from cutproof.guard.wire.driving import drive, drive_async
from cutproof.guard.wire.gate import Gate
from cutproof.guard.wire.upstream import Pools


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
        chunks = drive(exchange, request, transport, self._gate.policy.stall_seconds)
        # The status is known only once there is something to send.
        first = next(chunks, b"")
        return httpx2.Response(exchange.status, headers=exchange.headers, stream=_Body(first, chunks))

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
        chunks = drive_async(exchange, request, transport, self._gate.policy.stall_seconds)
        first = await anext(chunks, b"")
        return httpx2.Response(exchange.status, headers=exchange.headers, stream=_AsyncBody(first, chunks))

    async def aclose(self) -> None:
        for transport in [self._given] if self._given else self._pools.drain():
            await transport.aclose()


class _Body(httpx2.SyncByteStream):
    def __init__(self, first: bytes, rest: Generator[bytes, None, None]) -> None:
        self._first, self._rest = first, rest

    def __iter__(self) -> Iterator[bytes]:
        yield self._first
        yield from self._rest

    def close(self) -> None:
        self._rest.close()


class _AsyncBody(httpx2.AsyncByteStream):
    def __init__(self, first: bytes, rest: AsyncGenerator[bytes, None]) -> None:
        self._first, self._rest = first, rest

    async def __aiter__(self) -> AsyncIterator[bytes]:
        yield self._first
        async for chunk in self._rest:
            yield chunk

    async def aclose(self) -> None:
        await self._rest.aclose()
