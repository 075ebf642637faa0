"""JSON as scenarios count positions in it, and a walk through its values."""

import json
from collections.abc import Iterator
from typing import Any

compact_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def members(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Every value at any depth, with the key that it, or its list, stands under."""
    yield key, value
    if isinstance(value, dict):
        for inner_key, inner in value.items():
            yield from members(inner, inner_key)
    elif isinstance(value, list):
        for inner in value:
            yield from members(inner, key)
