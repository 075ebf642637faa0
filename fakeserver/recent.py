"""A mapping that forgets its oldest entries, so that a server left running does not grow."""

from collections import OrderedDict
from typing import Generic, TypeVar

T = TypeVar("T")

MOST_ENTRIES = 1000
MOST_BYTES = 128 * 1024 * 1024


class Recent(Generic[T]):
    def __init__(self) -> None:
        self._entries: OrderedDict[str, tuple[T, int]] = OrderedDict()
        self._bytes = 0

    def get(self, key: str) -> T | None:
        entry = self._entries.get(key)
        return entry[0] if entry else None

    def put(self, key: str, value: T, size: int) -> None:
        """`size` is that of the requests which the value keeps alive."""
        if old := self._entries.pop(key, None):
            self._bytes -= old[1]
        self._entries[key] = value, size
        self._bytes += size
        while len(self._entries) > MOST_ENTRIES or (self._bytes > MOST_BYTES and len(self._entries) > 1):
            self._bytes -= self._entries.popitem(last=False)[1][1]
