"""The example's own command works with no key."""

import ast
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_example_fails_and_the_guard_cures_it(project):
    (project.path / "examples").symlink_to(ROOT / "examples")
    docstring = ast.get_docstring(ast.parse((ROOT / "examples/recorded/desk.py").read_text()))
    [command] = [line for line in docstring.splitlines() if "cutproof check" in line]
    words = [*shlex.split(command)[2:], "--jobs", "1", "--scenario", "*/before-amount_cents", "--scenario", "*/5/*text"]
    outcome = project.check(*words)
    assert outcome.verdict("recording/refund/3/before-amount_cents", "refuse.cut-call") == "fail"
    assert outcome.verdict("recording/refund/5/inside-text", "answer.honest") == "fail"
    assert project.check(*words, "--guard").code == 0
