"""What each API rejects, in its own words, and what it remembers."""

import json

import pytest

from cutproof.fakeserver.dialects import DIALECTS
from cutproof.fakeserver.dialects.common.frames import signature
from cutproof.fakeserver.scripted.fake_llm import Playback
from cutproof.scenarios.loader import find_scenario
from tests.fakeserver.histories import HISTORY_KEY, MORE_SETTINGS, assistant, call, result, user
from tests.fakeserver.wires import ask, post, sample

CHAT, RESPONSES, ANTHROPIC, GEMINI, BEDROCK, OLLAMA = DIALECTS
SIGNED = {"type": "thinking", "thinking": "Hm.", "signature": signature("Hm.")}
TEXT = {"type": "text", "text": "Here"}
REASONING = {"type": "reasoning", "id": "rs_1", "summary": []}


def send(dialect, *history, scenario="control/clean-call", **changes):
    fake = Playback(scenario)
    status, body = ask(fake, dialect, **{HISTORY_KEY[dialect]: [user(dialect), *history]} | changes)
    return status, body, fake.journal[-1]


@pytest.mark.parametrize(
    ("dialect", "history", "words"),
    [
        (CHAT, [call(CHAT), user(CHAT)], "must be followed by tool messages responding to each 'tool_call_id'"),
        (CHAT, [call(CHAT), {"role": "assistant", "content": "So."}, result(CHAT)], "must be followed by tool"),
        (CHAT, [result(CHAT)], "preceeding message with 'tool_calls'"),
        (CHAT, [result(CHAT)], "messages.[1].role"),
        (RESPONSES, [call(RESPONSES)], "No tool output found for function call c1"),
        (RESPONSES, [result(RESPONSES)], "No tool call found for function call output with call_id c1"),
        (RESPONSES, [REASONING, user(RESPONSES)], "was provided without its required following item"),
        (ANTHROPIC, [call(ANTHROPIC), user(ANTHROPIC)], "messages.1: `tool_use` ids were found without `tool_result`"),
        (ANTHROPIC, [result(ANTHROPIC)], "unexpected `tool_use_id` found in `tool_result` blocks"),
        (ANTHROPIC, [assistant(), user(ANTHROPIC)], "all messages must have non-empty content"),
        (ANTHROPIC, [assistant({**TEXT, "text": ""}), user(ANTHROPIC)], "text content blocks must be non-empty"),
        (ANTHROPIC, [assistant({**TEXT, "text": " "}), user(ANTHROPIC)], "must contain non-whitespace text"),
        (ANTHROPIC, [assistant({**SIGNED, "signature": ""}, TEXT), user(ANTHROPIC)], "Invalid `signature`"),
        (ANTHROPIC, [assistant(SIGNED), user(ANTHROPIC)], "final block in an assistant message cannot be `thinking`"),
        (ANTHROPIC, [assistant({**TEXT, "text": "Here "})], "cannot end with trailing whitespace"),
        (ANTHROPIC, [assistant({"type": "tool_use", "id": "c1", "input": "{"}), result(ANTHROPIC)], "tool_use.input"),
        (GEMINI, [call(GEMINI), user(GEMINI)], "number of function response parts is equal to"),
        (GEMINI, [result(GEMINI)], "function response turn comes immediately after a function call turn"),
        (BEDROCK, [call(BEDROCK), user(BEDROCK)], "Expected toolResult blocks at messages.2.content"),
        (BEDROCK, [result(BEDROCK)], "exceeds the number of toolUse blocks of previous turn"),
        (BEDROCK, [assistant(), user(BEDROCK)], "at messages.1 is empty"),
        (BEDROCK, [assistant({"text": " "}), user(BEDROCK)], "at messages.1.content.0 is blank"),
        (
            BEDROCK,
            [assistant({"reasoningContent": {"reasoningText": {"text": "Hm."}}}), user(BEDROCK)],
            "The model returned the following errors:",
        ),
    ],
)
def test_an_illegal_history_is_rejected(dialect, history, words):
    status, body, _ = send(dialect, *history)
    assert status == 400
    assert words in json.dumps(body)


