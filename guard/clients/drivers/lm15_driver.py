"""The guard in lm15, the HTTP client that DSPy brings along and that writes to sockets itself."""

from dataclasses import fields, replace
from functools import partial
from types import ModuleType
from typing import Any

from cutproof.guard.clients.admission import Admitted, admit
from cutproof.guard.clients.messages import as_decoded, is_model_url, raw_headers, reason_phrase, text_headers
from cutproof.guard.clients.patches import InstalledGate, Method, Patch
from cutproof.guard.clients.runners import AsyncOpened, ClientErrors, Opened
from cutproof.guard.wire.seam import Head, Send

_HEADER_ENCODING = "latin-1"
_REQUEST_FIELDS = {"method", "url", "headers", "body", "read_timeout"}


def patches(lm15: ModuleType, installed_gate: InstalledGate) -> list[Patch]:
    def admitted_for(request: Any) -> Admitted | None:
        gate = installed_gate()
        if not (gate and is_model_url(request.url, request.method)):
            return None
        return admit(
            gate, request.url, raw_headers(request.headers, _HEADER_ENCODING), request.body or b"", request.method
        )

    def wrap(stream: Method) -> Method:
        def stream_guarded(transport: Any, request: Any) -> Any:
            admitted = admitted_for(request)
            if not admitted:
                return stream(transport, request)
            runner = admitted.runner(_Driver(lm15, stream, transport, request))
            parts = _response_parts(runner.start())
            return lm15.TransportResponse(**parts, chunks=iter(runner), release=lambda is_read: runner.close())

        return stream_guarded

    def wrap_async(stream: Method) -> Method:
        async def stream_guarded(transport: Any, request: Any) -> Any:
            admitted = admitted_for(request)
            if not admitted:
                return await stream(transport, request)
            driver = _AsyncDriver(lm15, stream, transport, request)
            runner = admitted.async_runner(driver)
            parts = _response_parts(await runner.start())
            return lm15.AsyncTransportResponse(**parts, chunks=runner, release=lambda is_read: runner.aclose())

        return stream_guarded

    missing = _REQUEST_FIELDS - {field.name for field in fields(lm15.TransportRequest)}
    if missing:
        raise AttributeError(f"its requests have no {min(missing)}")
    for response_class in (lm15.TransportResponse, lm15.AsyncTransportResponse):
        response_class(**_response_parts(Head(200, [])), chunks=None, release=None)  # Another version may refuse.
    return [
        Patch(lm15.StdlibTransport, "stream", 2, wrap),
        Patch(lm15.StdlibAsyncTransport, "_do_stream", 2, wrap_async),
    ]


def _response_parts(head: Head) -> dict[str, object]:
    headers = text_headers(head.headers, _HEADER_ENCODING)
    return {"status": head.status, "reason": reason_phrase(head.status), "headers": headers, "http_version": "HTTP/1.1"}


class _Attempts:
    def __init__(self, lm15: ModuleType, stream: Method, transport: Any, request: Any) -> None:
        self.errors = ClientErrors(
            sending=(lm15.TransportError,), reading=(lm15.TransportError,), closed=lm15.ReadError
        )
        self._stream = partial(stream, transport)
        self._request = request
        self._read_timeout = request.read_timeout or getattr(transport, "_read_timeout", None)

    def _open(self, command: Send) -> Any:
        timeout = min(filter(None, (self._read_timeout, command.read_timeout)), default=None)
        headers = text_headers(command.headers, _HEADER_ENCODING)
        return self._stream(replace(self._request, headers=headers, body=command.body, read_timeout=timeout))


class _Driver(_Attempts):
    def send(self, command: Send) -> Opened:
        response = self._open(command)
        return Opened(_head(response), iter(response), response.close)


class _AsyncDriver(_Attempts):
    async def send(self, command: Send) -> AsyncOpened:
        response = await self._open(command)
        return AsyncOpened(_head(response), aiter(response), response.aclose)


def _head(response: Any) -> Head:
    """The response's head, less its content encoding, which lm15 always undoes."""
    return as_decoded(Head(response.status, raw_headers(response.headers, _HEADER_ENCODING)))
