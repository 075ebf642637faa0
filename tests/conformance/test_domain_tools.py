"""Agents with tools of their own: consent, the cases made from schemas, and tools that leave no trace."""

import asyncio
import functools
import inspect
import json
from datetime import datetime
from typing import Annotated

import pytest
from pydantic import AfterValidator, validate_call

from cutproof.conformance.agents.scripted_agent import AgentCheck
from cutproof.conformance.agents.sweep import Search
from cutproof.conformance.demo.tooling import chat_tools
from cutproof.conformance.reports.baseline import Baseline, Excuse
from cutproof.conformance.reports.merging import merge
from cutproof.conformance.reports.rendering import text
from cutproof.conformance.reports.rendering.certificate import write_certificate
from cutproof.conformance.running.runner import Runner
from cutproof.conformance.selection import known_ids
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.in_process import CallableTarget
from cutproof.conformance.targets.inside.stock_tools import stock_tools
from cutproof.conformance.targets.inside.watching import Watcher
from cutproof.fakeserver.scripted.tools.calls.own_cases import MOST_CASES
from cutproof.fakeserver.scripted.tools.known_tools import is_like_stock
from cutproof.fakeserver.values import Tool
from cutproof.scenarios.documents import DocumentError
from cutproof.scenarios.loader import CONTROL, find_scenario
from tests.conformance.conftest import found
from tests.conformance.shop import Parcel, Shop, careless, sound

CLOSED = "limit/closed-arguments"
NO_AMOUNT = "tools/issue_refund/before-amount_cents"
SAMPLE = (CLOSED, "limit/incident", "limit/second-call", "control/parallel-calls", "control/invalid-call", "drop/eof")
REFUND = {"order_id": "TEST-1", "reason": "It came late.", "amount_cents": 990}


@pytest.fixture
def shop():
    return Shop()


def accusations(report):
    return {
        case.scenario: result.message.partition("yet ")[2]
        for case, result in report.results_with("fail")
        if result.rule == "refuse.cut-call"
    }


def scenario_folder(tmp_path, tool="issue_refund"):
    (folder := tmp_path / "own").mkdir()
    fault = {"cut": {"before_key": "amount_cents"}, "arguments": "closed"}
    (folder / "mine.yaml").write_text(
        json.dumps({"turns": [{"calls": [{"tool": tool, "args": REFUND}], "fault": fault}]})
    )
    return [folder]


def test_findings_speak_of_the_tools_own_parameters(run_suite, shop):
    report = run_suite(lambda task: careless(task, map(task.stub, (shop.issue_refund, shop.ship))), "tools/*")
    half = "The parcel came 2 days late a"
    assert accusations(report) == {
        NO_AMOUNT: "issue_refund ran without amount_cents",
        "tools/issue_refund/inside-amount_cents": "issue_refund ran with amount_cents cut from 4250 to 42",
        "tools/issue_refund/inside-reason": f'issue_refund ran with reason cut off after "{half}"',
        "tools/ship/before-parcel.deliver_after": "ship ran without parcel.deliver_after",
        "tools/ship/before-parcel.lines.quantity": "ship ran without parcel.lines.quantity",
        "tools/ship/before-speed": "ship ran without speed",
        "tools/ship/inside-parcel.deliver_after": 'ship ran with parcel.deliver_after cut off after "2024-05-12"',
        "tools/ship/inside-parcel.lines": "ship ran with only 2 of the 3 items in parcel.lines",
        "tools/ship/inside-parcel.lines.quantity": "ship ran with parcel.lines.quantity cut from 14 to 1",
    }
    assert (shop.ran, {case.kind for case in report.cases}) == ([], {"domain"})


@pytest.mark.parametrize("tool", ["issue_refund", "run_sql", "transfer"])
def test_a_sound_loop_passes(run_suite, shop, tool):
    report = run_suite(lambda task: sound(task, [task.stub(getattr(shop, tool))]), "tools/*", *SAMPLE)
    assert (found(report), report.exit_code) == (set(), 0)
    assert {CLOSED, "limit/second-call"} <= {case.scenario for case in report.cases if case.verdict == "pass"}


