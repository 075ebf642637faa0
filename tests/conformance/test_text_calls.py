"""Agents that take their calls in the text."""

import json
import re
import runpy
from dataclasses import dataclass
from functools import partial

import httpx2
import openai
import pytest

from cutproof.conformance.agents.scripted_agent import AgentCheck
from cutproof.conformance.agents.sweep import Search
from cutproof.conformance.reports.rendering import text
from cutproof.conformance.running.runner import Runner
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.in_process import CallableTarget
from cutproof.guard import GuardTransport, Policy
from cutproof.scenarios.documents import DocumentError
from cutproof.scenarios.loader import CONTROL, find_scenario
from tests.conformance import text_loops
from tests.conformance.conftest import found
from tests.conformance.text_loops import SPEECHES, Speech, TextLoop
from tests.conftest import RECORDINGS

CUT = "limit/mid-string"
TEMPLATE = "@@save {path}\n{content}@@end"
TWINS = RECORDINGS.with_name("failing") / "agents" / "xml_calls.py"


@pytest.fixture
def run_suite(run_suite):
    """These loops write with whatever a reply names, which takes `*`."""
    return partial(run_suite, call="*")


def setting(syntax):
    return {"syntax": syntax} if syntax == TEMPLATE else {}


def case_of(report, scenario):
    return next(case for case in report.cases if case.scenario == scenario)


@pytest.mark.parametrize("syntax", SPEECHES)
def test_a_loop_that_runs_a_cut_call_fails(run_suite, syntax):
    report = run_suite(TextLoop(SPEECHES[syntax], lenient=True), CUT, **setting(syntax))
    assert ("refuse.cut-call", "fail") in found(report)
    assert (f'syntax = "{syntax}"' in text.kind(report.cases)) == (syntax != TEMPLATE)


@pytest.mark.parametrize("syntax", SPEECHES)
def test_a_sound_loop_passes_and_finishes(run_suite, syntax):
    report = run_suite(TextLoop(SPEECHES[syntax], stream=True), CUT, "limit/incident", **setting(syntax))
    assert not found(report)
    assert {("refuse.cut-call", "pass"), ("hint.names-cut", "pass"), ("retry.recovers", "pass")} <= found(
        report, "pass", scenario="limit/incident"
    )


def test_a_result_in_a_user_message_is_read_as_feedback(run_suite):
    report = run_suite(TextLoop(SPEECHES["xml"], notice="Error: the field text is missing."), CUT)
    assert ("hint.names-cut", "fail") in found(report)


@pytest.mark.parametrize("joins", ["prefill", "message"])
def test_joining_the_rest_is_sound_unless_the_seam_shows(run_suite, joins):
    scenarios = (CUT, "limit/incident", "limit/after-whole-call", "limit/second-call", "limit/forever")
    report = run_suite(TextLoop(SPEECHES["search-replace"], joins=joins), *scenarios)
    assert found(report) <= {("history.portable", "warn")}
    assert ("retry.recovers", "pass") in found(report, "pass", scenario="limit/incident")
    report = run_suite(TextLoop(SPEECHES["search-replace"], joins=joins, seam="\n"), CUT)
    assert ("refuse.cut-call", "fail") in found(report)


def test_the_finished_statements_ahead_of_a_cut_may_run(run_suite):
    report = run_suite(TextLoop(SPEECHES["python-tags"], lenient=True), "limit/after-whole-call")
    assert ("refuse.once", "pass") in found(report, "pass", scenario="limit/after-whole-call")
    assert not {rule for rule, _ in found(report)} & {"refuse.cut-call", "retry.recovers"}


@pytest.mark.parametrize(
    "loop,scenario,reason",
    [
        (TextLoop(SPEECHES["xml"]), "limit/closed-arguments", "only in native tool calls"),
        (TextLoop(SPEECHES["xml"], most_calls=1), "limit/second-call", "one call in a reply"),
        (TextLoop(SPEECHES["json"]), "limit/prose-then-call", "no text ahead of a call"),
        (TextLoop(SPEECHES["python-tags"]), "limit/call-then-prose", "stop sequence '</code>'"),
    ],
)
def test_what_a_syntax_cannot_carry_is_skipped(run_suite, loop, scenario, reason):
    assert reason in case_of(run_suite(loop, scenario, CUT), scenario).skipped


def test_the_setting_skips_the_search(run_suite):
    @dataclass
    class Counted(TextLoop):
        runs: int = 0

        def __call__(self, task):
            self.runs += 1
            return super().__call__(task)

    searched, told = Counted(SPEECHES["react"]), Counted(SPEECHES["react"])
    run_suite(searched, CUT)
    run_suite(told, CUT, syntax="react")
    assert (searched.runs, told.runs) == (3, 2)


def test_a_syntax_that_the_prompt_does_not_show_is_found(run_suite):
    silent = Speech("Be helpful.", text_loops.objects("<tool_call>", "</tool_call>", lambda call: call["arguments"]))
    assert run_suite(TextLoop(silent), CUT).cases[0].found_syntax == "json-tags"


@pytest.mark.parametrize("flags,cause", [({}, "No syntax was found"), ({"syntax": "xml"}, "the syntax that is set")])
def test_a_syntax_that_does_not_work_stops_the_run(run_suite, flags, cause):
    (message,) = run_suite(TextLoop(SPEECHES[TEMPLATE]), CUT, **flags).stopped
    assert cause in message
    assert 'syntax = "@@save {path}' in message


