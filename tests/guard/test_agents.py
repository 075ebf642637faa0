"""Whole agents: the reference loop against the suite, and each framework recipe against the incident."""

import asyncio
import inspect
import json
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from cutproof.guard import install, write_file

DESIGNS = Path(__file__).with_name("designs.py")
RECIPES = sorted((Path(__file__).parents[2] / "examples" / "guarded").glob("*.py"))


@pytest.mark.parametrize("design", ["raven", "everruns", "hermes"])
def test_the_reference_loop_passes_every_rule_with_no_warning(tmp_path, design):
    target = f"{DESIGNS}:{design}"
    command = [sys.executable, "-m", "cutproof", "check", target, "--strict", "--stall", "0.1", "--json", "report.json"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    cases = json.loads((tmp_path / "report.json").read_text())["cases"]
    assert {result["verdict"] for case in cases for result in case["results"]} <= {"pass", "skip"}


@pytest.mark.filterwarnings("ignore:Model .* is deprecated")
@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: path.stem)
def test_a_recipe_finishes_the_incident(fake, tmp_path, monkeypatch, request, recipe):
    request.addfinalizer(lambda: install().uninstall())
    fake.play("limit/incident")
    monkeypatch.chdir(tmp_path)
    for provider, suffix in (("OPENAI", "/v1"), ("ANTHROPIC", "")):
        monkeypatch.setenv(f"{provider}_BASE_URL", fake.base_url + suffix)
        monkeypatch.setenv(f"{provider}_API_KEY", "dummy")
    answer = runpy.run_path(str(recipe))["run"](SimpleNamespace(prompt="Write the report.", tools=[write_file]))
    assert (asyncio.run(answer) if inspect.iscoroutine(answer) else answer).strip() == "Done."
    [cut] = fake.journal[0]["calls"]
    assert not cut["whole"]
    assert (tmp_path / "report.txt").read_text() == json.loads(cut["meant"])["content"]
