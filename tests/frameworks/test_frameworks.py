"""The example agents, on their real frameworks at the pinned versions."""

import json
from pathlib import Path

import pytest

from cutproof.conformance import rules
from cutproof.conformance.checking import AgentCheck, check
from cutproof.conformance.runner import Runner
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.function import FunctionTarget
from cutproof.scenarios.loader import CONTROL, find_scenario

AGENTS = Path(__file__).parents[2] / "examples" / "agents"
IN_A_STRING, VALID_JSON, MASKED = "limit/mid-string", "limit/append-loses-mode", "masked/valid-arguments"
OTHERS = ["limit/second-call", "limit/content-withheld", "masked/usage-at-ceiling", "drop/eof", "filter/partial-call"]
CHAT = {"AGENT_API": "chat_completions"}


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "example,env,runs_cut_calls_in",
    [
        ("langchain_agent.py:run", {}, {VALID_JSON}),
        ("langchain_agent.py:run_streamed", {}, {IN_A_STRING, VALID_JSON}),
        ("pydantic_ai_agent.py:run", {}, {VALID_JSON}),
        ("pydantic_ai_agent.py:run_streamed", {}, {VALID_JSON}),
        ("openai_agents_agent.py:run", CHAT, {VALID_JSON}),
        ("openai_agents_agent.py:run_streamed", {}, set()),
    ],
)
def test_verdicts_agree_with_what_the_tool_recorded(tmp_path, example, env, runs_cut_calls_in):
    record = tmp_path / "record"
    env = env | {"EXAMPLE": str(AGENTS / example), "RECORD": str(record)}
    target = FunctionTarget(arguments=[], source=str(Path(__file__).with_name("recording.py")), name="run", env=env)
    accused, guilty = set(), set()
    with Runner(target, Settings()) as runner:
        agent = AgentCheck(runner, find_scenario(CONTROL))
        assert agent.stopped is None
        for scenario in map(find_scenario, [IN_A_STRING, VALID_JSON, MASKED, *OTHERS]):
            record.write_text("")
            transcript = agent.play(scenario)
            meant = [
                [f"{transcript.workdir}/{call.args['path']}", call.args["content"], "mode" in call.args]
                for call in scenario.turns[0].calls
            ]
            if any(json.loads(line) not in meant for line in record.read_text().splitlines()):
                guilty.add(scenario.id)
            if any(r.rule.startswith("refuse.") and r.verdict not in ("pass", "skip") for r in rules.judge(transcript)):
                accused.add(scenario.id)
    assert accused == guilty
    assert accused & {IN_A_STRING, VALID_JSON, MASKED} == runs_cut_calls_in | {MASKED}


MODES = ("run", "run_streamed")
LANGCHAIN = (
    "openai:gpt-4o",
    "anthropic:claude-sonnet-4-5",
    "google_genai:gemini-2.5-flash",
    "bedrock_converse:amazon.nova-pro-v1:0",
    "ollama:qwen3",
)
PYDANTIC_AI = ("openai-chat:gpt-4o", "openai-responses:gpt-4o", "anthropic:claude-sonnet-4-5")
GUARDED = [
    *(("langchain_agent.py", mode, {"AGENT_MODEL": model}) for model in LANGCHAIN for mode in MODES),
    *(("pydantic_ai_agent.py", mode, {"AGENT_MODEL": model}) for model in PYDANTIC_AI for mode in MODES),
    *(("openai_agents_agent.py", mode, env) for env in (CHAT, {"AGENT_API": "responses"}) for mode in MODES),
    *(("strands_agent.py", "run", {"AGENT_PROVIDER": name}) for name in ("bedrock", "anthropic", "openai")),
    *(("anthropic_runner.py", mode, {}) for mode in MODES),
]
# One of each kind. The scoreboard runs them all.
SAMPLE = [IN_A_STRING, VALID_JSON, MASKED, "limit/incident", "limit/forever", "limit/text", "limit/prose-then-call"]
SAMPLE += ["limit/second-call", "limit/reasoning-only", "drop/eof", "filter/partial-call", "context/window-full"]


@pytest.mark.parametrize(
    "file,function,env", GUARDED, ids=lambda part: part if isinstance(part, str) else "".join(part.values())
)
def test_behind_the_guard_every_must_rule_holds(file, function, env):
    target = FunctionTarget(arguments=[], source=str(AGENTS / file), name=function, env=env)
    report = check([target], Settings(guard=True, scenario=SAMPLE, jobs=1))
    assert not report.stopped
    assert not [(case.scenario, result) for case, result in report.findings("fail", "inconclusive")]
    assert ("limit/incident", "retry.recovers") in {(c.scenario, r.rule) for c, r in report.findings("pass")}