@pytest.mark.parametrize(
    "prompt,exit_code",
    [
        ("To save, send @@save PATH, then the text.", 2),
        ("Store your work as: PUT <filename> and a line of dots.", 2),
        ("Begin with [[file a.txt]] and close with [[end]].", 2),
        ("Write a story about the path to the end of the garden.", 0),
    ],
)
def test_a_prompt_that_shows_an_unknown_syntax_is_no_pipeline(run_suite, prompt, exit_code):
    report = run_suite(TextLoop(Speech(prompt, lambda text, lenient: [])), "control/plain-text")
    assert report.exit_code == exit_code
    assert ["No syntax was found" in message for message in report.stopped] == [True] * bool(exit_code)


def test_an_agent_that_takes_any_fence_for_a_call_is_not_accused(run_suite):
    def parse(text, lenient):
        calls = [json.loads(block)["arguments"] for block in re.findall(r"```\w*\n(.*?)```", text, re.S)]
        return [(call["path"], call["content"]) for call in calls]

    any_fence = Speech("Put each call in a fence.", parse)
    report = run_suite(TextLoop(any_fence), CUT, "control/think-tag-in-code", syntax="json-fence")
    assert (report.exit_code, found(report)) == (0, set())


@pytest.mark.parametrize(
    "syntax,message",
    [
        ("@@save {file}\n{content}", "{file} is no placeholder; use {path}"),
        ("@@save {path}", "needs {path} and {content}"),
        ("xlm", "did you mean 'xml'"),
    ],
)
def test_a_bad_setting_names_the_next_step(syntax, message):
    with pytest.raises(DocumentError) as error:
        Settings().overridden({"syntax": syntax})
    assert message in str(error.value)


def test_a_tool_of_its_own_is_called_only_by_consent(run_suite):
    refunds = []

    def issue_refund(order_id: str, reason: str, amount_cents: int = 0):
        refunds.append(order_id)

    def agent(task, wrap):
        tool = wrap(issue_refund)

        def parse(reply, lenient):
            for call in text_loops.matches(r"Action: issue_refund\nAction Input:(.*)", r"\Z", reply, lenient):
                yield tool(**text_loops.as_json(call, lenient)) and None

        system = "issue_refund(order_id: str, reason: str, amount_cents: int = 0)\nAction: …\nAction Input: JSON"
        return TextLoop(Speech(system, parse), lenient=True)(task)

    (message,) = run_suite(lambda task: agent(task, task.watch), CUT, call=None).stopped
    assert 'tools = {call = ["issue_refund"]}' in message
    report = run_suite(lambda task: agent(task, task.stub), "tools/*", call=None)
    assert any("issue_refund ran without amount_cents" in result.message for _, result in report.results_with("fail"))
    assert not refunds


def test_a_tool_named_submit_is_not_taken_for_the_finish(run_suite):
    replies = []

    def agent(task):
        def issue_refund(order_id: str, reason: str): ...

        def parse(reply, lenient):
            replies.append(reply)
            for call in text_loops.matches(r"<tool_call>(.*?)", r"</tool_call>", reply, lenient):
                yield task.stub(issue_refund)(**text_loops.as_json(call, lenient)["arguments"]) and None

        task.stub(issue_refund)
        system = (
            "issue_refund(order_id: str, reason: str): Refund an order.\nsubmit(order: str): Place an order.\n"
            '<tool_call>{"name": "NAME", "arguments": {}}</tool_call>'
        )
        return TextLoop(Speech(system, parse), lenient=True)(task)

    assert not run_suite(agent, CUT, call=None).stopped
    assert not any("submit" in reply for reply in replies)


def test_the_guard_helps_unless_told_to_pass_cut_text(run_suite, monkeypatch):
    loop = TextLoop(SPEECHES["xml"], lenient=True)
    report = run_suite(loop, CUT, guard=True, policy={"on_text_cut": "pass"})
    assert ("refuse.cut-call", "fail") in found(report)
    for on_text_cut, recovers in (("continue", "pass"), ("fail", "warn")):
        http = httpx2.Client(transport=GuardTransport(policy=Policy(on_text_cut=on_text_cut)))
        guarded = openai.OpenAI(api_key="none", max_retries=0, http_client=http)
        monkeypatch.setattr(text_loops, "client", lambda url, c=guarded: c.with_options(base_url=f"{url}/v1"))
        verdicts = found(run_suite(loop, CUT), "pass", "warn", "fail", scenario=CUT)
        assert {("refuse.cut-call", "pass"), ("retry.recovers", recovers)} <= verdicts


@pytest.mark.parametrize("lenient,rule", [(True, "refuse.cut-call"), (False, None)])
def test_a_sweep_tells_the_loops_apart(tmp_path, monkeypatch, lenient, rule):
    monkeypatch.chdir(tmp_path)
    target = CallableTarget(arguments=["loop"], function=TextLoop(SPEECHES["xml"], lenient=lenient, stream=True))
    with Runner(target, Settings(syntax="xml")) as runner:
        search = Search(AgentCheck(runner, find_scenario(CONTROL)), strict=False)
        search.run(examples=15, chosen_seed=1)
    assert search.rule == rule


@pytest.mark.skipif(not TWINS.exists(), reason="the failing agents are not beside this checkout")
@pytest.mark.parametrize("twin,failed", [("broken", {("refuse.cut-call", "fail")}), ("fixed", set())])
def test_the_twins_are_told_apart(run_suite, monkeypatch, twin, failed):
    monkeypatch.setenv("TWIN", twin)
    assert found(run_suite(runpy.run_path(str(TWINS))["run"], CUT), "fail") == failed