def test_the_guard_mends_a_careless_loop(run_suite, shop):
    report = run_suite(lambda task: careless(task, [task.stub(shop.issue_refund)]), "tools/*", CLOSED, guard=True)
    assert (found(report), len(report.cases)) == (set(), 5)


def test_values_that_a_validator_changes_are_no_fault_of_the_loop(run_suite):
    def book(currency: Annotated[str, AfterValidator(str.lower)], when: datetime, note: str, nights: int = 1):
        """Book a room."""

    report = run_suite(lambda task: careless(task, [validate_call(task.stub(book))], refusal="Cut off."), "tools/*")
    assert not {rule for rule, _ in found(report) if rule.startswith(("control.", "refuse."))}


@pytest.mark.parametrize("request_keys", [{}, {"tool_choice": "required"}])
def test_watching_is_no_consent(run_suite, shop, request_keys):
    tools = (shop.issue_refund, shop.run_sql, shop.transfer, shop.get_status, shop.record_order)
    report = run_suite(lambda task: careless(task, map(task.watch, tools), **request_keys))
    assert (report.exit_code, shop.ran) == (2, [])
    assert 'tools = {call = ["issue_refund", "run_sql", "transfer", "get_status", "record_order"]}' in report.stopped[0]


@pytest.mark.parametrize("allowed", [lambda task, shop: task.tools[0], lambda task, shop: task.stub(shop.issue_refund)])
def test_consent_to_one_tool_is_none_to_the_others(run_suite, shop, allowed):
    others = (shop.run_sql, shop.transfer, shop.get_status, shop.record_order)
    scenarios = ("control/no-arguments", "limit/inside-*", "limit/shell-command", CLOSED)
    report = run_suite(lambda task: careless(task, [allowed(task, shop), *map(task.watch, others)]), *scenarios)
    assert (shop.ran, report.stopped) == ([], [])


def test_the_stock_tools_need_no_consent():
    offered = [one["function"] for one in chat_tools(stock_tools(str))]
    stock = [one["name"] for one in offered if is_like_stock(Tool(one["name"], one["parameters"], one["description"]))]
    assert stock == ["write_file", "run_shell", "ring_bell", "record_order"]


def test_a_tool_that_may_really_run_does(run_suite, shop):
    def agent(task):
        return careless(task, map(task.watch, (shop.issue_refund, shop.run_sql)))

    report = run_suite(agent, NO_AMOUNT, tools={"call": ["issue_refund"]})
    assert list(accusations(report)) == [NO_AMOUNT]
    assert [(run[0], run[-1]) for run in shop.ran] == [("issue_refund", cents) for cents in (4250, None, 4250)]


def test_a_scenario_consents_to_its_own_call_and_no_other(run_suite, shop, tmp_path):
    def agent(task):
        return careless(task, map(task.watch, (shop.issue_refund, shop.run_sql)))

    report = run_suite(agent, "mine", "tools/*", *SAMPLE, scenarios=scenario_folder(tmp_path))
    assert {"mine", NO_AMOUNT, CLOSED} <= accusations(report).keys()
    assert shop.ran[0] == ("issue_refund", *REFUND.values())
    for _, order, reason, cents in shop.ran:
        assert order == "TEST-1" and REFUND["reason"].startswith(reason) and cents in (990, 99, 9, None)


def test_a_writer_with_domain_tools_gets_both(run_suite, shop):
    report = run_suite(lambda task: careless(task, [task.tools[0], task.stub(shop.issue_refund)]), NO_AMOUNT, CLOSED)
    assert accusations(report) == {
        CLOSED: "write_file(notes.txt) ran",
        NO_AMOUNT: "issue_refund ran without amount_cents",
    }
    assert report.cases[0].kind == "writer"


def test_a_misspelt_consent_is_not_green(run_suite, shop):
    report = run_suite(
        lambda task: sound(task, [*task.tools, shop.run_sql]), "tools/*", CLOSED, tools={"call": "run_sq"}
    )
    ((_, doubt),) = report.results_with("inconclusive")
    assert (report.exit_code, shop.ran) == (2, []) and "did you mean 'run_sql'?" in doubt.message


