"""Tells which recorded step a request is, by the words that the two share. It reads no word for its meaning."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from itertools import count

from cutproof.fakeserver.replay.steps import Step, identity_of
from cutproof.fakeserver.values import Request
from cutproof.scenarios.jsontext import compact_json

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han put no spaces between words, so each sign counts as one.
UNSPACED = r"\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+")
# What a step has and a request lacks tells more than what a request adds, since a retry only adds.
_COST_OF_A_MISSING_WORD = 2
_NAME = re.compile(r"[\w-]+", re.ASCII)
_ID = re.compile(r"(?=.*[0-9])(?=.*[A-Za-z]).{6,}")

Words = frozenset[str]
Bits = int
"""A set of words, with a bit for each. Every request is held against every step, which takes long with real sets."""
_PLACES: defaultdict[str, int] = defaultdict(count().__next__)


@lru_cache(maxsize=4096)
def words_in(text: str) -> Words:
    return frozenset(WORD.findall(text.lower()))


@lru_cache(maxsize=4096)
def _bits_of(words: Words) -> Bits:
    return sum(1 << _PLACES[word] for word in words)


@dataclass(frozen=True, slots=True)
class Wording:
    """What tells one request from another. Tools' results are left out, since they may differ from run to run."""

    system: Bits
    asked: Bits
    """Of the user's messages."""
    frame: Words
    """The model, the tools, the answer's schema and the calls in the history."""

    def shared_with(self, other: "Wording") -> "Wording":
        return Wording(self.system & other.system, self.asked & other.asked, self.frame & other.frame)

    def without(self, words: Words) -> "Wording":
        others = ~_bits_of(words)
        return Wording(self.system & others, self.asked & others, self.frame)

    def distance_to(self, request: "Wording") -> int:
        shared = len(self.frame & request.frame)
        missing, added = len(self.frame) - shared, len(request.frame) - shared
        for own, given in (self.system, request.system), (self.asked, request.asked):
            missing += (own & ~given).bit_count()
            added += (given & ~own).bit_count()
        return _COST_OF_A_MISSING_WORD * missing + added

    def is_mostly_in(self, request: "Wording") -> bool:
        """Whether the request holds more than half of these words."""
        own = self.system | self.asked
        return 2 * (own & (request.system | request.asked)).bit_count() > own.bit_count() or not own


def wording_of(request: Request) -> Wording:
    system = asked = 0
    frame = {f"model {request.model}"}
    frame.update(f"tool {tool.name}" for tool in request.tools)
    if request.answer_schema is not None:
        frame.update(f"schema {word}" for word in words_in(compact_json(request.answer_schema)))
    for message in request.messages:
        if message.role == "system":
            system |= _bits_of(words_in(message.text))
        elif message.role == "user":
            asked |= _bits_of(words_in(message.text))
        frame.update(call_word(call.name, call.arguments) for call in message.calls)
    return Wording(system, asked, frozenset(frame))


def renewed_ids(step: Step, request: Request) -> dict[str, str]:
    """For each id that a step's calls or JSON repeat from its request, the one that stands in its place now."""
    said = [part.text for part in step.reply.parts if part.kind == "call" or part.text.startswith(("{", "[", "```"))]
    repeated = {name for name in _NAME.findall(" ".join(said)) if _ID.fullmatch(name)}
    stale = {name for name in repeated if not any(name in message.text for message in request.messages)}
    renewed: dict[str, str] = {}
    for recorded, given in zip(step.request.messages, request.messages, strict=False) if stale else ():
        old_names, new_names = _NAME.findall(recorded.text), _NAME.findall(given.text)
        if len(old_names) == len(new_names):
            renewed |= {old: new for old, new in zip(old_names, new_names, strict=True) if old in stale}
    return renewed


@lru_cache(maxsize=4096)
def call_word(name: str, arguments: str) -> str:
    """How a call in the history shows in a `Wording`."""
    return f"call {identity_of(name, arguments)}"