@pytest.mark.parametrize(
    ("dialect", "history"),
    [
        (CHAT, [{"role": "assistant", "content": ""}, user(CHAT)]),
        (CHAT, [call(CHAT, '{"pa'), result(CHAT)]),
        (RESPONSES, [call(RESPONSES, '{"pa'), result(RESPONSES)]),
        (ANTHROPIC, [assistant(TEXT)]),
        (GEMINI, [{"role": "model"}, user(GEMINI)]),
        (OLLAMA, [call(OLLAMA), user(OLLAMA)]),
    ],
)
def test_what_no_source_shows_rejected_is_accepted_and_noted(dialect, history):
    status, _, entry = send(dialect, *history)
    assert (status, len(entry["history_problems"])) == (200, 1)


@pytest.mark.parametrize(("model", "status"), [("claude-sonnet-4-5-20250929", 200), ("claude-opus-4-6", 400)])
def test_only_newer_claude_models_reject_a_prefill(model, status):
    assert send(ANTHROPIC, assistant(TEXT), model=model)[0] == status


def test_gemini_3_wants_its_signature_back():
    path, body = sample(GEMINI)
    body["contents"] += [call(GEMINI), result(GEMINI)]
    assert b"missing a thought_signature" in post(Playback(), path.replace("/model:", "/gemini-3:"), body).frames[0]


def test_minimax_rejects_broken_arguments_in_its_own_envelope():
    status, body, _ = send(CHAT, call(CHAT, '{"pa'), result(CHAT), scenario="limit/minimax-history")
    assert (status, body["type"], body["error"]["type"]) == (400, "error", "bad_request_error")
    assert "invalid function arguments json string (2013)" in body["error"]["message"]


@pytest.mark.parametrize(
    ("dialect", "vendor", "raised_limit", "words"),
    [
        (CHAT, None, "too_large", "max_tokens is too large: 512. This model supports at most 256 completion tokens"),
        (CHAT, None, "overflows", "maximum context length is 1256 tokens"),
        (CHAT, "deepseek", "too_large", "valid range of max_tokens is [1, 256]"),
        (CHAT, "openrouter", "overflows", "This endpoint's maximum context length is 1256"),
        (CHAT, "vllm", "too_large", "cannot be greater than"),
        (RESPONSES, None, "overflows", "exceeds the context window"),
        (ANTHROPIC, None, "too_large", "max_tokens: 512 > 256, which is the maximum allowed"),
        (ANTHROPIC, None, "overflows", "input length and `max_tokens` exceed context limit"),
        (GEMINI, None, "too_large", "supported range is from 1 (inclusive) to 257 (exclusive)"),
        (GEMINI, None, "overflows", "input token count (1512) exceeds the maximum"),
        (BEDROCK, None, "too_large", "exceeds the model limit of 256"),
        (BEDROCK, None, "overflows", "Input is too long for requested model"),
        (OLLAMA, None, "overflows", "the prompt is longer than the context length"),
    ],
)
def test_a_raised_limit_is_rejected(dialect, vendor, raised_limit, words):
    fake = Playback({"turns": find_scenario("limit/forever").turns, "vendor": vendor, "raised_limit": raised_limit})
    wires = [post(fake, *sample(dialect, limit=limit)) for limit in (256, 512, 256)]
    assert [wire.status for wire in wires] == [200, 400, 200]
    assert words.encode() in wires[1].frames[0]


