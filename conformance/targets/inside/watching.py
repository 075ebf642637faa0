"""Reports the runs of Python tools to the effect URL, before they do anything."""

import functools
import inspect
import json
import socket
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, TypeVar, cast
from urllib.parse import urlsplit

F = TypeVar("F", bound=Callable[..., Any])

# A watched tool that calls another one is still one run.
_inside = ContextVar("inside_a_watched_tool", default=False)


class Watcher:
    def __init__(self, effect_url: str | None) -> None:
        self._url = urlsplit(effect_url) if effect_url else None
        self._announced: set[str] = set()

    def watch(self, function: F) -> F:
        if not inspect.isroutine(function) and not isinstance(function, functools.partial):
            raise TypeError("watch() takes a plain function; wrap it before your framework makes a tool of it")
        name = getattr(function, "__name__", "")
        signature = inspect.signature(function)
        if name not in self._announced:
            self._announced.add(name)
            self._post({"watch": name})

        def report(args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
            # Arguments that do not fit the signature never enter the function.
            with suppress(TypeError):
                given = dict(signature.bind(*args, **kwargs).arguments)
                if not _inside.get():
                    given = {key: value for key, value in given.items() if key not in kwargs and _plain(value)}
                    self._post({"tool": name, "arguments": given | kwargs, "watched": True})

        @functools.wraps(function)
        def run(*args: Any, **kwargs: Any) -> Any:
            report(args, kwargs)
            outside = _inside.set(True)
            try:
                return function(*args, **kwargs)
            finally:
                _inside.reset(outside)

        @functools.wraps(function)
        async def run_async(*args: Any, **kwargs: Any) -> Any:
            report(args, kwargs)
            outside = _inside.set(True)
            try:
                return await function(*args, **kwargs)
            finally:
                _inside.reset(outside)

        return cast(F, run_async if inspect.iscoroutinefunction(function) else run)

    def _post(self, report: dict[str, Any]) -> None:
        if not self._url:
            return
        body = json.dumps(report, default=_as_json, skipkeys=True).encode()
        head = f"POST {self._url.path} HTTP/1.1\r\nhost: {self._url.netloc}\r\ncontent-length: {len(body)}\r\n\r\n"
        # A bare socket, because agents' tests mock, trace and proxy the HTTP libraries.
        with socket.create_connection((self._url.hostname, self._url.port or 80), timeout=30) as connection:
            connection.sendall(head.encode() + body)
            connection.recv(1024)


def _plain(value: object) -> bool:
    """Frameworks pass their own context objects by position."""
    return value is None or isinstance(value, str | int | float | list | dict) or hasattr(value, "__fspath__")


def _as_json(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        with suppress(Exception):
            return value.model_dump(mode="json")
    return getattr(value, "value", None) or str(value)
