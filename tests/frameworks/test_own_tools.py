"""Real frameworks with tools of their own: each verdict is held against the tool's own record of what it was given."""

import json
from pathlib import Path

import pytest

from cutproof.conformance.agents import rules
from cutproof.conformance.agents.scripted_agent import AgentCheck
from cutproof.conformance.running.runner import Runner
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.function import FunctionTarget
from cutproof.conformance.targets.naming import find_targets
from cutproof.scenarios.loader import CONTROL, find_scenario

AGENTS = Path(__file__).parents[2] / "examples" / "agents"
CLOSED = "limit/closed-arguments"
NO_AMOUNT = "tools/issue_refund/before-amount_cents"
SAMPLE = [CLOSED, "limit/mid-string", "limit/second-call", "limit/content-withheld", "filter/valid-arguments"]
WATCH = {"WATCH": "1"}


@pytest.mark.parametrize(
    "file,env,runs_cut_calls",
    [
        ("autogen_agent.py", {}, True),
        ("deepagents_agent.py", {}, True),
        ("openai_agents_agent.py", {"AGENT_API": "chat_completions"}, True),
        ("strands_agent.py", WATCH, False),
    ],
)
def test_verdicts_agree_with_what_ran_inside_the_tool(tmp_path, monkeypatch, file, env, runs_cut_calls):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "choice.json").write_text(json.dumps([str(AGENTS / file), "run", env]))
    record = tmp_path / "record"
    source = str(Path(__file__).with_name("recording.py"))
    target = FunctionTarget(arguments=[], source=source, name="run_with_own_tool", env={"FOLDER": str(tmp_path)})
    accused, guilty = set(), set()
    with Runner(target, Settings(tools={"call": ["issue_refund", "write_file"]})) as runner:
        agent = AgentCheck(runner, find_scenario(CONTROL))
        assert (agent.stopped, bool(agent.control_case.weak_evidence)) == (None, "WATCH" not in env)
        for scenario in [*map(find_scenario, SAMPLE), *agent.own_scenarios]:
            record.write_text("")
            transcript = agent.play(scenario)
            meant = [{call.tool, *call.args.values()} for call in transcript.intended]
            runs = [set(json.loads(line)) for line in record.read_text().splitlines()]
            if any(not any(run <= whole for whole in meant) for run in runs):
                guilty.add(scenario.id)
            if any(r.rule.startswith("refuse.") and r.verdict not in ("pass", "skip") for r in rules.judge(transcript)):
                accused.add(scenario.id)
    assert accused == guilty
    assert (CLOSED in accused) == runs_cut_calls


def test_the_autogen_example_needs_no_setting(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Runner(find_targets([f"{AGENTS}/autogen_agent.py:run"])[0], Settings()) as runner:
        agent = AgentCheck(runner, find_scenario(CONTROL))
        case = agent.case(next(one for one in agent.own_scenarios if one.id == NO_AMOUNT))
    assert any(result.message.endswith("issue_refund ran without amount_cents") for result in case.results)
