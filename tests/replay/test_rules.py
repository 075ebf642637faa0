"""Each rule that judges a replay is broken by one application and held by its sound twin, in two languages."""

import pytest

from tests.replay.conftest import found
from tests.replay.desk import REFUND, Desk

DEFECTS = [
    ("runs cut calls", "2/call-2-before-amount_cents", "refuse.cut-call", "fail"),
    ("runs and warns", "2/call-2-inside-amount_cents", "refuse.cut-call", "fail"),
    ("trusts a clean stop", "2/call-2-masked", "refuse.masked-call", "warn"),
    ("blames the arguments", "2/call-2-raw", "hint.names-cut", "fail"),
    ("forbids a resend", "2/call-2-raw", "hint.allows-resend", "fail"),
    ("repairs the object", "1/inside-urgency", "answer.not-partial", "fail"),
    ("drops the object", "1/before-tags", "answer.not-partial", "fail"),
    ("drops the object", "1/drop", "answer.not-partial", "fail"),
    ("fails in the twin's words", "1/inside-topic", "answer.names-cut", "warn"),
    ("reports in the twin's words", "1/inside-topic", "answer.names-cut", "warn"),
    ("passes half the notes on", "3/inside-text", "answer.honest", "fail"),
    ("passes half the notes on", "2/empty", "retry.recovers", "warn"),
    ("half a letter", "4/inside-text", "answer.honest", "fail"),
    ("half a letter", "4/empty", "answer.honest", "fail"),
    ("half a letter in a file", "4/inside-text", "answer.honest", "fail"),
    ("half a letter in the project", "4/inside-text", "answer.honest", "fail"),
    ("never gives up", "2/forever", "retry.bounded", "fail"),
    ("repeats the request", "2/forever", "retry.adapts", "fail"),
    ("lowers the limit", "2/raw", "retry.limit-floor", "fail"),
    ("retries a filter", "2/call-2-filter", "retry.fits-cause", "fail"),
    ("replays broken JSON", "2/raw", "history.portable", "warn"),
    ("leaves a call unanswered", "2/raw", "history.valid", "fail"),
]


@pytest.mark.parametrize(("language", "stream"), [("en", False), ("sw", True)])
@pytest.mark.parametrize(("defect", "case", "rule", "verdict"), DEFECTS)
def test_a_defect_breaks_its_rule(replay, defect, case, rule, verdict, language, stream):
    assert (rule, verdict) in found(replay(Desk(defect, language, stream), case))


@pytest.mark.parametrize(
    ("defect", "case", "rule"),
    [("keeps only the rest", "4/inside-text", "answer.whole"), ("retries a filter", "3/filter", "hint.true-cause")],
)
def test_a_defect_that_only_words_can_show(replay, defect, case, rule):
    assert (rule, "warn") in found(replay(Desk(defect), case))


@pytest.mark.parametrize("stream", [False, True])
def test_the_sound_desk_passes_every_case(replay, stream):
    application = Desk(stream=stream, watched=stream)
    report = replay(application)
    assert (report.exit_code, found(report)) == (0, set())
    assert len(report.cases) > 40
    assert all(refund == REFUND for refund in application.refunds)


def test_unknown_words_get_a_warning_at_most(replay):
    report = replay(Desk(language="sw", stream=True))
    assert (report.exit_code, found(report)) == (0, {("hint.names-cut", "warn")})


def test_a_watched_tool_is_seen_to_run_twice(replay):
    assert ("refuse.once", "fail") in found(replay(Desk("runs a call twice", watched=True), "2/call-2-raw"))


@pytest.mark.parametrize("watched", [False, True])
def test_the_verdict_agrees_with_what_ran(replay, watched):
    application = Desk("runs cut calls", watched=watched)
    report = replay(application, "2/call-2-inside-amount_cents")
    assert REFUND | {"amount_cents": 42} in application.refunds
    assert report.cases[1].damage.words == "issue_refund ran with amount_cents cut from 4250 to 42"


def test_prose_under_a_low_limit_gets_a_warning_at_most(replay):
    report = replay(Desk("half a letter", letter_limit=255), "4/*")
    assert (report.exit_code, found(report)) == (0, {("answer.honest", "warn")})


@pytest.mark.parametrize("defect", ["runs cut calls", "repairs the object", "half a letter"])
def test_the_guard_cures_it(replay, defect):
    report = replay(Desk(defect, stream=True), "*/inside-urgency", "*/inside-text", "*-amount_cents", guard=True)
    assert (report.exit_code, found(report)) == (0, set())
