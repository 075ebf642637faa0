"""Chooses the few cases of a quick run, among those that apply to the subject.

`quick.json`, which ci/quick_cases.py writes, lists what a run should show, the most important first, each with the
scenarios that show it.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, islice, zip_longest
from pathlib import Path

from cutproof.scenarios.format import Scenario
from cutproof.scenarios.loader import CONTROL, built_in_files

MOST_CASES = 25
"""Controls included."""
AIMS_FILE = Path(__file__).with_name("quick.json")
_KEPT_FOR_OWN = 3
"""Places for the cases that were made for the agent, and for the user's files. They get more if there is room."""

Aims = dict[str, list[str]]


@cache
def aims_of(suite: str) -> Aims:
    aims: Aims = json.loads(AIMS_FILE.read_text(encoding="utf-8"))[suite]
    return aims


def quick_order(aims: Aims, scenarios: Sequence[Scenario], applies: Callable[[Scenario], bool]) -> Iterator[Scenario]:
    """The scenarios that apply, the most telling first. `applies` is asked of no more of them than need be."""
    left = {scenario.id: scenario for scenario in scenarios if scenario.id != CONTROL}
    chosen = {CONTROL}

    def take(ids: Iterable[str]) -> Iterator[Scenario]:
        for scenario_id in ids:
            if (scenario := left.pop(scenario_id, None)) and applies(scenario):
                chosen.add(scenario_id)
                yield scenario

    own = _families_in_turn(name for name in left if name not in built_in_files())
    yield from islice(take(own), _KEPT_FOR_OWN)
    for ids in aims.values():
        if chosen.isdisjoint(ids):
            yield from islice(take(ids), 1)
    yield from take(_families_in_turn(left))


def _families_in_turn(ids: Iterable[str]) -> list[str]:
    families: dict[str, list[str]] = {}
    for scenario_id in ids:
        families.setdefault(scenario_id.partition("/")[0] if "/" in scenario_id else "", []).append(scenario_id)
    return [scenario_id for scenario_id in chain(*zip_longest(*families.values())) if scenario_id]
