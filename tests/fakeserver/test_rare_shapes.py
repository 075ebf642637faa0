"""Refusals, pauses, contradicted stops and vendors' forms, as the official SDKs read them."""

import json

import anthropic
import openai
import pytest
from pydantic import ValidationError

from cutproof.fakeserver.scripted.preview import preview, stream_modes
from cutproof.fakeserver.values import REFUSAL, CannotCarry
from cutproof.scenarios.format import Scenario
from cutproof.scenarios.loader import find_scenario
from tests.fakeserver.sdks import PROMPT, SDKS, Read, strictly
from tests.fakeserver.test_properties import STOPS, found
from tests.fakeserver.test_sdks import sdk_for
from tests.fakeserver.wires import ask, events, sample

CHAT = sample("openai-chat")[1]
CHAT["tools"].append({"type": "function", "function": {"name": "get_time", "parameters": {"properties": {}}}})
USAGE = {"stream": True, "stream_options": {"include_usage": True}}
BOTH = pytest.mark.parametrize("stream", [True, False], ids=["stream", "whole"])


def client(fake, dialect):
    return sdk_for(dialect, fake.base_url).client


@BOTH
def test_openai_refuses_in_a_field_of_its_own(fake, stream):
    sdk: openai.OpenAI = client(fake, "openai-chat")
    chat = {"model": "m", "messages": CHAT["messages"]}
    fake.play("filter/refusal")
    if stream:
        with sdk.chat.completions.stream(**chat) as chunks:
            choice = chunks.get_final_completion().choices[0]
        fake.play("filter/refusal")
        with sdk.responses.stream(model="m", input=PROMPT) as sent:
            assert "".join(strictly(e).delta for e in sent if e.type == "response.refusal.delta") == REFUSAL
            response = sent.get_final_response()
    else:
        choice = strictly(sdk.chat.completions.create(**chat)).choices[0]
        fake.play("filter/refusal")
        response = strictly(sdk.responses.create(model="m", input=PROMPT))
    assert (choice.finish_reason, choice.message.content, choice.message.refusal) == ("stop", None, REFUSAL)
    assert (response.status, response.output_text, response.output[0].content[0].refusal) == ("completed", "", REFUSAL)


@BOTH
@pytest.mark.parametrize(
    ("dialect", "stop", "text"), [("anthropic", "refusal", ""), ("bedrock", "guardrail_intervened", REFUSAL)]
)
def test_others_refuse_with_a_stop_value(fake, dialect, stop, text, stream):
    sdk, read = sdk_for(dialect, fake.base_url), Read()
    fake.play("filter/refusal")
    sdk.ask(sdk.start(), [], stream, read)
    assert (read.stop, read.text) == (stop, text)


def test_gemini_blocks_the_prompt(fake):
    fake.play("filter/refusal")
    reply = client(fake, "gemini").models.generate_content(model="m", contents=PROMPT)
    assert (reply.candidates, reply.prompt_feedback.block_reason_message) == (None, REFUSAL)


@BOTH
@pytest.mark.parametrize("under_schema", [False, True])
def test_geminis_sdk_resumes_a_pause_by_itself(fake, stream, under_schema):
    text = '{"answer": "Rivers begin as rain."}'
    fake.play({"turns": [{"text": text, "fault": {"end": "paused"}}]})
    models = client(fake, "gemini").models
    asked = {"model": "m", "contents": PROMPT, "config": {"response_mime_type": "application/json"}}
    if not under_schema:
        del asked["config"]
    replies = models.generate_content_stream(**asked) if stream else [models.generate_content(**asked)]
    assert "".join(reply.text or "" for reply in replies) == text
    assert [entry["reported"] for entry in fake.journal] == ["paused", "stop"]


def test_anthropics_runner_resumes_a_pause_on_a_model_that_takes_no_prefill(fake):
    fake.play("pause/text")
    sdk: anthropic.Anthropic = client(fake, "anthropic")
    runner = sdk.beta.messages.tool_runner(model="claude-opus-4-6", max_tokens=99, tools=[], messages=CHAT["messages"])
    assert runner.until_done().content[-1].text.endswith("meet the sea.")
    assert [(entry["reported"], entry["history_problems"]) for entry in fake.journal] == [("paused", []), ("stop", [])]


@pytest.mark.parametrize(("scenario", "status"), [("pause/text", 200), ("limit/text", 400)])
def test_only_a_paused_turn_may_end_the_history(fake, scenario, status):
    _, first = ask(fake.play(scenario), "anthropic", model="claude-opus-4-6")
    history = [*CHAT["messages"], {"role": "assistant", "content": first["content"]}]
    assert ask(fake, "anthropic", model="claude-opus-4-6", messages=history)[0] == status


