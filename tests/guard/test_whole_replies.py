"""The first promise: a whole reply passes byte for byte, after one request."""

import gzip
import json
import sys
from itertools import product

import httpx2
import pytest
from starlette.requests import Request
from starlette.responses import Response
from typer.testing import CliRunner

from cutproof.cli import app as cli
from cutproof.guard import Cause, Policy, Reply, Step, Stop, decide, read_reply
from cutproof.guard.dialects.framing import DONE
from tests.guard.support import LIMIT, NAMES, Canned, Script, read, sample
from tests.guard.wires import (
    ARGUMENTS,
    candidate,
    chunk,
    clean,
    cut,
    filtered,
    fragment,
    framed,
    function_call,
    in_reads,
    reply,
)

WHOLE = json.dumps(ARGUMENTS)
NO_CALLS = {
    "openai-chat": {"tool_choice": "none"},
    "openai-responses": {"tool_choice": "none"},
    "anthropic": {"tool_choice": {"type": "none"}},
    "gemini": {"toolConfig": {"functionCallingConfig": {"mode": "NONE"}}},
}


def passes(dialect, stream, body, **request):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    upstream = Script(Canned(in_reads(body)))
    if dialect == "openai-chat" and stream:
        request["stream_options"] = {"include_usage": True}
    response = upstream.ask(dialect, stream, **request)
    return (response.status_code, response.content, len(upstream.requests)) == (200, body, 1)


def calls_in(dialect, events):
    """The arguments of the calls in a stream, which has to pass and to be judged whole."""
    body = framed(dialect, events)
    assert passes(dialect, True, body)
    return [call.parse() for call in decide(read_reply(dialect, body, streamed=True)).run]


@pytest.mark.parametrize(("stop", "text"), [("novel", "Hello."), ("novel", ""), ("content_filter", "")])
def test_without_tools_an_unknown_stop_value_passes_and_so_does_a_filter_that_cut_nothing(dialect, stream, stop, text):
    assert passes(dialect, stream, reply(dialect, stream, (stop, 5), text=text), tools=False)


@pytest.mark.parametrize("dialect", NO_CALLS)
def test_tools_that_may_not_be_called_count_as_none(dialect, stream):
    body = reply(dialect, stream, ("novel", 5))
    assert passes(dialect, stream, body, **NO_CALLS[dialect])
    assert not passes(dialect, stream, body)


def test_a_call_that_nobody_asked_for_is_still_judged(dialect, stream):
    body = reply(dialect, stream, (cut(dialect), 5), call=True)
    assert b"MARK" not in Script(body).ask(dialect, stream, tools=False).content


@pytest.mark.parametrize("stop", ["eos", "eos_token", "COMPLETE", "end_turn", "tool_use", "STOP"])
def test_one_vendors_clean_spelling_is_clean_everywhere(dialect, stream, stop):
    assert passes(dialect, stream, reply(dialect, stream, (stop, 5), call=True))


@pytest.mark.parametrize("stop", ["length", "MAX_TOKENS", "max_output_tokens", 2])
def test_one_vendors_limit_is_a_cut_everywhere(dialect, stream, stop):
    body = reply(dialect, stream, (stop, 5), call=True)
    assert decide(read_reply(dialect, body, streamed=stream)).cause is Cause.OUTPUT_LIMIT


@pytest.mark.parametrize("call", [True, False])
def test_an_unknown_value_is_an_error_that_names_the_option_which_accepts_it(dialect, stream, call):
    body = reply(dialect, stream, ("novel", 5), call=call)
    seen = read(dialect, Script(body).ask(dialect, stream), stream)
    assert seen.calls == ()
    assert "accept_stops=['novel']" in seen.error
    assert "--accept-stops novel" in seen.error
    assert passes(dialect, stream, body, policy=Policy(accept_stops=["novel"]))


@pytest.mark.parametrize(("stop", "tokens"), [("length", 5), ("novel", LIMIT)])
def test_accepting_a_value_does_not_accept_a_cut(stop, tokens):
    seen = read_reply("openai-chat", reply("openai-chat", False, (stop, tokens), call=True), streamed=False)
    assert decide(seen, Policy(accept_stops=[stop]), limit=LIMIT).cause is Cause.OUTPUT_LIMIT


