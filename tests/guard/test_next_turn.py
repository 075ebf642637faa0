"""Promise 4: the provider accepts the retry, and the client's next turn."""

import json
import re
from dataclasses import replace

import httpx2
import openai
import pytest

from cutproof.guard import GuardTransport, Policy, decide, read_reply, turn_messages, with_notice
from cutproof.guard.deciding.bound_thinking import binds_thinking
from cutproof.guard.dialects import DIALECTS
from tests.guard.support import ARGS, CUT_CALL, PROSE, QUICK, THOUGHT, WRITE, Script, read, rendered, sample, scenario

BINDING = "claude-opus-5-5"
NOT_BINDING = "claude-sonnet-4-5"


def cut_then_clean(dialect, stream, **turn):
    cut = rendered(dialect, stream, calls=[WRITE], fault=CUT_CALL, **turn)
    return Script(cut, rendered(dialect, stream, calls=[WRITE], **turn))


def history(dialect, ending):
    messages = DIALECTS[dialect].messages(sample(dialect)[1])
    if ending == "system":
        return [*messages, {**DIALECTS[dialect].message("user", "Be brief."), "role": "system"}]
    reply = read_reply(dialect, rendered(dialect, False, calls=[WRITE]), streamed=False)
    return [*messages, *turn_messages(dialect, reply, decide(reply), ["ok"])] if ending == "result" else messages


def added_roles(dialect, before, after):
    assert after[: len(before)] == before
    return ["model" if DIALECTS[dialect].is_models(message) else message["role"] for message in after[len(before) :]]


@pytest.mark.parametrize("ending", ["user", "result", "system"])
def test_each_notice_follows_a_turn_of_the_models_and_changes_nothing_before_it(dialect, stream, ending):
    key = DIALECTS[dialect].messages_key
    messages = history(dialect, ending)
    upstream = Script(rendered(dialect, stream, calls=[WRITE], fault=CUT_CALL))
    upstream.ask(dialect, stream, **{key: messages})
    assert added_roles(dialect, messages, upstream.bodies[2][key]) == ["model", "user"] * 2
    assert added_roles(dialect, messages, with_notice(dialect, messages, "Cut.")) == ["model", "user"]


def test_the_library_adds_no_second_turn_after_the_models_text(dialect):
    messages = [*history(dialect, "user"), DIALECTS[dialect].message("assistant", "Half")]
    assert added_roles(dialect, messages, with_notice(dialect, messages, "Cut.")) == ["user"]


def test_a_prefill_stays_last():
    prefill = {"role": "assistant", "content": "Certainly."}
    upstream = cut_then_clean("anthropic", False)
    upstream.ask("anthropic", False, messages=[*history("anthropic", "user"), prefill])
    messages = upstream.bodies[1]["messages"]
    assert ([message["role"] for message in messages], messages[-1]) == (["user", "assistant"] * 2, prefill)


def test_several_turns_of_the_models_at_the_end_are_no_prefill():
    messages = [*history("openai-chat", "user"), *[{"role": "assistant", "content": "Noted."}] * 2]
    upstream = Script(rendered("openai-chat", False, calls=[WRITE], fault=CUT_CALL))
    upstream.ask("openai-chat", False, messages=messages)
    assert added_roles("openai-chat", messages, upstream.bodies[2]["messages"]) == ["user", "model", "user"]


def test_a_paused_turn_gets_one_attempt():
    paused = {"role": "assistant", "content": [{"type": "server_tool_use", "id": "s", "name": "search", "input": {}}]}
    upstream = cut_then_clean("anthropic", False)
    upstream.ask("anthropic", False, messages=[*history("anthropic", "user"), paused])
    assert len(upstream.requests) == 1


def test_a_server_that_wants_reasoning_in_every_turn_gets_the_field():
    messages = history("openai-chat", "result")
    messages[1]["reasoning_content"] = THOUGHT
    assert with_notice("openai-chat", messages, "Cut.")[-2]["reasoning_content"]


@pytest.mark.parametrize(
    ("model", "adaptive", "binds"),
    [
        ("claude-fable-5-2", False, True),
        ("us.anthropic.claude-opus-5-5-v1:0", False, True),
        ("anthropic/claude-sonnet-5.5", False, True),
        ("claude-opus-4-6", True, False),
        ("claude-3-7-sonnet-20250219", False, False),
        ("our-alias", True, True),
        ("our-alias", False, False),
        ("deepseek-v4", True, False),
    ],
)
def test_which_models_bind_their_thinking(model, adaptive, binds):
    assert binds_thinking(model, adaptive=adaptive) is binds


def for_model(dialect, stream, model):
    path, body = sample(dialect, stream)
    if "model" in body:
        return path, body | {"model": model}
    return re.sub(r"(?<=/model/)[^/]+|(?<=/models/)[^:]+", model, path, count=1), body


def ask_model(upstream, dialect, stream, model):
    path, body = for_model(dialect, stream, model)
    return upstream.client().post(path, json=body)