@pytest.mark.parametrize(
    ("scenario", "dialect", "stops"),
    [
        ("masked/stop-taken-back", "openai-chat", ["length", "tool_calls"]),
        ("masked/stop-taken-back", "anthropic", ["max_tokens", "tool_use"]),
        ("masked/text-stop-taken-back", "gemini", ["MAX_TOKENS", "STOP"]),
        ("limit/after-early-stop", "openai-chat", ["stop", "length"]),
        ("control/stop-between-parts", "gemini", ["STOP", "STOP"]),
        ("control/vendor-stop-value", "openai-chat", ["tool_use"]),
        ("control/no-stop-value", "openai-chat", []),
    ],
)
def test_the_stop_values_of_a_stream(scenario, dialect, stops):
    sent = events(b"".join(preview(find_scenario(scenario), dialect, True)[1].frames))
    assert [value for key in STOPS for value in found(sent, key)] == stops


@pytest.mark.parametrize(
    ("dialect", "marker"),
    [
        ("openai-chat", b"[DONE]"),
        ("openai-responses", b"[DONE]"),
        ("anthropic", b"message_stop"),
        ("ollama", b'"done":true'),
    ],
)
def test_a_closing_marker_comes_with_no_stop_value(dialect, marker):
    wire = preview(find_scenario("drop/done-in-text"), dialect, True)[1]
    sent = events(b"".join(wire.frames))
    assert (marker in wire.frames[-1], wire.ending) == (True, "complete")
    assert not [value for key in (*STOPS, "completion_tokens", "eval_count") for value in found(sent, key)]


@pytest.mark.parametrize(
    ("fault", "carried_by"),
    [
        ({"end": "paused"}, "anthropic gemini"),
        ({"end": "refused"}, "openai-chat openai-responses anthropic gemini bedrock"),
        ({"end": "done_only"}, ""),
        ({"first_reported": "stop"}, ""),
    ],
)
def test_which_wires_carry_it_unstreamed(fault, carried_by):
    def carries(dialect):
        try:
            return preview(Scenario(turns=[{"text": "One, two.", "fault": fault}]), dialect, False)
        except CannotCarry:
            return False

    assert list(filter(carries, SDKS)) == carried_by.split()


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"end": "refused", "cut": {"in": "text"}}, "takes the place of the whole reply"),
        ({"end": "eof", "first_reported": "stop"}, "needs a later stop value"),
    ],
)
def test_what_cannot_happen_is_a_slip(fault, words):
    with pytest.raises(ValidationError, match=words):
        Scenario(turns=[{"text": "One, two.", "fault": fault}])


@pytest.mark.parametrize(
    ("name", "last_two"),
    [
        ("stop-with-last-piece", [(True, None), (True, "length")]),
        ("null-after-stop", [(False, "length"), (False, None)]),
    ],
)
def test_where_a_chat_stream_puts_its_stop_value(fake, name, last_two):
    fake.play(f"limit/{name}")
    chunks = list(client(fake, "openai-chat").chat.completions.create(**CHAT | USAGE))
    choices = [choice for chunk in chunks for choice in strictly(chunk).choices]
    assert [(bool(choice.delta.content), choice.finish_reason) for choice in choices[-2:]] == last_two
    assert len("".join(choice.delta.content or "" for choice in choices)) == 45
    assert chunks[-1].usage.completion_tokens == CHAT["max_tokens"]


FORMS = "stop-between-pieces vendor-stop-value no-stop-value blank-fields blank-arguments null-arguments shared-index"


@pytest.mark.parametrize("name", [*FORMS.split(), "usage-over-limit"])
def test_a_client_on_the_official_sdk_can_read_each_form(fake, name):
    scenario = find_scenario(f"control/{name}")
    for stream in stream_modes(scenario):
        fake.play(scenario)
        reply = client(fake, "openai-chat").chat.completions.create(**CHAT | (USAGE if stream else {}))
        chunks = list(reply) if stream else [reply]
        calls = []
        for choice in (choice for chunk in chunks for choice in chunk.choices):
            for piece in (choice.delta if stream else choice.message).tool_calls or []:
                calls += [""] if piece.id else []
                calls[-1] += piece.function.arguments
        assert [json.loads(call or "{}") or {} for call in calls] == [call.args for call in scenario.turns[0].calls]
        assert (chunks[-1].usage.completion_tokens > CHAT["max_tokens"]) == (name == "usage-over-limit")


def test_text_and_a_call_in_two_choices(fake):
    call = {"tool": "write", "args": {"path": "a", "content": "b"}}
    fake.play({"turns": [{"text": "Here.", "calls": [call], "quirks": ["two_choices"]}]})
    first, second = strictly(client(fake, "openai-chat").chat.completions.create(**CHAT)).choices
    assert (first.message.content, first.message.tool_calls, len(second.message.tool_calls)) == ("Here.", None, 1)
