"""A program that asks a model several things in a row, of which one case plays one."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from cutproof.fakeserver.journal import Exchange
from cutproof.fakeserver.values import Request

_WORD = re.compile(r"[^\W\d_]+")
_HOLDS_A_DIGIT = re.compile(r"[\w-]*\d[\w-]*", re.ASCII)
_COST_OF_A_MISSING_WORD = 3


def _words_of(request: Request, workdir: str) -> frozenset[str]:
    """What tells one step from another. Ids, clocks and the work folder differ from run to run."""
    texts = [message.text for message in request.messages if message.role != "assistant"]
    texts += [f"{tool.name} {tool.schema}" for tool in request.tools]
    text = "\n".join([*texts, str(request.answer_schema or "")]).replace(workdir, "")
    return _words_in(text)


def _words_in(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(_HOLDS_A_DIGIT.sub("", text).lower()))


def steps_of(exchanges: Iterable[Exchange], workdir: str) -> tuple[frozenset[str], ...]:
    """The words of each request of a clean run, less those that it has from earlier replies."""
    steps: list[frozenset[str]] = []
    heard: frozenset[str] = frozenset()
    for exchange in exchanges:
        if exchange.request and not exchange.rejected:
            words = _words_of(exchange.request, workdir)
            steps.append(words - heard.difference(*(step for step in steps if step <= words)))
            heard |= _words_in(exchange.meant_text)
    return tuple(steps)


@dataclass(frozen=True, slots=True)
class Chain:
    steps: tuple[frozenset[str], ...] = ()
    played: int | None = None
    """The index of the step that gets the scenario. With None, every request gets a side reply."""


class StepFinder:
    """Tells the played step, with its retries, from the other steps."""

    def __init__(self, chain: Chain, workdir: str) -> None:
        self._chain = chain
        self._workdir = workdir
        self._begun = False
        self._twins_seen = 0

    def is_played(self, request: Request) -> bool:
        steps = self._chain.steps
        if (played := self._chain.played) is None:
            return False
        words = _words_of(request, self._workdir)
        nearest = max(steps, key=lambda step: len(step & words) - _COST_OF_A_MISSING_WORD * len(step - words))
        # A request to go on or to mend may be worded afresh, and so be like no step.
        if self._begun and len(nearest & words) < _COST_OF_A_MISSING_WORD * len(nearest - words):
            return True
        if nearest != steps[played]:
            return False
        self._twins_seen += 1
        self._begun = self._twins_seen > steps[:played].count(nearest)
        return self._begun
