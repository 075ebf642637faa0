"""Text that matches a schema's regular expression."""

import re
import string
import warnings
from collections.abc import Iterator
from functools import lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema

_ALPHABET = "aA7" + string.ascii_letters + string.digits + string.punctuation + " é\t\n"
_SORTS = (str.islower, str.isupper, str.isdigit, lambda character: not character.isalnum())
_LONGEST = 4096
_LONGEST_TO_BACKTRACK = 22
_NESTED_REPEAT = re.compile(r"[*+?}]\)+[*+{]")
_TOKEN = re.compile(
    r"""(?P<atom> \(\?<?[=!] | \(\?P?<\w+> | \(\?[a-z-]*[:>] | \(\?[a-z]+\) | \[\^?\]?(?:\\.|[^]\\])*\]
                | \\[pP]\{\w+\} | \\x\w\w | \\u\w{4} | \\. | . )
        (?: (?P<sign>[*+?]) | \{(?P<least>\d*)(?P<comma>,?)(?P<most>\d*)\} )? [?+]?""",
    re.VERBOSE | re.DOTALL,
)
_NO_WIDTH = re.compile(r"[$^]|\\[AZzbB]|\(\?[a-z]+\)")


def fits(pattern: str, text: str) -> bool:
    if validator := _linear(pattern):
        return validator.isinstance_python(text)
    # Only Python's engine looks around, and a repeat within a repeat can keep it busy for years.
    if len(text) > _LONGEST_TO_BACKTRACK and _NESTED_REPEAT.search(pattern):
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            return bool(re.search(re.sub(r"\(\?<(?=\w)", "(?P<", pattern), text))
    except (re.error, OverflowError, RecursionError):
        return False


@lru_cache(maxsize=256)
def _linear(pattern: str) -> SchemaValidator | None:
    """A matcher that takes linear time, if it can read the pattern."""
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern))
    except (SchemaError, UnicodeError):
        return None


def spellings(pattern: str, shortest: int, variant: int) -> Iterator[str]:
    """Texts that follow the pattern, of several lengths. Lookarounds are ignored, so each must still be tried."""
    for mixed in (False, True):
        for repeats in dict.fromkeys((4, 1, 0, 2, 3, 8, *range(max(shortest - 12, 0), shortest + 1))):
            yield _spelt(pattern, repeats, variant, mixed)


def _spelt(pattern: str, repeats: int, variant: int, mixed: bool) -> str:
    """One text. With `mixed` it takes letters, digits and signs in turn, as the pattern of a password asks."""
    openers = [""]
    branches = [[""]]  # For each open group, the text of each of its branches so far.
    groups: list[str] = []
    for token in _TOKEN.finditer(pattern):
        atom = token["atom"]
        if _NO_WIDTH.fullmatch(atom):
            continue
        if atom.startswith("("):
            openers.append(atom)
            branches.append([""])
        elif atom == "|":
            branches[-1].append("")
        elif atom == ")" and len(openers) > 1:
            options = branches.pop()
            groups.append("" if openers.pop().endswith(("=", "!")) else options[variant % len(options)])
            branches[-1][-1] += (groups[-1] * _times(token, repeats))[:_LONGEST]
        elif re.fullmatch(r"\\[1-9]", atom):
            branches[-1][-1] += "".join(groups[int(atom[1]) - 1 :][:1])
        else:
            sorts = _characters(atom)
            for _ in range(_times(token, repeats)):
                length = len(branches[-1][-1])
                characters = sorts[length % len(sorts) if mixed else 0]
                branches[-1][-1] += characters[(length + variant) % len(characters)]
    return branches[0][variant % len(branches[0])]


def _times(token: re.Match[str], wanted: int) -> int:
    """The number of repeats that the token allows, and that is nearest to `wanted`."""
    if token["least"] is None:
        least, most = {"*": (0, _LONGEST), "+": (1, _LONGEST), "?": (0, 1), None: (1, 1)}[token["sign"]]
    else:
        least = int(token["least"] or 0)
        most = int(token["most"] or _LONGEST) if token["comma"] else least
    return min(max(wanted, least), most, _LONGEST)


@lru_cache(maxsize=256)
def _characters(atom: str) -> list[list[str]]:
    """A few characters that the atom matches, by sort."""
    allowed = [character for character in dict.fromkeys(_ALPHABET + atom) if fits(f"^{atom}$", character)]
    sorts = [list(filter(test, allowed))[:9] for test in _SORTS]
    return [characters for characters in sorts if characters] or [allowed or ["a"]]
