"""Finds the JSON objects in a prompt. Few are valid: they hold placeholders, ellipses and Python's quotes."""

import re
from dataclasses import dataclass
from typing import Any

_QUOTED = r"""  "(?:[^"\\]|\\.){0,4000}"  |  '(?:[^'\\\n]|\\.){0,4000}'  """
_OBJECT_START = re.compile(r"""\{\s*["'][^"'\n]{1,80}["']\s*:""")
_TOKEN = re.compile(rf"""\s*( {_QUOTED} | [][{{}}:,] | <[^<>\n]*> | [^][{{}}:,\n"']+ )""", re.VERBOSE | re.DOTALL)
_WORDS = {"true": True, "True": True, "false": False, "False": False, "null": None, "None": None}
_DEEPEST = 20


@dataclass(frozen=True, slots=True)
class ShownObject:
    value: dict[str, Any]
    start: int
    end: int


def objects_in(text: str) -> list[ShownObject]:
    """The outermost ones. A placeholder is read as a string."""
    found: list[ShownObject] = []
    for opening in _OBJECT_START.finditer(text):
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
        if token.startswith(('"', "'")):
            return token[1:-1]
        return int(token) if re.fullmatch(r"-?[0-9]{1,18}", token) else _WORDS.get(token, token)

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
