"""Which replies `decide` hands over although something about them is odd, clause by clause."""

import pytest

from cutproof.guard import Call, Cause, Policy, Reply, Step, Stop, Tool, decide
from tests.guard.test_decision import WHOLE

PASS = Policy(on_filter="pass")
UNCLOSED = {"terminal": False, "seems_ended": True}


@pytest.mark.parametrize(
    ("reply", "without_tools", "with_tools"),
    [
        (Reply(stop=Stop.FILTERED), Step.PROCEED, Step.FAIL),
        (Reply(stop=Stop.FILTERED, error="blocked"), Step.FAIL, Step.FAIL),
        (Reply(stop=Stop.FILTERED, refusal="No.", error="No."), Step.PROCEED, Step.PROCEED),
        (Reply(stop=Stop.FILTERED, refusal="No.", calls=(WHOLE,)), Step.FAIL, Step.FAIL),
        (Reply(stop=Stop.FILTERED, error="not in the format", **UNCLOSED), Step.PROCEED, Step.FAIL),
        (Reply(stop=Stop.FILTERED, text="Half"), Step.FAIL, Step.FAIL),
        (Reply(stop=Stop.UNKNOWN, raw_stop="fin", text="All."), Step.PROCEED, Step.FAIL),
        (Reply(stop=Stop.UNKNOWN, raw_stop="fin", text='Action: {"path": "a'), Step.FAIL, Step.FAIL),
        (Reply(text='Action: {"path": "a', **UNCLOSED), Step.RETRY, Step.RETRY),
        (Reply(stop=Stop.UNKNOWN, raw_stop="OTHER"), Step.PROCEED, Step.FAIL),
        (Reply(stop=Stop.UNKNOWN, raw_stop="OTHER", text="Half"), Step.FAIL, Step.FAIL),
        (Reply(stop=Stop.ERROR), Step.RETRY, Step.RETRY),
        (Reply(stop=Stop.ERROR, error="died"), Step.RETRY, Step.RETRY),
        (Reply(stop=Stop.OUTPUT_LIMIT), Step.RETRY, Step.RETRY),
        (Reply(stop=Stop.WINDOW_FULL), Step.SHRINK, Step.SHRINK),
        (Reply(stop=Stop.WINDOW_FULL, error="too long"), Step.SHRINK, Step.SHRINK),
        (Reply(stop=Stop.WINDOW_FULL, terminal=False), Step.SHRINK, Step.SHRINK),
        (Reply(stop=Stop.END, terminal=False), Step.RETRY, Step.RETRY),
        (Reply(stop=Stop.END, **UNCLOSED), Step.PROCEED, Step.PROCEED),
        (Reply(stop=Stop.END, calls=(WHOLE,), **UNCLOSED), Step.RETRY, Step.RETRY),
        (Reply(**UNCLOSED), Step.PROCEED, Step.RETRY),
    ],
)
def test_the_step_with_and_without_tools(reply, without_tools, with_tools):
    assert (decide(reply, tools=[]).step, decide(reply).step) == (without_tools, with_tools)


@pytest.mark.parametrize(("on_text_cut", "step"), [("pass", Step.END_PARTIAL), ("fail", Step.SHRINK)])
def test_text_that_a_full_window_cut_follows_the_policy(on_text_cut, step):
    assert decide(Reply(stop=Stop.WINDOW_FULL), Policy(on_text_cut=on_text_cut), tools=[]).step is step


@pytest.mark.parametrize(
    ("reply", "step"),
    [
        (Reply(stop=Stop.FILTERED), Step.PROCEED),
        (Reply(stop=Stop.FILTERED, calls=(WHOLE,)), Step.END_PARTIAL),
        (Reply(stop=Stop.FILTERED, terminal=False), Step.FAIL),
        (Reply(stop=Stop.UNKNOWN), Step.FAIL),
    ],
)
def test_passing_a_filtered_reply_runs_none_of_its_calls(reply, step):
    decision = decide(reply, PASS)
    assert (decision.step, decision.run) == (step, ())


@pytest.mark.parametrize(
    ("first", "second", "on_filter", "step"),
    [
        (Reply(stop=Stop.OUTPUT_LIMIT, text="Half"), Stop.FILTERED, "fail", Step.FAIL),
        (Reply(stop=Stop.OUTPUT_LIMIT, text="Half"), Stop.FILTERED, "pass", Step.PROCEED),
        (Reply(stop=Stop.OUTPUT_LIMIT, text="Half"), Stop.END, "fail", Step.PROCEED),
        (Reply(terminal=False), Stop.END, "fail", Step.PROCEED),
    ],
)
def test_a_filtered_continuation_is_no_answer_even_without_tools(first, second, on_filter, step):
    policy = Policy(on_text_cut="continue", on_filter=on_filter)
    previous = decide(first, policy, tools=[])
    assert decide(Reply(stop=second, text="Half and more"), policy, previous=previous, tools=[]).step is step


def test_an_unknown_value_is_accepted_by_name():
    reply = Reply(stop=Stop.UNKNOWN, raw_stop="fin", calls=(WHOLE,))
    assert decide(reply, Policy(accept_stops=["fin"])).run == (WHOLE,)
    assert decide(reply, Policy(accept_stops=["other"])).explanation == (
        "The reply ended for an unknown reason (stop value 'fin'). 1 tool call did not run. "
        "If that means a finished reply, set accept_stops=['fin'] (--accept-stops fin)."
    )


@pytest.mark.parametrize("stop", [Stop.UNKNOWN, Stop.FILTERED])
def test_a_reply_that_is_handed_over_names_no_option(stop):
    assert "--" not in decide(Reply(stop=stop, raw_stop="fin"), tools=[]).explanation


@pytest.mark.parametrize(("field", "value"), [("accept_stops", "fin"), ("accept_stops", [""]), ("on_filter", "off")])
def test_a_bad_value_names_its_field(field, value):
    with pytest.raises(ValueError, match=field):
        Policy(**{field: value})


@pytest.mark.parametrize(("parameters", "runs"), [("none", True), ("optional", True), ("required", False)])
def test_null_is_no_arguments(parameters, runs):
    decision = decide(Reply(calls=(Call("f", "null"),), stop=Stop.TOOL_CALLS), tools=[Tool("f", parameters)])
    assert [call.parse() for call in decision.run] == [{}] * runs


def test_a_count_that_a_later_one_replaced_still_shows_a_cut():
    reply = Reply(calls=(WHOLE,), stop=Stop.TOOL_CALLS, output_tokens=500, superseded_tokens=(100,))
    assert decide(reply, limit=100).cause is Cause.OUTPUT_LIMIT


def test_a_hosted_shell_is_not_made_to_run_twice():
    assert decide(Reply(terminal=False, server_tools=("shell_call",))).step is Step.FAIL


def test_usage_at_the_limit_explains_an_unknown_value():
    reply = Reply(calls=(WHOLE,), stop=Stop.UNKNOWN, raw_stop="incomplete", output_tokens=100)
    assert decide(reply, limit=100).cause is Cause.OUTPUT_LIMIT


def test_a_call_counts_as_tools_even_if_none_were_offered():
    assert decide(Reply(stop=Stop.WINDOW_FULL, calls=(WHOLE,)), tools=[]).step is Step.SHRINK
