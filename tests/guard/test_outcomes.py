"""What follows from a cause, clause by clause: the calls, the words, the next limit and the event."""

from dataclasses import replace

import pytest

from cutproof.guard import Call, Cause, GuardEvent, Limits, Policy, Reply, Step, Stop, Tool, decide
from cutproof.guard.deciding import notices
from cutproof.guard.deciding.decision import abandoned_event
from tests.guard.test_decision import CLEAN, CUT, DROP, SECOND, SLIP, TOO_LARGE, TORN, WHOLE, play

CUT_TEXT = Reply(text="Half", stop=Stop.OUTPUT_LIMIT, output_tokens=100)
CUT_SECOND = replace(CUT, calls=(WHOLE, TORN))
MALFORMED = Reply(calls=(SLIP,), stop=Stop.TOOL_CALLS, output_tokens=5)
REJECTED = Reply(stop=Stop.ERROR, error="no", status=400)
LIMIT_REJECTED = Reply(stop=Stop.LIMIT_REJECTED, error=TOO_LARGE, status=400)
HINTED = [Tool("write_file", truncation_hint="Append.")]


@pytest.mark.parametrize("policy", [Policy(on_cut="fail"), Policy(max_retries=0), Policy(siblings="withhold")])
def test_whole_siblings_do_not_run_when_the_guard_gives_up_or_withholds(policy):
    decision = decide(CUT_SECOND, policy, tools=HINTED)
    assert decision.run == ()
    assert [(refusal.call, refusal.cause, refusal.message) for refusal in decision.refusals] == [
        (WHOLE, Cause.WITHHELD, "Your call to write_file in the same reply did not run either. Send it again."),
        (TORN, Cause.OUTPUT_LIMIT, notices.cut_call("write_file", "Append.")),
    ]


@pytest.mark.parametrize(
    ("reply", "cause", "says"),
    [
        (CUT, Cause.OUTPUT_LIMIT, "was cut off at the output token limit. It did not run, because"),
        (Reply(calls=(TORN,), stop=Stop.END), Cause.POSSIBLY_CUT, "did not run: either it was cut off"),
        (MALFORMED, Cause.MALFORMED, "did not run, because its arguments are not a well-formed JSON object"),
        (replace(CUT, stop=Stop.WINDOW_FULL), Cause.WINDOW_FULL, "was cut off because the context window is full. It"),
        (DROP, Cause.DROPPED, "did not run, because the reply that carried it did not end normally"),
    ],
)
def test_a_refusal_names_the_call_and_its_cause_and_advises_only_after_a_cut(reply, cause, says):
    (refusal,) = decide(reply, limit=100, tools=HINTED).refusals
    assert refusal.cause is cause
    assert refusal.message.startswith(f"Your call to write_file {says}")
    assert refusal.message.endswith(" Append.") is (cause in (Cause.OUTPUT_LIMIT, Cause.POSSIBLY_CUT))


@pytest.mark.parametrize("stop", [Stop.OUTPUT_LIMIT, Stop.END])
def test_a_tool_with_no_hint_gets_general_advice(stop):
    assert decide(Reply(calls=(TORN,), stop=stop)).notice.endswith("spread the work over several smaller calls.")


def test_the_policys_hint_outranks_the_tools():
    assert decide(CUT, Policy(hints={"write_file": "Edit."}), tools=HINTED).notice.endswith(" Edit.")


def test_a_cut_does_not_excuse_a_broken_call_before_it():
    decision = decide(replace(CUT, calls=(SLIP, WHOLE, TORN)))
    assert decision.run == (WHOLE,)
    assert [refusal.cause for refusal in decision.refusals] == [Cause.MALFORMED, Cause.OUTPUT_LIMIT]


def test_the_notice_puts_the_culprit_first_and_says_each_thing_once():
    notice = decide(replace(CUT, calls=(WHOLE, SECOND, TORN)), Policy(siblings="withhold")).notice
    assert notice.split("\n") == [notices.cut_call("write_file", None), notices.withheld_call("write_file")]


