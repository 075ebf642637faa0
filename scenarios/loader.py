"""Loads scenarios: built in, from a user's folder, or by id or file name."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from cutproof.scenarios.catalogue import SUFFIXES, advice_on_id, built_in_files, read_built_in, select_files
from cutproof.scenarios.documents import DocumentError, load_document
from cutproof.scenarios.format import Scenario

CONTROL = "control/clean-call"
UNCUT = "/uncut"
"""The end of the id of a recording's control."""


def load_scenario(path: Path, scenario_id: str | None = None) -> Scenario:
    return load_document(path, Scenario).model_copy(update={"id": scenario_id or path.stem})


def load_files(files: dict[str, Path]) -> list[Scenario]:
    """The scenario in each file, or one error that lists the slips in all of them."""
    scenarios = []
    slips = []
    for scenario_id, path in files.items():
        is_built_in = built_in_files().get(scenario_id) == path
        try:
            scenarios.append(_load_built_in(scenario_id) if is_built_in else load_scenario(path, scenario_id))
        except DocumentError as error:
            slips.append(str(error))
    if slips:
        raise DocumentError("\n".join(slips))
    return scenarios


@cache
def _load_built_in(scenario_id: str) -> Scenario:
    return Scenario.model_validate(read_built_in(scenario_id) | {"id": scenario_id})


def select_scenarios(globs: list[str], folders: list[Path]) -> list[Scenario]:
    return load_files(select_files(globs, folders))


def find_scenario(name: "str | os.PathLike[str] | Scenario", folders: Sequence[Path] = ()) -> Scenario:
    """A scenario from its id, its file, or itself."""
    if isinstance(name, Scenario):
        return name
    name = os.fspath(name)
    files = select_files([], folders)
    if name in files:
        return load_files({name: files[name]})[0]
    if os.path.exists(name) or name.endswith(SUFFIXES):
        return load_scenario(Path(name))
    raise DocumentError(f"{name!r} is neither a scenario id nor a file{advice_on_id(name, files)}")