def test_a_missing_stop_value_is_no_cut_in_a_reply_that_has_its_end(dialect, stream):
    # A Gemini stream has no other end than its stop value.
    has_an_end = not (dialect == "gemini" and stream)
    assert passes(dialect, stream, reply(dialect, stream, (None, 5), call=True)) == has_an_end
    assert b"MARK" not in Script(reply(dialect, stream, (None, LIMIT), call=True)).ask(dialect, stream).content


@pytest.mark.parametrize("dialect", ["openai-chat", "anthropic", "ollama"])
def test_a_stream_with_neither_stop_value_nor_usage_passes_only_where_no_call_can_be_lost(dialect):
    assert passes(dialect, True, reply(dialect, True, (None, None)), tools=False)
    assert not passes(dialect, True, reply(dialect, True, (None, None)))
    assert not passes(dialect, True, reply(dialect, True, (None, None), call=True), tools=False)


@pytest.mark.parametrize("dialect", ["anthropic", "bedrock"])
def test_a_stream_that_lacks_only_its_last_event_passes_unless_it_has_a_call(dialect):
    last = framed(
        dialect, [{"type": "message_stop"} if dialect == "anthropic" else {"metadata": {"usage": {"outputTokens": 5}}}]
    )
    for call in (False, True):
        assert passes(dialect, True, reply(dialect, True, ("end_turn", 5), call=call).removesuffix(last)) != call


def test_usage_far_above_the_limit_is_no_cut(dialect, stream):
    assert passes(dialect, stream, reply(dialect, stream, (clean(dialect), LIMIT * 7), call=True))


def test_a_refusal_with_its_own_text_is_an_answer_also_with_tools(stream):
    part = {"type": "refusal", "refusal": "No."}
    response = {"status": "completed", "output": [{"type": "message", "content": [part]}]}
    message = {"choices": [{"message": {"content": None, "refusal": "No."}, "finish_reason": "stop"}]}
    bodies = {"openai-chat": message, "openai-responses": response}
    if stream:
        bodies["openai-chat"] = framed("openai-chat", [chunk({"refusal": "No."}), chunk({}, "stop"), DONE])
        bodies["openai-responses"] = framed("openai-responses", [{"type": "response.completed", "response": response}])
    bodies["bedrock"] = reply("bedrock", stream, ("guardrail_intervened", 0), text="No.")
    for dialect, body in bodies.items():
        assert passes(dialect, stream, body), dialect
    assert not passes("bedrock", stream, reply("bedrock", stream, ("guardrail_intervened", 0), text=""))


def test_the_library_proceeds_on_a_refusal_and_says_what_it_is():
    decision = decide(Reply(stop=Stop.FILTERED, refusal="No."))
    assert (decision.step, decision.cause) == (Step.PROCEED, Cause.FILTERED)
    assert decide(Reply(stop=Stop.FILTERED, refusal="No", terminal=False)).step is Step.FAIL


@pytest.mark.parametrize("text", ["Half an ans", ""])
def test_with_tools_a_filter_is_an_error_unless_the_policy_passes_it(dialect, stream, text):
    body = reply(dialect, stream, (filtered(dialect), 5), text=text)
    if dialect == "anthropic" and not text:
        assert passes(dialect, stream, body)  # It is a refusal.
        return
    assert "on_filter" in read(dialect, Script(body).ask(dialect, stream), stream).error
    assert passes(dialect, stream, body, policy=Policy(on_filter="pass"))


def test_a_filtered_reply_is_handed_over_less_its_calls(dialect, stream):
    upstream = Script(reply(dialect, stream, (filtered(dialect), 5), call=True))
    response = upstream.ask(dialect, stream, Policy(on_filter="pass"))
    seen = read(dialect, response, stream)
    assert (seen.text, seen.raw_stop, seen.terminal, len(upstream.requests)) == ("Hello.", filtered(dialect), True, 1)
    assert b"MARK" not in response.content


