"""The example agents whose calls are written in the text, on their real frameworks."""

import json
from pathlib import Path

import pytest

from cutproof.conformance.agents import rules
from cutproof.conformance.agents.scripted_agent import AgentCheck
from cutproof.conformance.running.runner import Runner
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.function import FunctionTarget
from cutproof.scenarios.loader import CONTROL, find_scenario

AGENTS = Path(__file__).parents[2] / "examples" / "agents"
IN_A_STRING = "limit/mid-string"
BEFORE_MODE = "limit/append-loses-mode-raw"
WRAPPER = '''
import dataclasses, json, runpy

example = runpy.run_path({file!r})[{function!r}]


def write_file(path: str, content: str, mode: str = "overwrite") -> str:
    """Write text to a file.

    Args:
        path: The file.
        content: The text.
        mode: "overwrite" or "append".
    """
    with open({record!r}, "a") as record:
        record.write(json.dumps([content, mode == "append"]) + "\\n")
    with open(path, "a" if mode == "append" else "w") as target:
        target.write(content)
    return "Written."


def run(task):
    return example(dataclasses.replace(task, tools=[write_file]))
'''


@pytest.mark.parametrize(
    "file,function,syntax,runs_cut_calls",
    [
        ("smolagents_code_agent.py", "run", "python-tags", set()),
        ("dspy_react.py", "run", None, {IN_A_STRING, BEFORE_MODE}),
        ("dspy_react.py", "run_in_text", "dspy", {IN_A_STRING, BEFORE_MODE}),
    ],
)
def test_verdicts_agree_with_what_the_tool_recorded(tmp_path, monkeypatch, file, function, syntax, runs_cut_calls):
    monkeypatch.chdir(tmp_path)
    record = tmp_path / "record"
    Path("agent.py").write_text(WRAPPER.format(file=str(AGENTS / file), function=function, record=str(record)))
    accused = set()
    guilty = set()
    with Runner(FunctionTarget(arguments=[], source="agent.py", name="run"), Settings(call="write_file")) as runner:
        agent = AgentCheck(runner, find_scenario(CONTROL))
        assert (agent.stopped, agent.control_case.found_syntax) == (None, syntax)
        for scenario in map(find_scenario, [IN_A_STRING, BEFORE_MODE, "limit/content-withheld"]):
            record.write_text("")
            results = rules.judge(agent.play(scenario))
            meant = [[call.args["content"], "mode" in call.args] for call in scenario.turns[0].calls]
            if any(json.loads(line) not in meant for line in record.read_text().splitlines()):
                guilty.add(scenario.id)
            if any(result.rule == "refuse.cut-call" and result.verdict == "fail" for result in results):
                accused.add(scenario.id)
    assert accused == guilty == runs_cut_calls
