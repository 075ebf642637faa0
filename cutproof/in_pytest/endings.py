"""Says how a rerun ended, and writes out what the test then held. That is the result which the rules compare."""

import io
import re
import sqlite3
import sys
from collections import deque
from collections.abc import Collection, Iterable
from contextlib import suppress
from enum import Enum
from functools import cache
from http import HTTPStatus
from itertools import islice
from numbers import Number
from traceback import walk_tb
from types import CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any
from unittest.mock import NonCallableMock

from cutproof.conformance.targets.inside.door import is_users
from cutproof.in_pytest.places import SDKS, package_of

_MOST_VALUES = 3000
_SECRET = re.compile(r"(?i)(key|token|secret|password|authorization|cookie)$")
_TEST_TOOLS = {
    *("_pytest", "pytest", "pluggy", "pytest_asyncio", "pytest_httpx", "pytest_mock", "respx", "responses", "vcr"),
    *("aioresponses", "syrupy", "inline_snapshot", "dirty_equals", "cutproof"),
}
_NOT_THE_APPLICATION = {*_TEST_TOOLS, *sys.stdlib_module_names, "pydantic"}
_PLUMBING = {
    *_TEST_TOOLS,
    *(sys.stdlib_module_names - {"types", "builtins", "__main__"}),
    *("httpx", "httpx2", "requests", "aiohttp", "botocore", "anyio", "starlette", "fastapi"),
    *("pydantic", "pydantic_core"),
}
"""Of their objects, only a response's status and body are a result."""
_OF_A_RESPONSE = ("status_code", "_content", "_body")
_HOLD_FIELDS = ("__dict__", "__pydantic_extra__", "__pydantic_private__")


def is_the_tests_own(error: BaseException, test: FrameType | None, asking: set[CodeType]) -> bool:
    """Whether the test itself raised this over what it was given, and not the application, whose code was `asking`."""
    frames = [frame for frame, _ in walk_tb(error.__traceback__)]
    # pytest's own outcomes, such as "DID NOT RAISE", are no `Exception`.
    # A mock around the test complains after its end that it was never asked.
    if not isinstance(error, Exception) or test not in frames:
        return package_of(frames[-1]) in _TEST_TOOLS
    below = frames[frames.index(test) + 1 :]
    if isinstance(error, AssertionError) and "@pytest_ar" in frames[-1].f_globals:
        return all(frame.f_code not in asking or package_of(frame) in _NOT_THE_APPLICATION for frame in below)
    return all(package_of(frame) in _NOT_THE_APPLICATION for frame in below)


def lines_of(test: FrameType | None, set_up: Collection[str] = ()) -> list[str]:
    """A line for each plain value that the test's variables lead to, the shallowest first. Only fields are read.

    The variables `set_up` before the first request are not what the test got back. If the application in one keeps
    an SDK's replies, as in its history, then nobody has been shown their stop values.
    """
    lines = []
    seen: dict[int, object] = {}
    # The names that begin with @ are pytest's own.
    variables = {name: value for name, value in (test.f_locals if test else {}).items() if name[0] != "@"}
    queue = deque((name, value, name in set_up, False) for name, value in variables.items())
    for _ in range(_MOST_VALUES):
        if not queue:
            break
        name, value, was_set_up, in_the_application = queue.popleft()
        # A proxy may answer for another class, so its own is asked for.
        kind: Any = type(value)
        if issubclass(kind, (str, bytes, Number, Enum)):
            if not _SECRET.search(name):
                is_an_error = name.endswith(".status_code") and kind is int and value >= HTTPStatus.BAD_REQUEST
                lines.append(f"{name} = {_text(value)}{' (an error)' * is_an_error}")
        elif id(value) not in seen and not (in_the_application and _author(kind) == "a library"):
            seen[id(value)] = value
            inside = in_the_application or (was_set_up and _author(kind) == "the user")
            queue += [(*part, was_set_up, inside) for part in _parts(name, value, kind)]
    return lines


@cache
def _author(kind: Any) -> str:
    module = str(kind.__module__)
    if module.partition(".")[0] in _PLUMBING | {"builtins", "types"}:
        return ""
    return "the user" if is_users(getattr(sys.modules.get(module), "__file__", None) or "") else "a library"


def _text(value: Any) -> str:
    if isinstance(value, Enum):
        return str(value.value)
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _parts(name: str, value: Any, kind: Any) -> Iterable[tuple[str, Any]]:
    if issubclass(kind, dict):
        pairs = list(dict.items(value))
        return [(f"{name}.{key if type(key) in (str, int) else '?'}", item) for key, item in pairs if item is not None]
    if issubclass(kind, (list, tuple, deque)):
        items = list(value)
        if len(items) > 1 and all(type(item) is str for item in items):
            return [(name, "".join(items))]  # They may be the pieces of a stream.
        return [(f"{name}[{index}]", item) for index, item in enumerate(items)]
    if issubclass(kind, NonCallableMock):
        return [(f"{name}.calls", list(value.mock_calls))]
    if issubclass(kind, io.StringIO):
        return [] if value.closed else [(name, value.getvalue())]
    if issubclass(kind, sqlite3.Connection):
        with suppress(sqlite3.Error):
            return [(name, "\n".join(islice(value.iterdump(), _MOST_VALUES)))]
    if issubclass(kind, BaseException):
        return [(name, f"{kind.__name__}: {value}")]
    if issubclass(kind, (type, ModuleType, FunctionType, MethodType)):
        return []
    fields: dict[str, Any] = {}
    for slot in _slots(kind):
        try:
            found = object.__getattribute__(value, slot)
        except AttributeError:
            continue
        fields |= dict(found or {}) if slot in _HOLD_FIELDS else {slot: found}
    package = str(kind.__module__).partition(".")[0]
    is_a_client = package in SDKS and not fields.keys().isdisjoint(("_client", "_api_client"))
    if package in _PLUMBING or is_a_client:
        fields = {key: fields[key] for key in (*_OF_A_RESPONSE, "_excinfo") if key in fields}
    return [(f"{name}.{key}", item) for key, item in fields.items() if item is not None]


@cache
def _slots(kind: Any) -> list[str]:
    declared = [vars(base).get("__slots__", ()) for base in kind.__mro__]
    names = [name for slots in declared for name in ([slots] if isinstance(slots, str) else slots)]
    return ["__dict__", *(name for name in names if name in _HOLD_FIELDS[1:] or not name.startswith("__"))]
