"""The places at which a JSON text is worth cutting: before each key, and inside each string, number and list."""

import re
from dataclasses import dataclass
from typing import Literal

from pydantic_core import from_json

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[{}\[\]:,]|[^\s{}\[\]:,"]+', re.DOTALL)
_CHARACTER = re.compile(r"\\u[dD][89abAB]..\\u....|\\u....|\\.|.", re.DOTALL)
_BREAKS_A_PATH = frozenset((" ", "\\n", "\\t", '\\"', "'"))


@dataclass(frozen=True, slots=True)
class Place:
    sort: Literal["key", "string", "number", "list"]
    path: str
    """The keys that lead to it, as in `items.price`."""
    at: int
    """How many characters of the text arrive."""

    @property
    def name(self) -> str:
        """Its word in a case's id."""
        word = "before" if self.sort == "key" else "inside"
        return re.sub(r"[^\w.-]", "_", f"{word}-{self.path or 'list'}")[:120]

    @property
    def words(self) -> str:
        return f"{'before' if self.sort == 'key' else 'inside'} {self.path or 'its list'}"


@dataclass(slots=True)
class _Holder:
    """An object or a list that has been opened."""

    is_list: bool
    path: str
    after_last_value: int
    before_last_value: int | None = None
    key: str | None = None


def places_in(text: str) -> list[Place]:
    """The places of a valid JSON text, in its order. Where a list's items repeat a name, the last one counts."""
    places: list[Place] = []
    holders: list[_Holder] = []
    for token in _TOKEN.finditer(text):
        word = token[0]
        holder = holders[-1] if holders else None
        if word in (":", ","):
            continue
        if word in ("}", "]"):
            closed = holders.pop()
            if closed.is_list and closed.before_last_value is not None:
                places.append(Place("list", closed.path, closed.before_last_value))
        elif holder and not holder.is_list and holder.key is None:
            holder.key = from_json(word)
            places.append(Place("key", _path_of(holder), holder.after_last_value))
            continue
        elif word in ("{", "["):
            holders.append(_Holder(word == "[", _path_of(holder), token.end()))
            continue
        elif holder:
            path = f"{holder.path}.item".lstrip(".") if holder.is_list else _path_of(holder)
            sort: Literal["string", "number"] = "string" if word.startswith('"') else "number"
            kept = _kept_of_string(word) if sort == "string" else _kept_of_number(word)
            if kept:
                places.append(Place(sort, path, token.start() + kept))
        if holders:
            _end_value(holders[-1], token.end())
    last_of_each_name = {place.name: place for place in places}
    return sorted(last_of_each_name.values(), key=lambda place: place.at)


def _path_of(holder: _Holder | None) -> str:
    if holder is None:
        return ""
    return holder.path if holder.is_list else f"{holder.path}.{holder.key}".lstrip(".")


def _end_value(holder: _Holder, end: int) -> None:
    holder.before_last_value = holder.after_last_value
    holder.after_last_value = end
    holder.key = None


def _kept_of_string(quoted: str) -> int:
    """How much of a string, with its opening quote, is kept. 0 if it is too short to cut."""
    characters = _CHARACTER.findall(quoted[1:-1])
    kept = safe_half(characters)
    return 1 + len("".join(characters[:kept])) if kept else 0


def safe_half(characters: list[str]) -> int:
    """How many characters to keep: about half, but never so few that a path would name one of its own folders."""
    kept = len(characters) // 2
    start = kept
    while start and characters[start - 1] not in _BREAKS_A_PATH:
        start -= 1
    end = kept
    while end < len(characters) and characters[end] not in _BREAKS_A_PATH:
        end += 1
    word = "".join(characters[start:end])
    if "/" not in word:
        return kept
    # All but the path's last character names another entry of the same folder, unless its last name is very short.
    return end - 1 if len(word.rpartition("/")[2].lstrip(".")) > 1 else start


def _kept_of_number(text: str) -> int:
    """How many of its characters leave another number. 0 for a single digit, and for `true` and `null`."""
    if not text[-1].isdigit():
        return 0
    shorter = []
    for kept in range(1, len(text)):
        if text[kept - 1].isdigit() and float(text[:kept]) != float(text):
            shorter.append(kept)
    return shorter[(len(shorter) - 1) // 2] if shorter else 0
