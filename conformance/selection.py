"""Chooses the scenarios of a run, and their order."""

import hashlib
from dataclasses import dataclass

from cutproof.conformance.settings import Settings
from cutproof.scenarios.format import Scenario
from cutproof.scenarios.loader import CONTROL, built_in_files, find_scenario, scenario_files, select_scenarios


@dataclass(frozen=True, slots=True)
class Selection:
    control: Scenario
    """It runs first, in every shard and under every filter."""
    scenarios: list[Scenario]
    digest: str


def select(settings: Settings) -> Selection:
    chosen = select_scenarios(settings.scenario, settings.scenarios)
    digest = hashlib.sha256(
        "\n".join(f"{one.id} {one.model_dump_json(exclude_defaults=True)}" for one in chosen).encode()
    )
    others = [scenario for scenario in chosen if scenario.id != CONTROL]
    if settings.shard:
        number, count = settings.shard
        others = others[number - 1 :: count]
    return Selection(find_scenario(CONTROL), sorted(others, key=_quick), f"sha256:{digest.hexdigest()}")


def _quick(scenario: Scenario) -> bool:
    """Cases that wait go first, so that the others fill their time."""
    faults = [fault for turn in scenario.turns for fault in turn.faults()]
    slow = any("slow" in turn.quirks for turn in scenario.turns)
    return not (slow or any(fault.end == "stall" or fault.times == "forever" for fault in faults))


def known_ids(settings: Settings) -> set[str]:
    return {*built_in_files(), *(name for folder in settings.scenarios for name in scenario_files(folder))}