@pytest.mark.parametrize("dialect", ["anthropic", "bedrock"])
@pytest.mark.parametrize("model", [BINDING, NOT_BINDING])
def test_thinking_that_is_bound_to_a_notice_is_left_out(dialect, stream, model):
    upstream = Script(
        rendered(dialect, stream, calls=[WRITE], fault=CUT_CALL),
        rendered(dialect, stream, calls=[WRITE], reasoning=THOUGHT),
    )
    response = ask_model(upstream, dialect, stream, model)
    seen = read(dialect, response, stream)
    assert ([call.parse() for call in seen.calls], len(seen.replayable_reasoning)) == ([ARGS], model != BINDING)
    if stream and model == BINDING:
        assert b'ndex":1' not in response.content


@pytest.mark.parametrize("dialect", ["anthropic", "bedrock"])
def test_a_splice_keeps_only_the_thinking_from_before_the_notice(dialect):
    response = ask_model(cut_then_clean(dialect, True, reasoning=THOUGHT, text=PROSE), dialect, True, BINDING)
    seen = read(dialect, response)
    assert (seen.reasoning, seen.text, len(seen.calls)) == (THOUGHT, PROSE, 1)


def test_bound_thinking_is_left_out_behind_a_responses_gateway(stream):
    dialect = "openai-responses"
    for model, is_kept in ((BINDING, False), (NOT_BINDING, True)):
        cut = rendered(dialect, stream, calls=[WRITE], fault=CUT_CALL)
        upstream = Script(cut, rendered(dialect, stream, reasoning=THOUGHT, calls=[WRITE]))
        response = ask_model(upstream, dialect, stream, model)
        assert ('"rs_' in response.text, len(read(dialect, response, stream).calls)) == (is_kept, 1)


def test_a_retry_without_a_notice_keeps_its_thinking(stream):
    clean = rendered("anthropic", stream, reasoning=THOUGHT, calls=[WRITE])
    assert ask_model(Script(clean[:200], clean), "anthropic", stream, BINDING).content == clean


def test_the_reply_names_the_model_behind_an_alias(stream):
    clean = rendered("anthropic", stream, reasoning=THOUGHT, calls=[WRITE])
    named = clean.replace(b'"model":"model"', b'"model":"%b"' % BINDING.encode())
    upstream = Script(rendered("anthropic", stream, calls=[WRITE], fault=CUT_CALL), named)
    assert read("anthropic", upstream.ask("anthropic", stream), stream).replayable_reasoning == ()


@pytest.mark.parametrize("field", ["thinking_blocks", "reasoning_details"])
def test_bound_thinking_is_left_out_behind_a_chat_gateway(stream, field):
    clean = rendered("openai-chat", stream, calls=[WRITE])
    signed = clean.replace(b'"role":', b'"%b":[{"signature":"bound"}],"role":' % field.encode())
    upstream = Script(rendered("openai-chat", stream, calls=[WRITE], fault=CUT_CALL), signed)
    assert b"bound" in ask_model(upstream, "openai-chat", stream, NOT_BINDING).content
    upstream.requests.clear()
    assert b"bound" not in ask_model(upstream, "openai-chat", stream, BINDING).content


@pytest.mark.parametrize("dialect", ["anthropic", "bedrock"])
def test_the_library_stores_no_thinking_that_is_bound_to_a_notice(dialect):
    def kept(model, *earlier):
        decision = None
        for body in (*earlier, clean):
            reply = replace(read_reply(dialect, body, streamed=False), model="")
            decision = decide(reply, previous=decision, model=model)
        return THOUGHT in json.dumps(turn_messages(dialect, reply, decision, ["ok"]))

    cut = rendered(dialect, False, calls=[WRITE], fault=CUT_CALL)
    clean = rendered(dialect, False, reasoning=THOUGHT, calls=[WRITE])
    dropped = b"{"
    assert [kept(BINDING, cut), kept(BINDING, cut, dropped)] == [False, False]
    assert [kept(BINDING), kept(BINDING, dropped), kept(BINDING, cut, clean), kept(NOT_BINDING, cut)] == [True] * 4


def test_a_chain_goes_on_from_a_splice_through_a_fresh_guard(fake):
    dialect = "openai-responses"

    def ask(seen, messages):
        chain = {"previous_response_id": seen and seen.id}
        with httpx2.Client(transport=GuardTransport(QUICK), base_url=fake.base_url) as client:
            return read(dialect, client.post(path, json=body | chain | {key: messages}))

    def results(seen):
        return turn_messages(dialect, seen, decide(seen), ["ok"])[-1:]

    path, body = sample(dialect)
    key = DIALECTS[dialect].messages_key
    spliced = scenario(text=PROSE, calls=[WRITE], fault=CUT_CALL)
    fake.play({"turns": [{"calls": [{**WRITE, "args": ARGS | {"path": "first.txt"}}]}, *spliced["turns"]]})
    first = ask(None, body[key])
    second = ask(first, results(first))
    assert (second.text, ask(second, results(second)).text) == (PROSE, "Done.")
    assert not any(entry["history_problems"] for entry in fake.journal)