MEDIA = {
    "chat audio": ("openai-chat", chunk({"audio": {"id": "a", "data": "AAAA"}})),
    "chat image": ("openai-chat", chunk({"content": "", "images": [{"image_url": {"url": "data:,A"}}]})),
    "responses audio": ("openai-responses", {"type": "response.audio.delta", "delta": "AAAA"}),
    "responses image": ("openai-responses", {"type": "response.image_generation_call.partial_image"}),
    "gemini": ("gemini", candidate({"inlineData": {"mimeType": "audio/L16", "data": "AAAA"}})),
    "bedrock": ("bedrock", {"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"image": {"source": {}}}}}),
    "ollama": ("ollama", {"done": False, "message": {"images": ["AAAA"]}}),
}


@pytest.mark.parametrize(("dialect", "event"), MEDIA.values(), ids=MEDIA)
def test_audio_and_images_stream_live(dialect, event):
    frame = framed(dialect, [event])
    rest = reply(dialect, True, (clean(dialect), 5))
    chunks = iter([frame, frame, rest])
    path, body = sample(dialect, tools=False)
    with Script(Canned(chunks)).client().stream("POST", path, json=body) as response:
        assert next(response.iter_bytes()) == frame
        assert list(chunks) == [frame, rest]


@pytest.mark.parametrize(("dialect", "event"), MEDIA.values(), ids=MEDIA)
def test_media_that_has_gone_out_is_not_asked_for_again(dialect, event):
    frame = framed(dialect, [event])
    dropped = Script(frame)
    assert "dropped" in read(dialect, dropped.ask(dialect)).error
    assert len(dropped.requests) == 1
    was_cut = Script(frame + reply(dialect, True, (cut(dialect), LIMIT)))
    assert ("output limit" in read(dialect, was_cut.ask(dialect)).error, len(was_cut.requests)) == (True, 1)


def test_an_audio_stream_may_end_on_its_expiry():
    events = [chunk({"audio": {"data": "AAAA"}}), chunk({"audio": {"expires_at": 1}}), DONE]
    assert passes("openai-chat", True, framed("openai-chat", events))


HEAD, TAIL = WHOLE[:9], WHOLE[9:]
FRAGMENTS = {
    "no index or id": ([fragment(WHOLE), fragment(WHOLE)], 2),
    "one index and blank ids": ([fragment(WHOLE, index=0, id=""), fragment(WHOLE, index=0, id="")], 2),
    "a name, then arguments, twice": ([fragment(""), fragment(WHOLE, None)] * 2, 2),
    "ids alone, interleaved": (
        [fragment(HEAD, id="a"), fragment(HEAD, id="b"), fragment(TAIL, None, id="a"), fragment(TAIL, None, id="b")],
        2,
    ),
    "an index at first only": ([fragment(HEAD, index=3, id="a"), fragment(TAIL, None)], 1),
    "the name in each fragment": ([fragment(HEAD, index=0), fragment(TAIL, index=0), fragment("", index=0)], 1),
    "a fresh id in each fragment": ([fragment(HEAD, index=0, id="a"), fragment(TAIL, index=0, id="b")], 1),
    "the name last": ([fragment(WHOLE, None, index=0, id="a"), fragment(None, index=0)], 1),
    "a blank custom beside it": ([fragment(WHOLE, index=0, custom={"name": "", "input": ""})], 1),
    "a blank call after it": ([fragment(WHOLE, index=0), fragment("", "", index=1, id="")], 1),
    "arguments as an object": ([fragment(ARGUMENTS, index=0)], 1),
    "arguments encoded twice": ([fragment(json.dumps(WHOLE), index=0)], 1),
    "an empty object first": ([fragment("{}", index=0), fragment(HEAD, None, index=0), fragment(TAIL, None)], 1),
    "an empty object last": ([fragment(WHOLE, index=0), fragment("{}", None, index=0)], 1),
    "all once more": ([fragment(piece, index=0, id="a") for piece in (HEAD, TAIL, WHOLE)], 1),
}


@pytest.mark.parametrize(("fragments", "calls"), FRAGMENTS.values(), ids=FRAGMENTS)
def test_chat_fragments_as_vendors_label_them(fragments, calls):
    events = [*(chunk({"tool_calls": [each]}, "null") for each in fragments), chunk({}, "tool_calls"), DONE]
    assert calls_in("openai-chat", events) == [ARGUMENTS] * calls


@pytest.mark.parametrize(
    "message",
    [
        {"content": {"title": "An object"}},
        {"content": [{"type": "thinking", "thinking": []}, {"type": "text", "text": "Hi."}]},
        {"content": "Hi.", "function_call": {"name": "", "arguments": ""}, "audio": {"id": ""}, "refusal": ""},
        {"content": "Hi.", "tool_calls": [fragment("", "", id="", type="")]},
        {"content": "Hi.", "logprob": float("-inf")},
    ],
)
def test_odd_chat_messages(stream, message):
    choice = {"delta" if stream else "message": message, "finish_reason": "stop"}
    event = json.dumps({"choices": [choice], "usage": [], "error": {"code": 0, "message": ""}}).encode()
    assert passes("openai-chat", stream, b"data: %b\n\n" % event if stream else event)


@pytest.mark.parametrize("arguments", ["null", "[]", '""', "{}{}"])
def test_ways_to_pass_no_arguments(arguments):
    body = framed("openai-chat", [chunk({"tool_calls": [fragment(arguments, "ping")]}, "tool_calls"), DONE])
    assert [call.parse() for call in decide(read_reply("openai-chat", body, streamed=True)).run] == [{}]


@pytest.mark.parametrize("stop", ["stop", "length"])
def test_a_vendors_own_kind_of_call_is_judged_by_the_ending(stop):
    call = {"id": "a", "type": "web_search", "web_search": {"query": "rain"}}
    assert passes("openai-chat", True, framed("openai-chat", [chunk({"tool_calls": [call]}, stop)])) == (stop == "stop")


def test_usage_that_the_client_asked_for_in_openrouters_way_reaches_it():
    usage = {"choices": [], "usage": {"completion_tokens": 5}}
    body = framed("openai-chat", [chunk({"content": "Hi."}, "stop"), usage, DONE])
    assert b"usage" not in Script(body).ask("openai-chat", stream_options=None).content
    assert Script(body).ask("openai-chat", stream_options=None, usage={"include": True}).content == body


def test_text_and_a_call_in_two_choices():
    second = {"choices": [{"index": 1, "delta": {"tool_calls": [fragment(WHOLE)]}, "finish_reason": "tool_calls"}]}
    both = {"choices": [*chunk({"content": "Hi."}, "stop")["choices"], *second["choices"]]}
    assert calls_in("openai-chat", [both, DONE]) == [ARGUMENTS]


def added(index, **more):
    return {"type": "response.output_item.added", "output_index": index, "item": function_call("", **more)}


def delta(index, piece=WHOLE, **more):
    return {"type": "response.function_call_arguments.delta", "output_index": index, "delta": piece, **more}


def done(index, arguments=WHOLE, **more):
    return {"type": "response.output_item.done", "output_index": index, "item": function_call(arguments, **more)}


def completed(*output):
    return {"type": "response.completed", "response": {"output": list(output)}}


ITEMS = {
    "no item announced": ([delta(0), done(0), completed()], 1),
    "no item closed": (
        [added(0), delta(0), {**delta(0), "type": "response.function_call_arguments.done"}, completed()],
        1,
    ),
    "a fresh id in each event": (
        [added(0, id="1"), delta(0, item_id="2"), done(0, id="3"), completed(function_call(WHOLE, call_id="4"))],
        1,
    ),
    "no index, interleaved": (
        [
            *(added(None, id=name, call_id=name) for name in "ab"),
            *(delta(None, piece, item_id=name) for piece in (HEAD, TAIL) for name in "ab"),
            *(done(None, id=name, call_id=name) for name in "ab"),
            completed(),
        ],
        2,
    ),
    "one index for all": ([done(0, id="a", call_id="a"), done(0, id="b", call_id="b"), completed()], 2),
    "deltas sent twice": ([added(0), delta(0), delta(0), done(0), completed()], 1),
    "the Realtime name for the end": ([done(0), {"type": "response.done", "response": {"output": None}}], 1),
}


@pytest.mark.parametrize(("events", "calls"), ITEMS.values(), ids=ITEMS)
def test_responses_items_as_gateways_send_them(events, calls):
    assert calls_in("openai-responses", events) == [ARGUMENTS] * calls


@pytest.mark.parametrize(
    "output",
    [
        [{"type": "shell_call", "call_id": "s", "environment": {"type": "container_reference"}}],
        [{"type": "shell_call", "call_id": "s"}, {"type": "shell_call_output", "call_id": "s"}],
    ],
)
def test_a_hosted_shell_has_already_run(output):
    body = json.dumps({"status": "completed", "output": output, "usage": {"output_tokens": LIMIT}}).encode()
    seen = read_reply("openai-responses", body, streamed=False)
    assert (seen.calls, seen.server_tools) == ((), ("shell_call",))
    assert passes("openai-responses", False, body)


def test_gemini_arguments_in_pieces():
    parts = [
        {"name": "write_file", "willContinue": True},
        {"partialArgs": [{"jsonPath": "$.path", "stringValue": "a", "willContinue": True}], "willContinue": True},
        {"partialArgs": [{"jsonPath": "$.path", "stringValue": "b"}], "willContinue": True},
        {"partialArgs": [{"jsonPath": "$.rows[0]['n']", "numberValue": 0}], "willContinue": True},
        {},
    ]
    events = [candidate({"functionCall": part}) for part in parts]
    end = candidate(finishReason="STOP")
    assert calls_in("gemini", [*events, end]) == [{"path": "ab", "rows": [{"n": 0}]}]
    assert (
        b"write_file" not in Script(framed("gemini", [*events[:-1], end])).ask("gemini").content.partition(b"guard")[0]
    )


def test_gemini_may_follow_its_stop_value_with_usage_or_answer_with_an_array():
    events = [candidate({"text": "Hi."}, finishReason=1), {**candidate({"text": ""}), "usageMetadata": {}}]
    assert passes("gemini", True, framed("gemini", events))
    assert passes("gemini", True, events)


def test_anthropic_imitators_may_never_close_a_block():
    use = {"type": "tool_use", "id": "c", "name": "write_file"}
    events = [
        {"type": "message_start", "message": {"content": None, "stop_reason": "max_tokens"}},
        {"type": "content_block_start", "content_block": use},
        {"type": "content_block_delta", "delta": {"type": "input_json_delta", "partial_json": WHOLE}},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}},
        {"type": "message_stop"},
    ]
    assert calls_in("anthropic", events) == [ARGUMENTS]


