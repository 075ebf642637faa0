"""Guards one request of httpx2 or httpx, for the transports and for `install`."""

from inspect import unwrap
from itertools import chain, repeat
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any

from cutproof.guard.clients.admission import Admitted, admit
from cutproof.guard.clients.drivers.httpx_driver import AsyncHttpxDriver, HttpxDriver, library_of
from cutproof.guard.clients.listening import is_heard
from cutproof.guard.clients.messages import Upload
from cutproof.guard.clients.patches import InstalledGate, Method, Patch
from cutproof.guard.dialects import is_model_call
from cutproof.guard.wire.gate import Gate

if TYPE_CHECKING:
    from httpx2 import AsyncBaseTransport, BaseTransport, Request, Response


class Guarding:
    """The base of the guard's transports. `install` leaves a client that has one to that transport's policy."""


def send(gate: Gate, request: "Request", transport: "BaseTransport") -> "Response":
    admitted = _is_wanted(gate, request) and _admit(gate, request, _body(request), transport)
    if admitted:
        driver = HttpxDriver(request, transport)
        runner = admitted.runner(driver)
        return driver.response(runner.start(), driver.library.stream(runner, runner))
    return transport.handle_request(request)


async def send_async(gate: Gate, request: "Request", transport: "AsyncBaseTransport") -> "Response":
    admitted = _is_wanted(gate, request) and _admit(gate, request, await _async_body(request), transport)
    if admitted:
        driver = AsyncHttpxDriver(request, transport)
        runner = admitted.async_runner(driver)
        return driver.response(await runner.start(), driver.library.async_stream(runner, runner))
    return await transport.handle_async_request(request)


def _is_wanted(gate: Gate, request: "Request") -> bool:
    return gate.may_guard(request.method, request.url.path) or (request.method == "POST" and is_heard(request.url))


def _admit(gate: Gate, request: "Request", body: bytes | None, transport: object) -> Admitted | None:
    admitted = None if body is None else admit(gate, str(request.url), request.headers.raw, body, request.method)
    if admitted:
        admitted.ends_in_process = hasattr(transport, "app")  # As the transports for ASGI and WSGI have.
    return admitted


def _body(request: "Request") -> bytes | None:
    """The body, if it could be a model request's. What is taken from a streamed upload is put back before its rest."""
    library = library_of(request)
    stream: Any = request.stream
    if isinstance(stream, library.module.ByteStream):
        return b"".join(stream)
    upload = Upload(request.headers.get("content-type"))
    if upload.may_be_for_a_model:
        request.stream = library.stream(_Again(upload.take(iter(stream)), stream), stream)
    return upload.body()


async def _async_body(request: "Request") -> bytes | None:
    library = library_of(request)
    stream: Any = request.stream
    if isinstance(stream, library.module.ByteStream):
        return b"".join(stream)
    upload = Upload(request.headers.get("content-type"))
    if upload.may_be_for_a_model:
        request.stream = library.async_stream(_Again(await upload.take_async(aiter(stream)), stream), stream)
    return upload.body()


class _Again:
    """An upload from its start. A second reading, as for a redirect, is up to the original stream."""

    def __init__(self, first_reading: Any, original: Any) -> None:
        self._readings = chain([first_reading], repeat(original))

    def __iter__(self) -> Any:
        return iter(next(self._readings))

    def __aiter__(self) -> Any:
        return aiter(next(self._readings))


def patches(httpx: ModuleType, installed_gate: InstalledGate) -> list[Patch]:
    """The guard goes just above whichever transport a client picks.

    OpenTelemetry, respx and VCR patch the transports, their choice or the sending of one request. So they see each
    attempt, and we share no method with them.
    """

    def sender(client: Any, request: "Request", base: Any) -> Any:
        gate = installed_gate() if request.method == "POST" or is_model_call(request.method, request.url.path) else None
        return _GuardedClient(client, gate, unwrap(base._send_single_request)) if gate else client

    def wrap(send_all: Method) -> Method:
        def guard_requests(client: Any, request: "Request", *rest: Any, **options: Any) -> Any:
            return send_all(sender(client, request, httpx.Client), request, *rest, **options)

        return guard_requests

    def wrap_async(send_all: Method) -> Method:
        async def guard_requests(client: Any, request: "Request", *rest: Any, **options: Any) -> Any:
            return await send_all(sender(client, request, httpx.AsyncClient), request, *rest, **options)

        return guard_requests

    for name in ("_transport_for_url", "_send_single_request"):
        if not (hasattr(httpx.Client, name) and hasattr(httpx.AsyncClient, name)):
            raise AttributeError(f"its clients have no {name}")
    return [
        Patch(httpx.Client, "_send_handling_redirects", 4, wrap),
        Patch(httpx.AsyncClient, "_send_handling_redirects", 4, wrap_async),
    ]


class _GuardedClient:
    """A client as it looks to its own methods for one request. The client itself is shared, and stays as it is."""

    def __init__(self, client: Any, gate: Gate, own_send: Method) -> None:
        self._guarded_client = client
        self._guarding_gate = gate
        self._own_send = own_send
        """The library's own `_send_single_request`, from under any other library's patch."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._guarded_client, name)

    def _send_single_request(self, request: "Request") -> Any:
        client = self._guarded_client
        if not _is_wanted(self._guarding_gate, request) or isinstance(client._transport_for_url(request.url), Guarding):
            return client._send_single_request(request)
        return self._own_send(self, request)

    def _transport_for_url(self, url: object) -> object:
        transport = self._guarded_client._transport_for_url(url)
        send_one = self._guarded_client._send_single_request
        if getattr(send_one, "__func__", None) is not self._own_send:
            # A mock such as VCR 7 answers there, and never asks a transport. So it has to serve as one.
            in_process = {"app": None} if hasattr(transport, "app") else {}
            transport = SimpleNamespace(handle_request=send_one, handle_async_request=send_one, **in_process)
        return _GuardedTransport(self._guarding_gate, transport)


class _GuardedTransport(Guarding):
    def __init__(self, gate: Gate, transport: Any) -> None:
        self._gate = gate
        self._transport = transport

    def handle_request(self, request: "Request") -> "Response":
        return send(self._gate, request, self._transport)

    async def handle_async_request(self, request: "Request") -> "Response":
        return await send_async(self._gate, request, self._transport)
