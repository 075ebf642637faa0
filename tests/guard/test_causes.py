"""What is wrong with a reply, clause by clause."""

import json

import pytest

from cutproof.conformance.capture.captured import read_capture
from cutproof.conformance.capture.shape import classify
from cutproof.guard import Call, Cause, Policy, Reply, Step, Stop, Tool, decide, read_reply
from tests.guard.test_decision import SLIP, TORN, WHOLE


def cause_of(*calls, limit=100, window=None, stop=Stop.TOOL_CALLS, **reply):
    return decide(Reply(calls=calls, stop=stop, **reply), limit=limit, window=window).cause


def test_a_nameless_call_is_not_whole():
    decision = decide(Reply(calls=(Call("", "{}"),), stop=Stop.TOOL_CALLS, output_tokens=5), limit=100)
    assert (decision.cause, decision.run) == (Cause.MALFORMED, ())


def test_a_freeform_call_need_not_parse_but_must_be_closed():
    assert cause_of(Call("patch", "*** a", freeform=True)) is None
    assert cause_of(Call("patch", "*** a", freeform=True, closed=False)) is Cause.POSSIBLY_CUT


@pytest.mark.parametrize(("tokens", "cause"), [(5, None), (None, Cause.POSSIBLY_CUT)])
def test_a_tool_that_was_not_described_may_take_no_arguments(tokens, cause):
    assert cause_of(Call("f", " "), output_tokens=tokens) is cause


def test_tools_are_told_apart_by_name():
    reply = Reply(calls=(Call("a", ""), Call("b", "")), stop=Stop.TOOL_CALLS, output_tokens=5)
    assert decide(reply, limit=100, tools=[Tool("a", "none"), Tool("b")]).run == (Call("a", ""),)


@pytest.mark.parametrize("status", [200, 299, 408, 429, 500, 529])
def test_an_error_that_may_pass_is_retried(status):
    decision = decide(Reply(stop=Stop.ERROR, error="no", status=status), limit=100)
    assert (decision.cause, decision.step) == (Cause.DROPPED, Step.RETRY)


@pytest.mark.parametrize("status", [300, 400, 401, 409, 430, 499])
def test_an_error_that_would_come_again_is_not(status):
    decision = decide(Reply(stop=Stop.ERROR, error="no", status=status), limit=100)
    assert (decision.cause, decision.step) == (Cause.REJECTED, Step.FAIL)


def test_a_stated_cause_outranks_a_missing_end_which_outranks_the_rest():
    assert cause_of(stop=Stop.FILTERED, terminal=False) is Cause.FILTERED
    assert cause_of(stop=Stop.OUTPUT_LIMIT, terminal=False) is Cause.DROPPED


@pytest.mark.parametrize(
    ("tokens", "reasoning", "is_cut"),
    [
        (99, 0, False),
        (100, 0, True),
        (102, 0, True),
        (103, 0, False),
        (110, 0, False),
        (100, 40, True),
        (140, 40, True),
        (139, 40, False),
    ],
)
def test_the_guard_and_capture_agree_on_when_usage_shows_a_cut(tokens, reasoning, is_cut):
    call = {"id": "one", "type": "function", "function": {"name": WHOLE.name, "arguments": WHOLE.arguments}}
    body = {
        "choices": [{"index": 0, "message": {"tool_calls": [call]}, "finish_reason": "tool_calls"}],
        "usage": {"completion_tokens": tokens, "completion_tokens_details": {"reasoning_tokens": reasoning}},
    }
    capture = read_capture(json.dumps(body).encode(), limit=100)
    assert decide(capture.reply, limit=100).cause is (Cause.OUTPUT_LIMIT if is_cut else None)
    assert classify(capture).end == ("output_limit" if is_cut else "complete")


@pytest.mark.parametrize(
    ("dialect", "body"),
    [
        ("openai-responses", {"usage": {"output_tokens": 140, "output_tokens_details": {"reasoning_tokens": 40}}}),
        ("gemini", {"usageMetadata": {"candidatesTokenCount": 100, "thoughtsTokenCount": 40}}),
    ],
)
def test_reasoning_tokens_are_read_apart(dialect, body):
    reply = read_reply(dialect, json.dumps({"output": [], **body}).encode(), streamed=False)
    assert (reply.output_tokens, reply.reasoning_tokens) == (140, 40)


@pytest.mark.parametrize(
    ("call", "tokens", "limit", "cause"),
    [
        (TORN, 99, 100, Cause.MALFORMED),
        (SLIP, None, 100, Cause.POSSIBLY_CUT),
        (SLIP, 110, 100, Cause.POSSIBLY_CUT),
        (SLIP, 110, None, Cause.MALFORMED),
    ],
)
def test_a_broken_last_call_is_a_slip_only_if_a_cut_is_ruled_out(call, tokens, limit, cause):
    assert cause_of(WHOLE, WHOLE, call, output_tokens=tokens, limit=limit) is cause


@pytest.mark.parametrize("stop", [Stop.MALFORMED, Stop.TOOL_CALLS])
def test_usage_at_the_limit_leaves_doubt_even_when_it_does_not_count_as_a_cut(stop):
    reply = Reply(calls=(SLIP,), stop=stop, output_tokens=100)
    assert decide(reply, Policy(usage_shows_cut=False), limit=100).cause is Cause.POSSIBLY_CUT


def test_announced_calls_are_missed_only_when_nothing_else_came():
    assert cause_of(text=" \n", output_tokens=5) is Cause.MALFORMED
    assert cause_of(text="Here it is.", output_tokens=5) is None
    assert cause_of(server_tools=("web_search",), output_tokens=5) is None
    assert cause_of(stop=Stop.END, output_tokens=5) is None


@pytest.mark.parametrize(
    ("read", "written", "cause"),
    [
        (900, 100, Cause.WINDOW_FULL),
        (899, 100, Cause.OUTPUT_LIMIT),
        (None, 999, Cause.OUTPUT_LIMIT),
        (999, None, Cause.OUTPUT_LIMIT),
    ],
)
def test_the_window_is_full_when_input_and_output_fill_it(read, written, cause):
    assert cause_of(stop=Stop.OUTPUT_LIMIT, input_tokens=read, output_tokens=written, window=1000) is cause


@pytest.mark.parametrize(
    ("read", "written", "window", "cause"),
    [
        (32640, 49, None, Cause.WINDOW_FULL),
        (32640, 50, None, Cause.OUTPUT_LIMIT),
        (4900, 49, None, Cause.OUTPUT_LIMIT),
        (32640, 0, None, Cause.OUTPUT_LIMIT),
        (32640, 49, 200_000, Cause.OUTPUT_LIMIT),
    ],
)
def test_a_sliver_of_output_shows_a_full_window(read, written, window, cause):
    assert cause_of(stop=Stop.OUTPUT_LIMIT, input_tokens=read, output_tokens=written, window=window) is cause