@pytest.mark.parametrize(
    ("text", "says"),
    [("Half", "carry straight on:\n\nHalf"), ("", "Keep your reasoning brief")],
)
@pytest.mark.parametrize("tools", [HINTED, []])
def test_a_notice_about_cut_text_speaks_of_calls_only_if_there_are_tools(text, says, tools):
    notice = decide(replace(CUT_TEXT, text=text), Policy(on_text_cut="continue"), tools=tools).notice
    assert notice.startswith("Your reply was cut off at the output token limit")
    assert says in notice
    assert ("If you were writing a tool call" in notice) is bool(tools)


@pytest.mark.parametrize(("tokens", "says"), [(5, ", because its arguments"), (None, ": either it was cut off")])
def test_a_call_that_left_no_trace_gets_a_notice_with_no_name(tokens, says):
    notice = decide(Reply(stop=Stop.MALFORMED, output_tokens=tokens), limit=100).notice
    assert notice.startswith(f"Your tool call did not run{says}")


@pytest.mark.parametrize("on_cut", ["fail", "off"])
def test_there_is_no_notice_without_another_request(on_cut):
    assert decide(CUT, Policy(on_cut=on_cut)).notice is None


@pytest.mark.parametrize(
    ("reply", "policy", "tools", "step"),
    [
        (CUT_TEXT, Policy(on_cut="off"), None, Step.END_PARTIAL),
        (replace(CUT_TEXT, calls=(TORN,)), Policy(on_text_cut="fail"), [], Step.RETRY),
        (Reply(text="Half", stop=Stop.MALFORMED), Policy(on_text_cut="fail"), None, Step.RETRY),
        (Reply(text="Half", stop=Stop.MALFORMED), Policy(), [], Step.RETRY),
        (replace(CUT_TEXT, text="<tool_call>name"), Policy(on_text_cut="continue"), [], Step.CONTINUE),
        (replace(CUT_TEXT, text='{"name"'), Policy(on_text_cut="continue"), [], Step.RETRY),
        (replace(CUT_TEXT, server_tools=("web_search",)), Policy(), None, Step.RETRY),
        (replace(CUT_TEXT, text=""), Policy(on_text_cut="continue"), [], Step.RETRY),
        (CUT_TEXT, Policy(max_retries=0), None, Step.FAIL),
        (CUT_TEXT, Policy(max_retries=0), [], Step.FAIL),
        (replace(CUT, server_tools=("web_search",)), Policy(), None, Step.RETRY),
        (replace(CLEAN, server_tools=("mcp_call",)), Policy(max_retries=0), None, Step.PROCEED),
    ],
)
def test_the_step(reply, policy, tools, step):
    assert decide(reply, policy, tools=tools).step is step


@pytest.mark.parametrize(
    ("replies", "explanation"),
    [
        ([CLEAN], None),
        ([Reply(stop=Stop.PAUSED)], None),
        ([REJECTED], "The provider rejected the request. Detail: no"),
        (
            [Reply(stop=Stop.FILTERED, raw_stop="a b")],
            "The provider filtered or refused the reply (stop value 'a?b'). "
            "To get such replies without their calls, set on_filter='pass' (--on-filter pass).",
        ),
        ([MALFORMED], "The model's tool call was malformed. 1 tool call did not run."),
        (
            [DROP, replace(DROP, calls=(WHOLE, SECOND))],
            "The reply was dropped before its end; 2 attempts in a row have failed. 2 tool calls did not run.",
        ),
    ],
)
def test_the_explanation(replies, explanation):
    assert play(Policy(), *replies)[-1].explanation == explanation


def test_only_the_retry_of_a_drop_waits():
    assert [decision.delay for decision in play(Policy(backoff=1), DROP, CUT, DROP)] == [1, 0, 0]
    assert [decision.delay for decision in play(Policy(backoff=20), DROP, DROP)] == [20, 20]


