"""Cuts of the fake's own replies, and of a few that are written out here."""

import json
import re
from dataclasses import replace

import pytest

from cutproof.fakeserver.dialects import DIALECTS, find_dialect
from cutproof.fakeserver.dialects.common.frames import data
from cutproof.fakeserver.dialects.common.memory import Memory
from cutproof.fakeserver.replay.replies import Part
from cutproof.fakeserver.serving.delivery import deliver
from cutproof.fakeserver.stop_values import SPELLINGS
from cutproof.fakeserver.values import CannotCarry, Reply, SentCall
from cutproof.guard import Stop
from cutproof.guard.dialects import stops
from tests.fakeserver.replies.checks import Recorded, leaves
from tests.fakeserver.wires import sample

ARGUMENTS = '{"path":"/tmp/run-1/é.txt","size":1205,"tags":["a\\n",true,{"b":-1.5}],"note":"all of it"}'
HOSTED = {
    "claude-on-bedrock": "/model/claude/invoke",
    "claude-on-vertex": "/publishers/anthropic/models/claude:rawPredict",
}
every_wire = pytest.mark.parametrize(
    ("name", "stream"), [(name, stream) for name in (*DIALECTS, *HOSTED) for stream in (False, True)]
)


def recorded(name, stream, arguments=ARGUMENTS, **changes):
    """Reasoning, text and two calls."""
    path, body = sample("anthropic" if name in HOSTED else name, stream)
    dialect = find_dialect(HOSTED.get(name, path))
    body |= {"include": ["reasoning.encrypted_content"], "reasoning": {"summary": "auto"}}
    body["generationConfig"] = {"thinkingConfig": {"includeThoughts": True}}
    request = DIALECTS[dialect.name].read(path, body, Memory())
    calls = (SentCall("first001", "look", '{"at":1}'), SentCall("second02", "write", arguments))
    reply = Reply("reply001", "Let me think.", "I will write /tmp/run-1 now.", calls, reported="tool_calls")
    reply = replace(reply, output_tokens=60, vendor="deepseek" if name == "openai-chat" else None)
    _, wire = deliver(dialect, request, replace(reply, **changes))
    return Recorded(dialect, stream, wire.headers, b"".join(wire.frames), wire.status)


@every_wire
def test_the_official_sdk_reads_each_cut_as_the_reply_up_to_the_cut(name, stream):
    one = recorded(name, stream)
    assert [part.kind for part in one.reply.parts] == ["reasoning", "text", "call", "call"]
    assert one.reply.parts[-1].text == ARGUMENTS
    assert b"".join(one.reply.whole()[1].frames) == one.exchange.body
    cuts = [cut for cut in one.cuts() if cut[1] != 1]
    carried = [cut for cut in cuts if one.check(*cut)]
    assert all(cut in carried for cut in cuts if cut[2:] in (("limit", False), ("clean", False), ("drop", False)))


@pytest.mark.parametrize("name", ["openai-responses", "anthropic", "bedrock"])
@pytest.mark.parametrize("stream", [False, True])
def test_a_signature_survives_a_later_cut(name, stream):
    def signatures(wire):
        return {value for key, value in leaves(wire) if key in ("signature", "encrypted_content") and value}

    one = recorded(name, stream)
    assert signatures(one.cut(1, 0)[1]) == signatures(one.reply.whole()[1]) != set()
    if name != "openai-responses":
        assert not signatures(one.cut(0, 3)[1])


def test_a_prefix_closes_into_json_at_every_position_and_keeps_its_spacing():
    spaced = json.dumps(json.loads(ARGUMENTS) | {"face": "😀"})
    one = recorded("openai-chat", True, spaced)
    for kept in range(1, len(spaced)):
        reply, wire = one.cut(3, kept, closed=True)
        assert isinstance(json.loads(reply.calls[-1].arguments), dict)
        assert one.reread(wire).parts[-1].text == reply.calls[-1].arguments
    assert one.cut(3, 14, closed=True)[0].calls[-1].arguments == '{"path": "/tmp"}'


def test_a_wire_of_objects_keeps_the_keys_that_were_finished():
    reply, _ = recorded("anthropic", False).cut(3, ARGUMENTS.index("05"))
    assert (reply.calls[-1].arguments, reply.calls[-1].state) == ('{"path":"/tmp/run-1/é.txt"}', "closed")


@pytest.mark.parametrize("name", ["gemini", "ollama"])
def test_half_a_call_is_left_out_where_calls_travel_whole(name):
    one = recorded(name, True)
    reply, _ = one.cut(3, 20)
    assert ([call.name for call in reply.calls], reply.cut_in) == (["look"], "call")
    with pytest.raises(CannotCarry):
        one.cut(3, 20, "masked")


def test_a_masked_cut_that_nothing_shows_is_not_played():
    one = recorded("openai-chat", False)
    with pytest.raises(CannotCarry, match="nothing shows"):
        one.reply.cut(replace(one.request, limit=None), 1, 5, "masked")


@pytest.mark.parametrize("recorded_with_usage", [False, True])
def test_a_chat_stream_has_usage_if_the_live_request_asks_for_it(recorded_with_usage):
    one = recorded("openai-chat", True, vendor=None, output_tokens=60 if recorded_with_usage else None)
    one.request.usage_visible = recorded_with_usage
    live = replace(one.request, usage_visible=not recorded_with_usage)
    reply, wire = one.reply.cut(live, 0, 5, "limit")
    assert one.check_as_read(reply, wire).output_tokens == (live.limit if live.usage_visible else None)