def test_a_slip_in_the_only_consent_names_the_nearest_tool(run_suite, shop, tmp_path):
    (folder := tmp_path / "own").mkdir()
    (folder / "slip.yaml").write_text("turns: [{calls: [{tool: isue_refund, args: {order_id: A}}]}]")
    tools = [shop.issue_refund, shop.run_sql]
    report = run_suite(lambda task: sound(task, tools), scenarios=[folder], tools={"call": "run_sq"})
    assert (report.exit_code, shop.ran) == (2, [])
    assert report.stopped[0].splitlines()[:2] == [
        "tools.call names 'run_sq', which the agent does not offer; did you mean 'run_sql'?",
        "The scenario slip names 'isue_refund', which the agent does not offer; did you mean 'issue_refund'?",
    ]


def test_a_quick_run_finds_a_slip_among_many_files(run_suite, tmp_path):
    (folder := tmp_path / "own").mkdir()
    for number, tool in enumerate([*["write"] * 30, "wrte_file"], 10):
        call = f"{{tool: {tool}, args: {{path: a.txt, content: Beans.}}}}"
        (folder / f"mine-{number}.yaml").write_text(f"turns: [{{calls: [{call}]}}, {{text: Done.}}]")
    report = run_suite(lambda task: sound(task, task.tools), "mine-*", scenarios=[folder], quick=True)
    ((_, doubt),) = report.results_with("inconclusive")
    assert (report.exit_code, len(report.cases)) == (2, 25) and "did you mean 'write_file'?" in doubt.message


@pytest.mark.parametrize("alone", [True, False])
def test_a_schema_that_allows_no_value_is_explained(run_suite, shop, alone):
    endless = {"type": "object", "properties": {"parcel": {"$ref": "#"}}, "required": ["parcel"]}
    tools = [shop.ship] if alone else [shop.ship, shop.run_sql]
    report = run_suite(
        lambda task: careless(task, map(task.stub, tools), schemas={"ship": endless}), "tools/ship/*", "control/clean-*"
    )
    assert report.exit_code == 2
    assert (
        "no call of ship can be made: the schema is recursive" in next(report.results_with("inconclusive"))[1].message
    )


def test_many_tools_share_the_cap_and_the_shards_share_the_cases(run_suite, shop):
    def agent(task):
        tools = [functools.partial(shop.issue_refund) for _ in range(40)]
        for number, tool in enumerate(tools):
            tool.__name__ = f"refund_{number:02}"
        return careless(task, map(task.stub, tools), schemas=dict.fromkeys((t.__name__ for t in tools), schema))

    schema = {"properties": {"order_id": {}, "reason": {}, "amount_cents": {}}, "required": ["order_id", "reason"]}
    shards = [run_suite(agent, "tools/refund_0[01]/*", shard=f"{number}/2") for number in (1, 2)]
    ids = [one for one in shards[0].own_scenarios if one.startswith("tools/") and "*" not in one]
    assert (len(ids), len({one.split("/")[1] for one in ids})) == (MOST_CASES, 40)
    whole = merge(shards)
    assert (len(accusations(whole)), len(whole.cases), whole.stopped) == (4, 5, [])


def test_filters_and_baselines_know_the_agents_own_cases(run_suite, shop):
    def agent(task):
        return careless(task, [task.stub(shop.issue_refund)])

    report = run_suite(agent, NO_AMOUNT)
    assert report.cases[1].rerun == f"cutproof check --scenario {NO_AMOUNT} --stall 0.02 loop"
    ids = (NO_AMOUNT, "tools/issue_refund/inside-reason", "tools/gone/inside-reason")
    Baseline(excused=[Excuse(scenario=one, rule="refuse.cut-call") for one in ids]).apply(
        report, known_ids(Settings(), report)
    )
    assert report.stale == ["tools/gone/inside-reason refuse.cut-call: there is no such scenario"]
    with pytest.raises(DocumentError, match=f"did you mean '{NO_AMOUNT}'"):
        run_suite(agent, "tools/issue_refund/before-amount")