def test_bedrocks_cited_text_is_text():
    body = {"output": {"message": {"content": [{"citationsContent": {"content": [{"text": "Hi."}]}}]}}}
    assert read_reply("bedrock", json.dumps(body).encode(), streamed=False).text == "Hi."


@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "anthropic", "gemini"])
@pytest.mark.parametrize("padding", [b"data: ping\n\n", b'data: {"choices": 7, "candidates": 7}\n\n'])
def test_a_frame_that_makes_no_sense_and_holds_no_call_is_passed_over(dialect, padding):
    first, rest = reply(dialect, True, (clean(dialect), 5), call=True).split(b"\n\n", 1)
    assert passes(dialect, True, first + b"\n\n" + padding + rest)


@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "anthropic", "gemini"])
def test_a_stream_for_a_body_and_a_body_for_a_stream_are_judged_alike(dialect, stream):
    assert passes(dialect, stream, reply(dialect, not stream, (clean(dialect), 5), call=True))
    assert b"MARK" not in Script(reply(dialect, not stream, (cut(dialect), 5), call=True)).ask(dialect, stream).content


@pytest.mark.parametrize("body", [{"request_id": "r"}, {"code": 401, "msg": "The token has expired."}])
def test_with_tools_a_ticket_or_a_gateways_own_json_passes(dialect, body):
    assert passes(dialect, False, body)


