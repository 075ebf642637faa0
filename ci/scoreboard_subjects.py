"""The scoreboard's subjects, and the environments that they are installed in."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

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
        """The Python that runs cutproof."""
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
            if self.npm:
                self._from_npm()
            else:
                self._from_pypi()
            stamp.write_text(wanted)
        for name in self.copies:
            shutil.copy(ROOT / name, self.folder)

    def _from_npm(self) -> None:
        if not (NODE / "bin/npm").exists():
            output_of("micromamba", "create", "--yes", "--prefix", NODE, "--channel", "conda-forge", "nodejs=22")
        path = f"PATH={NODE / 'bin'}:{os.environ['PATH']}"
        flags = ["--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error"]
        if not self.install_scripts:
            flags.append("--ignore-scripts")
        output_of("env", path, "npm", "install", *flags, "--prefix", self.folder, *self.npm)

    def _from_pypi(self) -> None:
        ours = ["--editable", str(ROOT)] if self.with_cutproof else []
        python = self.folder / "bin/python"
        output_of(sys.executable, "-m", "venv", "--without-pip", self.folder)
        output_of(sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", python, *self.pypi, *ours)


@dataclass(frozen=True)
class Subject:
    name: str
    environment: Environment
    package: str
    target: str
    table: Literal["agents", "recorded", "adapters", "fixes"] = "agents"
    suite: Literal["check", "certify"] = "check"
    env: dict[str, str] = field(default_factory=dict)
    call: list[str] = field(default_factory=list)
    """The tools that may really run, where no recipe says so."""
    recording: str | None = None
    quick: bool = False

    @property
    def modes(self) -> list[Mode]:
        return ["bare", "guarded"] if self.table in ("agents", "recorded") else ["bare"]

    @property
    def version(self) -> str:
        for pin in self.environment.pypi + self.environment.npm:
            name, _, version = pin.replace("==", "@").rpartition("@")
            if name.partition("[")[0] == self.package:
                return version
        raise LookupError(f"the environment {self.environment.name} does not pin {self.package}")

    @property
    def location(self) -> Path:
        if self.target in self.environment.copies:
            return self.environment.folder / Path(self.target).name
        return ROOT / self.target

    def file(self, mode: Mode, suffix: str) -> Path:
        return REPORTS / f"{self.name}.{mode}.{suffix}"

    def report(self, mode: Mode = "bare") -> Report:
        return Report.model_validate_json(self.file(mode, "json").read_bytes())


@dataclass(frozen=True)
class Fix:
    """A defect that a project fixed, with the names of the subjects on each side of the fix."""

    defect: str
    before: str
    after: str
    scenario: str
    """A scenario that plays the defect."""
    rule: str
    """The rule that the defect breaks there."""


def _load() -> tuple[dict[str, Subject], list[Fix]]:
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    subjects = {}
    for name, keys in tables["subjects"].items():
        wanted = keys.pop("environment")
        subjects[name] = Subject(name, Environment(wanted, **tables["environments"][wanted]), **keys)
    return subjects, [Fix(**keys) for keys in tables["fixes"]]


SUBJECTS, FIXES = _load()
