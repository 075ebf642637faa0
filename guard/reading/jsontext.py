"""JSON in and out: quickly where possible, and correctly where the quick parser is too strict."""

import json
from typing import Any, NoReturn

from pydantic_core import from_json, to_json

Json = dict[str, Any]

WRONG_SHAPE = (ValueError, TypeError, AttributeError, LookupError, OverflowError)
"""What reading a peer's JSON raises when it is not laid out as its dialect says."""


def loads(text: bytes | str) -> Any:
    try:
        return from_json(text, allow_inf_nan=False)
    except (ValueError, TypeError):
        # Servers split surrogate pairs across deltas, and only the standard parser accepts half of one.
        try:
            return json.loads(text, parse_constant=_not_json)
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
    return not text.rstrip().endswith("}") or text.count("{") > text.count("}")


def count(value: Any) -> int | None:
    if type(value) is float and value.is_integer():
        value = int(value)
    return value if type(value) is int and value >= 0 else None


def word(value: Any) -> str:
    return value if type(value) is str else ""


def _not_json(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")
