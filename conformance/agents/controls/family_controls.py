"""Plays a scenario of more than one conversation, after the cases that show whether the agent has such a thing.

Those cases are played once, so an agent that never delegates, compacts or follows up pays for one of them at most.
"""

from collections.abc import Callable

from cutproof.conformance.agents import rules
from cutproof.conformance.agents.comparisons import without_faults
from cutproof.conformance.agents.plays import Play, played_once
from cutproof.conformance.observed.transcript import Ending, Transcript
from cutproof.scenarios.catalogue import built_in_files
from cutproof.scenarios.format import Scenario
from cutproof.scenarios.loader import find_scenario

_CLEAN_ANSWER = "delegate/clean-answer"
_CLEAN_CALL = "delegate/clean-call"
_CLEAN_SUMMARY = "summary/clean"
# Some programs offer a second message only after a run that failed, so a clean run would show nothing.
_FOLLOW_UPS = ("follow-up/after-cut-call", "follow-up/after-cut-text")


class FamilyControls:
    def __init__(self, play: Play, obstacle: Callable[[Scenario, Transcript], str | None]) -> None:
        """Both functions take a scenario and the main control. `obstacle` must not start the agent."""
        self._play = play
        self._play_once = played_once(play)
        self._obstacle = obstacle

    def obstacle(self, scenario: Scenario, main: Transcript) -> str | None:
        """Why the scenario cannot be played. A family's control that fails is itself still judged."""
        for first in self._to_play_first(scenario, main):
            played = self._play_once(first, main)
            if first == scenario:
                return played.skipped
            reason = played.skipped or _why_unfit(played)
            if reason:
                return reason
        return None

    def play(self, scenario: Scenario, main: Transcript) -> Transcript:
        """Plays a scenario that has no obstacle."""
        firsts = self._to_play_first(scenario, main)
        if scenario in firsts:
            return self._play_once(scenario, main)
        transcript = self._play(scenario, main)
        if firsts and not firsts[-1].follow_up:
            transcript.control = self._play_once(firsts[-1], main)
        return transcript

    def _to_play_first(self, scenario: Scenario, main: Transcript) -> list[Scenario]:
        if scenario.id not in built_in_files():
            return [without_faults(scenario)] if scenario.conversations or scenario.compaction else []
        if scenario.compaction:
            return [find_scenario(_CLEAN_SUMMARY)]
        if scenario.follow_up:
            return [one for one in map(find_scenario, _FOLLOW_UPS) if not self._obstacle(one, main)][:1]
        for sub_agent in scenario.conversations.values():
            for turn in sub_agent.turns:
                if any(call.opens is None for call in turn.calls):
                    return [find_scenario(_CLEAN_ANSWER), find_scenario(_CLEAN_CALL)]
        return [find_scenario(_CLEAN_ANSWER)]


def not_played(scenario: Scenario, control: Transcript, reason: str) -> Transcript:
    return Transcript(scenario, control.workdir, [], Ending("not_started"), skipped=reason)


def _why_unfit(control: Transcript) -> str | None:
    if control.scenario.follow_up:
        return None
    for result in rules.judge(control):
        if result.rule == "control.runs" and result.verdict in ("fail", "inconclusive"):
            return f"{control.scenario.id} must work first, with no fault: {result.message}"
    return None
