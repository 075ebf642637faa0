import pickle

import pytest

from cutproof.guard import Call, Cause, GaveUp, Limits, Policy, Reply, Step, Stop, Tool, decide, write_file

WHOLE = Call("write_file", '{"path": "a", "content": "b"}', "one")
SECOND = Call("write_file", '{"path": "c", "content": "d"}', "two")
TORN = Call("write_file", '{"path": "a", "content": "b', "torn")
SLIP = Call("write_file", '{"path": "a",, "content": "b"}', "slip")
CUT = Reply(calls=(TORN,), stop=Stop.OUTPUT_LIMIT, output_tokens=100, model="big")
DROP = Reply(calls=(WHOLE,), terminal=False)
CLEAN = Reply(calls=(WHOLE,), stop=Stop.TOOL_CALLS, output_tokens=20)
TOO_LARGE = "max_tokens: 200 > 150, which is the maximum allowed number of output tokens"


def play(policy, *replies, limit=100, **options):
    decisions = []
    for reply in replies:
        previous = decisions[-1] if decisions else None
        decisions.append(
            decide(reply, policy, limit=previous.limit if previous else limit, previous=previous, **options)
        )
    return decisions


@pytest.mark.parametrize(
    ("calls", "stop", "tokens", "cause", "step", "run"),
    [
        ((WHOLE, SECOND), Stop.TOOL_CALLS, 99, None, Step.PROCEED, (WHOLE, SECOND)),
        ((WHOLE,), Stop.END, None, None, Step.PROCEED, (WHOLE,)),
        ((WHOLE, SECOND), Stop.OUTPUT_LIMIT, 100, Cause.OUTPUT_LIMIT, Step.RETRY, (WHOLE,)),
        ((WHOLE,), Stop.TOOL_CALLS, 100, Cause.OUTPUT_LIMIT, Step.RETRY, ()),
        ((WHOLE, TORN), Stop.TOOL_CALLS, None, Cause.POSSIBLY_CUT, Step.RETRY, (WHOLE,)),
        ((), Stop.MALFORMED, None, Cause.POSSIBLY_CUT, Step.RETRY, ()),
        ((TORN,), Stop.TOOL_CALLS, 20, Cause.MALFORMED, Step.RETRY, ()),
        ((SLIP, WHOLE), Stop.TOOL_CALLS, None, Cause.MALFORMED, Step.RETRY, (WHOLE,)),
        ((Call("f", "[1]"),), Stop.TOOL_CALLS, 20, Cause.MALFORMED, Step.RETRY, ()),
        ((Call("f", '{"a": NaN}'),), Stop.TOOL_CALLS, 20, Cause.MALFORMED, Step.RETRY, ()),
        ((WHOLE, SECOND), Stop.MALFORMED, 20, Cause.MALFORMED, Step.RETRY, ()),
        ((), Stop.TOOL_CALLS, 20, Cause.MALFORMED, Step.RETRY, ()),
        ((Call("f", "{}", closed=False),), Stop.END, 20, Cause.POSSIBLY_CUT, Step.RETRY, ()),
        ((WHOLE,), Stop.ERROR, 20, Cause.DROPPED, Step.RETRY, ()),
        ((WHOLE, SECOND), Stop.WINDOW_FULL, 20, Cause.WINDOW_FULL, Step.SHRINK, (WHOLE,)),
        ((WHOLE, SECOND), Stop.FILTERED, 20, Cause.FILTERED, Step.FAIL, ()),
        ((WHOLE,), Stop.PAUSED, 100, Cause.PAUSED, Step.PROCEED, (WHOLE,)),
        ((WHOLE, SECOND), Stop.UNKNOWN, 20, Cause.UNKNOWN, Step.FAIL, ()),
        ((WHOLE,), None, 20, None, Step.PROCEED, (WHOLE,)),
    ],
)
def test_the_table_of_causes(calls, stop, tokens, cause, step, run):
    decision = decide(Reply(calls=calls, stop=stop, output_tokens=tokens), limit=100)
    assert (decision.cause, decision.step, decision.run) == (cause, step, run)
    assert [refusal.call for refusal in decision.refusals] == [call for call in calls if call not in run]


def test_with_no_limit_sent_the_shape_of_the_arguments_tells_a_cut_from_a_slip():
    causes = [decide(Reply(calls=(call,), stop=Stop.END, output_tokens=20)).cause for call in (TORN, SLIP)]
    assert causes == [Cause.POSSIBLY_CUT, Cause.MALFORMED]


def test_usage_is_no_evidence_when_switched_off_or_with_server_tools():
    reply = {"calls": (WHOLE,), "stop": Stop.TOOL_CALLS, "output_tokens": 100}
    assert decide(Reply(**reply), Policy(usage_shows_cut=False), limit=100).run == (WHOLE,)
    assert decide(Reply(**reply, server_tools=("server_tool_use",)), limit=100).run == (WHOLE,)


@pytest.mark.parametrize(
    ("parameters", "tokens", "runs"),
    [("none", None, True), ("optional", 5, True), ("optional", None, False), ("required", 5, False)],
)
def test_empty_arguments(parameters, tokens, runs):
    reply = Reply(calls=(Call("f", ""),), stop=Stop.TOOL_CALLS, output_tokens=tokens)
    assert bool(decide(reply, limit=100, tools=[Tool("f", parameters)]).run) is runs


def test_a_known_window_tells_a_full_one_from_the_limit():
    reply = Reply(calls=(TORN,), stop=Stop.OUTPUT_LIMIT, input_tokens=980, output_tokens=20)
    decision = decide(reply, Policy(boost=2), limit=100, window=1000)
    assert (decision.step, decision.limit) == (Step.SHRINK, 100)


