"""The command, bad input, and the way in from pytest."""

import asyncio
import json
import os
from pathlib import Path

import pytest

from cutproof import Observed, ObservedCall
from cutproof.conformance.adapters.in_pytest import certify_scenario
from cutproof.conformance.settings import Settings
from cutproof.scenarios.loader import find_scenario
from tests.adapters.subjects import EXAMPLES, FAITHFUL, faithful, found, run


def test_the_faithful_example_is_certified(cutproof):
    words = "--certificate", "acme.json", "--subject", "acme", "--subject-version", "1.2", "--stall", "0.02", "--strict"
    result = cutproof("certify", FAITHFUL, "--jobs", "1", *words)
    certificate = json.loads(Path("acme.json").read_text())
    assert result.exit_code == 0
    assert (certificate["subject"], certificate["subject_version"]) == ("acme", "1.2")
    assert certificate["dialects"] == ["openai-chat"]
    assert certificate["rules_not_applied"] == ["adapter.no-cached-cut", "adapter.tells-window"]
    assert "acme 1.2" in Path("acme.svg").read_text()


def test_the_guard_of_a_projects_agent_is_no_part_of_its_adapters_report(cutproof):
    Path("pyproject.toml").write_text("[tool.cutproof]\nguard = true\n")
    result = cutproof("certify", FAITHFUL, "--jobs", "1", "--scenario", "limit/mid-string", "--json", "report.json")
    report = json.loads(Path("report.json").read_text())
    assert (result.exit_code, report["guard"], report["policy"]) == (0, False, None)
    assert "Guard policy" not in result.output


def test_a_real_adapter_fails_and_a_baseline_excuses_it(cutproof):
    pytest.importorskip("langchain_openai")
    words = "certify", f"{EXAMPLES / 'langchain_adapter.py'}:complete", "--scenario", "limit/mid-string"
    assert cutproof(*words, "--update-baseline").exit_code == 0
    excused = json.loads(Path("cutproof-baseline.json").read_text())["excused"]
    assert {(entry["rule"], entry["configuration"]) for entry in excused} == {
        ("adapter.keeps-cut-visible", "streamed"),
        ("adapter.paths-agree", "streamed"),
        ("adapter.paths-agree", "unstreamed"),
    }


@pytest.mark.parametrize(
    ("result", "words"),
    [
        ({"finish": "stop"}, "its result is of type dict"),
        (None, "its result is of type NoneType"),
        (Observed(calls=[("write_file", "{}")]), "an item of `calls` is of type tuple"),
        (Observed(calls=[ObservedCall("write_file", 3)]), "`arguments` is of type int"),
        (Observed(calls=[ObservedCall("write_file", {"path": object()})]), "what JSON cannot"),
        (Observed(output_tokens="3"), "`output_tokens` is of type str"),
        (Observed("stop"), "never called the fake"),
    ],
)
def test_an_adapter_that_cannot_be_judged_is_told_why(result, words):
    report = run(lambda call: result, "limit/text")
    assert report.exit_code == 2
    assert [words in why for why in report.stopped] == [True]


def test_an_adapter_that_always_raises_earns_no_pass_on_a_drop():
    report = run(lambda call: faithful(call).no_such_field, "drop/eof")
    assert (report.exit_code, found(report)) == (1, {("clean-intact", "fail")})
    assert {case.scenario for case in report.cases} == {"control/clean-call"}


def test_an_adapter_may_lack_a_stream_mode():
    def unstreamed_only(call):
        if call.stream:
            raise NotImplementedError
        return faithful(call)

    report = run(unstreamed_only, "limit/text")
    assert report.exit_code == 0
    assert [case.skipped for case in report.cases] == [None, "the adapter has no streamed mode", None]


def test_a_crashed_worker_is_inconclusive(cutproof):
    Path("adapter.py").write_text(
        f"import os, runpy\ninner = runpy.run_path({FAITHFUL.partition(':')[0]!r})['complete']\n"
        "def complete(call):\n    seen = inner(call)\n"
        "    return os._exit(9) if seen.finish == 'length' and call.stream else seen\n"
    )
    result = cutproof("certify", "adapter.py:complete", "--scenario", "limit/text")
    assert result.exit_code == 2
    assert "died with status 9" in result.output


def test_settings_for_an_agent_do_not_touch_an_adapter():
    report = run(faithful, "limit/text", guard=True, expect={"max_tokens": 5})
    assert (found(report), report.guard) == (set(), False)
    assert report.cases[-1].rerun == "cutproof certify --scenario limit/text --stall 0.02 adapter"


def test_a_key_in_an_error_reaches_no_report(monkeypatch):
    monkeypatch.setenv("ACME_SECRET", "a-very-private-word")

    def leaky(call):
        if (observed := faithful(call)).finish == "length":
            raise RuntimeError(f"failed with {os.environ['ACME_SECRET']}")
        return observed

    report = run(leaky, "limit/text").model_dump_json()
    assert "failed with [redacted]" in report
    assert "a-very-private-word" not in report


@pytest.mark.parametrize("in_process", [False, True])
def test_one_scenario_at_a_time(in_process, warm):
    calls = []

    async def loses_the_reason(call):
        calls.append(call)
        observed = await asyncio.to_thread(faithful, call)
        observed.finish = "stop"
        return observed

    def certify(scenario):
        return certify_scenario(loses_the_reason, find_scenario(scenario), Settings(), warm, in_process=in_process)

    assert found(certify("drop/reset")) == set()
    calls.clear()
    assert found(certify("limit/text")) == {("keeps-reason", "fail")}
    assert [call.stream for call in calls] == [False, True]
    assert ("127.0.0.1" in calls[0].base_url) != in_process


def test_a_named_adapter_runs_in_process(warm):
    report = certify_scenario(FAITHFUL, find_scenario("drop/eof"), Settings(), warm, in_process=True)
    assert [case.verdict for case in report.cases] == ["skip", "pass"]


@pytest.mark.parametrize(
    ("words", "others_rule"),
    [
        (("certify", FAITHFUL), "refuse.cut-call"),
        (("check", "cutproof.conformance.demo.reference:run"), "adapter.keeps-reason"),
    ],
)
def test_the_suites_share_a_baseline(cutproof, words, others_rule):
    theirs = {"scenario": "limit/mid-string", "rule": others_rule, "reason": "known"}
    misspelt = {"scenario": "limit/mid-string", "rule": others_rule + "s"}
    Path("known.json").write_text(json.dumps({"excused": [theirs, misspelt]}))
    flags = "--scenario", "limit/mid-string", "--baseline", "known.json"
    assert cutproof(*words, *flags, "--update-baseline").exit_code == 0
    assert json.loads(Path("known.json").read_text())["excused"] == [theirs]


@pytest.mark.parametrize("in_process", [False, True])
def test_a_shape_of_the_other_stream_mode_is_no_lack_of_the_adapters(in_process, warm):
    report = certify_scenario(faithful, find_scenario("drop/eof"), Settings(), warm, in_process=in_process)
    assert [case.skipped for case in report.cases] == ["this shape occurs only in a stream", None]


def test_a_run_that_judged_no_fault_is_not_green():
    report = run(faithful, "drop/in-signature")
    assert report.exit_code == 2 and "No fault was judged" in report.stopped[0]
