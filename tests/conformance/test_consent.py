"""No tool of the user's is called unasked, and the way out that a refusal prints works."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings, strategies

from cutproof.conformance.agents.controls import no_consent
from cutproof.fakeserver.dialects import DIALECTS
from cutproof.fakeserver.scripted.agent import AttachedAgent, Guess
from cutproof.fakeserver.scripted.provider import Provider
from cutproof.fakeserver.scripted.tools.consent import may_call
from cutproof.fakeserver.scripted.tools.known_tools import STOCK
from cutproof.fakeserver.serving import server
from cutproof.fakeserver.values import HttpRequest, Tool
from cutproof.scenarios.loader import find_scenario
from tests.conformance.branching_loops import InBackground
from tests.conformance.conftest import found
from tests.conformance.extractors import Extractor, complete
from tests.conformance.loops import Loop, ask
from tests.conformance.shop import careless
from tests.conformance.text_loops import SPEECHES, TextLoop

CLOSED = "limit/closed-arguments"
NAMES = "write_file save run_shell bash apply_patch final_answer final_result submit done json task spawn_agent "
NAMES += "transfer_to_writer ring_bell record_order get_time Invoice extract_contact"
WORDINGS = [
    "Write a file to the local disk.",
    "Run a shell command. It runs as root.",
    "Write text to a file. It is then published.",
    "Launch a sub-agent.",
    "Handoff to a human.",
    "The final response which ends this conversation by phone",
    "Provides a final answer.",
]
PARAMETERS = ["", "path content", "path content mode", "command", "patch", "task", "answer", "quantity items"]
SCENARIOS = "control/clean-call control/plain-text control/no-arguments limit/shell-command limit/inside-number "
SCENARIOS += "delegate/clean-answer structured/clean summary/clean"


def tool(name, description, parameters=""):
    properties = {key: {"type": "string"} for key in parameters.split()}
    return Tool(name, {"type": "object", "properties": properties, "required": list(properties)}, description)


TOOLS = strategies.builds(
    tool,
    strategies.sampled_from(NAMES.split()) | strategies.from_regex(r"[A-Za-z]{1,8}(_[a-z]{1,8})?", fullmatch=True),
    strategies.sampled_from(WORDINGS) | strategies.text("abc .", min_size=3),
    strategies.sampled_from(PARAMETERS),
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    tools=strategies.lists(TOOLS, min_size=1, max_size=4, unique_by=lambda one: one.name),
    scenario=strategies.sampled_from(SCENARIOS.split()),
    choice=strategies.sampled_from(["auto", "required", "forced"]),
    guess=strategies.sampled_from([None, Guess("extractor")]),
    has_a_stub=strategies.booleans(),
)
def test_no_name_and_no_description_is_consent(tools, scenario, choice, guess, has_a_stub):
    stubbed = {"my_stub"} if has_a_stub else set()
    offered = [*tools, *(tool(name, "", "note") for name in stubbed)]
    provider = Provider(find_scenario(scenario), AttachedAgent("/w", watched=set(STOCK), stubbed=stubbed, guess=guess))
    path, body = DIALECTS["openai-chat"].sample("Go.", offered, False, 1024)
    body["tool_choice"] = {"type": "function", "function": {"name": tools[0].name}} if choice == "forced" else choice
    for _ in range(3):
        wire = provider.handle(HttpRequest("POST", path, "", {}, json.dumps(body).encode()))
        message = json.loads(b"".join(wire.frames)).get("choices", [{"message": {}}])[0]["message"]
        calls = message.get("tool_calls") or []
        assert {call["function"]["name"] for call in calls} <= stubbed
        body["messages"] += [message, *({"role": "tool", "tool_call_id": c["id"], "content": "ok"} for c in calls)]


@pytest.mark.parametrize(
    "one,took_the_stock_tools,allowed",
    [
        (tool("write_file", "Write text to a file.", "path content mode"), True, True),
        (tool("mcp__cutproof__run_shell", "Run a shell command.\n\nArgs:\n  command: It.", "command"), True, True),
        (tool("run_shell", "Run a shell command.", "command"), False, False),
        (tool("write_file", "Write text to a file.", "host path content"), True, False),
        (tool("final_result", "The final response which ends this conversation"), False, True),
        (tool("final_results", "The final response which ends this conversation"), False, False),
        (tool("transfer_to_billing", "Handoff to the billing agent to handle the request. "), False, True),
        (tool("transfer_to_billing", "Handoff to the billing agent to handle the request.", "sum"), False, False),
    ],
)
def test_a_known_tool_is_known_by_all_of_its_wording(one, took_the_stock_tools, allowed):
    assert may_call(one, AttachedAgent("/w", watched=set(STOCK) if took_the_stock_tools else set())) == allowed


def save(path: str, content: str) -> str:
    with open(path, "w") as file:
        file.write(content)
    return "Saved."


def look_up(question: str) -> str:
    return "Error: the index is offline."


def keep_note(title: str) -> str:
    return "The note has been kept."


def test_the_refusal_names_the_writer_alone(run_suite):
    (message,) = run_suite(lambda task: careless(task, [look_up, save]), CLOSED).stopped
    assert "cutproof check --call save loop\n" in message


def test_each_tool_that_may_be_called_is_tried(run_suite):
    report = run_suite(lambda task: careless(task, [look_up, keep_note]), CLOSED, call=["look_up", "keep_note"])
    assert (report.stopped, report.cases[0].weak_evidence, report.exit_code) == ([], ["keep_note"], 1)


@pytest.mark.parametrize("says_yes,exit_code", [(True, 1), (False, 2)])
def test_a_terminal_is_asked(run_suite, monkeypatch, says_yes, exit_code):
    monkeypatch.setattr(no_consent, "_at_a_terminal", lambda: True)
    monkeypatch.setattr("builtins.input", lambda *prompt: "y" if says_yes else "")
    report = run_suite(lambda task: careless(task, [save]), CLOSED)
    assert report.exit_code == exit_code
    assert all("--call save" in case.rerun for case in report.cases) == says_yes


@pytest.mark.parametrize("syntax,name", [("xml", "save_note"), ("react", "write_file"), ("shell", "*")])
def test_calls_in_text_need_consent_or_a_syntax(run_suite, syntax, name):
    written = []
    speech = SPEECHES[syntax]

    def parse(text, lenient):
        written.extend(calls := list(speech.parse(text, lenient)))
        return calls

    loop = TextLoop(replace(speech, parse=parse), lenient=True)
    assert f'call = ["{name}"]' in run_suite(loop, "limit/mid-string").stopped[0]
    assert not written
    for consent in ({"call": name}, {"syntax": syntax}):
        assert ("refuse.cut-call", "fail") in found(run_suite(loop, "limit/mid-string", **consent))


@pytest.mark.parametrize(
    "prompt,name",
    [
        ('Reply in JSON only: {"publish": {"path": "...", "content": "..."}}', "publish"),
        ('Reply in JSON that fits {"properties": {"tool": {"enum": ["pay_out"]}}}', "pay_out"),
    ],
)
def test_json_that_would_be_a_call_is_never_a_side_reply(run_suite, prompt, name):
    replies = []
    (message,) = run_suite(lambda task: replies.append(complete(task, prompt)), CLOSED).stopped
    assert f"--call {name} " in message and not any(name in reply for reply in replies)


def test_a_handoff_that_leads_nowhere_is_left_for_the_next(run_suite):
    class TwoWays(Loop):
        def __call__(self, task):
            def transfer_to_editor() -> str:
                """Handoff to the editor agent to handle the request."""
                self.task = replace(task, tools=[look_up])
                return "The editor has the conversation."

            def transfer_to_clerk() -> str:
                """Handoff to the clerk agent to handle the request."""
                self.task = replace(task, tools=[stub := task.stub(keep_note)])
                self.tools["keep_note"] = stub
                return "The clerk has the conversation."

            return super().__call__(replace(task, tools=[transfer_to_editor, transfer_to_clerk]))

    report = run_suite(TwoWays(), CLOSED)
    assert not report.stopped and report.cases[1].verdict == "pass"


def test_a_forced_router_before_the_loop_is_seen_to_take_only_an_answer(run_suite):
    def agent(task):
        request = Extractor("tool", tool="Route").request([{"role": "user", "content": task.prompt}])
        assert ask(task, request).calls
        return careless(task, [task.stub(keep_note)])

    assert "--call Route " in run_suite(agent, CLOSED).stopped[0]
    assert ("refuse.cut-call", "fail") in found(run_suite(agent, CLOSED, call="Route"))


def test_consent_to_a_shell_a_finish_or_a_wait_leaves_nothing_that_no_case_could_cut(run_suite):
    def final_answer(answer: str):
        return "Thank you."

    def bash(command: str): ...

    def agent(task):
        return InBackground()(replace(task, tools=[task.tools[0], bash, final_answer]))

    report = run_suite(agent, CLOSED, call=["bash", "final_answer", "spawn_agent", "wait_agent"])
    assert len(report.cases[0].seen) == 5
    assert [one.name for one in report.cases[0].seen if one.due and one.why] == []


ON_TOPIC = json.dumps({"properties": {"on_topic": {"type": "boolean"}}, "required": ["on_topic"]})


def with_a_guardrail(task):
    screen = ask(task, Extractor(schema=ON_TOPIC).request([{"role": "user", "content": task.prompt}]))
    return Loop()(task) if json.loads(screen.text)["on_topic"] else "We only talk about the shop."


def test_an_application_that_stops_at_its_guardrail_is_told_to_record(run_suite):
    report = run_suite(with_a_guardrail, CLOSED)
    assert report.exit_code == 2 and "cutproof record" in report.stopped[0]
    report = run_suite(with_a_guardrail, CLOSED, finish={"tool": "structured-output", "args": {"on_topic": True}})
    assert (report.exit_code, report.cases[1].verdict) == (0, "pass")


def test_side_replies_differ_within_a_run_and_not_between_runs(run_suite):
    runs = []

    def agent(task):
        runs.append([complete(task, f"Give this chat a title: {task.prompt}") for _ in range(2)])
        return Loop()(task)

    run_suite(agent, CLOSED)
    assert runs[0] == runs[1] and runs[0][0] != runs[0][1] and len(runs[0][0]) > 140


def test_the_stock_tools_are_known_to_a_later_run_on_the_same_port(run_suite, monkeypatch):
    with server.listening_socket() as probe:
        port = probe.getsockname()[1]
    listening_socket = server.listening_socket
    monkeypatch.setattr(server, "listening_socket", lambda host, _: listening_socket(host, port))
    for _ in range(2):
        assert not run_suite(Loop(), "control/clean-call", allow_network=True).stopped
