import json

import httpx2
import pytest

from cutproof.guard import Stop, decide, read_reply, turn_messages, with_notice
from cutproof.guard.dialects import DIALECTS
from cutproof.guard.dialects.framing import NamedEvents
from tests.guard.support import ARGS, CUT_CALL, LIMIT, PROSE, THOUGHT, WRITE, rendered, sample, scenario


def chat(*deltas, finish="tool_calls", **choice):
    choices = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": finish, **choice}]
    return b"".join(b"data: %b\n\n" % json.dumps({"choices": [each]}).encode() for each in choices)


def read_chat(body, **options):
    return read_reply("openai-chat", body, streamed=True, **options)


def test_a_clean_reply(dialect, stream):
    reply = read_reply(dialect, rendered(dialect, stream, text=PROSE, calls=[WRITE, WRITE]), streamed=stream)
    assert (reply.text, [call.parse() for call in reply.calls]) == (PROSE, [ARGS, ARGS])
    assert reply.terminal
    assert 0 < reply.output_tokens < LIMIT


@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "anthropic", "bedrock"])
def test_cut_arguments_are_not_repaired(dialect):
    reply = read_reply(dialect, rendered(dialect, True, calls=[WRITE], fault=CUT_CALL), streamed=True)
    assert reply.calls[0].arguments.startswith('{"path":"notes.txt"')
    with pytest.raises(ValueError):
        reply.calls[0].parse()


@pytest.mark.parametrize(
    "respell",
    [
        lambda body: body.replace(b"\n", b"\r\n"),
        lambda body: body.replace(b"\n", b"\r"),
        lambda body: body.replace(b"data: ", b"id: 1\ndata:"),
        lambda body: body.replace(b'"choices":', b'\ndata: "choices":'),
        lambda body: b"\xef\xbb\xbf" + body.rstrip(),
        lambda body: b": data: {}\n\n\n" + body,
    ],
)
def test_every_spelling_of_sse(respell):
    body = chat({"content": "a"}, {"content": "b"}, finish="stop")
    assert read_chat(respell(body)) == read_chat(body)


def test_a_finish_reason_is_terminal_only_if_the_body_ends_cleanly():
    body = chat({"content": "a"}, finish="stop")
    assert read_chat(body).terminal
    assert not read_chat(body, broken=True).terminal
    assert read_chat(body + b"data: [DONE]\n\n", broken=True).terminal
    assert not read_chat(b"data: [DONE]\n\n").terminal


def test_a_later_clean_reason_does_not_undo_a_cut():
    assert read_chat(chat(finish="length") + chat(finish="stop")).stop is Stop.OUTPUT_LIMIT


def test_calls_that_share_an_index_stay_apart():
    calls = [{"tool_calls": [{"index": 0, "id": name, "function": {"name": name, "arguments": {}}}]} for name in "ab"]
    assert [(call.name, call.arguments) for call in read_chat(chat(*calls)).calls] == [("a", "{}"), ("b", "{}")]


def test_legacy_and_custom_calls_are_calls():
    legacy = read_chat(chat({"function_call": {"name": "f", "arguments": "{"}}, finish="function_call"))
    custom = read_chat(chat({"tool_calls": [{"index": 0, "id": "c", "custom": {"name": "patch", "input": "***"}}]}))
    assert (len(decide(legacy).refusals), len(decide(custom).run)) == (1, 1)


def test_a_surrogate_pair_split_across_deltas_is_joined():
    assert read_chat(chat({"content": "\ud83c"}, {"content": "\udf31"}, finish="stop")).text == "🌱"


def test_a_refusal_string_is_a_filter():
    assert read_chat(chat({"refusal": "No."}, finish="stop")).stop is Stop.FILTERED


def responses(*events):
    return read_reply("openai-responses", b"".join(map(NamedEvents.encode, events)), streamed=True)


@pytest.mark.parametrize(("delta", "runs"), [('{"x":481}', True), ('{"x": 481}', True), ('{"x":481', False)])
@pytest.mark.parametrize("closes_items", [True, False])
def test_arguments_repaired_in_a_closing_event_are_still_cut(delta, runs, closes_items):
    item = {"type": "function_call", "call_id": "c", "name": "f", "arguments": '{"x":481}'}
    reply = responses(
        {"type": "response.output_item.added", "output_index": 0, "item": {**item, "arguments": ""}},
        {"type": "response.function_call_arguments.delta", "output_index": 0, "delta": delta},
        *[{"type": "response.output_item.done", "output_index": 0, "item": item}] * closes_items,
        {"type": "response.completed", "response": {"output": [item]}},
    )
    assert (len(reply.calls), bool(decide(reply).run)) == (1, runs)


def test_a_server_run_tool_is_no_call_and_a_new_kind_of_call_is():
    output = [{"type": "web_search_call", "id": "w"}, {"type": "novel_call", "call_id": "n", "status": "incomplete"}]
    reply = responses({"type": "response.completed", "response": {"output": output}})
    assert [refusal.call.id for refusal in decide(reply).refusals] == ["n"]


def test_a_blocked_gemini_prompt_is_a_filter():
    assert read_reply("gemini", b'{"promptFeedback": {"blockReason": "OTHER"}}', streamed=False).stop is Stop.FILTERED


@pytest.mark.parametrize("body", [b"", b"<html>Bad gateway</html>", b"{}", b"[]", b"\xff\x00" * 20, b"[" * 100_000])
def test_garbage_is_a_drop(dialect, stream, body):
    assert decide(read_reply(dialect, body, streamed=stream)).cause == "dropped"


def test_an_unknown_dialect_lists_the_known_ones():
    with pytest.raises(ValueError, match="openai-chat, openai-responses"):
        read_reply("openai", b"", streamed=False)


@pytest.mark.parametrize("calls", [[WRITE], [WRITE, WRITE]], ids=["alone", "with-sibling"])
def test_history_after_a_refusal_is_legal(fake, dialect, stream, calls):
    fake.play(scenario(reasoning=THOUGHT, text=PROSE, calls=calls, fault=CUT_CALL))
    (path, body), key = sample(dialect, stream), DIALECTS[dialect].messages_key
    path = path.replace("models/model", "models/gemini-3")
    with httpx2.Client(transport=httpx2.HTTPTransport(verify=False), base_url=fake.base_url) as client:
        for _ in range(3):
            reply = read_reply(dialect, client.post(path, json=body).content, streamed=stream)
            decision = decide(reply, limit=LIMIT)
            turn = turn_messages(dialect, reply, decision, ["Written."] * len(decision.run))
            body[key] = with_notice(dialect, body[key] + turn, decision.notice)
            if reply.text == "Done.":
                break
    assert reply.text == "Done."
    assert not any(entry["history_problems"] for entry in fake.journal)
