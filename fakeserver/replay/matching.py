"""Tells which recorded step a request is, by the words that the two share. It reads no word for its meaning."""

import re
from dataclasses import dataclass
from functools import lru_cache

from cutproof.fakeserver.replay.steps import identity_of
from cutproof.fakeserver.values import Request
from cutproof.scenarios.jsontext import compact_json

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han put no spaces between words, so each sign counts as one.
UNSPACED = r"\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+")
# What a step has and a request lacks tells more than what a request adds, since a retry only adds.
_COST_OF_A_MISSING_WORD = 2

Words = frozenset[str]


@lru_cache(maxsize=4096)
def words_in(text: str) -> Words:
    return frozenset(WORD.findall(text.lower()))


@dataclass(frozen=True, slots=True)
class Wording:
    """What tells one request from another. Tools' results are left out, since they may differ from run to run."""

    system: Words
    asked: Words
    """Of the user's messages."""
    frame: Words
    """The model, the tools, the answer's schema and the calls in the history."""

    def shared_with(self, other: "Wording") -> "Wording":
        return Wording(self.system & other.system, self.asked & other.asked, self.frame & other.frame)

    def without(self, words: Words) -> "Wording":
        return Wording(self.system - words, self.asked - words, self.frame)

    def distance_to(self, request: "Wording") -> int:
        distance = 0
        for own, given in (self.system, request.system), (self.asked, request.asked), (self.frame, request.frame):
            shared = len(own & given)
            distance += _COST_OF_A_MISSING_WORD * (len(own) - shared) + len(given) - shared
        return distance

    def is_mostly_in(self, request: "Wording") -> bool:
        """Whether the request holds more than half of these words."""
        own = self.system | self.asked
        return 2 * len(own & (request.system | request.asked)) > len(own) or not own


def wording_of(request: Request) -> Wording:
    system: set[str] = set()
    asked: set[str] = set()
    frame = {f"model {request.model}"}
    frame.update(f"tool {tool.name}" for tool in request.tools)
    if request.answer_schema is not None:
        frame.update(f"schema {word}" for word in words_in(compact_json(request.answer_schema)))
    for message in request.messages:
        if message.role == "system":
            system |= words_in(message.text)
        elif message.role == "user":
            asked |= words_in(message.text)
        frame.update(call_word(call.name, call.arguments) for call in message.calls)
    return Wording(frozenset(system), frozenset(asked), frozenset(frame))


@lru_cache(maxsize=4096)
def call_word(name: str, arguments: str) -> str:
    """How a call in the history shows in a `Wording`."""
    return f"call {identity_of(name, arguments)}"