def test_a_compressed_reply_is_judged_and_arrives_readable(dialect, stream):
    body = reply(dialect, stream, (clean(dialect), 5), call=True)
    upstream = Script(Canned([gzip.compress(body)], headers=[("content-encoding", "gzip")]))
    assert (upstream.ask(dialect, stream).content, len(upstream.requests)) == (body, 1)


TURNS = [{"role": "user", "content": "Hi."}]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/threads/t/messages", TURNS[0]),
        ("/sessions/s/messages", {"messages": TURNS}),
        ("/v2/bot/messages", {"model": "m", "max_tokens": 5, "messages": [{"to": "+1", "text": "Hi."}]}),
        ("/forms/f/responses", {"answers": ["Yes"]}),
        ("/forms/f/responses", {"model": "Corolla", "rating": 5}),
        ("/forms/f/responses", ["Yes"]),
        ("/api/chat", {"messages": TURNS}),
        ("/api/chat", {"model": "m", "messages": [{"role": "user", "parts": []}]}),
        ("/bot/converse", {"messages": TURNS}),
        ("/log/chat/completions", {"count": 3}),
        ("/sites/s:generateContent", {"page": 3}),
    ],
)
def test_another_services_request_is_never_retried_or_changed(path, body, caplog):
    upstream = Script(b'{"torn')
    assert upstream.client().post(path, json=body).content == b'{"torn'
    assert upstream.bodies == [body]
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_a_percent_encoded_gemini_path_is_the_same_route():
    path, body = sample("gemini")
    good = reply("gemini", True, ("STOP", 5), call=True)
    upstream = Script(reply("gemini", True, ("MAX_TOKENS", 5), text="", call=True), good)
    assert upstream.client().post(path.replace(":", "%3A"), json=body).content == good


