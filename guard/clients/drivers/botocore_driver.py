"""The guard in botocore. aiobotocore sends through aiohttp or httpx, and is guarded there."""

from collections.abc import Callable
from copy import copy
from functools import partial
from types import ModuleType
from typing import Any

import urllib3
from botocore import exceptions  # type: ignore[import-untyped]
from botocore.awsrequest import AWSResponse, HeadersDict  # type: ignore[import-untyped]

from cutproof.guard.clients.admission import admit
from cutproof.guard.clients.drivers.urllib3_bodies import HEADER_ENCODING, GuardedResponse, errors_with, opened
from cutproof.guard.clients.messages import is_model_url, peek_body, raw_headers, text_headers
from cutproof.guard.clients.patches import InstalledGate, Method, Patch
from cutproof.guard.clients.runners import Opened
from cutproof.guard.wire.gate import Gate
from cutproof.guard.wire.seam import Head, Send


def patches(endpoint_module: ModuleType, installed_gate: InstalledGate) -> list[Patch]:
    """The guard goes below botocore's own retries and above its HTTP session, where no other library patches."""

    def wrap(send: Method) -> Method:
        def send_guarded(endpoint: Any, request: Any) -> Any:
            gate = installed_gate()
            if gate and request.method == "POST" and is_model_url(request.url):
                return _guard(gate, request, partial(send, endpoint))
            return send(endpoint, request)

        return send_guarded

    return [Patch(endpoint_module.Endpoint, "_send", 2, wrap)]


def _guard(gate: Gate, request: Any, send: Callable[[Any], Any]) -> Any:
    body, unread = peek_body(request.body, request.headers.get("content-type"))
    if unread is not request.body:
        # `invoke_model` takes a file. botocore rewinds it for a retry through its own request.
        request = copy(request)
        request.body = unread
    headers = raw_headers(request.headers.items(), HEADER_ENCODING)
    admitted = body is not None and admit(gate, request.url, headers, body)
    if not admitted:
        return send(request)
    driver = _Driver(request, send)
    runner = admitted.runner(driver)
    try:
        raw = GuardedResponse(runner.start(), runner, driver.latest)
        response = AWSResponse(request.url, raw.status, raw.headers, raw)
        if not request.stream_output:
            _ = response.content
    # botocore reads such a body while it sends, and decides on its own retries by these exceptions.
    except urllib3.exceptions.ReadTimeoutError as error:
        raise exceptions.ReadTimeoutError(endpoint_url=request.url, error=error) from error
    except urllib3.exceptions.ProtocolError as error:
        raise exceptions.ConnectionClosedError(error=error, request=request, endpoint_url=request.url) from error
    except urllib3.exceptions.SSLError as error:
        raise exceptions.SSLError(endpoint_url=request.url, error=error) from error
    except urllib3.exceptions.HTTPError as error:
        raise exceptions.HTTPClientError(error=error) from error
    return response


class _Driver:
    errors = errors_with(exceptions.BotoCoreError)

    def __init__(self, request: Any, send: Callable[[Any], Any]) -> None:
        self.latest: object = None
        self._request = request
        self._send = send

    def send(self, command: Send) -> Opened:
        attempt = copy(self._request)
        attempt.headers = HeadersDict(text_headers(command.headers, HEADER_ENCODING))
        attempt.body = command.body
        attempt.stream_output = True
        # Only a recent botocore has a timeout for one request. An older one keeps the client's.
        context = getattr(attempt, "context", None) or {}
        if command.read_timeout and context.get("client_config"):
            own = context.get("read_timeout") or context["client_config"].read_timeout
            if not own or command.read_timeout < own:
                attempt.context = context | {"read_timeout": command.read_timeout}
        response = self._send(attempt)
        self.latest = response.raw
        if isinstance(response.raw, urllib3.HTTPResponse):
            return opened(response.raw, decode=command.decode)
        # A custom HTTP session has its own kind of body, of which botocore asks no more than this.
        head = Head(response.status_code, raw_headers(response.headers.items(), HEADER_ENCODING))
        return Opened(head, iter(response.raw.stream()), getattr(response.raw, "close", lambda: None))
