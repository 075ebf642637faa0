"""Chooses the scenarios of a run, and their order.

Some scenarios are made for the agent once its control has shown it. Until then, only their families are known.
"""

import hashlib
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, TypeVar

from cutproof.conformance.reports.report import Report
from cutproof.conformance.settings import Settings
from cutproof.fakeserver.replay.cuts import FAMILY
from cutproof.fakeserver.scripted import kinds
from cutproof.scenarios.catalogue import advice_on_id, built_in_files, scenario_files
from cutproof.scenarios.documents import DocumentError
from cutproof.scenarios.format import NO_ARGS, SHELL, WRITE, Scenario
from cutproof.scenarios.loader import CONTROL, find_scenario, load_scenario, select_scenarios

T = TypeVar("T")
OWN_FAMILIES = (*kinds.OWN_FAMILIES, FAMILY)
"""The families whose cases are made for the agent."""


@dataclass(frozen=True, slots=True)
class Selection:
    control: Scenario
    """It runs first, in every shard and under every filter."""
    scenarios: list[Scenario]
    digest: str


def select(settings: Settings, scenarios: Sequence[Scenario] | None = None) -> Selection:
    """This shard's part of `scenarios`, which are by default all that the settings ask for."""
    chosen = wanted(settings) if scenarios is None else scenarios
    digest = hashlib.sha256(
        "\n".join(f"{one.id} {one.model_dump_json(exclude_defaults=True)}" for one in chosen).encode()
    )
    others = share([scenario for scenario in chosen if scenario.id != CONTROL], settings)
    return Selection(find_scenario(CONTROL), sorted(others, key=_never_waits), f"sha256:{digest.hexdigest()}")


def share(items: list[T], settings: Settings) -> list[T]:
    number, count = settings.shard or (1, 1)
    return items[number - 1 :: count]


def wanted(settings: Settings, own: Sequence[Scenario] | None = None) -> list[Scenario]:
    """`own` are the agent's own scenarios. Without them, as for an adapter, every filter must match a file."""
    if own is None:
        matching = select_scenarios(settings.scenario, settings.scenarios)
    else:
        matching = [] if settings.recordings else from_files(settings.scenario, settings.scenarios)
        # A user's file with the same id takes the place of a scenario that we make.
        taken = {scenario.id for scenario in matching}
        matching += [one for one in own if one.id not in taken and matches(one.id, settings.scenario)]
    kept = [scenario for scenario in matching if not is_excluded(scenario.id, settings)]
    lost_every_fault = any(map(has_fault, matching)) and not any(map(has_fault, kept))
    if len(kept) < len(matching) and (lost_every_fault or all(scenario.id == CONTROL for scenario in kept)):
        raise DocumentError("--exclude leaves no scenario with a fault, so the run would prove nothing")
    return kept


def files_to_come(settings: Settings) -> list[Scenario]:
    """What is known of an agent's scenarios before it has run."""
    if settings.recordings:
        return []
    return [one for one in from_files(settings.scenario, settings.scenarios) if not is_excluded(one.id, settings)]


def has_fault(scenario: Scenario) -> bool:
    return any(turn.fault for turn in scenario.all_turns())


def is_excluded(scenario_id: str, settings: Settings) -> bool:
    return scenario_id != CONTROL and any(fnmatchcase(scenario_id, glob) for glob in settings.exclude)


def check_exclusions(settings: Settings, own_ids: Collection[str] | None = None) -> None:
    """Each glob must match something. Until `own_ids` are known, one that could match such a case is let be."""
    if not settings.exclude:
        return
    ids = {*_file_ids(settings.scenarios), *(own_ids or ())}
    for glob in settings.exclude:
        put_off = own_ids is None and any(may_match(family, glob) for family in OWN_FAMILIES)
        if not (put_off or any(fnmatchcase(name, glob) for name in ids)):
            raise DocumentError(f"--exclude: no scenario matches {glob!r}{advice_on_id(glob, ids)}")


def matches(scenario_id: str, globs: Sequence[str]) -> bool:
    return not globs or any(fnmatchcase(scenario_id, glob) for glob in globs)


def may_match(family: str, glob: str) -> bool:
    """Some id in the family could match, whatever its other words."""
    start = re.split(r"[*?\[]", glob)[0]
    return start.startswith(f"{family}/") or (start != glob and f"{family}/".startswith(start))


def from_files(globs: Sequence[str], folders: list[Path]) -> list[Scenario]:
    """A filter that matches no file is put off, if an agent's own scenarios could match it."""
    ids = _file_ids(folders)
    due = [
        glob
        for glob in globs
        if any(fnmatchcase(name, glob) for name in ids) or not any(may_match(family, glob) for family in OWN_FAMILIES)
    ]
    return select_scenarios(due, folders) if due or not globs else []


def check_filters(globs: Sequence[str], folders: list[Path] | None, own_ids: Collection[str]) -> None:
    """Once the agent has shown itself, each filter must match something. With no `folders`, no file is played."""
    ids = {*(() if folders is None else _file_ids(folders)), *own_ids}
    for glob in globs:
        if not any(fnmatchcase(name, glob) for name in ids):
            hint = advice_on_id(glob, ids)
            if folders is None:
                raise DocumentError(f"no case of the recordings matches {glob!r}, and only those are played{hint}")
            raise DocumentError(f"no scenario matches {glob!r}, nor does a case that was made for this agent{hint}")


def written_calls(folders: list[Path]) -> dict[str, dict[str, Any]]:
    """For each tool that the user's scenarios name, its first valid call. No filter applies, so that a rerun works."""
    found: dict[str, dict[str, Any]] = {}
    for folder in folders:
        # What is wrong with a folder or a file is reported where it is selected.
        with suppress(DocumentError):
            for path in scenario_files(folder).values():
                with suppress(DocumentError):
                    found = _named_calls(load_scenario(path)) | found
    return found


def _named_calls(scenario: Scenario) -> dict[str, dict[str, Any]]:
    calls = [call for call in scenario.calls() if not call.invalid]
    return {call.tool: call.args for call in reversed(calls) if call.tool not in (WRITE, SHELL, NO_ARGS)}


def _never_waits(scenario: Scenario) -> bool:
    """Cases that wait go first, so that the others fill their time."""
    faults = [fault for turn in scenario.turns for fault in turn.faults()]
    slow = any("slow" in turn.quirks for turn in scenario.turns)
    return not (slow or any(fault.end == "stall" or fault.times == "forever" for fault in faults))


def _file_ids(folders: list[Path]) -> set[str]:
    return {*built_in_files(), *(name for folder in folders for name in scenario_files(folder))}


def known_ids(settings: Settings, report: Report) -> set[str]:
    return _file_ids(settings.scenarios) | set(report.own_scenarios)
