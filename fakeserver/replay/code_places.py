"""Tells which steps of a recording were made by the same place in the code.

Only a test run shows the line. Otherwise the requests must show it, and they cannot always tell a template that was
filled in twice from two templates. So there are two degrees of sameness.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache

from cutproof.fakeserver.feedback.counters import without_ids
from cutproof.fakeserver.replay.matching import WORD, Words, words_in
from cutproof.fakeserver.replay.steps import Step
from cutproof.scenarios.jsontext import compact_json

_WORDS_OF_A_TEMPLATE = 3
_SHARE_OF_ONE_PROMPT = 0.6


@dataclass(frozen=True, slots=True)
class CodePlace:
    likely: Hashable
    """Equal for steps with the same settings and much the same instructions."""
    certain: Hashable
    """Of those, equal for steps whose instructions differ only in what was filled in."""


class CodePlaces:
    def __init__(self) -> None:
        self._system_prompts: list[Words] = []

    def of(self, step: Step) -> CodePlace:
        request = step.request
        tools = tuple(sorted(tool.name for tool in request.tools))
        settings = request.dialect, request.stream, bool(request.limit), tools, compact_json(request.answer_schema)
        if step.exchange.place:
            return CodePlace((step.exchange.place, settings), None)
        system = _words_without_ids(" ".join(message.text for message in request.messages if message.role == "system"))
        question = next((message.text for message in request.messages if message.role == "user"), "")
        # A template ends at a colon or a line break, if not sooner.
        heading = without_ids(question[:200]).strip().partition("\n")[0].partition(":")[0]
        opening = tuple(WORD.findall(heading)[:_WORDS_OF_A_TEMPLATE])
        instructions = self._first_one_like(system) if system or tools else opening[:1]
        return CodePlace((settings, request.model, request.limit, instructions), (system, opening))

    def _first_one_like(self, prompt: Words) -> Words:
        for earlier in self._system_prompts:
            if len(earlier & prompt) >= _SHARE_OF_ONE_PROMPT * len(earlier | prompt):
                return earlier
        self._system_prompts.append(prompt)
        return prompt


@lru_cache(maxsize=64)
def _words_without_ids(text: str) -> Words:
    """Cached, since every step of a loop has the same system prompt."""
    return words_in(without_ids(text))
