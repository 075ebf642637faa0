"""Finds the JSON objects in a prompt. Few are valid: they hold placeholders, ellipses and Python's quotes."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

_QUOTED = r"""  "(?:[^"\\]|\\.){0,4000}"  |  '(?:[^'\\\n]|\\.){0,4000}'  """
_OBJECT_START = re.compile(r"""\{\s*["'][^"'\n]{1,80}["']\s*:""")
_TOKEN = re.compile(rf"""\s*( {_QUOTED} | [][{{}}:,] | <[^<>\n]*> | [^][{{}}:,\n"']+ )""", re.VERBOSE | re.DOTALL)
_PYTHONS_WORDS = {"True": True, "False": False, "None": None}
_DEEPEST = 40
_MOST_OPENINGS = 2000


@dataclass(frozen=True, slots=True)
class ShownObject:
    value: dict[str, Any]
    start: int
    end: int


def objects_in(text: str) -> list[ShownObject]:
    """The outermost objects in the text. A placeholder is read as a string."""
    found: list[ShownObject] = []
    for opening in islice(_OBJECT_START.finditer(text), _MOST_OPENINGS):
        if found and opening.start() < found[-1].end:
            continue
        reader = _Reader(text, opening.start())
        try:
            value = reader.value(depth=0)
        except ValueError:
            continue
        found.append(ShownObject(value, opening.start(), reader.position))
    return found


class _Reader:
    def __init__(self, text: str, position: int) -> None:
        self._text = text
        self.position = position

    def value(self, depth: int) -> Any:
        token = self._take()
        if depth > _DEEPEST or token in ("}", "]", ":", ","):
            raise ValueError(token)
        if token == "{":
            return self._members(depth)
        if token == "[":
            return self._items(depth)
        with suppress(ValueError):
            return json.loads(token, parse_constant=str)
        return token[1:-1] if token.startswith(('"', "'")) else _PYTHONS_WORDS.get(token, token)

    def _members(self, depth: int) -> dict[str, Any]:
        members = {}
        while not self._skip("}"):
            key = self.value(depth + 1)
            if self._skip(":"):
                members[str(key)] = self.value(depth + 1)
            self._skip(",")
        return members

    def _items(self, depth: int) -> list[Any]:
        items = []
        while not self._skip("]"):
            items.append(self.value(depth + 1))
            self._skip(",")
        return items

    def _take(self) -> str:
        if not (token := _TOKEN.match(self._text, self.position)):
            raise ValueError("the object is never closed")
        self.position = token.end()
        return token[1].strip()

    def _skip(self, mark: str) -> bool:
        before = self.position
        if self._take() == mark:
            return True
        self.position = before
        return False
