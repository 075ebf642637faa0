"""JSON in and out: quickly where possible, and correctly where the quick parser is too strict."""

import json
import re
from typing import Any, NoReturn

from pydantic_core import from_json, to_json

Json = dict[str, Any]

WRONG_SHAPE = (ValueError, TypeError, AttributeError, LookupError, OverflowError)
"""What reading a peer's JSON raises when it is not laid out as its dialect says."""

_STRING = re.compile(r'"(?:[^"\\]|\\.?)*+("?)', re.DOTALL)


def loads(text: bytes | str, *, strict: bool = False) -> Any:
    """Parse JSON. Unless `strict`, take `-Infinity` and `NaN`, which servers written in Python send as logprobs."""
    try:
        return from_json(text, allow_inf_nan=not strict)
    except (ValueError, TypeError):
        # Servers split surrogate pairs across deltas, and only the standard parser accepts half of one.
        try:
            return json.loads(text, parse_constant=_not_json if strict else None)
        except RecursionError:
            raise ValueError("the JSON is nested too deeply") from None


def dumps(value: Any) -> bytes:
    try:
        return to_json(value)
    except ValueError:
        try:
            return json.dumps(value, separators=(",", ":")).encode()
        except RecursionError:
            raise ValueError("the JSON is nested too deeply") from None


def is_unfinished(text: str) -> bool:
    """Whether text that does not parse is the beginning of some JSON."""
    try:
        from_json(text if text.strip() else "{", allow_partial=True)
    except (ValueError, TypeError):
        return False
    return not text.rstrip().endswith("}") or is_open(text)


def is_open(text: str) -> bool:
    """Whether text stops inside a JSON string or object, whatever else is wrong with it."""
    if not all(_STRING.findall(text)):
        return True
    outside_strings = _STRING.sub("", text)
    return outside_strings.count("{") > outside_strings.count("}")


def mapping(value: Any) -> Json:
    """The value if it is an object, or else an empty one."""
    return value if type(value) is dict else {}


def is_filled(value: Any) -> bool:
    """Whether a value says something. Some servers send an object of blanks for every optional field."""
    return any(value.values()) if type(value) is dict else bool(value)


def count(value: Any) -> int | None:
    """The value if it is a whole number, 0 or more."""
    if type(value) is float and value.is_integer():
        value = int(value)
    return value if type(value) is int and value >= 0 else None


def word(value: Any) -> str:
    """The value if it is a string, or else an empty one."""
    return value if type(value) is str else ""


def _not_json(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")