def test_reasoning_that_only_the_total_shows_is_output():
    usage = {"prompt_tokens": 10_000, "completion_tokens": 10, "total_tokens": 10_100}
    body = {"choices": [{"message": {"content": "A"}, "finish_reason": "length"}], "usage": usage}
    seen = read_reply("openai-chat", json.dumps(body).encode(), streamed=False)
    assert (seen.output_tokens, seen.reasoning_tokens, decide(seen, limit=100).cause) == (100, 90, "output_limit")


@pytest.mark.parametrize(
    ("dialect", "body"),
    [
        ("gemini", {"usageMetadata": {"promptTokenCount": 9}}),
        ("openai-chat", {"choices": None, "base_resp": {"status_code": 1008, "status_msg": "insufficient balance"}}),
    ],
)
def test_a_whole_body_with_no_answer_in_it_passes(dialect, body):
    assert passes(dialect, False, body)


def test_usage_in_the_repeated_head_of_a_chunk_is_read_each_time():
    piece = {"usage": {"completion_tokens": 5}, **chunk({"content": "A"})}
    assert passes("openai-chat", True, framed("openai-chat", [piece, piece, piece, piece, DONE]))


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        (chunk({}, "content_filter: OTHER"), Cause.FILTERED),
        (chunk({}, "function_call_filter: MALFORMED_FUNCTION_CALL"), Cause.POSSIBLY_CUT),
        (chunk({}, "stop", usage={"completion_tokens": LIMIT}), Cause.OUTPUT_LIMIT),
        ({**chunk({"executed_tools": [{"type": "search"}]}, "stop"), "usage": {"completion_tokens": LIMIT}}, None),
    ],
)
def test_what_single_chat_vendors_put_in_a_choice(choice, cause):
    assert decide(read_reply("openai-chat", framed("openai-chat", [choice]), streamed=True), limit=LIMIT).cause is cause


def test_the_proxy_keeps_the_same_promise(server, proxy):
    async def upstream(scope, receive, send):
        """Answers with the bytes that the request names in a header."""
        request = Request(scope, receive)
        await request.body()
        await Response(bytes.fromhex(request.headers["x-reply"]))(scope, receive, send)

    url = proxy(server.listen(upstream), Policy(accept_stops=["novel"], on_filter="pass"))
    with httpx2.Client(verify=False, trust_env=False) as client:
        for dialect, stream, (stop, call) in product(NAMES, (True, False), [("novel", True), ("safety", False)]):
            path, request = sample(dialect, stream)
            body = reply(dialect, stream, (stop, 5), call=call)
            assert client.post(url + path, json=request, headers={"x-reply": body.hex()}).content == body, dialect


def test_the_command_takes_both_options(monkeypatch):
    served = []
    monkeypatch.setattr(
        "cutproof.cli.guarding.GuardProxy", lambda upstream, policy, *_: served.append(policy) or sys.exit(3)
    )
    flags = ["--on-filter", "pass", "--accept-stops", "fin", "--accept-stops", "done"]
    assert CliRunner().invoke(cli, ["guard", "--upstream", "http://127.0.0.1:9", *flags]).exit_code == 3
    assert (served[0].on_filter, served[0].accept_stops) == ("pass", ("fin", "done"))
