"""Reads the fields of a client's JSON. A value of the wrong type raises the `Rejection` that a provider would send."""

from typing import Any, TypeVar

from cutproof.fakeserver.values import Rejection
from cutproof.scenarios.jsontext import compact_json

T = TypeVar("T")

_KINDS = {str: "a string", int: "an integer", bool: "a boolean", list: "an array", dict: "an object"}


def need(holder: dict[str, Any], key: str, kind: type[T]) -> T:
    value = maybe(holder, key, kind)
    if value is None:
        raise Rejection("bad_request", f"{key}: Field required", param=key)
    return value


def maybe(holder: dict[str, Any], key: str, kind: type[T]) -> T | None:
    value = holder.get(key)
    if value is not None and type(value) is not kind:
        raise Rejection("bad_request", f"{key}: Input should be {_KINDS[kind]}", param=key)
    return value


def word(holder: dict[str, Any], key: str) -> str:
    return maybe(holder, key, str) or ""


def section(holder: dict[str, Any], key: str) -> dict[str, Any]:
    return maybe(holder, key, dict) or {}


def objects(holder: dict[str, Any], key: str) -> list[dict[str, Any]]:
    items = maybe(holder, key, list) or []
    for item in items:
        if type(item) is not dict:
            raise Rejection("bad_request", f"{key}: Each item should be an object", param=key)
    return items


def some_objects(holder: dict[str, Any], key: str) -> list[dict[str, Any]]:
    items = objects(holder, key)
    if not items:
        raise Rejection("bad_request", f"{key}: At least one item is required", param=key)
    return items


def number(holder: dict[str, Any], key: str) -> float | None:
    value = holder.get(key)
    if value is not None and type(value) not in (int, float):
        raise Rejection("bad_request", f"{key}: Input should be a number", param=key)
    return value


def limit(holder: dict[str, Any], key: str, minimum: int = 1) -> int | None:
    value = number(holder, key)
    if value is not None and not (value >= minimum and value % 1 == 0):
        message = f"Invalid '{key}': integer below minimum value. Expected an integer >= {minimum}, but got {value}."
        raise Rejection("bad_request", message, param=key)
    return None if value is None else int(value)


def stop_sequences(holder: dict[str, Any], key: str) -> list[str]:
    given = holder.get(key)
    return [stop for stop in (given if isinstance(given, list) else [given]) if isinstance(stop, str)]


def text_of(content: Any) -> str:
    """The text in a string or a list of blocks. Images and the like have none."""
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        return compact_json(content["json"]) if "json" in content else word(content, "text") or word(content, "refusal")
    raise Rejection("bad_request", "content: Input should be a string or an array", param="content")