def responses_turn(base_url, http, **changes):
    client = openai.OpenAI(base_url=f"{base_url}/v1", api_key="dummy", http_client=http)
    with client:
        first, *_, last = client.responses.create(**sample("openai-responses")[1] | changes)
    return first.response.id, last.response


def test_a_chain_goes_on_from_a_splice_once_the_guard_is_removed(fake):
    def turn(**changes):
        return responses_turn(fake.base_url, httpx2.Client(transport=GuardTransport(QUICK)), **changes)[1]

    fake.play(scenario(text=PROSE, calls=[WRITE], fault=CUT_CALL))
    spliced = turn()
    result = {"type": "function_call_output", "call_id": spliced.output[-1].call_id, "output": "ok"}
    assert (
        responses_turn(fake.base_url, None, previous_response_id=spliced.id, input=[result])[1].output_text == "Done."
    )
    assert [entry["history_problems"] for entry in fake.journal] == [[]] * 3


def test_a_spliced_replys_ids_are_the_providers_and_its_last_event_names_the_attempt_that_finished(dialect):
    first = rendered(dialect, True, text=PROSE, calls=[WRITE], fault=CUT_CALL)
    second = rendered(dialect, True, text=PROSE, calls=[WRITE]).replace(b"cutproof0", b"second000")
    if dialect == "bedrock":
        second = rendered(dialect, True, text=PROSE, calls=[WRITE])  # Its frames have checksums, and no reply id.
    response = Script(first, second).ask(dialect)
    assert read(dialect, response).calls == read_reply(dialect, second, streamed=True).calls
    if dialect in ("openai-chat", "openai-responses", "gemini"):
        assert b"second000" in response.content.removesuffix(b"data: [DONE]\n\n").rpartition(b"data: ")[2]


def test_a_splice_that_gives_up_its_call_ends_under_the_id_that_can_be_chained():
    answer = rendered("openai-responses", True, text="I will not.").replace(b'"resp_', b'"resp_second')
    upstream = Script(rendered("openai-responses", True, text=PROSE, calls=[WRITE], fault=CUT_CALL), answer)
    first_id, spliced = responses_turn("http://127.0.0.1", upstream.client())
    assert ("second" in first_id, "second" in spliced.id) == (False, True)


@pytest.mark.parametrize(
    ("dialect", "model", "last_message"),
    [
        ("anthropic", BINDING, []),
        ("anthropic", BINDING, [{"role": "system", "content": "Be brief."}]),
        ("bedrock", f"us.anthropic.{BINDING}", []),
        ("bedrock", "us.meta.llama4-maverick-17b-instruct-v1:0", []),
        ("openai-chat", "Ministral-3-8B-Instruct.gguf", []),
        ("openai-responses", "gpt-5", []),
        ("gemini", "gemini-3-pro", []),
    ],
)
@pytest.mark.parametrize("text", ["", PROSE])
def test_the_strictest_models_accept_a_whole_job_with_a_fresh_guard_each_turn(
    fake, stream, dialect, model, last_message, text
):
    def cut_twice(path):
        call = {**WRITE, "args": ARGS | {"path": path}}
        return {"reasoning": THOUGHT, "text": text, "calls": [call], "fault": {**CUT_CALL, "times": 2}}

    fake.play({"turns": [cut_twice("a.txt"), cut_twice("b.txt"), {"text": "Done."}]})
    path, body = for_model(dialect, stream, model)
    key = DIALECTS[dialect].messages_key
    messages = [*DIALECTS[dialect].messages(body), *last_message]
    for _ in range(3):
        with httpx2.Client(transport=GuardTransport(QUICK), base_url=fake.base_url) as client:
            seen = read(dialect, client.post(path, json=body | {key: messages}), stream)
        messages += turn_messages(dialect, seen, decide(seen), ["ok"] * len(seen.calls))
    assert (seen.text, seen.error, len(fake.journal)) == ("Done.", None, 7)
    assert not any(entry["history_problems"] for entry in fake.journal)
    assert all("cut off" in entry["feedback"][-1] for entry in fake.journal[1:3] + fake.journal[4:6])


def test_nothing_under_a_signature_changes(dialect):
    names = "accept-encoding;host;idempotency-key"
    headers = {
        "authorization": f"AWS4-HMAC-SHA256 Credential=dummy/1/r/s/aws4_request, SignedHeaders={names}, Signature=0",
        "accept-encoding": "identity",
        "idempotency-key": "k",
    }
    upstream = cut_then_clean(dialect, True)
    path, body = sample(dialect)
    body.pop("stream_options", None)
    assert read(dialect, upstream.client(Policy(boost=2)).post(path, json=body, headers=headers)).calls
    assert upstream.bodies == [body, body]
    assert [{name: request.headers[name] for name in headers} for request in upstream.requests] == [headers] * 2
