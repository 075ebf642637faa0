"""Text that matches a schema's regular expression."""

import re
import string
import warnings
from collections.abc import Iterator
from functools import lru_cache
from re import _parser as parser  # type: ignore[attr-defined]
from typing import Any

from pydantic_core import SchemaError, SchemaValidator, core_schema

_ALPHABET = "aA7" + string.ascii_letters + string.digits + string.punctuation + " é\t\n"
_CATEGORIES = {"DIGIT": r"\d", "NOT_DIGIT": r"\D", "SPACE": r"\s", "NOT_SPACE": r"\S", "WORD": r"\w", "NOT_WORD": r"\W"}
_PROPERTIES = {"Lu": "A", "N": "7", "Nd": "7", "P": "!", "Z": " ", "Zs": " "}
_LONGEST = 4096
_LONGEST_TO_BACKTRACK = 22
_NESTED_REPEAT = re.compile(r"[*+?}]\)+[*+{]")


def fits(pattern: str, text: str) -> bool:
    if validator := _linear(pattern):
        return validator.isinstance_python(text)
    # Only Python's engine looks around, and a repeat within a repeat can keep it busy for years.
    if len(text) > _LONGEST_TO_BACKTRACK and _NESTED_REPEAT.search(pattern):
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            return bool(re.search(_for_python(pattern), text))
    except (re.error, OverflowError, RecursionError):
        return False


@lru_cache(maxsize=256)
def _linear(pattern: str) -> SchemaValidator | None:
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern))
    except (SchemaError, UnicodeError):
        return None


def _for_python(pattern: str) -> str:
    pattern = re.sub(r"\(\?<(?=\w)", "(?P<", pattern).replace(r"\z", r"\Z")
    return re.sub(r"\\p\{(\w+)\}", lambda found: _PROPERTIES.get(found[1], "a"), pattern)


def spellings(pattern: str, shortest: int, variant: int) -> Iterator[str]:
    """Texts that follow the pattern, of several lengths. Lookarounds are ignored, so each must still be tried."""
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = parser.parse(_for_python(pattern))
        for mixed in (False, True):
            for repeats in dict.fromkeys((4, 1, 0, 2, 3, 8, *range(max(shortest - 12, 0), shortest + 1))):
                yield _Speller(repeats, variant, mixed).spell(parsed)
    except (re.error, OverflowError, RecursionError):
        return


class _Speller:
    def __init__(self, repeats: int, variant: int, mixed: bool) -> None:
        self._repeats = repeats
        self._variant = variant
        self._mixed = mixed
        """Take letters, digits and signs in turn, as the lookaheads of a password's pattern ask."""
        self._groups: dict[int, str] = {}
        self._steps = 0

    def spell(self, parsed: Any) -> str:
        return "".join(self._piece(str(operation), argument) for operation, argument in parsed)

    def _piece(self, operation: str, argument: Any) -> str:
        self._steps += 1
        if self._steps > _LONGEST:
            raise OverflowError
        match operation:
            case "LITERAL":
                return chr(argument)
            case "ANY":
                return self._character([("CATEGORY", "CATEGORY_NOT_SPACE")])
            case "NOT_LITERAL":
                return self._character([("NEGATE", None), ("LITERAL", argument)])
            case "IN":
                return self._character([(str(kind), value) for kind, value in argument])
            case "BRANCH":
                return self.spell(argument[1][self._variant % len(argument[1])])
            case "SUBPATTERN":
                self._groups[argument[0]] = self.spell(argument[3])
                return self._groups[argument[0]]
            case "ATOMIC_GROUP":
                return self.spell(argument)
            case "GROUPREF":
                return self._groups.get(argument, "")
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                least, most, inner = argument
                return "".join(self.spell(inner) for _ in range(min(max(self._repeats, least), most, _LONGEST)))
        return ""

    def _character(self, members: list[tuple[str, Any]]) -> str:
        negated = members[0][0] == "NEGATE"
        listed = "".join(chr(v if k == "LITERAL" else v[0]) for k, v in members if k in ("LITERAL", "RANGE"))
        allowed = [c for c in _ALPHABET + listed if any(_is_member(c, *member) for member in members) != negated]
        tests = (str.islower, str.isupper, str.isdigit, lambda character: not character.isalnum())
        sorts = [found for test in tests if (found := list(filter(test, allowed)))] or [allowed or ["a"]]
        chosen = sorts[self._steps % len(sorts) if self._mixed else 0]
        return chosen[(self._steps + self._variant) % min(len(chosen), 9)]


def _is_member(character: str, kind: str, value: Any) -> bool:
    if kind == "RANGE":
        return bool(value[0] <= ord(character) <= value[1])
    if kind == "CATEGORY":
        return bool(re.match(_CATEGORIES[str(value).removeprefix("CATEGORY_")], character))
    return kind == "LITERAL" and ord(character) == value