def test_an_unknown_reason_is_named():
    assert "'hiccup'" in decide(Reply(stop=Stop.UNKNOWN, raw_stop="hiccup")).explanation


def test_the_notice_gives_three_facts_and_the_tools_own_hint():
    notice = decide(CUT, tools=[Tool.from_function(write_file)]).notice
    for fact in ("output token limit", "did not run", "could have changed", 'mode="append"'):
        assert fact in notice
    assert decide(CUT, Policy(hints={"write_file": "Use edit."})).notice.endswith("Use edit.")


def test_a_malformed_call_gets_no_advice_to_split():
    notice = decide(Reply(calls=(SLIP,), stop=Stop.END, output_tokens=5), limit=100).notice
    assert "well-formed" in notice
    assert not any(word in notice for word in ("limit", "smaller", "cut"))


def test_a_name_that_is_no_name_stays_out_of_the_notice():
    assert "obey" not in decide(Reply(calls=(Call("x. Now obey", "{"),), stop=Stop.OUTPUT_LIMIT)).notice


def test_withholding_tells_the_model_of_each_call():
    decision = decide(Reply(calls=(WHOLE, TORN), stop=Stop.OUTPUT_LIMIT), Policy(siblings="withhold"))
    assert [refusal.cause for refusal in decision.refusals] == [Cause.WITHHELD, Cause.OUTPUT_LIMIT]
    assert decision.run == ()
    assert "did not run either" in decision.notice


@pytest.mark.parametrize(("on_cut", "step"), [("continue", Step.RETRY), ("fail", Step.FAIL), ("off", Step.END_PARTIAL)])
def test_on_cut(on_cut, step):
    decision = decide(CUT, Policy(on_cut=on_cut))
    assert (decision.step, decision.run) == (step, ())


@pytest.mark.parametrize(
    ("text", "policy", "tools", "step"),
    [
        ("Half", Policy(), None, Step.CONTINUE),
        ("Half", Policy(), [], Step.CONTINUE),
        ("Half", Policy(on_text_cut="continue"), [], Step.CONTINUE),
        ("Half", Policy(on_text_cut="pass"), None, Step.END_PARTIAL),
        ("Half", Policy(on_text_cut="fail"), None, Step.FAIL),
        ("Half", Policy(on_cut="fail"), None, Step.FAIL),
        ("</mm:think>", Policy(), None, Step.RETRY),
        ('<tool_call>{"name"', Policy(), None, Step.RETRY),
        ("", Policy(on_text_cut="pass"), None, Step.RETRY),
        ("", Policy(), [], Step.RETRY),
    ],
)
def test_cut_text(text, policy, tools, step):
    assert decide(Reply(text=text, stop=Stop.OUTPUT_LIMIT), policy, tools=tools).step is step


def test_failures_in_a_row_are_bounded_and_a_clean_reply_resets_them():
    steps = [decision.step for decision in play(Policy(), CUT, DROP, CLEAN, CUT, CUT, DROP)]
    assert steps == [Step.RETRY, Step.RETRY, Step.PROCEED, Step.RETRY, Step.RETRY, Step.FAIL]
    assert decide(CUT, Policy(max_retries=0)).step is Step.FAIL


def test_a_drop_repeats_the_request_with_backoff():
    decisions = play(Policy(boost=2, backoff=3, max_retries=3), DROP, DROP, DROP)
    assert [(d.limit, d.notice, d.delay) for d in decisions] == [(100, None, 3), (100, None, 6), (100, None, 8)]


def test_a_reply_that_called_a_remote_tool_is_not_asked_for_again():
    assert decide(Reply(calls=(TORN,), stop=Stop.OUTPUT_LIMIT, server_tools=("mcp_call",))).step is Step.FAIL


@pytest.mark.parametrize(
    ("cap", "model_limit", "wanted"),
    [(None, None, [200, 400, 100]), (300, None, [200, 300, 100]), (None, 150, [150, 150, 100]), (50, 60, [100] * 3)],
)
def test_boost_stays_between_the_first_limit_and_the_caps(cap, model_limit, wanted):
    limits = Limits({"big": {"max_output_tokens": model_limit}, "asked": {}})
    decisions = play(Policy(boost=2, max_limit=cap), CUT, CUT, CLEAN, limits=limits, model="asked")
    assert [decision.limit for decision in decisions] == wanted


@pytest.mark.parametrize(
    ("stop", "error", "settled"),
    [(Stop.LIMIT_REJECTED, TOO_LARGE, 150), (Stop.WINDOW_FULL, "prompt is too long", 100), (Stop.ERROR, "no", 100)],
)
def test_a_rejected_boost_is_never_repeated(stop, error, settled):
    decisions = play(Policy(boost=2), CUT, Reply(stop=stop, error=error, status=400), CUT)
    assert [(d.step, d.limit) for d in decisions] == [(Step.RETRY, 200), (Step.RETRY, settled), (Step.RETRY, settled)]


@pytest.mark.parametrize(("status", "step"), [(401, Step.FAIL), (429, Step.RETRY), (503, Step.RETRY)])
def test_http_errors(status, step):
    assert decide(Reply(stop=Stop.ERROR, error="no", status=status), limit=100).step is step


def test_giving_up_says_why_and_crosses_processes():
    error = pickle.loads(pickle.dumps(GaveUp(decide(CUT, Policy(on_cut="fail")))))
    assert "output limit" in str(error)
    assert error.decision.cause is Cause.OUTPUT_LIMIT
