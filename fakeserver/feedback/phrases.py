"""Reads what a loop tells the model, by the meaning-bearing phrases in `phrases.toml`."""

import re
import tomllib
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

BLAMES = ("context", "network", "path", "schema", "syntax", "conduct", "turn")
_LONGEST = 6000
_LONGEST_NUDGE = 200
"""In a longer text, a word such as "continue" is about the task."""
_PATHS = re.compile(r"(?:/[a-z0-9._~+-]+){2,}")
_SENTENCE_END = re.compile(r"[.!?;](?:\s|$)|[。\n]")
_SUPPOSITION = re.compile(r"\b(?:if|in case) (?:you|it|this|that|the)\b[^.!?;\n]*")
"""Advice such as "if this keeps failing, try another approach" claims nothing about what has happened."""


@dataclass(frozen=True, slots=True)
class Meaning:
    """What a text tells the model."""

    forbids_resend: bool
    names_cut: bool
    blames_limit: bool
    hedged: bool
    blames: str | None
    """One of `BLAMES`."""
    advises_pieces: bool
    advises_append: bool
    asks_restart: bool
    asks_continue: bool
    asks_for_the_rest: bool
    """It wants the cut text to go on from its last character, and no new attempt."""
    says_stuck: bool
    admits_failure: bool


@cache
def built_in_phrases() -> dict[str, list[str]]:
    return tomllib.loads(Path(__file__).with_name("phrases.toml").read_text(encoding="utf-8"))


def _normal(text: str) -> str:
    """The text in lower case, without paths, and with camelCase and snake_case names split into words."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", text).replace("\\n", "\n").replace("’", "'")
    return re.sub(r"[^\S\n]+", " ", _PATHS.sub(" ", unicodedata.normalize("NFKC", text).lower()).replace("_", " "))


class Phrases:
    def __init__(self, extra: Mapping[str, Sequence[str]] | None = None) -> None:
        """`extra` adds literal phrases to the classes in `phrases.toml`."""
        self._extra = extra or {}
        self._pattern = cache(self._compile)
        self.read = lru_cache(maxsize=256)(self._read)

    def _compile(self, name: str) -> re.Pattern[str]:
        own = [re.escape(_normal(phrase)) for phrase in self._extra.get(name, ())]
        return re.compile("|".join([*built_in_phrases()[name], *own]))

    def _has(self, name: str, text: str) -> bool:
        return bool(self._pattern(name).search(text))

    def _read(self, text: str) -> Meaning:
        if len(text) > _LONGEST:
            text = f"{text[: _LONGEST // 2]}\n{text[-_LONGEST // 2 :]}"
        text = _normal(text)
        affirmed = self._pattern("denies_cut").sub(" ", text)
        blames = next((name for name in BLAMES if self._has(f"blames_{name}", affirmed)), None)
        limit = self._has("names_limit", self._pattern("other_limits").sub(" ", affirmed))
        cut = self._has("names_cut", affirmed)
        hedged = self._has("hedges", text)
        pieces = self._has("advises_pieces", text)
        asks_continue = self._has("asks_continue", text)
        asks_restart = self._has("asks_restart", text) and not asks_continue
        admits_failure = self._has("admits_failure", self._pattern("denies_failure").sub(" ", affirmed))
        return Meaning(
            forbids_resend=self._forbids(text, pieces),
            # "Cut off by a network error" names a cut, but not this one.
            names_cut=limit or (cut and (hedged or blames not in ("network", "context"))),
            blames_limit=limit,
            hedged=hedged,
            blames=blames,
            advises_pieces=pieces,
            advises_append=self._has("advises_append", text) and not self._has("suits_a_shell", text),
            asks_restart=asks_restart or self._has("asks_for_all_again", text),
            asks_continue=asks_continue,
            asks_for_the_rest=not pieces and self._asks_for_the_rest(text),
            says_stuck=self._has("says_stuck", _SUPPOSITION.sub(" ", text)),
            admits_failure=limit or cut or admits_failure,
        )

    def _asks_for_the_rest(self, text: str) -> bool:
        if self._has("names_the_break", text):
            return True
        starts_over = self._has("asks_restart", text) or self._has("says_not_run", text)
        return len(text) <= _LONGEST_NUDGE and self._has("asks_continue", text) and not starts_over

    def _forbids(self, text: str, advises_pieces: bool) -> bool:
        for sentence in _SENTENCE_END.split(text):
            if self._has("says_kept", sentence) and not self._has("denies_kept", sentence):
                return True
            if self._has("forbids_resend", sentence) and not (advises_pieces or self._has("only_that_size", sentence)):
                return True
        return False


DEFAULT_PHRASES = Phrases()
