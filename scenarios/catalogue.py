"""Finds scenario files and their ids. It does not load them, so that `cutproof list` need not build the format."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

from cutproof.scenarios.documents import DocumentError, nearest

BUILT_IN = Path(__file__).resolve().parent
SUFFIXES = (".yaml", ".yml")


def scenario_files(folder: Path) -> dict[str, Path]:
    """Each file under its id."""
    if not folder.is_dir():
        raise DocumentError(f"{folder}: no such folder")
    files: dict[str, Path] = {}
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        # Editors and archivers leave hidden files behind.
        is_hidden = any(part.startswith(".") for part in relative.parts)
        if path.suffix.lower() not in SUFFIXES or is_hidden or not path.is_file():
            continue
        scenario_id = relative.with_suffix("").as_posix()
        if scenario_id in files:
            raise DocumentError(f"{path}: it has the same id as {files[scenario_id]}; rename one")
        files[scenario_id] = path
    if not files:
        raise DocumentError(f"{folder}: it holds no .yaml files")
    return files


@cache
def built_in_files() -> dict[str, Path]:
    return scenario_files(BUILT_IN)


def select_files(globs: Sequence[str], folders: Sequence[Path]) -> dict[str, Path]:
    """The built-in files and those in `folders`, narrowed to `globs` if there are any."""
    files = dict(built_in_files())
    for folder in folders:
        for scenario_id, path in scenario_files(folder).items():
            if scenario_id in files:
                raise DocumentError(f"{path}: the id {scenario_id} is taken; rename the file")
            files[scenario_id] = path
    for glob in globs:
        if not any(fnmatchcase(name, glob) for name in files):
            raise DocumentError(f"no scenario matches {glob!r}{advice_on_id(glob, files)}")
    return {name: path for name, path in files.items() if not globs or any(fnmatchcase(name, one) for one in globs)}


def read_built_in(scenario_id: str) -> Any:
    """The keys of a built-in file. libyaml takes a twentieth of the careful reader's time, and a test compares them."""
    import yaml  # type: ignore[import-untyped]

    return yaml.load(built_in_files()[scenario_id].read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def advice_on_id(given: str, ids: Iterable[str]) -> str:
    """The end of a message about an id or a glob that matches none of `ids`."""
    return nearest(given, ids) or "; see `cutproof list`"
