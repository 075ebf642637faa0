"""Finds scenarios: built in, in a user's folder, or by id or file name."""

import os
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

import yaml  # type: ignore[import-untyped]

from cutproof.scenarios.documents import DocumentError, load_document, nearest
from cutproof.scenarios.format import Scenario

BUILT_IN = Path(__file__).resolve().parent
CONTROL = "control/clean-call"
SUFFIXES = (".yaml", ".yml")


def advice_on_id(given: str, ids: Iterable[str]) -> str:
    """Ends a message about an id or a glob that matches none of `ids`."""
    return nearest(given, ids) or "; see `cutproof list`"


def load_scenario(path: Path, scenario_id: str | None = None) -> Scenario:
    return load_document(path, Scenario).model_copy(update={"id": scenario_id or path.stem})


def scenario_files(folder: Path) -> dict[str, Path]:
    """Each file under its id. Hidden files are editors' and archivers' leftovers."""
    if not folder.is_dir():
        raise DocumentError(f"{folder}: no such folder")
    files: dict[str, Path] = {}
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        if path.suffix.lower() not in SUFFIXES or not path.is_file() or any(p.startswith(".") for p in relative.parts):
            continue
        if (other := files.setdefault(relative.with_suffix("").as_posix(), path)) != path:
            raise DocumentError(f"{path}: it has the same id as {other}; rename one")
    if not files:
        raise DocumentError(f"{folder}: it holds no .yaml files")
    return files


def _load_listed(path: Path, scenario_id: str) -> Scenario:
    return (
        _load_built_in(scenario_id) if built_in_files().get(scenario_id) == path else load_scenario(path, scenario_id)
    )


@cache
def _load_built_in(scenario_id: str) -> Scenario:
    """libyaml reads the catalogue in a twentieth of the time. A test shows that the careful reader agrees with it."""
    content = yaml.load(built_in_files()[scenario_id].read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    return Scenario.model_validate(content).model_copy(update={"id": scenario_id})


def load_files(files: dict[str, Path]) -> list[Scenario]:
    scenarios = []
    slips = []
    for scenario_id, path in files.items():
        try:
            scenarios.append(_load_listed(path, scenario_id))
        except DocumentError as error:
            slips.append(str(error))
    if slips:
        raise DocumentError("\n".join(slips))
    return scenarios


@cache
def built_in_files() -> dict[str, Path]:
    return scenario_files(BUILT_IN)


def _all_files(folders: Sequence[Path]) -> dict[str, Path]:
    files = dict(built_in_files())
    for folder in folders:
        own = scenario_files(folder)
        if clash := sorted(own.keys() & files.keys()):
            raise DocumentError(f"{own[clash[0]]}: the id {clash[0]} is taken; rename the file")
        files |= own
    return files


def select_scenarios(globs: list[str], folders: list[Path]) -> list[Scenario]:
    """The built-in scenarios and those in `folders`, narrowed to `globs` if there are any."""
    files = _all_files(folders)
    for glob in globs:
        if not any(fnmatchcase(name, glob) for name in files):
            raise DocumentError(f"no scenario matches {glob!r}{advice_on_id(glob, files)}")
    return load_files({n: path for n, path in files.items() if not globs or any(fnmatchcase(n, g) for g in globs)})


def find_scenario(name: "str | os.PathLike[str] | Scenario", folders: Sequence[Path] = ()) -> Scenario:
    """A scenario from its id, its file, or itself."""
    if isinstance(name, Scenario):
        return name
    name = os.fspath(name)
    files = _all_files(folders)
    if name in files:
        return _load_listed(files[name], name)
    if os.path.exists(name) or name.endswith(SUFFIXES):
        return load_scenario(Path(name))
    hint = advice_on_id(name, files)
    raise DocumentError(f"{name!r} is neither a scenario id nor a file{hint}")
