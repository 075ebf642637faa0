"""JSON as scenarios count positions in it, and a walk through its values."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

compact_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


Steps = tuple[str | int, ...]
"""The keys and indices that lead to a value."""


class Member(NamedTuple):
    """One value of a document, and where it lies in the document's compact JSON."""

    steps: Steps
    value: Any
    before: int = 0
    """Where the text stops if it is cut before this value and its key."""
    start: int = 0

    @property
    def name(self) -> str:
        """Its steps as text, as in `items[1].price`."""
        return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.steps).removeprefix(".")


def walk(value: Any, deepest: int = 1000) -> Iterator[Member]:
    """The document and every value in it, down to a depth, in the order of the text."""
    waiting = [Member((), value)]
    while waiting:
        member = waiting.pop()
        yield member
        if isinstance(member.value, dict | list) and len(member.steps) < deepest:
            waiting += reversed(_children(member))


def _children(holder: Member) -> list[Member]:
    children: list[Member] = []
    position = holder.start + 1
    for step, value in holder.value.items() if isinstance(holder.value, dict) else enumerate(holder.value):
        lead = ("," if children else "") + (f"{compact_json(step)}:" if isinstance(step, str) else "")
        children.append(Member((*holder.steps, step), value, position, position + len(lead)))
        position += len(lead) + len(compact_json(value))
    return children


def members(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Every value at any depth, with the key that it, or its list, stands under."""
    yield key, value
    if isinstance(value, dict):
        for inner_key, inner in value.items():
            yield from members(inner, inner_key)
    elif isinstance(value, list):
        for inner in value:
            yield from members(inner, key)
