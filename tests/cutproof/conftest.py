import json
import os
import shutil
import subprocess
import sys
import textwrap
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.cutproof.launcher import LONGEST_SECONDS, Launcher

CUTPROOF = [sys.executable, "-m", "cutproof"]
CLOSED = ("--scenario", "limit/closed-arguments")


@dataclass
class Outcome:
    code: int
    output: str
    report: dict | None

    def case(self, scenario):
        return next(case for case in self.report["cases"] if case["scenario"] == scenario)

    def verdict(self, scenario, rule):
        return next(result["verdict"] for result in self.case(scenario)["results"] if result["rule"] == rule)


@dataclass
class Project:
    """A user's folder, with the real command line run in it."""

    path: Path
    launcher: Launcher

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(textwrap.dedent(text), encoding="utf-8")

    def function(self, body):
        self.write(
            "own.py",
            "import os, sys, time\nfrom agent import *\n\ndef run(task):\n"
            + textwrap.indent(textwrap.dedent(body), "    "),
        )
        return "own.py:run"

    def run(self, *words, env=None, fresh=False):
        """With `env` or `fresh` it gets a new interpreter, which has its own order of imports and its own hash seed."""
        if env or fresh:
            done = subprocess.run(
                [*CUTPROOF, *words],
                cwd=self.path,
                env=os.environ | (env or {}),
                capture_output=True,
                text=True,
                timeout=LONGEST_SECONDS,
            )
        else:
            done = self.launcher.run([os.fspath(word) for word in words], self.path)
        assert "cutproof/cli/" not in done.stderr, "our own traceback reached the user"
        return Outcome(done.returncode, done.stdout + done.stderr, None)

    def check(self, *words, report="report.json", **options):
        (self.path / report).unlink(missing_ok=True)
        outcome = self.run("check", "--json", report, *words, **options)
        if (self.path / report).exists():
            outcome.report = json.loads((self.path / report).read_text(encoding="utf-8"))
        return outcome


@pytest.fixture(scope="session")
def launcher():
    with closing(Launcher()) as launcher:
        yield launcher


@pytest.fixture
def project(tmp_path, launcher):
    folder = tmp_path / "my project é"
    folder.mkdir()
    shutil.copy(Path(__file__).with_name("agent.py"), folder)
    (tmp_path / "pyproject.toml").write_text('[tool.cutproof]\ntools = {call = ["save"]}')
    return Project(folder, launcher)
