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
        (Reply(text="Rivers meet the sea.\n", **UNCLOSED), Step.PROCEED, Step.RETRY),
        (Reply(text="Rivers meet the ", **UNCLOSED), Step.RETRY, Step.RETRY),
        (Reply(text="Rivers gather,", **UNCLOSED), Step.RETRY, Step.RETRY),
        (Reply(text="Rivers", stop=Stop.END, **UNCLOSED), Step.PROCEED, Step.PROCEED),
        (Reply(text="Rivers", media=True, **UNCLOSED), Step.PROCEED, Step.RETRY),
    ],
)
def test_the_step_with_and_without_tools(reply, without_tools, with_tools):
    assert (decide(reply, tools=[]).step, decide(reply).step) == (without_tools, with_tools)


def test_a_server_that_never_gives_a_stop_value_can_be_let_through():
    assert decide(Reply(text="Yes", **UNCLOSED), Policy(on_text_cut="pass"), tools=[]).step is Step.PROCEED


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


HALF = "Rivers begin as rain on high ground. They gather in streams, and"


@pytest.mark.parametrize(
    ("text", "options", "step"),
    [
        (HALF, {"limit": 255}, Step.END_PARTIAL),
        (HALF, {"limit": 256}, Step.CONTINUE),
        (HALF, {"limit": 255, "structured": True}, Step.RETRY),
        (HALF, {"limit": 255, "tools": None}, Step.CONTINUE),
        ("<tool_call>write", {"limit": 255}, Step.CONTINUE),
    ],
)
def test_only_prose_under_a_small_limit_is_the_callers_wish(text, options, step):
    assert decide(Reply(text=text, stop=Stop.OUTPUT_LIMIT), **{"tools": []} | options).step is step


@pytest.mark.parametrize("more", [{"media": True}, {"choices": 2}, {"server_tools": ("web_search",)}])
def test_more_than_prose_is_asked_for_afresh(more):
    assert decide(Reply(text=HALF, stop=Stop.OUTPUT_LIMIT, **more)).step is Step.RETRY


@pytest.mark.parametrize(
    ("reply", "policy", "cause", "step", "text"),
    [
        (Reply(text=f"{HALF} so on."), Policy(), None, Step.PROCEED, f"{HALF} so on."),
        (Reply(text=HALF, calls=(WHOLE,)), Policy(), None, Step.PROCEED, HALF),
        (Reply(text=f"{HALF} "), Policy(), Cause.NOT_CONTINUED, Step.RETRY, HALF),
        (Reply(calls=(WHOLE,)), Policy(), Cause.NOT_CONTINUED, Step.RETRY, HALF),
        (Reply(calls=(WHOLE,), hides_cut_calls=True), Policy(), None, Step.PROCEED, HALF),
        (Reply(text="So on.", hides_cut_calls=True), Policy(), Cause.NOT_CONTINUED, Step.RETRY, HALF),
        (Reply(text=f"{HALF} so", media=True), Policy(), Cause.NOT_CONTINUED, Step.RETRY, HALF),
        (Reply(text=f"{HALF} so", server_tools=("web_search",)), Policy(), Cause.NOT_CONTINUED, Step.RETRY, HALF),
        (Reply(text="So on.", stop=Stop.PAUSED), Policy(), Cause.NOT_CONTINUED, Step.RETRY, HALF),
        (Reply(text="So", stop=Stop.OUTPUT_LIMIT), Policy(), Cause.OUTPUT_LIMIT, Step.RETRY, HALF),
        (Reply(text=f"{HALF} {{", stop=Stop.OUTPUT_LIMIT), Policy(), Cause.OUTPUT_LIMIT, Step.CONTINUE, f"{HALF} {{"),
        (Reply(text="So", terminal=False), Policy(), Cause.DROPPED, Step.RETRY, HALF),
        (Reply(refusal="No.", stop=Stop.FILTERED), Policy(), Cause.FILTERED, Step.FAIL, HALF),
        (Reply(text="So", stop=Stop.FILTERED), PASS, Cause.NOT_CONTINUED, Step.RETRY, HALF),
        (Reply(text="So", stop=Stop.WINDOW_FULL), Policy(), Cause.WINDOW_FULL, Step.SHRINK, HALF),
        (Reply(text="So", stop=Stop.WINDOW_FULL), Policy(on_text_cut="pass"), Cause.NOT_CONTINUED, Step.RETRY, HALF),
    ],
)
def test_what_becomes_of_a_continuation(reply, policy, cause, step, text):
    previous = decide(Reply(text=HALF, stop=Stop.OUTPUT_LIMIT))
    decision = decide(reply, policy, previous=previous)
    assert (decision.cause, decision.step, decision.text) == (cause, step, text)
    asks_for_the_rest = step in (Step.RETRY, Step.CONTINUE) and cause is not Cause.DROPPED
    assert (decision.notice or "").endswith(text[-40:]) is asks_for_the_rest


def test_text_is_not_carried_past_a_call_that_ran_or_a_finished_answer():
    first = decide(Reply(text=HALF, stop=Stop.OUTPUT_LIMIT))
    after_a_call = decide(Reply(text=HALF, calls=(WHOLE, Call("f", "{")), stop=Stop.OUTPUT_LIMIT), previous=first)
    assert (after_a_call.run, after_a_call.text) == ((WHOLE,), "")
    ended = decide(Reply(text=HALF, stop=Stop.OUTPUT_LIMIT), Policy(on_text_cut="pass"))
    assert decide(Reply(text="New."), previous=ended).text == "New."
