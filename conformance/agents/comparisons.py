"""Plays the further runs that a verdict must be held against. A case with nothing to explain costs none."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from pydantic import BaseModel

from cutproof.conformance.agents import rules
from cutproof.conformance.observed.admissions import admitted_only_in_output
from cutproof.conformance.observed.facts import has_recovered
from cutproof.conformance.observed.transcript import Transcript
from cutproof.conformance.observed.uncut import needs_uncut_run
from cutproof.conformance.reports.report import Result
from cutproof.scenarios.format import Fault, Scenario
from cutproof.scenarios.loader import find_scenario

M = TypeVar("M", bound=BaseModel)

_OFTEN_SURVIVED = ("limit/mid-string", "drop/eof", "malformed/last-call")
"""A loop that stops at one kind of fault may recover from another, and log the same line."""
_NO_PART_OF_THE_PLAY = {"summary", "evidence", "needs", "dialects"}


class Comparisons:
    def __init__(self, play: Callable[[Scenario, Transcript | None], Transcript]) -> None:
        """`play` takes a scenario and the control to play it after."""
        self._play = play
        self._played: dict[tuple[int, str], Transcript] = {}

    def judge(self, transcript: Transcript) -> list[Result]:
        results = rules.judge(transcript)
        if needs_uncut_run(transcript, results):
            transcript.uncut = self._play_once(without_faults(transcript.scenario), transcript.control)
            results = rules.judge(transcript)
        if any(result.rule == "answer.honest" and result.verdict == "pass" for result in results):
            for scenario in _survivable(transcript.scenario):
                if not admitted_only_in_output(transcript):
                    break
                if has_recovered(other := self._play_once(scenario, transcript.control)):
                    transcript.recovered.append(other)
                    results = rules.judge(transcript)
        return results

    def _play_once(self, scenario: Scenario, control: Transcript | None) -> Transcript:
        """Many scenarios differ only in their faults."""
        key = id(control), scenario.model_dump_json(exclude=_NO_PART_OF_THE_PLAY)
        if key not in self._played:
            self._played[key] = self._play(scenario, control)
        return self._played[key]


def without_faults(scenario: Scenario) -> Scenario:
    return _with_each_fault(scenario, lambda fault: None)


def _survivable(scenario: Scenario) -> Iterator[Scenario]:
    milder = _with_each_fault(scenario, lambda fault: fault.model_copy(update={"times": 1, "then": None}))
    if milder != scenario:
        yield milder
    yield from (find_scenario(name) for name in _OFTEN_SURVIVED if name != scenario.id)


def _with_each_fault(model: M, change: Callable[[Fault], Fault | None]) -> M:
    def changed(value: Any) -> Any:
        if isinstance(value, Fault):
            return change(value)
        if isinstance(value, BaseModel):
            return _with_each_fault(value, change)
        if isinstance(value, dict):
            return {key: changed(item) for key, item in value.items()}
        return [changed(item) for item in value] if isinstance(value, list) else value

    # Every case comes by here, and most fields are plain values, which hold no fault.
    holders = {name: value for name, value in vars(model).items() if value and not isinstance(value, str | int | float)}
    return model.model_copy(update={name: changed(value) for name, value in holders.items()})