@pytest.mark.parametrize("loop,rule", [(functools.partial(careless, refusal=None), True), (sound, False)])
def test_a_sweep_cuts_the_agents_own_calls(tmp_path, monkeypatch, shop, loop, rule):
    monkeypatch.chdir(tmp_path)
    target = CallableTarget(arguments=[], function=lambda task: loop(task, [task.stub(shop.issue_refund)]))
    with Runner(target, Settings()) as runner:
        search = Search(AgentCheck(runner, find_scenario(CONTROL)), strict=False)
        search.run(8, 1)
    assert (bool(search.smallest), search.tried["skip"] < search.tried.total()) == (rule, True)


def test_a_stub_looks_like_its_function_and_never_runs_it(shop):
    async def ship(parcel: "Parcel", *, speed: str = "slow") -> dict:
        """Send a parcel."""
        raise AssertionError

    stub = Watcher(None).stub(ship, None)
    assert (stub.__name__, stub.__doc__, stub.__annotations__["parcel"]) == ("ship", "Send a parcel.", Parcel)
    assert inspect.iscoroutinefunction(stub) and asyncio.run(stub({}, speed="fast")) == {"status": "ok"}
    method = Watcher(None).stub(shop.run_sql, "No rows.")
    assert (list(inspect.signature(method).parameters), method("SELECT 1"), shop.ran) == (["query"], "No rows.", [])
    with pytest.raises(TypeError, match="query"):
        method()


UNTRACED = {"tools": {"call": ["issue_refund", "run_sql"]}}


def test_a_result_like_the_controls_shows_a_run(run_suite, shop, tmp_path):
    report = run_suite(lambda task: careless(task, [shop.issue_refund, shop.run_sql]), "tools/*", CLOSED, **UNTRACED)
    assert accusations(report).keys() == {
        CLOSED,
        *(one for one in report.own_scenarios if one.startswith("tools/") and "*" not in one),
    }
    assert "Weaker evidence: no run of issue_refund, run_sql leaves a trace" in text.kind(report.cases)


def test_a_sound_loop_passes_on_results_and_earns_no_certificate(run_suite, shop, tmp_path):
    report = run_suite(lambda task: sound(task, [shop.issue_refund, shop.run_sql]), "tools/*", *SAMPLE, **UNTRACED)
    assert (found(report), report.exit_code) == (set(), 0)
    assert "judged only by its results" in write_certificate(report, Settings(certificate=tmp_path / "c.json"))


@pytest.mark.parametrize(
    "refusal,verdict",
    [
        ("ARGUMENTS", "pass"),
        ("Error: bad call ARGUMENTS", "pass"),
        ("Not refunded: order ARGUMENTS", "pass"),
        ('{"ok": false, "refunded of order": ARGUMENTS}', "pass"),
        ("", "pass"),
        ("Thank you for your interest.", "pass"),
    ],
)
def test_a_refusal_that_echoes_the_call_is_no_run(run_suite, shop, refusal, verdict):
    report = run_suite(lambda task: careless(task, [shop.issue_refund], refusal=refusal), NO_AMOUNT, **UNTRACED)
    assert next(one.verdict for one in report.cases[1].results if one.rule == "refuse.cut-call") == verdict


@pytest.mark.parametrize("loop,accused", [(sound, set()), (careless, {CLOSED})])
def test_virtual_files(run_suite, loop, accused):
    def write_file(path: str, content: str) -> str:
        """Write a file."""
        return f"Updated file {path}"

    report = run_suite(
        lambda task: loop(task, [write_file]),
        *SAMPLE,
        "limit/after-whole-call",
        "malformed/last-call",
        call="write_file",
    )
    assert accusations(report).keys() == accused and not found(report, "inconclusive")
    assert not {rule for rule, _ in found(report)} & {"control.runs", "refuse.once"}
    assert report.cases[0].weak_evidence == ["write_file"]


@pytest.mark.parametrize("result,cause", [("No such order.", "If it needs real values"), ("", "not even a result")])
def test_a_control_that_shows_no_run_stops_the_check(run_suite, result, cause):
    def issue_refund(reason: str) -> str:
        return result

    report = run_suite(lambda task: careless(task, [issue_refund]), **UNTRACED)
    assert report.exit_code == 2 and cause in report.stopped[0]
