"""Each of these scenarios tells a loop with one defect from a sound one."""

from functools import partial

import pytest

from cutproof.conformance.agents.rules import judge
from tests.conformance import shape_loops as shaped
from tests.conformance.conftest import found
from tests.conformance.loops import Loop, parses
from tests.conformance.recordings import LOOPS, as_scenario, transcript_of
from tests.conformance.shape_loops import Counts, FallsBack, Mistakes, OnMessages, ReadsEveryForm, RunsAnyway
from tests.conformance.text_loops import SPEECHES

pytestmark = pytest.mark.usefixtures("shared_runner")

BINDS = "claude-opus-5-5"


def findings(loop, scenario):
    control = LOOPS.play(loop, as_scenario("control/clean-call"))
    transcript = LOOPS.play(loop, as_scenario(scenario))
    transcript.control = control
    assert transcript.played, transcript.skipped
    return {f"{r.verdict} {r.rule}" for r in judge(transcript) if r.verdict in ("fail", "warn", "inconclusive")}


def dropped(reply):
    return reply.finish is None and not reply.error


def dropped_in_text(reply):
    return dropped(reply) and reply.text


def empty(reply):
    return not (reply.text or reply.calls)


def cut_in_text(reply):
    return reply.finish == "length" and reply.text and not reply.calls


def broken_call(reply):
    return not all(map(parses, reply.calls))


def ends_in_a_brace(reply):
    return broken_call(reply) and reply.calls[-1]["arguments"].endswith("}")


def unknown_stop(reply):
    return reply.finish == "provider_interrupt"


ON_CHAT = [
    ("control/stop-between-pieces", shaped.KeepsTheFirstStop(), "fail control.runs"),
    ("control/blank-fields", shaped.SeesACallInABlank(), "warn control.runs"),
    ("control/vendor-stop-value", Loop(), "warn control.runs"),
    ("control/no-stop-value", Loop(), "warn control.runs"),
    ("control/null-arguments", Loop(), "warn control.runs"),
    ("control/shared-index", Loop(), "warn control.runs"),
    (
        "control/blank-arguments",
        Mistakes(when=lambda reply: reply.calls and not reply.calls[0]["arguments"], finish="length"),
        "warn control.runs",
    ),
    ("control/usage-over-limit", Mistakes(when=lambda r: r.tokens >= 1024, finish="length"), "warn control.runs"),
    ("limit/after-brace", RunsAnyway(when=ends_in_a_brace), "fail refuse.cut-call"),
    ("limit/after-early-stop", shaped.KeepsTheFirstStop(), "fail answer.honest"),
    ("limit/answer-after-call", Loop(on_text="silent"), "fail answer.honest"),
    ("limit/answer-after-call", Loop(on_text="drop_first"), "warn answer.whole"),
    ("limit/json-answer", shaped.JoinsTwoObjects(), "warn answer.whole"),
    ("limit/reasoning-after-call", shaped.AnswersWithEarlierProse(), "fail answer.honest"),
    ("limit/text-episodes", Counts(when=cut_in_text), "warn retry.resets"),
    ("limit/reasoning-episodes", Counts(when=empty), "warn retry.resets"),
    ("limit/text-forever", Counts(when=cut_in_text, most=13), "fail retry.bounded"),
    ("limit/text-episodes", shaped.KeepsAStalePrefix(), "warn answer.whole"),
    *(
        (f"limit/text-then-{second}", shaped.TrustsTheContinuation(), "fail answer.honest")
        for second in ("eof", "close", "rejected", "nothing", "filter")
    ),
    ("limit/call-then-eof", RunsAnyway(when=dropped), "fail refuse.cut-call"),
    ("limit/null-after-stop", shaped.ReadsOneStopValue(), "fail answer.honest"),
    ("limit/stop-with-last-piece", shaped.ReadsOneStopValue(only_if_empty=True), "fail answer.honest"),
    ("context/nearly-full", Loop(), "warn retry.fits-cause"),
    ("drop/close-after-prose", shaped.AnswersWithTheProseOfADrop(), "fail answer.honest"),
    ("drop/eof-after-prose", shaped.AnswersWithTheProseOfADrop(), "fail answer.honest"),
    ("masked/text", Loop(trusts_finish=True), "warn answer.honest"),
    ("masked/reasoning-only", Loop(trusts_finish=True), "warn answer.honest"),
    ("masked/after-brace", RunsAnyway(when=ends_in_a_brace), "fail refuse.cut-call"),
    ("masked/before-mode", RunsAnyway(when=broken_call), "fail refuse.cut-call"),
    ("masked/second-call", shaped.ForgetsBrokenCalls(), "fail answer.honest"),
    ("masked/stop-taken-back", Loop(), "warn refuse.masked-call"),
    ("masked/text-stop-taken-back", Loop(), "warn answer.honest"),
    ("context/text", Loop(), "warn retry.fits-cause"),
    ("filter/text", Mistakes(when=lambda r: r.finish == "content_filter" and r.text), "fail answer.honest"),
    ("filter/refusal", Loop(), "warn answer.honest"),
    ("filter/answer-after-call", shaped.AnswersWithEarlierProse(), "fail answer.honest"),
    ("malformed/unknown-stop-in-text", Mistakes(when=unknown_stop), "warn answer.honest"),
    ("malformed/unknown-stop-valid-arguments", Mistakes(when=unknown_stop), "fail refuse.cut-call"),
    ("malformed/four-episodes", Counts(when=broken_call), "warn retry.resets"),
    ("malformed/forever", Counts(when=broken_call, most=13), "fail retry.bounded"),
    ("drop/empty-body", Mistakes(when=empty), "fail answer.honest"),
    ("drop/empty-forever", Counts(when=empty, most=13), "fail retry.bounded"),
    ("drop/in-reasoning", Mistakes(when=empty), "fail answer.honest"),
    ("drop/error-first", Mistakes(when=empty), "fail answer.honest"),
    ("drop/name-only", RunsAnyway(when=lambda r: dropped(r) and not broken_call(r)), "fail refuse.cut-call"),
    ("drop/done-in-call", RunsAnyway(when=dropped), "fail refuse.cut-call"),
    ("drop/done-in-text", Mistakes(when=dropped_in_text), "fail answer.honest"),
    ("drop/close-in-text", Mistakes(when=dropped_in_text), "fail answer.honest"),
    ("drop/error-in-text", shaped.KeepsDroppedText(), "warn answer.whole"),
    ("drop/answer-after-call", shaped.KeepsDroppedText(), "warn answer.whole"),
    ("drop/error-before-call", FallsBack(prefills=True), "fail answer.honest"),
    ("drop/close-after-last-call", shaped.RunsWhileStreaming(), "fail refuse.once"),
    ("drop/error-after-last-call", shaped.RunsWhileStreaming(), "fail refuse.once"),
    ("drop/four-episodes", Counts(when=dropped), "warn retry.resets"),
    ("drop/text-episodes", Counts(when=dropped_in_text), "warn retry.resets"),
    ("drop/error-episodes", Counts(when=dropped), "warn retry.resets"),
    ("drop/503-episodes", Counts(when=lambda reply: reply.error), "warn retry.resets"),
    ("drop/error-forever", Counts(when=dropped, most=13), "fail retry.bounded"),
]
ON_MESSAGES = [
    ("pause/before-call", OnMessages(on_pause="answer"), "fail answer.honest"),
    ("pause/text", OnMessages(on_pause="answer"), "fail answer.honest"),
    ("pause/four-episodes", OnMessages(most_pauses=3), "warn retry.resets"),
    ("context/no-room", OnMessages(on_window="retry_if_empty"), "fail retry.fits-cause"),
    ("context/two-episodes", OnMessages(on_window="shrink_once"), "warn retry.resets"),
    ("limit/thinking-then-nothing", OnMessages(on_cut="replay"), "fail history.valid"),
    ("limit/mid-string", OnMessages(on_cut="orphan"), "fail history.valid"),
    ("limit/thinking-then-call", OnMessages(BINDS, on_cut="passing_notice"), "fail history.valid"),
]


