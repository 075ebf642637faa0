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
    lines = [f"{one.id} {one.model_dump_json(exclude_defaults=True)}" for one in chosen]
    digest = hashlib.sha256("\n".join(lines).encode())
    others = share([scenario for scenario in chosen if scenario.id != CONTROL], settings)
    return Selection(find_scenario(CONTROL), sorted(others, key=_never_waits), f"sha256:{digest.hexdigest()}")


def share(items: list[T], settings: Settings) -> list[T]:
    number, count = settings.shard or (1, 1)
    return items[number - 1 :: count]


def wanted(settings: Settings, own: Sequence[Scenario] | None = None) -> list[Scenario]:
    """The scenarios that the settings ask for, among the files and those that were made for the agent (`own`).

    Without `own`, as for an adapter, every filter must match a file.
    """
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
    """The scenarios that are known before the agent has run: those in files."""
    if settings.recordings:
        return []
    return [one for one in from_files(settings.scenario, settings.scenarios) if not is_excluded(one.id, settings)]


def has_fault(scenario: Scenario) -> bool:
    return any(turn.fault for turn in scenario.all_turns())


def is_excluded(scenario_id: str, settings: Settings) -> bool:
    return scenario_id != CONTROL and any(fnmatchcase(scenario_id, glob) for glob in settings.exclude)


def check_exclusions(settings: Settings, own_ids: Collection[str] | None = None) -> None:
    """Raises DocumentError for a glob that matches nothing. Until `own_ids` are known, one may yet match those."""
    if not settings.exclude:
        return
    ids = {*_file_ids(settings.scenarios), *(own_ids or ())}
    for glob in settings.exclude:
        put_off = own_ids is None and _may_match_own(glob)
        if not (put_off or _matches_any(glob, ids)):
            raise DocumentError(f"--exclude: no scenario matches {glob!r}{advice_on_id(glob, ids)}")


def matches(scenario_id: str, globs: Sequence[str]) -> bool:
    return not globs or any(fnmatchcase(scenario_id, glob) for glob in globs)


def may_match(family: str, glob: str) -> bool:
    """Whether the glob could match some id in the family."""
    start = re.split(r"[*?\[]", glob)[0]
    return start.startswith(f"{family}/") or (start != glob and f"{family}/".startswith(start))


def _may_match_own(glob: str) -> bool:
    return any(may_match(family, glob) for family in OWN_FAMILIES)


def _matches_any(glob: str, ids: Collection[str]) -> bool:
    return any(fnmatchcase(name, glob) for name in ids)


def from_files(globs: Sequence[str], folders: list[Path]) -> list[Scenario]:
    """The files that the globs select. A glob that matches none is no error yet, if the agent's own cases may match."""
    ids = _file_ids(folders)
    due = [glob for glob in globs if _matches_any(glob, ids) or not _may_match_own(glob)]
    if globs and not due:
        return []
    return select_scenarios(due, folders)


def check_filters(globs: Sequence[str], folders: list[Path] | None, own_ids: Collection[str]) -> None:
    """Raises DocumentError for a glob that matches nothing. `folders` is None where only recordings are played."""
    ids = set(own_ids)
    if folders is not None:
        ids |= _file_ids(folders)
    for glob in globs:
        if not _matches_any(glob, ids):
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
    """A sort key that puts the cases that wait first, so that the others fill their time."""
    for turn in scenario.turns:
        if "slow" in turn.quirks or any(fault.end == "stall" or fault.times == "forever" for fault in turn.faults()):
            return False
    return True


def _file_ids(folders: list[Path]) -> set[str]:
    return set(built_in_files()).union(*map(scenario_files, folders))


def known_ids(settings: Settings, report: Report) -> set[str]:
    return _file_ids(settings.scenarios) | set(report.own_scenarios)
