"""The second promise: no later event, stop value, usage or repaired copy clears the evidence of a cut."""

import json

import pytest

from cutproof.guard import Policy, decide, read_reply
from cutproof.guard.dialects.framing import DONE
from tests.guard.support import LIMIT, Canned, Script
from tests.guard.test_whole_replies import WHOLE, added, completed, delta, done
from tests.guard.wires import chunk, clean, cut, filtered, fragment, framed, function_call, in_reads, reply


def is_withheld(dialect, body, stream=True):
    """By the library, and at the wire whether the guard asks again or hands over what is left."""
    if decide(read_reply(dialect, body, streamed=stream), limit=LIMIT).run:
        return False
    policies = (Policy(backoff=0), Policy(backoff=0, on_cut="off", on_filter="pass"))
    upstreams = (Script(body), Script(Canned(in_reads(body))))
    return not any(b"MARK" in each.ask(dialect, stream, policy).content for each in upstreams for policy in policies)


def test_these_replies_are_let_out_when_nothing_shows_a_cut(dialect):
    assert not is_withheld(dialect, reply(dialect, True, (clean(dialect), 5), (clean(dialect), 0), call=True))


def test_a_later_stop_value_clears_nothing(dialect):
    for first in (cut(dialect), filtered(dialect), "malformed_tool_use", "error", "novel"):
        for later in (clean(dialect), "pause_turn", None):
            assert is_withheld(dialect, reply(dialect, True, (first, 5), (later, 5), call=True)), (first, later)


def test_a_cut_that_comes_second_counts_too(dialect):
    for first in (clean(dialect), "pause_turn", "novel"):
        body = reply(dialect, True, (first, 5), (cut(dialect), 5), call=True)
        assert read_reply(dialect, body, streamed=True).stop == "output_limit", first


@pytest.mark.parametrize("counts", [(LIMIT, 0), (LIMIT, None), (LIMIT, 5), (LIMIT, LIMIT * 2), (5, LIMIT)])
def test_other_usage_clears_nothing(dialect, counts):
    assert is_withheld(dialect, reply(dialect, True, *((clean(dialect), count) for count in counts), call=True))


def test_usage_alone_shows_a_cut_where_there_is_no_stop_value(dialect, stream):
    assert is_withheld(dialect, reply(dialect, stream, (None, LIMIT), call=True), stream)


@pytest.mark.parametrize(
    "sign",
    [
        chunk({}, error={"message": "died"}),
        {"object": "error", "message": "died", "code": 500},
        {"choices": None, "base_resp": {"status_code": 1027, "status_msg": "died"}},
        {**chunk({}, "tool_calls"), "x_groq": {"error": "died"}},
        {**chunk({}, "tool_calls"), "x_groq": {"usage": {"completion_tokens": LIMIT}}},
        chunk({}, "tool_calls", native_finish_reason="MAX_TOKENS"),
        chunk({}, native_finish_reason="length"),
        chunk("not a delta", "length"),
        chunk({"tool_calls": "not a list"}),
        {"choices": 7, "usage": {"completion_tokens": LIMIT}},
        {"choices": [{"index": 1, "delta": {}, "finish_reason": "length"}]},
    ],
)
def test_a_sign_in_any_chat_event_outlasts_a_clean_end(sign):
    end = chunk({}, "tool_calls", native_finish_reason="stop")
    assert is_withheld(
        "openai-chat", framed("openai-chat", [chunk({"tool_calls": [fragment(WHOLE)]}), sign, end, DONE])
    )


@pytest.mark.parametrize(
    "torn", ['{"content":"MARK', '{"content":"MARK;\\n}', '{"content":"MARK\n}', '{"MARK":{"b":1}']
)
@pytest.mark.parametrize("copy", range(4))
def test_one_cut_copy_of_a_responses_call_outweighs_the_repaired_ones(torn, copy):
    copies = [torn if number == copy else WHOLE for number in range(4)]
    events = [
        added(0),
        delta(0, copies[0]),
        {"type": "response.function_call_arguments.done", "output_index": 0, "arguments": copies[1]},
        done(0, copies[2]),
        completed(function_call(copies[3])),
    ]
    assert is_withheld("openai-responses", framed("openai-responses", events))


def test_a_responses_item_or_event_that_says_incomplete_stays_so():
    item = [done(0, status="incomplete"), done(0, status="completed"), completed(function_call(WHOLE))]
    event = [done(0), {"type": "response.incomplete", "response": {"status": "completed"}}]
    for events in (item, event):
        assert is_withheld("openai-responses", framed("openai-responses", events))


def test_the_end_of_another_block_does_not_close_an_anthropic_call():
    use = {"type": "tool_use", "id": "MARK", "name": "write_file", "input": {}}
    events = [
        {"type": "content_block_start", "index": 0, "content_block": use},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}},
        {"type": "message_stop"},
    ]
    assert is_withheld("anthropic", framed("anthropic", events))


@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "anthropic", "gemini"])
@pytest.mark.parametrize(
    "frame", [b"event: error\ndata: died\n\n", b'event:error\ndata: {"code": 1}\n\n', b'error: {"code": 1}\n\n']
)
def test_a_frame_that_is_named_an_error_outlasts_a_clean_end(dialect, frame):
    first, rest = reply(dialect, True, (clean(dialect), 5), call=True).split(b"\n\n", 1)
    assert is_withheld(dialect, first + b"\n\n" + frame + rest)


@pytest.mark.parametrize(
    "arguments", ["{}" + WHOLE[:-1], WHOLE + WHOLE[:-1], WHOLE[:-1] + "{}", json.dumps(WHOLE[:-1])]
)
def test_an_echo_or_a_second_encoding_finishes_no_arguments(arguments):
    assert is_withheld("openai-chat", framed("openai-chat", [chunk({"tool_calls": [fragment(arguments)]}, "stop")]))
