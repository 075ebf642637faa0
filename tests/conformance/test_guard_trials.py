"""What a report says of the guard was measured, by playing a finding's worst case behind it."""

import json

import pytest

from cutproof.conformance.agents.check import check
from cutproof.conformance.agents.guard_trials import try_the_guard
from cutproof.conformance.reports.baseline import Baseline, Excuse
from cutproof.conformance.reports.findings import ranking
from cutproof.conformance.reports.merging import load_report, merge
from cutproof.conformance.reports.rendering.writing import write_reports
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.in_process import CallableTarget
from tests.conformance.branching_loops import Parent
from tests.conformance.extractors import Chain, Extractor
from tests.conformance.loops import Loop
from tests.conformance.shop import Shop, careless
from tests.replay import desk
from tests.replay.stand_in import record

CURED = "The guard cures this."
ERROR = "The guard turns this into an error."
OWN = "The guard does not cure this: it needs a change of your own."


@pytest.fixture
def tried(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(agent, *scenarios, excused=(), **flags):
        settings = Settings().overridden({"scenario": list(scenarios), "jobs": 1, "stall": 0.02} | flags)
        targets = [CallableTarget(arguments=["loop"], function=agent)]
        report = check(targets, settings)
        Baseline(excused=list(excused)).apply(report)
        try_the_guard(report, targets, settings, lambda case, total: None)
        return report

    return run


def refunds(task):
    return careless(task, [task.stub(Shop().issue_refund)])


def swallows_errors(task):
    try:
        return Loop(retries=13)(task)
    except RuntimeError:
        return "Done."


@pytest.mark.parametrize(
    ("agent", "scenario", "advice"),
    [
        (Loop(runs_cut="repaired"), "limit/append-loses-mode", CURED),
        (refunds, "tools/issue_refund/before-amount_cents", CURED),
        (Extractor(on_cut="repair"), "structured/inside-string", CURED),
        (Chain(["{}"], unchecked=(1,)), "limit/text", CURED),
        (Parent(Loop(on_text="silent")), "delegate/cut-answer", CURED),
        (Loop(stream=False, on_text="silent"), "limit/text-forever", ERROR),
        (swallows_errors, "limit/forever", OWN),
        (Loop(resets=False), "drop/503-episodes", OWN),
        (Loop(strips_think=False), "think/plain-block", ""),
    ],
)
def test_the_advice_is_what_happened_behind_the_guard(tried, agent, scenario, advice):
    assert ranking.find(tried(agent, scenario, call=["*"]))[0].advice == advice


def test_a_case_of_a_recording_is_tried_too(tried, tmp_path):
    application = desk.Desk("runs cut calls")
    file = record(application, desk.answer, tmp_path / "run.har")
    report = tried(application, "recording/run/2/call-2-before-amount_cents", recording=[file], call=["*"])
    assert ranking.find(report)[0].advice == CURED


def test_the_trial_has_the_projects_policy_and_survives_a_merge(tried, tmp_path):
    report = tried(Chain(["{}"], unchecked=(1,)), "limit/text", "limit/text-twice", policy={"on_text_cut": "pass"})
    write_reports(report, Settings().overridden({"json_file": tmp_path / "report.json"}))
    (finding,) = json.loads((tmp_path / "report.json").read_text())["findings"]
    assert (finding["guard"], finding["policy"]) == (OWN, {"on_text_cut": "pass"})
    assert [case["guard"] for case in finding["cases"]] == ["own change", "untried"]
    assert ranking.find(merge([load_report(tmp_path / "report.json")]))[0].advice == OWN


@pytest.mark.parametrize(
    ("flags", "runs_again"),
    [({}, True), ({"guard": True}, False), ({"excused": [Excuse(scenario="limit/text", rule="answer.honest")]}, False)],
    ids=["the control and the worst case", "already guarded", "excused"],
)
def test_the_target_runs_again_only_for_a_new_finding(tried, run_suite, flags, runs_again):
    runs = []

    def agent(task):
        runs.append(task)
        return Loop(on_text="silent")(task)

    run_suite(agent, "limit/text")
    usual = len(runs)
    tried(agent, "limit/text", **flags)
    assert (len(runs) > 2 * usual) == runs_again
