"""Keeps targets running, with their controls played, from one pytest test to the next."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, TypeVar, cast

T = TypeVar("T")

MOST_WARM = 8


@dataclass(frozen=True, slots=True)
class _Entry:
    key: object
    value: Any
    runners: ExitStack


class WarmCache:
    def __init__(self) -> None:
        # A list, because a key may hold a user's callable, which need not be hashable.
        self._entries: list[_Entry] = []

    def get(self, key: object, start: Callable[[ExitStack], T]) -> T:
        """What `start` made for this key. It enters its runners in the stack that it is given."""
        for entry in self._entries:
            if entry.key == key:
                return cast(T, entry.value)
        if len(self._entries) >= MOST_WARM:
            self._entries.pop(0).runners.close()
        with ExitStack() as runners:
            started = start(runners)
            self._entries.append(_Entry(key, started, runners.pop_all()))
        return started

    def close(self) -> None:
        while self._entries:
            self._entries.pop().runners.close()