@pytest.mark.parametrize(
    ("reply", "policy", "limit", "wanted"),
    [
        (CUT, Policy(boost=1.5), 99, 149),
        (CUT_TEXT, Policy(boost=2), 100, 200),
        (CUT, Policy(), 100, 100),
        (CUT, Policy(boost=2), None, None),
        (CUT, Policy(boost=2, on_cut="fail"), 100, 100),
        (MALFORMED, Policy(boost=2), 100, 100),
    ],
)
def test_only_asking_again_after_a_cut_raises_the_limit(reply, policy, limit, wanted):
    assert decide(reply, policy, limit=limit).limit == wanted


@pytest.mark.parametrize(("answered", "wanted"), [("big", 150), ("unlisted", 120)])
def test_a_boost_is_bounded_by_the_model_that_answered_or_else_the_one_asked_for(answered, wanted):
    limits = Limits({"big": {"max_output_tokens": 150}, "asked": {"max_output_tokens": 120}})
    assert (
        decide(replace(CUT, model=answered), Policy(boost=2), limit=100, limits=limits, model="asked").limit == wanted
    )


def test_a_limit_that_the_server_states_is_taken_for_good_and_is_no_failure():
    decisions = play(Policy(max_retries=0), LIMIT_REJECTED, CLEAN, limit=200)
    assert [(d.step, d.cause, d.limit, d.first_limit, d.ceiling, d.failures) for d in decisions] == [
        (Step.RETRY, Cause.LIMIT_REJECTED, 150, 150, 150, 0),
        (Step.PROCEED, None, 150, 150, 150, 0),
    ]


def test_a_lowered_boost_still_returns_to_the_first_limit():
    assert [decision.limit for decision in play(Policy(boost=2), CUT, LIMIT_REJECTED, CLEAN)] == [200, 150, 100]


def test_a_limit_first_sent_on_a_retry_can_be_lowered_too():
    decision = decide(LIMIT_REJECTED, limit=200, previous=decide(CUT))
    assert (decision.step, decision.limit, decision.first_limit) == (Step.RETRY, 150, 150)


def test_a_clean_reply_ends_the_count_of_failures():
    assert [decision.failures for decision in play(Policy(), CUT, DROP, CLEAN)] == [1, 2, 0]


def test_after_a_clean_reply_the_limit_is_the_callers_again():
    assert decide(CLEAN, limit=300, previous=decide(CLEAN, limit=100)).limit == 300


@pytest.mark.parametrize("limit", [None, 150])
def test_a_rejection_that_no_lower_limit_answers_is_final(limit):
    decision = decide(LIMIT_REJECTED, limit=limit)
    assert (decision.step, decision.cause) == (Step.FAIL, Cause.LIMIT_REJECTED)


@pytest.mark.parametrize(
    ("reply", "blames_the_boost"),
    [
        (replace(REJECTED, status=422), True),
        (replace(REJECTED, stop=Stop.WINDOW_FULL, status=200), True),
        (replace(REJECTED, status=401), False),
        (replace(REJECTED, text="Half"), False),
        (replace(REJECTED, calls=(WHOLE,)), False),
        (replace(REJECTED, stop=Stop.OUTPUT_LIMIT), False),
        (Reply(stop=Stop.WINDOW_FULL), False),
    ],
)
def test_a_boost_is_taken_back_only_if_the_request_itself_was_turned_down(reply, blames_the_boost):
    decision = play(Policy(boost=2), CUT, reply)[-1]
    assert (decision.cause is Cause.LIMIT_REJECTED) is blames_the_boost
    assert (decision.limit == 100) is blames_the_boost


