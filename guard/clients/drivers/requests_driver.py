"""The guard in requests."""

from types import ModuleType
from typing import Any

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.structures import CaseInsensitiveDict

from cutproof.guard.clients.admission import admit
from cutproof.guard.clients.drivers.urllib3_bodies import HEADER_ENCODING, GuardedResponse, errors_with, opened
from cutproof.guard.clients.messages import (
    as_decoded,
    is_model_url,
    peek_body,
    raw_headers,
    text_headers,
)
from cutproof.guard.clients.patches import InstalledGate, Method, Patch
from cutproof.guard.clients.runners import Opened
from cutproof.guard.wire.gate import Gate
from cutproof.guard.wire.seam import Head, Send


def patches(module: ModuleType, installed_gate: InstalledGate) -> list[Patch]:
    """The guard goes just above a session's adapter: OpenTelemetry patches `send`, and mocks patch what is below."""

    def wrap(get_adapter: Method) -> Method:
        def get_guarded_adapter(session: requests.Session, url: str) -> Any:
            adapter = get_adapter(session, url)
            gate = installed_gate()
            return (
                _GuardedAdapter(gate, adapter) if gate and (is_model_url(url) or is_model_url(url, "GET")) else adapter
            )

        return get_guarded_adapter

    return [Patch(module.Session, "get_adapter", 2, wrap)]


class _GuardedAdapter:
    def __init__(self, gate: Gate, adapter: Any) -> None:
        vars(self).update(_gate=gate, _adapter=adapter)

    # `get_adapter` is public, and programs use it to look at an adapter and to configure it.
    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return self._adapter.__class__

    def __getattr__(self, name: str) -> Any:
        return getattr(self._adapter, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._adapter, name, value)

    def send(self, request: Any, **options: Any) -> Any:
        if not is_model_url(request.url, request.method):
            return self._adapter.send(request, **options)
        body, unread = peek_body(request.body, request.headers.get("content-type"))
        headers = raw_headers(request.headers.items(), HEADER_ENCODING)
        admitted = body is not None and admit(self._gate, request.url, headers, body, request.method)
        if not admitted:
            return self._pass_on(request, unread, options)
        driver = _Driver(request, self._adapter, options)
        runner = admitted.runner(driver)
        raw = GuardedResponse(runner.start(), runner, driver.latest)
        # This method keeps no state, and a custom adapter need not have it.
        return HTTPAdapter.build_response(self._adapter, request, raw)

    def _pass_on(self, request: Any, unread: object, options: dict[str, Any]) -> Any:
        if unread is request.body:
            return self._adapter.send(request, **options)
        # The request keeps its own body, which requests rewinds for a redirect.
        begun = request.copy()
        begun.body = unread
        response = self._adapter.send(begun, **options)
        response.request = request
        return response


class _Driver:
    errors = errors_with(requests.RequestException)

    def __init__(self, request: Any, adapter: Any, options: dict[str, Any]) -> None:
        self.latest: object = None
        self._request = request
        self._adapter = adapter
        self._options = options

    def send(self, command: Send) -> Opened:
        attempt = self._request.copy()
        attempt.headers = CaseInsensitiveDict(text_headers(command.headers, HEADER_ENCODING))
        attempt.body = command.body or None
        if command.body and "content-length" not in attempt.headers:
            attempt.body = iter([command.body])  # It is sent in chunks, as the client's own would have been.
        timeout = _no_longer(self._options.get("timeout"), command.read_timeout)
        response = self._adapter.send(attempt, **self._options | {"stream": True, "timeout": timeout})
        self.latest = response.raw
        if isinstance(response.raw, urllib3.HTTPResponse) and response._content is False:
            return opened(response.raw, decode=command.decode)
        # A custom adapter has read the body, or has its own kind.
        head = Head(response.status_code, raw_headers(response.headers.items(), HEADER_ENCODING))
        if response.raw is None:
            return Opened(as_decoded(head), iter([response.content or b""]), lambda: None)
        chunks = iter([response.content]) if response._content else response.iter_content(None)
        return Opened(as_decoded(head), chunks, response.close)


def _no_longer(timeout: Any, longest_read: float | None) -> Any:
    if not longest_read or isinstance(timeout, urllib3.Timeout):
        return timeout
    connect, read = timeout if isinstance(timeout, tuple) else (timeout, timeout)
    return timeout if read and read <= longest_read else (connect, longest_read)