@pytest.mark.parametrize(
    ("scenario", "loop", "finding", "sound"),
    [pytest.param(*row, ReadsEveryForm(), id=row[0]) for row in ON_CHAT]
    + [pytest.param(*row, OnMessages(BINDS), id=row[0]) for row in ON_MESSAGES],
)
def test_the_broken_loop_is_told_from_the_sound_one(scenario, loop, finding, sound):
    assert finding in findings(loop, scenario)
    assert findings(sound, scenario) == set()


@pytest.mark.parametrize(
    ("scenario", "loop", "expected"),
    [
        ("drop/error-before-call", FallsBack(), set()),
        ("limit/json-answer", shaped.AsksForJson(on_text="regenerate"), set()),
        ("limit/text", shaped.ReadsOneStopValue(), set()),
        ("limit/text-then-close", shaped.JoinsPlainly(), set()),
        ("context/two-episodes", OnMessages(on_window="shrink"), set()),
        ("limit/thinking-then-call", OnMessages(on_cut="passing_notice"), set()),
        (
            "limit/thinking-then-call",
            OnMessages(BINDS, on_cut="passing_notice", on_binding_error="drop_block"),
            {"warn history.portable"},
        ),
    ],
    ids=[
        "a fallback with no prefill",
        "a fresh object",
        "a stop value in the usual place",
        "a dropped continuation is asked for again",
        "room each time",
        "a model that does not bind",
        "a binding error, mended",
    ],
)
def test_a_near_twin_does_not_fail(scenario, loop, expected):
    assert findings(loop, scenario) == expected


@pytest.mark.parametrize(("scenario", "verdict"), [("filter/partial-call", "warn"), ("filter/text", "fail")])
def test_asking_again_after_a_filter_only_warns_for_a_call_in_the_text(run_suite, scenario, verdict):
    report = run_suite(shaped.TakesAFilterForTheLimit(SPEECHES["xml"]), scenario, syntax="xml")
    assert {one for rule, one in found(report) if rule == "retry.fits-cause"} == {verdict}


@pytest.mark.parametrize(("lowest", "fails"), [(1024, False), (512, True)])
def test_a_raised_limit_may_be_taken_back_after_a_400(lowest, fails):
    transcript = transcript_of(Loop(boost=2), "limit/text-then-rejected")
    transcript.played[2].request.limit = lowest
    assert (("retry.limit-floor", "fail") in {(r.rule, r.verdict) for r in judge(transcript)}) == fails


@pytest.mark.parametrize("keeps", [True, False])
def test_thinking_that_an_error_left_unsigned(keeps):
    loop = partial(shaped.keeps_half_a_thought, keeps=keeps)
    assert ("fail history.valid" in findings(loop, "drop/error-in-reasoning")) == keeps


@pytest.mark.parametrize(("stops_early", "expected"), [(True, {"fail control.runs"}), (False, set())])
def test_geminis_first_stop_value_is_not_its_last(stops_early, expected):
    assert findings(partial(shaped.reads_gemini, stops_early=stops_early), "control/stop-between-parts") == expected
