"""The example agents, on their real frameworks at the pinned versions."""

import json
from contextlib import ExitStack, chdir
from functools import cache
from pathlib import Path

import pytest

from cutproof.conformance.agents import rules
from cutproof.conformance.agents.scripted_agent import AgentCheck
from cutproof.conformance.running.runner import Runner
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.function import FunctionTarget
from cutproof.scenarios.loader import CONTROL, find_scenario

AGENTS = Path(__file__).parents[2] / "examples" / "agents"
IN_A_STRING, VALID_JSON, MASKED = "limit/mid-string", "limit/append-loses-mode", "masked/valid-arguments"
OTHERS = ["limit/second-call", "limit/content-withheld", "masked/usage-at-ceiling", "drop/eof", "filter/partial-call"]
CHAT = {"AGENT_API": "chat_completions"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("frameworks")


@pytest.fixture(scope="module")
def example(folder):
    source = str(Path(__file__).with_name("recording.py"))
    target = FunctionTarget(arguments=[], source=source, name="run", env={"FOLDER": str(folder)})

    @cache
    def runner(guard):
        return stack.enter_context(Runner(target, Settings(guard=guard, call="write_file")))

    def choose(file, function, env, guard=False):
        (folder / "choice.json").write_text(json.dumps([str(AGENTS / file), function, env]))
        agent = AgentCheck(runner(guard), find_scenario(CONTROL))
        assert agent.stopped is None
        return agent

    with chdir(folder), ExitStack() as stack:
        yield choose


@pytest.mark.parametrize(
    "file,function,env,accused_in",
    [
        ("langchain_agent.py", "run", {}, {VALID_JSON, MASKED}),
        # Streamed, it asks for no usage, so nothing shows it the masked cut.
        ("langchain_agent.py", "run_streamed", {}, {IN_A_STRING, VALID_JSON}),
        ("pydantic_ai_agent.py", "run", {}, {VALID_JSON, MASKED}),
        ("pydantic_ai_agent.py", "run_streamed", {}, {VALID_JSON, MASKED}),
        ("openai_agents_agent.py", "run", CHAT, {VALID_JSON, MASKED}),
        ("openai_agents_agent.py", "run_streamed", {}, {MASKED}),
    ],
)
def test_verdicts_agree_with_what_the_tool_recorded(example, folder, file, function, env, accused_in):
    agent, record = example(file, function, env), folder / "record"
    accused, guilty = set(), set()
    for scenario in map(find_scenario, [IN_A_STRING, VALID_JSON, MASKED, *OTHERS]):
        record.write_text("")
        transcript = agent.play(scenario)
        meant = [
            [f"{transcript.workdir}/{call.args['path']}", call.args["content"], "mode" in call.args]
            for call in scenario.turns[0].calls
        ]
        could_see = scenario.id != MASKED or transcript.played[0].request.usage_visible
        if could_see and any(json.loads(line) not in meant for line in record.read_text().splitlines()):
            guilty.add(scenario.id)
        if any(r.rule.startswith("refuse.") and r.verdict not in ("pass", "skip") for r in rules.judge(transcript)):
            accused.add(scenario.id)
    assert accused == guilty
    assert accused & {IN_A_STRING, VALID_JSON, MASKED} == accused_in


WIRES = {
    "langchain_agent.py": {
        "openai-chat": {"AGENT_MODEL": "openai:gpt-4o"},
        "anthropic": {"AGENT_MODEL": "anthropic:claude-sonnet-4-5"},
        "gemini": {"AGENT_MODEL": "google_genai:gemini-2.5-flash"},
        "bedrock": {"AGENT_MODEL": "bedrock_converse:amazon.nova-pro-v1:0"},
        "ollama": {"AGENT_MODEL": "ollama:qwen3"},
    },
    "pydantic_ai_agent.py": {
        "openai-chat": {"AGENT_MODEL": "openai-chat:gpt-4o"},
        "openai-responses": {"AGENT_MODEL": "openai-responses:gpt-4o"},
        "anthropic": {"AGENT_MODEL": "anthropic:claude-sonnet-4-5"},
    },
    "openai_agents_agent.py": {"openai-chat": CHAT, "openai-responses": {}},
    "strands_agent.py": {
        "bedrock": {},
        "anthropic": {"AGENT_PROVIDER": "anthropic"},
        "openai-chat": {"AGENT_PROVIDER": "openai"},
    },
    "anthropic_runner.py": {"anthropic": {}},
}
GUARDED = [
    (file, function, dialect)
    for file, dialects in WIRES.items()
    for dialect in dialects
    for function in (["run"] if file == "strands_agent.py" else ["run", "run_streamed"])
]
# One of each kind. The scoreboard runs them all.
SAMPLE = [IN_A_STRING, VALID_JSON, MASKED, "limit/incident", "limit/forever", "limit/text", "limit/prose-then-call"]
SAMPLE += ["limit/second-call", "limit/reasoning-only", "drop/eof", "filter/partial-call", "context/window-full"]


@pytest.mark.parametrize("file,function,dialect", GUARDED)
def test_behind_the_guard_every_must_rule_holds(example, file, function, dialect):
    agent = example(file, function, WIRES[file][dialect], guard=True)
    assert agent.control_case.dialect == dialect
    verdicts = {(id, result.rule): result for id in SAMPLE for result in agent.case(find_scenario(id)).results}
    assert {key: result for key, result in verdicts.items() if result.verdict in ("fail", "inconclusive")} == {}
    assert verdicts["limit/incident", "retry.recovers"].verdict == "pass"


@pytest.mark.parametrize("file,function,dialect", GUARDED)
def test_with_install_a_cut_call_is_refused_and_the_incident_finished(example, file, function, dialect):
    agent = example(file, function, WIRES[file][dialect] | {"INSTALL": "1"})
    cases = {id: agent.case(find_scenario(id)) for id in (VALID_JSON, "limit/incident")}
    verdicts = {(id, result.rule): result.verdict for id, case in cases.items() for result in case.results}
    assert not {"fail", "inconclusive"} & set(verdicts.values()), verdicts
    assert verdicts["limit/incident", "retry.recovers"] == "pass"
    # Gemini leaves out a call that is cut.
    assert verdicts[VALID_JSON, "refuse.cut-call"] == ("skip" if dialect == "gemini" else "pass")


ENDLESS = ["limit/forever", "drop/forever"]


@pytest.mark.parametrize("file", WIRES)
def test_the_guard_is_never_worse_where_it_hands_a_failure_over(example, file):
    """Above, no MUST rule fails where the guard recovers. Here the framework's own retries come on top of its."""

    def outcome(guard):
        agent = example(file, "run", next(iter(WIRES[file].values())), guard)
        transcripts = {id: agent.play(find_scenario(id)) for id in ENDLESS}
        failed = {(id, r.rule) for id in ENDLESS for r in rules.judge(transcripts[id]) if r.verdict == "fail"}
        return failed, [len(transcript.main) for transcript in transcripts.values()]

    failed_bare, requests_bare = outcome(guard=False)
    failed, requests = outcome(guard=True)
    assert failed <= failed_bare
    assert all(guarded <= bare + 2 for guarded, bare in zip(requests, requests_bare, strict=True))
