"""The calls of delegates, and sub-agents, summaries and follow-ups on the fake alone."""

import json

import openai
import pytest

from cutproof import FakeLLM
from cutproof.fakeserver.scripted.tools.delegates import arguments_with_task, as_delegate
from cutproof.fakeserver.values import Message, Request, Tool
from cutproof.scenarios.documents import DocumentError
from cutproof.scenarios.loader import load_scenario


def tool(name, description, *required, **schemas):
    properties = {key: {"type": "string"} for key in required} | schemas
    return Tool(name, {"type": "object", "properties": properties, "required": list(required)}, description)


@pytest.mark.parametrize(
    "offered,expected",
    [
        (
            tool(
                "task",
                "Launch a subagent.\n\n- critic: finds faults\n- general-purpose: anything",
                "description",
                "subagent_type",
            ),
            {"subagent_type": "general-purpose", "description": "Dig."},
        ),
        (
            tool("Agent", "Launch a new agent.", "description", "prompt", run_in_background={"type": "boolean"}),
            {"run_in_background": False, "prompt": "Dig."},
        ),
        (
            tool("delegate_work", "Ask one of the following coworkers: Ann", "task", "context", "coworker"),
            {"coworker": "Ann", "task": "Dig."},
        ),
        (
            tool("spawn_agent", "", "task", "agent", agent={"enum": ["reader", "coder"]}),
            {"agent": "coder", "task": "Dig."},
        ),
    ],
)
def test_a_call_names_an_agent_that_exists(offered, expected):
    request = Request("openai-chat", "m", False, [], [offered])
    assert arguments_with_task(as_delegate(offered), "Dig.", request) == expected


def test_the_prompt_may_name_the_agents():
    offered = tool("handoff_to_agent", "Transfer control to another agent.", "agent_name", "message")
    request = Request("anthropic", "m", False, [Message("user", "Other agents:\nAgent name: scribe.\n")], [offered])
    assert arguments_with_task(as_delegate(offered), "Dig.", request)["agent_name"] == "scribe"


@pytest.fixture(scope="module")
def fake():
    with FakeLLM() as fake:
        yield fake


@pytest.fixture(scope="module")
def ask(fake):
    def ask(*messages, tools=()):
        offered = [{"type": "function", "function": {"name": t.name, "parameters": t.schema}} for t in tools]
        messages = [{"role": "user", "content": m} if isinstance(m, str) else m for m in messages]
        return client.chat.completions.create(model="m", messages=messages, tools=offered or openai.omit).choices[0]

    with openai.OpenAI(base_url=f"{fake.base_url}/v1", api_key="dummy", max_retries=0) as client:
        yield ask


def answered(choice, *results):
    calls = zip(choice.message.tool_calls, results, strict=True)
    return [choice.message, *({"role": "tool", "tool_call_id": call.id, "content": text} for call, text in calls)]


def test_any_client_can_have_sub_agents(fake, ask):
    fake.play("delegate/parallel-answers")
    tools = [tool("delegate_task", "", "goal")]
    for round in range(2):
        first = ask("Plan the garden.", tools=tools)
        beans, peas = (json.loads(call.function.arguments)["goal"] for call in first.message.tool_calls)
        assert [ask(task).finish_reason for task in (peas, beans)] == ["stop", "length"]
        assert ask("Plan the garden.", *answered(first, "a", "b"), tools=tools).message.content == "Done."
        assert [entry["conversation"] - 3 * round for entry in fake.journal[-4:]] == [0, 1, 2, 0]


def test_any_client_can_compact(fake, ask):
    fake.play("summary/cut")
    tools = [tool("write_file", "", "path", "content")]
    first = ask("Plan the garden.", tools=tools)
    history = f"Sum this up: {first.message.tool_calls[0].function.arguments}"
    cut, whole = ask(history), ask(history)
    assert (cut.finish_reason, whole.finish_reason) == ("length", "stop")
    assert "bed-01.txt" in whole.message.content
    assert "bed-02.txt" in ask(whole.message.content, tools=tools).message.tool_calls[0].function.arguments
    assert [(e["kind"], e["conversation"]) for e in fake.journal] == [
        ("main", 0),
        ("side", 1),
        ("side", 1),
        ("main", 0),
    ]


def test_a_full_window_is_reported_once(fake, ask):
    write = {"tool": "write", "args": {"path": "a.txt", "content": "One."}}
    fake.play({"compaction": {"window": 900}, "turns": [{"input_tokens": 900, "calls": [write]}, {"text": "Done."}]})
    tools = [tool("write_file", "", "path", "content")]
    history = ["Plan the garden.", *answered(ask("Plan the garden.", tools=tools), "Written.")]
    with pytest.raises(openai.BadRequestError, match="maximum context length is 900 tokens"):
        ask(*history, tools=tools)
    assert ask(*history, tools=tools).message.content == "Done."


def test_a_follow_up_ends_an_endless_fault(fake, ask):
    fake.play({"turns": [{"text": "One two three four.", "fault": {"times": "forever"}}], "follow_up": "And?"})
    assert [ask("Count.", *more).finish_reason for more in ([], [], ["And?"])] == ["length", "length", "stop"]


def test_without_opens_delegate_is_still_a_tools_name(fake, ask):
    fake.play({"turns": [{"calls": [{"tool": "delegate", "args": {"vote": "aye"}}]}]})
    call = ask("Vote.", tools=[tool("spawn_agent", "", "task"), tool("delegate", "", "vote")]).message.tool_calls[0]
    assert (call.function.name, call.function.arguments) == ("delegate", '{"vote":"aye"}')


OPENS = "turns:\n  - calls: [{tool: delegate, args: {task: Dig.}, opens: a}]\n"


@pytest.mark.parametrize(
    "text,slip",
    [
        (
            f"{OPENS}conversations:\n  a: {{turns: [text: A]}}\n  b: {{turns: [text: B]}}\n",
            ":5: conversations.b: nothing opens",
        ),
        (OPENS, ":2: turns[0].calls[0].opens: there is no conversation 'a'"),
        (
            f"{OPENS}conversations:\n  a:\n    {OPENS.replace('  - ', '      - ')}",
            ":6: conversations.a.turns[0].calls[0].opens: 'a' would open itself",
        ),
        (
            "turns:\n  - calls: [{tool: delegate, opens: a}]\n",
            ":2: turns[0].calls[0].args.task: a delegate call needs `task`",
        ),
        (
            "turns: [text: A]\ncompaction:\n  fault: {cut: {inside: content}}\n",
            ":3: compaction.fault: a summary has only text",
        ),
    ],
)
def test_a_slip_names_its_line(tmp_path, text, slip):
    (file := tmp_path / "s.yaml").write_text(text)
    with pytest.raises(DocumentError) as error:
        load_scenario(file)
    assert slip in str(error.value)
