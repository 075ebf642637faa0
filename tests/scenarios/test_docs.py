"""The pages about the fake and its scenarios stay true."""

import re
import shlex
from pathlib import Path
from typing import get_args

import pytest
from typer.testing import CliRunner

from cutproof.cli import app
from cutproof.scenarios import format
from cutproof.scenarios.catalogue import built_in_files
from cutproof.scenarios.loader import load_scenario

ROOT = Path(__file__).parents[2]


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


def test_the_schema_file_is_fresh():
    printed = CliRunner().invoke(app, ["schema"]).stdout
    assert page("scenario.schema.json") == printed, "run: cutproof schema > docs/scenario.schema.json"


@pytest.mark.parametrize("code", blocks("fake.md", "python"), ids=["FakeLLM", "RespxLLM"])
def test_the_python_examples_hold(code):
    assert "\nassert " in code
    exec(code, {})


def test_the_first_file_gives_the_output_shown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my-scenarios").mkdir()
    Path("my-scenarios/cut-transfer.yaml").write_text(blocks("scenarios.md", "yaml")[0])
    session = blocks("scenarios.md", "console")[0].splitlines()
    for command, shown in zip(session[::2], session[1::2], strict=True):
        assert shown.strip(".") in CliRunner().invoke(app, shlex.split(command)[2:]).stdout


def test_every_example_scenario_lints(tmp_path):
    for number, source in enumerate(blocks("scenarios.md", "yaml")):
        (tmp_path / f"{number}.yaml").write_text(source)
    assert CliRunner().invoke(app, ["lint", str(tmp_path), str(ROOT / "examples/scenarios")]).exit_code == 0
    assert (
        load_scenario(tmp_path / "0.yaml").turns == load_scenario(ROOT / "examples/scenarios/cut-transfer.yaml").turns
    )


def test_the_guide_names_every_key_end_and_quirk():
    models = (format.Scenario, format.Turn, format.Call, format.Fault, format.Cut)
    words = [field.alias or name for model in models for name, field in model.model_fields.items() if not field.exclude]
    words += [*get_args(format.End), *get_args(format.Quirk)]
    assert [word for word in words if f"`{word}`" not in page("scenarios.md")] == []


@pytest.mark.parametrize("name", ["evidence.md", "fake.md"])
def test_the_scenarios_that_a_page_names_exist(name):
    named = set(re.findall(r"`([a-z]+/[a-z0-9-]+)`", page(name)))
    assert named and named <= built_in_files().keys()