@every_wire
def test_strings_are_replaced_even_where_pieces_split_them(name, stream):
    one = recorded(name, stream)
    changed = one.reply.substituted({old: old + "r" for old in one.reply.ids} | {"/tmp/run-1": "/tmp/run-1/another"})
    assert changed.ids == [old + "r" for old in one.reply.ids]
    reply, wire = changed.whole()
    one.check_as_read(reply, wire)
    assert reply.text == "I will write /tmp/run-1/another now."
    assert reply.calls[-1].arguments == ARGUMENTS.replace("run-1", "run-1/another")


def chat(*deltas, finish="tool_calls"):
    chunks = [{"id": "c", "choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks.append({"id": "c", "choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
    return Recorded(DIALECTS["openai-chat"], True, [], b"".join(map(data, chunks)))


def piece(index, arguments, name=None):
    named = {"id": str(index), "type": "function"} if name else {}
    return {"tool_calls": [{"index": index, **named, "function": {"name": name, "arguments": arguments}}]}


def test_a_call_after_an_unreadable_frame_is_still_listed():
    one = Recorded(DIALECTS["openai-chat"], True, [], b"data: {oops\n\n" + chat(piece(0, "{}", "f")).exchange.body)
    assert (one.reply.obstacle, one.reply.parts) == ("its body is unreadable", [Part("call", "{}", "0", "f")])


def test_a_short_id_is_replaced_only_where_it_is_an_id():
    changed = chat(piece(0, '{"n":"0"}', "f")).reply.substituted({"0": "fresh"})
    assert changed.parts == [Part("call", '{"n":"0"}', "fresh", "f")]


def test_calls_that_take_turns_in_a_stream_are_cut_apart():
    one = chat(piece(0, '{"a"', "f"), piece(1, '{"b"', "g"), piece(0, ":1}"), piece(1, ":2}"))
    assert [part.text for part in one.reread(one.cut(1, 2)[1]).parts] == ['{"a":1}', '{"']
    assert [part.text for part in one.reread(one.cut(0, 6)[1]).parts] == ['{"a":1']


def test_geminis_stream_as_a_json_array_stays_an_array():
    chunks = [
        json.loads(line[6:]) for line in recorded("gemini", True).exchange.body.splitlines() if line.startswith(b"data")
    ]
    one = Recorded(DIALECTS["gemini"], True, [], json.dumps(chunks, indent=1).encode())
    cut = json.loads(b"".join(one.cut(1, 10)[1].frames))
    assert cut[-1]["candidates"][0]["finishReason"] == "MAX_TOKENS"
    assert one.reread(one.cut(1, 10)[1]).parts[-1].text == "I will wri"


def test_a_responses_stream_whose_events_name_their_item_by_its_id_alone():
    body = re.sub(rb'"output_index":\d,', b"", recorded("openai-responses", True).exchange.body)
    one = Recorded(DIALECTS["openai-responses"], True, [], body)
    assert one.reply.parts == recorded("openai-responses", True).reply.parts
    assert one.reread(one.cut(3, 12)[1]).parts[-1].text == ARGUMENTS[:12]


def test_a_providers_own_tool_is_a_call_unless_the_provider_ran_it():
    output = [
        {"type": "shell_call", "call_id": "a", "action": {"commands": ["ls"]}},
        {"type": "shell_call_output", "call_id": "a"},
        {"type": "apply_patch_call", "call_id": "b", "operation": {"path": "x"}},
    ]
    body = json.dumps({"status": "completed", "output": output}).encode()
    one = Recorded(DIALECTS["openai-responses"], False, [], body)
    assert [part for part in one.reply.parts if part.kind == "call"] == [
        Part("call", '{"path":"x"}', "b", "apply_patch")
    ]
    assert json.loads(one.cut(2, 0)[1].frames[0])["output"] == output[:2]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"end": "output_limit", "reported": "output_limit"}, "'length'"),
        ({"end": "eof", "reported": None}, "already cut"),
        ({"end": "http_error", "status": 503}, "status 503"),
        ({"arguments": '{"path":'}, "no JSON"),
    ],
)
def test_a_reply_that_was_faulty_already_says_why_it_cannot_be_cut(changes, words):
    one = recorded("openai-chat", True, **changes)
    assert words in one.reply.obstacle
    assert "write" in [part.name for part in one.reply.parts] or "status" in changes
    with pytest.raises(CannotCarry):
        one.cut(0, 0)


@pytest.mark.parametrize("name", DIALECTS)
def test_any_bytes_are_read_and_played_whole(name):
    whole = recorded(name, True).exchange.body
    for body in (b"", b"\0", b"\xff[", b"[", b"[1]", b"null", b"<html>", b'{"a":' * 9999, whole[:-99], whole[:150]):
        one = Recorded(DIALECTS[name], True, [], body)
        assert one.reply.obstacle
        assert b"".join(one.reply.whole()[1].frames) == body


def test_the_guard_and_the_fake_class_stop_values_alike():
    causes = {Stop.END: "clean", Stop.TOOL_CALLS: "clean", Stop.OUTPUT_LIMIT: "output_limit"}
    causes |= {Stop.WINDOW_FULL: "context_full", Stop.FILTERED: "filtered"}
    of_the_guard = {(causes[stop], word) for stop in causes for word in stops._SPELLINGS[stop]}
    assert of_the_guard == {(cause, word) for cause, words in SPELLINGS.items() for word in words.split()}
