"""The scoreboard's subjects, the environments that they are installed in, and the record of a run."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from cutproof.conformance.reports.report import Report

ROOT = Path(__file__).resolve().parent.parent
FOLDER = Path(os.environ["SCOREBOARD_FOLDER"]).absolute()
REPORTS = FOLDER / "reports"
NODE = FOLDER / "node"

Mode = Literal["bare", "guarded"]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


@dataclass(frozen=True)
class Environment:
    name: str
    pypi: list[str] = field(default_factory=list)
    npm: list[str] = field(default_factory=list)
    with_cutproof: bool = False
    install_scripts: bool = False
    copies: list[str] = field(default_factory=list)
    """Files of the checkout that must lie in the environment's folder."""

    @property
    def folder(self) -> Path:
        return FOLDER / "environments" / self.name

    @property
    def python(self) -> Path:
        """The one that runs cutproof."""
        return self.folder / "bin/python" if self.with_cutproof else Path(sys.executable)

    @property
    def programs(self) -> list[Path]:
        return [self.folder / "node_modules/.bin", NODE / "bin"] if self.npm else [self.folder / "bin"]

    def install(self) -> None:
        stamp = self.folder / ".installed"
        wanted = json.dumps([self.pypi, self.npm, self.with_cutproof and str(ROOT)])
        if not stamp.exists() or stamp.read_text() != wanted:
            print(f"Installing {self.name}", flush=True)
            shutil.rmtree(self.folder, ignore_errors=True)
            self._from_npm() if self.npm else self._from_pypi()
            stamp.write_text(wanted)
        for name in self.copies:
            shutil.copy(ROOT / name, self.folder)

    def _from_npm(self) -> None:
        if not (NODE / "bin/npm").exists():
            output_of("micromamba", "create", "--yes", "--prefix", NODE, "--channel", "conda-forge", "nodejs=22")
        path = f"PATH={NODE / 'bin'}:{os.environ['PATH']}"
        flags = ["--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error"]
        flags += [] if self.install_scripts else ["--ignore-scripts"]
        output_of("env", path, "npm", "install", *flags, "--prefix", self.folder, *self.npm)

    def _from_pypi(self) -> None:
        python = self.folder / "bin/python"
        packages = [*self.pypi, *(["--editable", str(ROOT)] if self.with_cutproof else [])]
        output_of(sys.executable, "-m", "venv", "--without-pip", self.folder)
        if shutil.which("uv"):
            output_of("uv", "pip", "install", "--quiet", "--python", python, *packages)
        else:
            output_of(sys.executable, "-m", "pip", "--python", python, "install", "--quiet", *packages)

    def version_of(self, package: str) -> str:
        if self.npm:
            return json.loads((self.folder / "node_modules" / package / "package.json").read_text())["version"]
        ask = "import importlib.metadata, sys; print(importlib.metadata.version(sys.argv[1]))"
        return output_of(self.folder / "bin/python", "-c", ask, package)


class Run(BaseModel):
    """Saved beside a report: what was measured, when and where."""

    version: str
    date: str
    commit: str
    machine: str
    runtime: str


@dataclass(frozen=True)
class Subject:
    name: str
    environment: Environment
    package: str
    target: str
    suite: Literal["check", "certify"] = "check"
    section: str | None = None
    env: dict[str, str] = field(default_factory=dict)
    call: list[str] = field(default_factory=list)
    """The tools that may really run, where no recipe says so."""
    quick: bool = False

    @property
    def modes(self) -> list[Mode]:
        return ["bare", "guarded"] if self.suite == "check" and self.section else ["bare"]

    @property
    def location(self) -> Path:
        copied = self.target in self.environment.copies
        return self.environment.folder / Path(self.target).name if copied else ROOT / self.target

    def file(self, mode: Mode, suffix: str) -> Path:
        return REPORTS / f"{self.name}.{mode}.{suffix}"

    def run(self, mode: Mode = "bare") -> Run:
        return Run.model_validate_json(self.file(mode, "run").read_bytes())

    def report(self, mode: Mode = "bare") -> Report:
        return Report.model_validate_json(self.file(mode, "json").read_bytes())


@dataclass(frozen=True)
class Fix:
    """Two releases of one project, and what its maintainers changed between them."""

    before: Subject
    after: Subject
    words: str
    scenario: str
    """One that plays the defect."""
    rule: str
    """The one that the defect breaks there."""


@dataclass(frozen=True)
class Scoreboard:
    subjects: dict[str, Subject]
    fixes: list[Fix]
    projects: dict[str, list[str]]
    """By package: its name, and what it is."""


def load_scoreboard() -> Scoreboard:
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    environments = {name: Environment(name, **keys) for name, keys in table["environments"].items()}
    subjects = {
        name: Subject(name, **keys | {"environment": environments[keys["environment"]]})
        for name, keys in table["subjects"].items()
    }
    fixes = [
        Fix(**keys | {side: subjects[keys[side]] for side in ("before", "after")}) for keys in table["fixes"].values()
    ]
    return Scoreboard(subjects, fixes, table["projects"])
