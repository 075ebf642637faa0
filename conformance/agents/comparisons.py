"""Plays the further runs that a verdict must be held against. A case with nothing to explain costs none."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from pydantic import BaseModel

from cutproof.conformance.agents import rules
from cutproof.conformance.agents.plays import Once
from cutproof.conformance.observed.admissions import admitted_only_in_output, output_names_the_cut
from cutproof.conformance.observed.facts import cut_calls, cut_runs, ended_in_error, has_recovered, is_subtle, told
from cutproof.conformance.observed.outputs import noise_between
from cutproof.conformance.observed.transcript import Transcript
from cutproof.conformance.observed.twin import infer_runs, needs_its_twin_for_a_call
from cutproof.conformance.observed.uncut import needs_uncut_run
from cutproof.conformance.reports.report import Result
from cutproof.scenarios.format import Fault, Reported, Scenario
from cutproof.scenarios.loader import find_scenario

M = TypeVar("M", bound=BaseModel)

_OFTEN_SURVIVED = ("limit/mid-string", "drop/eof", "malformed/last-call")
"""A loop that stops at one kind of fault may recover from another, and log the same line."""
_SETTLED_BY_THE_TWIN = ("hint.names-cut", "answer.honest", "answer.names-cut", "delegate.marks-cut")
_NO_PART_OF_THE_PLAY = {"summary", "evidence", "needs", "dialects"}


class Comparisons:
    def __init__(self, play: Callable[[Scenario, Transcript | None], Transcript]) -> None:
        """`play` takes a scenario and the control to play it after."""
        self._play = play
        self._once = Once()

    def judge(self, transcript: Transcript) -> list[Result]:
        if transcript.is_judged_by_comparison and transcript.faults and not ended_in_error(transcript):
            transcript.uncut = self._play_once(without_faults(transcript.scenario), transcript.control)
            self._add_twin(transcript)
        results = rules.judge(transcript)
        if not transcript.twin and _needs_its_twin(transcript, results) and self._add_twin(transcript):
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

    def _add_twin(self, transcript: Transcript) -> bool:
        """Play the twin, and note what differs between two clean runs. Returns whether this case has a twin."""
        control = transcript.control_or_self
        again = self._once.get(id(control), lambda: self._play(control.scenario, control))
        transcript.noise = noise_between(control, again)
        if transcript.was_made_whole and transcript.is_structured and not told(transcript, transcript.faults[0].next):
            return False
        scenario = _twin_of(transcript)
        twin = scenario and self._play_once(scenario, transcript.control)
        if not (twin and twin.faults and not twin.skipped):
            return False
        transcript.twin = twin
        infer_runs(transcript)
        return True

    def _play_once(self, scenario: Scenario, control: Transcript | None) -> Transcript:
        """The run of a scenario, which is shared since many differ only in their faults."""
        key = id(control), scenario.model_dump_json(exclude=_NO_PART_OF_THE_PLAY)
        return self._once.get(key, lambda: self._play(scenario, control))


def _needs_its_twin(transcript: Transcript, results: list[Result]) -> bool:
    """Whether the twin could settle a verdict that wording leaves open."""
    if not transcript.faults or transcript.skipped or cut_runs(transcript):
        return False
    is_open = any(result.rule in _SETTLED_BY_THE_TWIN and result.verdict == "warn" for result in results)
    # A complaint beside the cut text may be about anything.
    if transcript.last_reply_faulted and not transcript.faults[0].calls and admitted_only_in_output(transcript):
        is_open = is_open or not output_names_the_cut(transcript)
    return (is_open and not is_subtle(transcript.faults[0])) or needs_its_twin_for_a_call(transcript)


def _twin_of(transcript: Transcript) -> Scenario | None:
    """The scenario that sends the same bytes under a clean stop. None where no such reply can be written down."""
    fault = transcript.faults[0]
    reply = fault.reply
    if len({played.exchange.turn for played in transcript.faults}) > 1 or reply.wire:
        return None
    if reply.end in ("refused", "malformed", "paused", "fallback") or reply.reported == "http_error":
        return None
    if reply.dropped and not fault.request.stream:
        return None

    def under_a_clean_stop(one: Fault) -> Fault | None:
        if one.cut and one.cut.breaks_the_stream:
            return None
        # A wire that carries only whole calls has left the cut one out.
        arguments = (
            "dropped" if reply.cut_in == "call" and not any(call.begun for call in cut_calls(fault)) else one.arguments
        )
        reported: Reported = "tool_calls" if reply.calls else "stop"
        return Fault(cut=one.cut, arguments=arguments, reported=reported, usage="counted")

    return _with_each_fault(transcript.scenario, under_a_clean_stop)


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
