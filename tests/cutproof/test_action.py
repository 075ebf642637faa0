import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from ruamel.yaml import YAML

ACTION = Path(__file__).parents[2] / "ci" / "action"


def test_the_action_runs_a_check_and_writes_the_summary(project, tmp_path):
    step = YAML(typ="safe").load(ACTION / "action.yml")["runs"]["steps"][-1]
    inputs = {
        "python": sys.executable,
        "command": "check",
        "arguments": "--scenario 'limit/closed-*' --subject '$(touch expanded)'",
        "quick": "true",
        "exclude": "drop/*\nthink/* ",
        "target": "agent.py:careless",
    }
    env = {name: inputs[value.removeprefix("${{ inputs.").removesuffix(" }}")] for name, value in step["env"].items()}
    env |= {"GITHUB_ACTION_PATH": str(ACTION), "RUNNER_TEMP": str(tmp_path)}
    env |= {"GITHUB_OUTPUT": str(tmp_path / "output"), "GITHUB_STEP_SUMMARY": str(tmp_path / "summary")}
    done = subprocess.run(["bash", "-c", step["run"]], cwd=project.path, env=os.environ | env, capture_output=True)
    assert done.returncode == 1 and not (project.path / "expanded").exists()
    assert "FAIL refuse.cut-call" in (tmp_path / "summary").read_text()
    reports = Path((tmp_path / "output").read_text().strip().partition("=")[2])
    assert len(list(reports.iterdir())) == 4
    report = json.loads((reports / "report.json").read_text())
    assert (report["quick"], report["excluded"]) == (True, ["drop/*", "think/*"])


@pytest.mark.parametrize("python", [".venv/bin/python", "app/.venv/bin/python"])
def test_the_action_installs_with_uv_where_there_is_no_pip(tmp_path, python):
    step = YAML(typ="safe").load(ACTION / "action.yml")["runs"]["steps"][0]
    assert step["working-directory"] == "${{ inputs.working-directory }}"
    venv.create(tmp_path / "app" / ".venv", symlinks=True)
    (tmp_path / "uv").write_text('#!/bin/sh\necho "$@"')
    (tmp_path / "uv").chmod(0o755)
    env = {"PYTHON": python, "GITHUB_ACTION_PATH": str(ACTION), "GITHUB_WORKSPACE": str(tmp_path)}
    env["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
    asked = subprocess.check_output(["bash", "-ec", step["run"]], cwd=tmp_path / "app", env=env, text=True)
    assert asked == f"pip install --python {tmp_path}/app/.venv/bin/python --quiet {ACTION.parents[1]}\n"