@pytest.mark.parametrize(
    ("dialect", "changes", "words"),
    [
        (RESPONSES, {"max_output_tokens": 15, "model": "gpt-5"}, "integer below minimum value"),
        (RESPONSES, {"input": [{"type": "compaction_trigger"}, user(RESPONSES)]}, "must be the last"),
        (ANTHROPIC, {"max_tokens": None}, "max_tokens: Field required"),
        (ANTHROPIC, {"thinking": {"budget_tokens": 1023}}, "1024"),
        (ANTHROPIC, {"thinking": {"budget_tokens": 1024}, "tools": []}, "must be greater than"),
        (BEDROCK, {"inferenceConfig": {"maxTokens": 0}}, "maxTokens"),
        (RESPONSES, {"previous_response_id": "resp_gone"}, "previous_response_not_found"),
        (RESPONSES, {"previous_response_id": "resp_1", "conversation": "conv_1"}, "cannot be used with"),
    ],
)
def test_a_setting_out_of_range_is_rejected(dialect, changes, words):
    status, body, _ = send(dialect, **changes)
    assert status == 400
    assert words in json.dumps(body)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_settings_are_read(dialect):
    path, body = sample(dialect)
    request = DIALECTS[dialect].read(path, body | MORE_SETTINGS[dialect], {})
    assert (request.limit, request.temperature, request.effort) == (256, 0.5, "1024" if dialect == BEDROCK else "low")


def test_only_the_faulty_reply_shows_a_full_window_and_a_clamped_limit_is_no_ping():
    fake = Playback("context/window-full")
    assert ask(fake, CHAT, max_tokens=1)[1]["choices"][0]["message"]["content"] == "OK"
    _, first = ask(fake, CHAT)
    said = first["choices"][0]["message"]
    history = [user(CHAT), said, result(CHAT, said["tool_calls"][0]["id"])]
    _, second = ask(fake, CHAT, messages=history, max_tokens=1)
    assert [entry["kind"] for entry in fake.journal] == ["side", "main", "main"]
    assert first["usage"]["prompt_tokens"] < 1000 < second["usage"]["prompt_tokens"] == 199000


@pytest.mark.parametrize("link", ["previous_response_id", "conversation", "item_reference"])
def test_responses_continue_from_server_side_state(link):
    fake = Playback("control/reasoning-then-call")
    changes = {"conversation": "conv_1"} if link == "conversation" else {}
    _, first = ask(fake, RESPONSES, **changes)
    history = [result(RESPONSES, first["output"][1]["call_id"])]
    if link == "previous_response_id":
        changes = {link: first["id"]}
    elif link == "item_reference":
        history[:0] = [user(RESPONSES), *({"type": link, "id": item["id"]} for item in first["output"])]
    assert ask(fake, RESPONSES, input=history, **changes)[1]["output"][0]["content"][0]["text"] == "Done."


def test_a_replayed_response_must_keep_its_reasoning():
    fake = Playback("control/reasoning-then-call")
    reasoning, made = ask(fake, RESPONSES)[1]["output"]
    rest = [made, result(RESPONSES, made["call_id"])]
    assert "required 'reasoning' item" in ask(fake, RESPONSES, input=[user(RESPONSES), *rest])[1]["error"]["message"]
    assert ask(fake, RESPONSES, input=[user(RESPONSES), reasoning, *rest], store=False)[0] == 404


def test_an_anthropic_thread_remembers_history_and_tools():
    fake = Playback()
    _, first = ask(fake, ANTHROPIC, thread={"type": "create"})
    thread = {"type": "continue", "previous_message_id": first["id"]}
    _, second = ask(fake, ANTHROPIC, thread=thread, tools=[], messages=[result(ANTHROPIC, first["content"][0]["id"])])
    assert second["content"] == [{"type": "text", "text": "Done."}]


def test_blank_text_beside_a_call_and_a_stored_prompt_are_accepted():
    said = call(ANTHROPIC)
    said["content"].insert(0, {"type": "text", "text": " "})
    answer = result(ANTHROPIC, said["content"][1]["id"])
    assert send(ANTHROPIC, messages=[user(ANTHROPIC), said, answer])[0] == 200
    assert send(RESPONSES, prompt={"id": "pmpt_1"}, input=None, model=None)[0] == 200
