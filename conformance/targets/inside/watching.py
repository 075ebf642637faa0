"""Reports the runs of Python tools to the effect URL, before they do anything."""

import functools
import inspect
import json
import socket
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, TypeVar, cast, get_origin
from urllib.parse import urlsplit

F = TypeVar("F", bound=Callable[..., Any])

_inside = ContextVar("the_watched_tool_that_is_running", default="")


class Watcher:
    def __init__(self, effect_url: str | None) -> None:
        self._url = urlsplit(effect_url) if effect_url else None
        self._announced: set[tuple[str, str]] = set()

    def watch(self, function: F, *, announce: bool = True) -> F:
        wrapper = self._wrap(function, function, "watch")
        if announce:
            self.announce("watch", wrapper.__name__)
        return wrapper

    def announce(self, how: str, name: str) -> None:
        """Tell the fake, once, that this tool is watched or stubbed."""
        if (how, name) not in self._announced:
            self._announced.add((how, name))
            self._post({how: name})

    def report(self, name: str, arguments: dict[str, Any]) -> None:
        """Tell the fake that this tool is about to run."""
        self._post({"tool": name, "arguments": arguments, "watched": True, "inside": _inside.get()})

    def stub(self, function: F, returns: Any) -> F:
        def stand_in(*args: Any, **kwargs: Any) -> Any:
            # A call that does not fit must fail as it would on the real tool.
            signature = inspect.signature(stub)
            signature.bind(*args, **kwargs)
            return _plain_result(signature.return_annotation) if returns is None else returns

        async def stand_in_async(*args: Any, **kwargs: Any) -> Any:
            return stand_in(*args, **kwargs)

        stub = self._wrap(function, stand_in_async if inspect.iscoroutinefunction(function) else stand_in, "stub")
        self.announce("stub", stub.__name__)
        return stub

    def _wrap(self, function: F, body: Callable[..., Any], how: str) -> F:
        """A function with the name and signature of `function`, which reports each call and then runs `body`."""
        if not inspect.isroutine(function) and not isinstance(function, functools.partial):
            raise TypeError(f"{how}() takes a plain function; wrap it before your framework makes a tool of it")
        original = function.func if isinstance(function, functools.partial) else function
        name = getattr(function, "__name__", None) or getattr(original, "__name__", "")
        signature = _evaluated_signature(function)

        def report(args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
            # Arguments that do not fit the signature never enter the function.
            with suppress(TypeError):
                given = dict(signature.bind(*args, **kwargs).arguments)
                given = {key: value for key, value in given.items() if key not in kwargs and _plain(key, value)}
                self.report(name, given | kwargs)

        def run(*args: Any, **kwargs: Any) -> Any:
            report(args, kwargs)
            outside = _inside.set(name or "?")
            try:
                return body(*args, **kwargs)
            finally:
                _inside.reset(outside)

        async def run_async(*args: Any, **kwargs: Any) -> Any:
            report(args, kwargs)
            outside = _inside.set(name or "?")
            try:
                return await body(*args, **kwargs)
            finally:
                _inside.reset(outside)

        wrapper: Any = functools.wraps(original)(run_async if inspect.iscoroutinefunction(function) else run)
        wrapper.__name__ = name
        # Some frameworks look a quoted annotation up in the wrapper's globals, which are ours.
        wrapper.__signature__ = signature
        hints = {key: parameter.annotation for key, parameter in signature.parameters.items()}
        hints["return"] = signature.return_annotation
        wrapper.__annotations__ = {key: hint for key, hint in hints.items() if hint is not signature.empty}
        return cast(F, wrapper)

    def _post(self, report: dict[str, Any]) -> None:
        if not self._url:
            return
        body = json.dumps(report, default=as_json, skipkeys=True).encode()
        head = f"POST {self._url.path} HTTP/1.1\r\nhost: {self._url.netloc}\r\ncontent-length: {len(body)}\r\n\r\n"
        # A bare socket, because agents' tests mock, trace and proxy the HTTP libraries.
        with socket.create_connection((self._url.hostname, self._url.port or 80), timeout=30) as connection:
            connection.sendall(head.encode() + body)
            connection.recv(1024)


def _evaluated_signature(function: Callable[..., Any]) -> inspect.Signature:
    try:
        return inspect.signature(function, eval_str=True)
    # An annotation may name what only a type checker imports.
    except Exception:
        return inspect.signature(function)


def _plain_result(annotation: Any) -> Any:
    results = {dict: {"status": "ok"}, list: ["ok"], bool: True, int: 1, float: 1.0}
    kind = get_origin(annotation) or annotation
    return results.get(kind, "Done.") if isinstance(kind, type) else "Done."


def _plain(name: str, value: object) -> bool:
    """Whether a positional argument is the model's data, and not a context object that a framework passed."""
    is_data = value is None or isinstance(value, str | int | float | list | dict)
    return name != "self" and (is_data or hasattr(value, "__fspath__") or hasattr(value, "model_dump"))


def as_json(value: Any) -> Any:
    """The value as it was on the wire, before a framework made a date, a set or a model of it."""
    from pydantic_core import to_jsonable_python

    with suppress(Exception):
        # Pydantic would use up an iterator, which is the tool's to read.
        if not isinstance(value, Iterator):
            return to_jsonable_python(value, by_alias=True)
    return getattr(value, "value", None) or str(value)
