"""`[tool.cutproof.policy]`: what is tested is what is deployed."""

import json
import subprocess
import sys

import pytest

from cutproof.conformance.settings import Settings
from cutproof.guard import Policy
from cutproof.scenarios.documents import DocumentError
from tests.cutproof.test_docs import blocks

ONE = ("agent.py:careless", "--scenario", "limit/closed-arguments")
FAIL = '[tool.cutproof.policy]\non-cut = "fail"\n'


def test_the_suite_and_the_guard_read_the_same_policy_from_a_folder_below(project, monkeypatch):
    table = '\ufeff[tool.cutproof.policy]\r\nboost = 2\r\nmax-limit = 9000\r\nhints = { write_file = "Less." }\r\n'
    (project.path / "pyproject.toml").write_bytes(table.encode())
    (project.path / "below").mkdir()
    monkeypatch.chdir(project.path / "below")
    wanted = Policy(boost=2, max_limit=9000, hints={"write_file": "Less."})
    assert Policy(**Settings.load({}).policy) == Policy.load() == wanted


@pytest.mark.parametrize(
    ("table", "flag", "policy", "refuses", "retries"),
    [
        ("[tool.cutproof.policy]\nboost = 2", "--guard", "boost = 2", True, True),
        (FAIL, "--guard", 'on_cut = "fail"', True, False),
        ("[tool.cutproof.policy]\nobserve = true", "--guard", "observe = true", False, False),
        (FAIL, "--no-guard", None, False, False),
    ],
)
def test_check_runs_under_the_policy_and_names_it(project, table, flag, policy, refuses, retries):
    project.write("pyproject.toml", table)
    outcome = project.run("check", *ONE, flag, "--call=save", "--json", "report.json")
    assert json.loads((project.path / "report.json").read_text())["policy"] == policy
    assert (f"Guard policy: {policy}" in outcome.output) == bool(policy)
    assert ("refuse: pass" in outcome.output, "retry: pass" in outcome.output) == (refuses, retries)


def test_sweep_runs_under_the_policy(project):
    project.write("pyproject.toml", "[tool.cutproof.policy]\nobserve = true")
    outcome = project.run("sweep", "agent.py:careless", "--call=save", "--guard", "--seed", "1", "--examples", "30")
    assert (outcome.code, "Guard policy: observe = true" in outcome.output) == (1, True)


def test_pytest_runs_under_the_policy(project):
    project.write("pyproject.toml", f'[tool.cutproof]\nguard = true\nscenario = "limit/closed-arguments"\n{FAIL}')
    project.write("test_own.py", "import agent\ndef test_it(cutproof_case): cutproof_case.check(agent.careless)")
    words = [sys.executable, "-m", "pytest", "--cutproof-call=save", "--cutproof-json", "report.json"]
    subprocess.run(words, cwd=project.path, capture_output=True, timeout=120)
    report = (project.path / "report.json").read_text()
    assert json.loads(report)["policy"] == 'on_cut = "fail"'
    verdicts = {result["rule"]: result["verdict"] for result in json.loads(report)["cases"][-1]["results"]}
    assert verdicts["refuse.cut-call"] == "pass" != verdicts["retry.recovers"]


@pytest.mark.parametrize("load", [lambda: Settings.load({}), Policy.load], ids=["suite", "guard"])
@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ("policy.boost = 1", r"policy\.boost.*must be a factor above 1"),
        ('policy.max_retries = "3"', r"policy\.max_retries.*must be a whole number"),
        ('policy.on_cut = ["fail"]', r"policy\.on_cut.*must be 'continue'"),
        ("policy.backoff = nan", r"policy\.backoff.*seconds"),
        ('policy.observe = "yes"', r"policy\.observe.*must be"),
        ("policy.bost = 2", r"policy\.bost.*did you mean boost"),
        ('policy.on_event = "print"', r"policy\.on_event.*no key"),
        ("policy = 3", "policy"),
        ("policy.boost = ", "TOML"),
    ],
)
def test_a_bad_policy_names_its_file_and_its_key(project, monkeypatch, load, table, complaint):
    project.write("pyproject.toml", f"[tool.cutproof]\n{table}\n")
    monkeypatch.chdir(project.path)
    with pytest.raises((ValueError, DocumentError), match=rf"pyproject\.toml: .*{complaint}"):
        load()


@pytest.mark.parametrize("command", [("check", *ONE), ("guard", "--", sys.executable, "-c", "")])
def test_a_bad_policy_stops_a_command(project, command):
    project.write("pyproject.toml", "[tool.cutproof.policy]\nboost = 1\n")
    outcome = project.run(*command)
    assert (outcome.code, outcome.output.count("\n"), "policy.boost" in outcome.output) == (2, 1, True)


def test_the_rollout_guide(project):
    project.write("pyproject.toml", blocks("docs/guard.md", "toml")[0])
    assert Policy.load(project.path / "pyproject.toml").boost == 2
