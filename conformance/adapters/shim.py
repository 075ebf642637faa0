"""Calls the user's adapter function, and turns whatever comes of it into JSON. It runs in the worker."""

import inspect
import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import fields
from enum import Enum
from typing import Any

from cutproof.conformance.adapters.values import AdapterCall, Observed, ObservedCall
from cutproof.conformance.targets.inside.invoke import describe

CALL_ADAPTER = f"{__name__}:call_adapter"
Json = dict[str, Any]

# What code raises by accident, as opposed to what an adapter raises to say something.
_ACCIDENTS = (json.JSONDecodeError, UnicodeError, LookupError, TypeError, AttributeError, NameError, SyntaxError)
_LONGEST_ERROR = 4000


class _WrongType(Exception):
    pass


def call_adapter(function: Callable[[AdapterCall], Any], job: Json) -> Json | Awaitable[Json]:
    """The outcome of the call, under one of the keys `observed`, `failure` and `misuse`."""
    try:
        result = function(AdapterCall(**{field.name: job[field.name] for field in fields(AdapterCall)}))
    except Exception as error:
        return _raised(error)
    return _awaited(result) if inspect.isawaitable(result) else _returned(result)


async def _awaited(pending: Awaitable[Any]) -> Json:
    try:
        result = await pending
    except Exception as error:
        return _raised(error)
    return _returned(result)


def _raised(error: Exception) -> Json:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    name = type(error).__name__
    failure = {
        "text": describe(error)[:_LONGEST_ERROR],
        "name": name,
        "message": str(error)[:_LONGEST_ERROR],
        "crash": isinstance(error, _ACCIDENTS) or name in ("ValidationError", "JSONDecodeError"),
        "unsupported": isinstance(error, NotImplementedError),
    }
    return {"failure": failure}


def _returned(result: Any) -> Json:
    try:
        _checked(result, "its result", "a cutproof.Observed", Observed)
        finish = result.finish
        if isinstance(finish, Enum):
            finish = finish.value if isinstance(finish.value, str) else finish.name
        calls = _checked(result.calls, "`calls`", "a list", list, tuple, type(None)) or ()
        observed = {
            "finish": _checked(finish, "`finish`", "text or None", str, type(None)) or None,
            "text": _checked(result.text, "`text`", "text or None", str, type(None)) or "",
            "calls": [_call(call) for call in calls],
            "output_tokens": _checked(result.output_tokens, "`output_tokens`", "an int or None", int, type(None)),
        }
    except _WrongType as error:
        return {"misuse": str(error)}
    return {"observed": observed}


def _call(call: Any) -> Json:
    _checked(call, "an item of `calls`", "a cutproof.ObservedCall", ObservedCall)
    arguments = _checked(call.arguments, "a call's `arguments`", "text or a dict", str, Mapping, type(None))
    if isinstance(arguments, Mapping):
        try:
            arguments = json.dumps(dict(arguments), ensure_ascii=False, separators=(",", ":"))
        except (TypeError, ValueError) as error:
            raise _WrongType(f"a call's `arguments` hold what JSON cannot: {error}") from None
    name = _checked(call.name, "a call's `name`", "text", str, type(None))
    return {"name": name or "", "arguments": arguments or "", "flagged": bool(call.flagged)}


def _checked(value: Any, what: str, wanted: str, *types: type) -> Any:
    if not isinstance(value, types):
        raise _WrongType(f"{what} is of type {type(value).__name__}, where {wanted} is needed")
    return value
