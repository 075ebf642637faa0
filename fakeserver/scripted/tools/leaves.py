"""The single values of a JSON document, and where each lies in its compact text."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cutproof.scenarios.jsontext import compact_json

Steps = tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class Leaf:
    path: Steps
    value: Any
    """An empty list or object counts as a single value."""
    start: int

    @property
    def end(self) -> int:
        return self.start + len(compact_json(self.value))

    @property
    def name(self) -> str:
        """As in `items[1].price`."""
        return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path).removeprefix(".")


def leaves_of(value: Any, path: Steps = (), start: int = 0) -> Iterator[Leaf]:
    if not isinstance(value, dict | list) or not value:
        yield Leaf(path, value, start)
        return
    position = start + 1
    for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(step, str):
            position += len(compact_json(step)) + 1
        yield from leaves_of(inner, (*path, step), position)
        position += len(compact_json(inner)) + 1
