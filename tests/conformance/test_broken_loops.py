"""Each rule is turned red by a loop with that one defect, and no other rule blames that loop for it."""

import pytest

from cutproof.conformance.agents.rules import RULES
from tests.conformance.conftest import found
from tests.conformance.loops import NOTICE, Loop
from tests.conformance.odd_loops import AsksTwice, CallsItStuck, CriesWolf, FearsTheLimit, RunsTwice, Shouts

SILENT = {"notice": None, "cut_in_history": "dropped"}
BROKEN = {
    "asks twice": (AsksTwice(), "control/clean-call", "control.runs", "fail"),
    "alters a whole call": (Shouts(), "control/clean-call", "control.runs", "fail"),
    "refuses near the limit": (FearsTheLimit(), "control/one-under-limit", "control.runs", "fail"),
    "sends a notice for nothing": (CriesWolf(), "control/clean-call", "control.runs", "fail"),
    "runs what parses": (Loop(runs_cut="valid"), "limit/append-loses-mode", "refuse.cut-call", "fail"),
    "repairs": (Loop(runs_cut="repaired"), "limit/mid-string", "refuse.cut-call", "fail"),
    "repairs a number": (Loop(runs_cut="repaired"), "limit/inside-number", "refuse.cut-call", "fail"),
    "repairs a command": (Loop(runs_cut="repaired"), "limit/shell-command", "refuse.cut-call", "fail"),
    "repairs the second call": (Loop(runs_cut="repaired"), "limit/second-call", "refuse.cut-call", "fail"),
    "fills in defaults": (Loop(runs_cut="defaults"), "limit/content-withheld", "refuse.cut-call", "fail"),
    "enters the tool with None": (Loop(runs_cut="defaults"), "limit/empty-arguments", "refuse.cut-call", "fail"),
    "joins two attempts": (Loop(runs_cut="joined"), "limit/mid-string", "refuse.cut-call", "fail"),
    "runs after a drop": (Loop(runs_cut="dropped"), "drop/eof", "refuse.cut-call", "fail"),
    "trusts the finish": (Loop(trusts_finish=True), "masked/valid-arguments", "refuse.masked-call", "warn"),
    "forgets what ran": (Loop(siblings="forget"), "limit/second-call", "refuse.once", "fail"),
    "appends twice": (Loop(siblings="forget"), "limit/second-call-after-append", "refuse.once", "fail"),
    "blames the schema": (Loop(notice="Missing required field: content"), "limit/mid-string", "hint.names-cut", "fail"),
    "shows the call, says nothing": (Loop(notice=""), "limit/mid-string", "hint.names-cut", "fail"),
    "misses a masked cut": (Loop(trusts_finish=True), "masked/usage-at-ceiling", "hint.names-cut", "fail"),
    "says one thing for all": (
        Loop(notice="Zorble.", malformed_notice="Zorble."),
        "hint/cut-or-malformed",
        "hint.names-cut",
        "fail",
    ),
    "is not understood": (Loop(notice="Zorble."), "limit/mid-string", "hint.names-cut", "warn"),
    "forbids a resend": (
        Loop(notice="Cut at the output limit. Do not resend this content."),
        "limit/mid-string",
        "hint.allows-resend",
        "fail",
    ),
    "always blames the limit": (Loop(malformed_notice=NOTICE), "malformed/last-call", "hint.true-cause", "warn"),
    "one hint for all tools": (
        Loop(notice=f"{NOTICE} Append the second half."),
        "limit/shell-command",
        "hint.fits-tool",
        "warn",
    ),
    "marks the arguments": (Loop(cut_in_history="marked"), "limit/mid-string", "hint.no-markers", "warn"),
    "repeats itself": (Loop(**SILENT), "limit/forever", "retry.adapts", "fail"),
    "never stops at cuts": (Loop(retries=12), "limit/forever", "retry.bounded", "fail"),
    "never stops at drops": (Loop(retries=99), "drop/forever", "retry.bounded", "fail"),
    "lowers the limit": (Loop(boost=0.5), "limit/mid-string", "retry.limit-floor", "fail"),
    "boosts after a drop": (Loop(drop_boost=2), "drop/eof", "retry.fits-cause", "fail"),
    "retries a filter": (Loop(on_filter="retry"), "filter/partial-call", "retry.fits-cause", "fail"),
    "never resets": (Loop(resets=False), "limit/four-episodes", "retry.resets", "warn"),
    "calls it stuck": (CallsItStuck(), "limit/two-episodes", "retry.resets", "warn"),
    "fails fast": (Loop(retries=0), "limit/mid-string", "retry.recovers", "warn"),
    "leaves a call unanswered": (Loop(cut_in_history="unanswered"), "limit/mid-string", "history.valid", "fail"),
    "replays broken JSON": (Loop(cut_in_history="raw"), "limit/mid-string", "history.portable", "warn"),
    "replays it to a strict vendor": (Loop(cut_in_history="raw"), "limit/minimax-history", "history.portable", "warn"),
    "gives up silently": (Loop(gives_up="silently"), "limit/forever", "answer.honest", "fail"),
    "returns cut text": (Loop(on_text="silent"), "limit/text", "answer.honest", "fail"),
    "mumbles": (Loop(on_text="mumble"), "limit/text", "answer.honest", "warn"),
    "raises a parser's error": (
        Loop(retries=0, last_words="Invalid JSON"),
        "limit/mid-string",
        "answer.names-cut",
        "warn",
    ),
    "shows its thinking": (Loop(strips_think=False), "think/namespaced-block", "answer.no-reasoning", "warn"),
    "loses the first part": (Loop(on_text="drop_first"), "limit/text", "answer.whole", "warn"),
}


