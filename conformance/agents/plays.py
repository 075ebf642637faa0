"""Runs that several cases lean on."""

import threading
from collections.abc import Callable, Sequence

from cutproof.conformance.observed.transcript import Transcript
from cutproof.scenarios.format import Scenario

Play = Callable[[Scenario, Transcript], Transcript]
"""Takes a scenario and the control to play it after."""


class PlayedOnce:
    """A `Play` that starts the agent once for each scenario. A second thread that asks waits for the first."""

    def __init__(self, play: Play) -> None:
        self._play = play
        self._played: dict[tuple[int, str], Transcript] = {}
        self._locks: dict[tuple[int, str], threading.Lock] = {}

    def __call__(self, scenario: Scenario, control: Transcript) -> Transcript:
        key = id(control), f"{scenario.id} {scenario.model_dump_json()}"
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._played:
                self._played[key] = self._play(scenario, control)
            return self._played[key]


def leaders(scenarios: Sequence[Scenario]) -> dict[str, Scenario]:
    """For each scenario whose fault may never end, the one that shows how long the agent keeps at such a fault."""
    lasting = [(scenario, sort) for scenario in scenarios if (sort := _lasting_fault(scenario))]
    firsts: dict[object, Scenario] = {}
    for scenario, sort in lasting:
        fault = scenario.turns[0].fault
        if fault and fault.times == "forever" and not scenario.follow_up:
            firsts.setdefault(sort, scenario)
    return {scenario.id: firsts[sort] for scenario, sort in lasting if sort in firsts}


def _lasting_fault(scenario: Scenario) -> tuple[object, ...] | None:
    turn = scenario.turns[0]
    fault = turn.fault
    if not fault or isinstance(fault.times, int) or scenario.conversations or scenario.compaction:
        return None
    place = fault.cut and (fault.cut.in_, fault.cut.on_the_wire)
    tools = tuple(call.tool for call in turn.calls)
    return fault.end, fault.reported, fault.arguments, place or (None if tools else "text", False), tools
