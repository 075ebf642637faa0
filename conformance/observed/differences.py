"""What one run says that another does not, apart from what differs between any two runs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from http import HTTPStatus

from cutproof.fakeserver.replay.matching import UNSPACED

_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\\[nrt]")
# A number, a time or an id is one token, as 4,250.00 or 12:30:05 is.
_WITH_A_DIGIT = r"[a-z_-]*[0-9](?:(?:[a-z0-9_.:-]|,(?=[0-9]{3}))*[a-z0-9])?"
_TOKEN = re.compile(rf"{_WITH_A_DIGIT}|[{UNSPACED}]|[^\W{UNSPACED}]+|…|\.\.\.|[⚠✗❌]")
_DIGIT = re.compile(r"\d")
# Clocks, counts and ids all read as one word. A flag or a status may be a run's only way to speak of a failure.
_TELLING_NUMBERS = {"0", "1", *(str(status.value) for status in HTTPStatus if status >= HTTPStatus.OK)}
NUMBER = "#"

Lead = tuple[str, str]
"""The two words before another."""


def tokens(text: str) -> list[str]:
    """The words and numbers of a text, in lower case. In a script without spaces, each sign is a word."""
    return _TOKEN.findall(_COLOURS.sub(" ", text).lower())


def has_digit(token: str) -> bool:
    return _DIGIT.search(token) is not None


@dataclass(slots=True)
class _Gap:
    """A place where two uncut runs have different tokens."""

    length: int = 0
    holds_words: bool = False
    id_widths: set[int] = field(default_factory=set)
    """An id may happen to have no digit. Its width then tells it from a word."""

    def widen(self, length: int, token: str) -> None:
        self.length = max(self.length, length)
        if has_digit(token):
            self.id_widths.add(len(token))
        else:
            self.holds_words = True

    def takes(self, token: str) -> bool:
        return self.holds_words or has_digit(token) or len(token) in self.id_widths


@dataclass(slots=True)
class Noise:
    """Where two uncut runs differ. Whatever stands in such a place is no evidence in any run."""

    stable: set[str] = field(default_factory=set)
    """The words that both runs have."""
    gaps: defaultdict[Lead, _Gap] = field(default_factory=lambda: defaultdict(_Gap))
    """By the words that come before them."""

    @classmethod
    def between(cls, first: Iterable[str], second: Iterable[str]) -> "Noise":
        runs = [[tokens(text) for text in texts] for texts in (first, second)]
        in_first, in_second = ({token for text in run for token in text} for run in runs)
        noise = cls(in_first & in_second)
        for text in (*runs[0], *runs[1]):
            noise._learn(text)
        return noise

    def _learn(self, text: list[str]) -> None:
        lead = ("", "")
        length = 0
        for token in text:
            if token in self.stable and not has_digit(token):
                lead = (lead[1], token)
                length = 0
            else:
                length += 1
                if token not in self.stable:
                    self.gaps[lead].widen(length, token)

    def words(self, text: str) -> list[str]:
        """The tokens of a text that mean the same in any run."""
        kept = []
        lead = ("", "")
        taken = 0
        for token in tokens(text):
            is_number = has_digit(token)
            gap = self.gaps.get(lead)
            if token in self.stable and not is_number:
                kept.append(token)
                lead = (lead[1], token)
                taken = 0
            elif gap and taken < gap.length and gap.takes(token):
                taken += 1
            else:
                kept.append(NUMBER if is_number and token not in _TELLING_NUMBERS else token)
        return kept

    def compare(self, own: Iterable[str], other: Iterable[str]) -> "Difference":
        """The order of the texts and of their words does not count, since concurrent steps may finish in any."""
        own_lines = Counter(line for text in own for line in text.splitlines())
        other_lines = Counter(line for text in other for line in text.splitlines())
        lines = {line: self.words(line) for line in (own_lines - other_lines) + (other_lines - own_lines)}
        own_words = Counter(word for line in (own_lines - other_lines).elements() for word in lines[line])
        other_words = Counter(word for line in (other_lines - own_lines).elements() for word in lines[line])
        added = own_words - other_words
        telling = [line for line in own_lines - other_lines if any(word in added for word in lines[line])]
        return Difference(set(added) - {NUMBER}, set(other_words - own_words) - {NUMBER}, telling)


@dataclass(frozen=True, slots=True)
class Difference:
    added: set[str]
    """The words that one run has more of than the other."""
    missing: set[str]
    lines: list[str]
    """Its lines that hold the added words."""

    def __bool__(self) -> bool:
        return bool(self.added or self.missing)
