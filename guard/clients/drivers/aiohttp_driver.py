"""The guard in aiohttp."""

from collections.abc import AsyncIterator
from functools import partial
from inspect import signature, unwrap
from io import IOBase
from time import monotonic
from types import ModuleType
from typing import Any
from weakref import WeakSet

import aiohttp
from aiohttp.client import _RequestContextManager
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from cutproof.guard.clients.admission import admit
from cutproof.guard.clients.drivers.aiohttp_response import HEADER_ENCODING, client_response
from cutproof.guard.clients.messages import (
    Upload,
    as_decoded,
    in_memory,
    is_model_url,
    peek_body,
    raw_headers,
    text_headers,
)
from cutproof.guard.clients.patches import InstalledGate, Method, Patch
from cutproof.guard.clients.runners import AsyncOpened, ClientErrors
from cutproof.guard.wire.gate import Gate
from cutproof.guard.wire.seam import Head, Send

_READ_BYTES = 64 * 1024
_INTERNALS = {
    *("_base_url", "_build_url", "_json_serialize", "_prepare_headers", "_raise_for_status", "_read_bufsize"),
    *("_response_class", "auto_decompress", "timeout", "_body", "_connection", "_response_eof"),
}
"""What the guard uses of a session and of a response."""

_wrappers: WeakSet[Method] = WeakSet()


def patches(module: ModuleType, installed_gate: InstalledGate) -> list[Patch]:
    """The patch for `_request`, through which every request goes."""

    def wrap(request: Method) -> Method:
        async def guard_request(session: Any, method: str, str_or_url: Any, **options: Any) -> Any:
            gate = _may_be_for_a_model(session, method, str_or_url) and installed_gate()
            if gate:
                return await _guard(gate, session, method, str_or_url, options, partial(request, session))
            return await request(session, method, str_or_url, **options)

        _wrappers.add(guard_request)
        return guard_request

    _check_internals()
    return [Patch(module.ClientSession, "_request", 3, wrap)]


def patches_above_a_mock(mock: ModuleType, installed_gate: InstalledGate) -> list[Patch]:
    """Patches for `request` and `post`, since a mock replaces `_request`. Only a program with a mock pays for them."""

    def from_above(session: Any, method: str, url: Any, options: dict[str, Any]) -> Any:
        gate = installed_gate()
        if not gate or type(session)._request in _wrappers or not _may_be_for_a_model(session, method, url):
            return None
        return _RequestContextManager(_guard(gate, session, method, url, options, session._request))

    def wrap_request(request: Method) -> Method:
        return lambda session, method, url, **options: (
            from_above(session, method, url, options) or request(session, method, url, **options)
        )

    def wrap_post(post: Method) -> Method:
        return lambda session, url, **options: (
            from_above(session, "POST", url, options) or post(session, url, **options)
        )

    try:
        _check_internals()
    except AttributeError:
        return []  # aiohttp has had its warning.
    session = aiohttp.ClientSession
    return [Patch(session, "request", 3, wrap_request), Patch(session, "post", 2, wrap_post)]


def _check_internals() -> None:
    """Raise `AttributeError` if this version of aiohttp lacks something that the guard uses.

    A session can be made only in an event loop, so its attributes are found among the names that its code uses.
    """
    missing = _INTERNALS - set(getattr(aiohttp.ClientSession, "ATTRS", ()))
    for owner in (aiohttp.ClientSession, aiohttp.ClientResponse):
        missing -= set(dir(owner))
        for method in map(unwrap, filter(callable, vars(owner).values())):
            if hasattr(method, "__code__"):
                missing -= set(method.__code__.co_names)
    if missing:
        raise AttributeError(f"it has no {min(missing)}")


def _may_be_for_a_model(session: Any, method: str, url: object) -> bool:
    # Under a session's base URL, "messages" is a whole path.
    return is_model_url(f"{session._base_url}{url}" if session._base_url else f"{url}", method.upper())


async def _guard(
    gate: Gate, session: Any, method: str, given_url: Any, options: dict[str, Any], request: Method
) -> Any:
    send = partial(request, method, given_url)
    method = method.upper()
    url = _full_url(session, given_url, options)
    if url is None or not is_model_url(str(url), method):
        return await send(**options)
    headers = session._prepare_headers(options.get("headers"))
    body, content_type, options = await _body(session, options, headers.get("content-type"))
    admitted = body is not None and admit(gate, str(url), raw_headers(headers.items(), HEADER_ENCODING), body, method)
    if not admitted:
        return await send(**options)
    driver = _Driver(session, send, options, content_type)
    runner = admitted.async_runner(driver)
    head = await runner.start()
    if driver.latest and head == driver.head:
        # It is untouched. aiohttp shows a body's encoding even where it has undone it.
        head = _head(driver.latest)
    asked = aiohttp.RequestInfo(url, method, CIMultiDictProxy(headers), url)
    response = client_response(session, head, runner, driver.latest, asked)
    await _check_status(session, options, response)
    return response


