"""Runs that several cases lean on."""

import threading
from collections.abc import Callable, Hashable, Sequence

from cutproof.conformance.observed.transcript import Transcript
from cutproof.scenarios.format import Scenario

Play = Callable[[Scenario, Transcript], Transcript]
"""Takes a scenario and the control to play it after."""


class Once:
    """Plays each run once. A second thread that asks for it waits for the first."""

    def __init__(self) -> None:
        self._played: dict[Hashable, Transcript] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def get(self, key: Hashable, play: Callable[[], Transcript]) -> Transcript:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._played:
                self._played[key] = play()
            return self._played[key]


def played_once(play: Play) -> Play:
    """A `Play` that starts the agent once for each scenario."""
    once = Once()

    def play_once(scenario: Scenario, control: Transcript) -> Transcript:
        return once.get((id(control), scenario.id, scenario.model_dump_json()), lambda: play(scenario, control))

    return play_once


def scenarios_to_play_out(scenarios: Sequence[Scenario]) -> dict[str, Scenario]:
    """For each scenario whose fault may never end, the one that shows how long the agent keeps at such a fault."""
    sorts = {scenario.id: _lasting_fault(scenario) for scenario in scenarios}
    firsts: dict[object, Scenario] = {}
    for scenario in scenarios:
        fault = scenario.turns[0].fault
        if sorts[scenario.id] and fault and fault.times == "forever" and not scenario.follow_up:
            firsts.setdefault(sorts[scenario.id], scenario)
    return {scenario_id: firsts[sort] for scenario_id, sort in sorts.items() if sort in firsts}


def _lasting_fault(scenario: Scenario) -> tuple[object, ...] | None:
    """What two scenarios share if a loop meets their first faults in the same way. None for a fault that ends."""
    turn = scenario.turns[0]
    fault = turn.fault
    if not fault or isinstance(fault.times, int) or scenario.conversations or scenario.compaction:
        return None
    place = fault.cut and (fault.cut.in_, fault.cut.on_the_wire)
    tools = tuple(call.tool for call in turn.calls)
    return fault.end, fault.reported, fault.arguments, place or (None if tools else "text", False), tools