def test_the_event_records_the_whole_decision():
    reply = replace(CUT, calls=(WHOLE, SECOND, TORN), raw_stop="tool_calls", native_stop="length")
    assert play(Policy(boost=2), DROP, reply, model="asked")[-1].event == GuardEvent(
        action="retried",
        cause="output_limit",
        model="big",
        finish_reason="tool_calls",
        native_finish_reason="length",
        limit=100,
        next_limit=200,
        output_tokens=100,
        tokens_discarded=100,
        calls_released=2,
        calls_dropped=1,
        retries=1,
    )


@pytest.mark.parametrize(
    ("reply", "on_cut", "action", "next_limit", "discarded"),
    [
        (CLEAN, "continue", "passed", None, 0),
        (CUT_TEXT, "continue", "retried", 100, 0),
        (CUT_TEXT, "off", "ended", None, 0),
        (CUT_TEXT, "fail", "failed", None, 100),
        (CUT, "off", "ended", None, 100),
        (Reply(stop=Stop.WINDOW_FULL), "continue", "failed", None, 0),
    ],
)
def test_the_event_says_what_was_done_and_what_was_thrown_away(reply, on_cut, action, next_limit, discarded):
    event = decide(reply, Policy(on_cut=on_cut), limit=100).event
    assert (event.action, event.next_limit, event.tokens_discarded) == (action, next_limit, discarded)


@pytest.mark.parametrize(("model", "label"), [("", ""), ("a/b:1\n", "a/b:1?"), ("m" * 200, "m" * 128)])
def test_a_peers_value_is_made_fit_for_a_log(model, label):
    event = decide(CLEAN, model=model).event
    assert (event.model, event.finish_reason, event.cause) == (label, None, None)


@pytest.mark.parametrize(("name", "is_named"), [("ns.a:b/c-d", True), ("a" * 128, True), ("a" * 129, False)])
def test_only_a_plausible_name_is_repeated_to_the_model(name, is_named):
    assert (name in decide(replace(CUT, calls=(Call(name, "{"),))).notice) is is_named


@pytest.mark.parametrize("tools", [None, []])
@pytest.mark.parametrize("text,structured", [("Half", True), ('{"crops": ["be', False)])
def test_a_structured_answer_is_asked_for_again_from_its_start(text, structured, tools):
    policy = Policy(on_text_cut="continue")
    decision = decide(replace(CUT_TEXT, text=text), policy, tools=tools, structured=structured)
    assert decision.step is Step.RETRY
    assert "Give all of it again" in decision.notice
    assert ("tool call" in decision.notice) == (tools is None)


def test_a_structured_answer_of_which_nothing_came_is_no_half():
    assert decide(replace(CUT_TEXT, text=""), structured=True).notice == notices.cut_reply(tools=True)


def test_cut_tool_markup_is_not_continued():
    assert decide(replace(CUT_TEXT, text='Saving. <tool_call>{"name": "wri')).step is Step.RETRY


def test_a_notice_is_remembered_until_a_clean_reply():
    decisions = play(Policy(), DROP, CUT, DROP, CLEAN, CLEAN)
    assert [decision.after_notice for decision in decisions] == [False, False, True, True, False]


def test_only_giving_up_on_a_cut_advises_a_higher_limit():
    assert "boost=2" in decide(CUT, Policy(max_retries=0)).explanation
    assert "boost=2" not in decide(CUT).explanation


def test_an_abandoned_reply_releases_and_discards_nothing():
    reply = replace(CLEAN, input_tokens=9, cache_read_tokens=3, cache_write_tokens=2)
    assert abandoned_event(reply, decide(CUT, limit=50), 100, "big") == GuardEvent(
        action="abandoned",
        cause=None,
        model="big",
        finish_reason=None,
        native_finish_reason=None,
        limit=100,
        next_limit=None,
        output_tokens=20,
        tokens_discarded=0,
        calls_released=0,
        calls_dropped=0,
        retries=1,
        input_tokens=9,
        cache_read_tokens=3,
        cache_write_tokens=2,
    )