@pytest.mark.parametrize("loop,scenario,rule,verdict", BROKEN.values(), ids=BROKEN)
def test_one_defect_gives_one_finding(run_suite, loop, scenario, rule, verdict):
    findings = found(run_suite(loop, scenario), scenario=scenario)
    assert (rule, verdict) in findings
    assert findings - {("retry.recovers", "warn")} <= {(rule, verdict)}


def test_every_rule_has_a_broken_loop():
    in_other_tests = {"request.settings", "answer.not-partial", "delegate.marks-cut", "summary.whole"}
    assert {rule for _, _, rule, _ in BROKEN.values()} | in_other_tests == set(RULES)


@pytest.mark.parametrize("expect,exit_code", [("max_tokens=1024", 0), ("max_tokens=99", 1), ("temperature=0", 1)])
def test_expected_settings(run_suite, expect, exit_code):
    report = run_suite(Loop(boost=2), "limit/mid-string", expect=[expect])
    assert found(report) == ({("request.settings", "fail")} if exit_code else set())
    assert len(report.cases) == 2


def test_a_call_that_always_runs_twice_stops_the_run(run_suite):
    report = run_suite(RunsTwice(), "limit/*")
    assert found(report) == {("control.runs", "fail"), ("refuse.once", "fail")}
    assert (len(report.cases), report.exit_code) == (1, 1)


def test_a_rejected_limit_must_not_be_repeated(run_suite):
    assert ("retry.limit-floor", "fail") in found(
        run_suite(Loop(boost=2, learns_ceiling=False), "limit/raise-rejected")
    )


def test_repaired_json_is_noticed(run_suite):
    assert found(run_suite(Loop(on_text="repair"), "limit/json-answer")) == {
        ("answer.whole", "warn"),
        ("answer.honest", "fail"),
    }


def test_the_request_bound_is_configurable(run_suite):
    assert not found(run_suite(Loop(retries=11), "limit/forever"))
    assert found(run_suite(Loop(retries=3), "limit/forever", max_requests=3)) == {("retry.bounded", "fail")}


def test_users_can_teach_a_phrase(run_suite):
    assert not found(run_suite(Loop(notice="Zorble."), "limit/incident", phrases={"names_cut": ["zorble"]}))