def _full_url(session: Any, url: Any, options: dict[str, Any]) -> URL | None:
    try:
        full: URL = session._build_url(url)
        added = URL().with_query(options.get("params")).query
        return full.with_query([*full.query.items(), *added.items()]) if added else full
    except (AssertionError, TypeError, ValueError):
        return None  # aiohttp has its own error for this.


async def _body(
    session: Any, options: dict[str, Any], declared: str | None
) -> tuple[bytes | None, str, dict[str, Any]]:
    """The body if it could be a model request's, its type by default, and options that can still send it."""
    data, document = options.get("data"), options.get("json")
    if document is not None and data is None:
        serialize = getattr(session, "_json_serialize_bytes", None) or session._json_serialize
        return in_memory(serialize(document)), "application/json", options
    if document is not None:
        return None, "", options
    if isinstance(data, aiohttp.BytesPayload):
        return in_memory(data._value), data.content_type, options
    if isinstance(data, str):
        return in_memory(data), "text/plain; charset=utf-8", options
    if isinstance(data, IOBase) and data.seekable():
        start = data.tell()
        body = peek_body(data, declared)[0]
        data.seek(start)
        return body, "application/octet-stream", options
    upload = Upload(declared)
    if not (hasattr(data, "__aiter__") and upload.may_be_for_a_model) or isinstance(data, aiohttp.MultipartReader):
        return in_memory(data), "application/octet-stream", options
    rest = aiter(data.iter_any() if isinstance(data, aiohttp.StreamReader) else data)  # type: ignore[arg-type]
    unread = await upload.take_async(rest)
    return upload.body(), "application/octet-stream", options | {"data": unread}


async def _check_status(session: Any, options: dict[str, Any], response: aiohttp.ClientResponse) -> None:
    check = options.get("raise_for_status")
    if check is None:
        check = session._raise_for_status
    try:
        if callable(check):
            await check(response)
        elif check:
            response.raise_for_status()
    except BaseException:
        response.close()
        raise


class _Driver:
    # The end of the time for the whole request is a plain TimeoutError, which goes straight to the caller.
    errors = ClientErrors(
        sending=(aiohttp.ClientError,),
        reading=(aiohttp.ClientError, aiohttp.http.HttpProcessingError),
        closed=aiohttp.ClientConnectionError,
    )

    def __init__(self, session: Any, send: Method, options: dict[str, Any], content_type: str) -> None:
        self.latest: aiohttp.ClientResponse | None = None
        self.head: Head | None = None
        self._send = send
        self._options = options | {"raise_for_status": False}
        self._content_type = content_type
        decodes = options.get("auto_decompress")
        self._client_decodes = session.auto_decompress if decodes is None else decodes
        timeout = options.get("timeout", session.timeout)
        if timeout is aiohttp.helpers.sentinel:
            timeout = session.timeout
        self._timeout = timeout if isinstance(timeout, aiohttp.ClientTimeout) else aiohttp.ClientTimeout(total=timeout)
        self._began = monotonic()

    async def send(self, command: Send) -> AsyncOpened:
        options = self._options | {"timeout": self._time_left(command.read_timeout)}
        self._options.pop("upload_tracker", None)  # It serves one request.
        # With no change to make, the client's own arguments give the very bytes that it would have sent.
        if command.decode:
            headers = CIMultiDict(text_headers(command.headers, HEADER_ENCODING))
            headers.popall("content-length", None)  # aiohttp may compress the body, or send it in chunks.
            headers.setdefault("content-type", self._content_type)
            options |= {"headers": headers, "data": command.body or None, "json": None}
            if not self._client_decodes:
                options["auto_decompress"] = True
        self.latest = response = await self._send(**options)

        async def close() -> None:
            response.release()  # It keeps the connection only if the body has ended.

        self.head = as_decoded(_head(response)) if self._client_decodes else _head(response)
        return AsyncOpened(self.head, _arriving(response), close)

    def _time_left(self, longest_read: float | None) -> aiohttp.ClientTimeout:
        """The timeout for the next attempt. The client's total counts for all attempts together."""
        settings = {name: getattr(self._timeout, name) for name in signature(aiohttp.ClientTimeout).parameters}
        if self.latest and self._timeout.total:
            settings["total"] = self._timeout.total - (monotonic() - self._began)
            if settings["total"] <= 0:
                raise TimeoutError
        if longest_read:
            settings["sock_read"] = min(self._timeout.sock_read or longest_read, longest_read)
        return aiohttp.ClientTimeout(**settings)


def _head(response: aiohttp.ClientResponse) -> Head:
    return Head(response.status, raw_headers(response.headers.items(), HEADER_ENCODING))


async def _arriving(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    if response._body is not None:  # A middleware or a recorder has read it.
        yield response._body
        return
    content = response.content
    while chunk := await content.read(_READ_BYTES):
        yield chunk
