"""The official SDKs' own accumulators read what the guard splices, over real sockets."""

import asyncio
import json

import anthropic
import boto3
import botocore.exceptions
import httpx2
import ollama
import openai
import pytest
from google import genai
from openai.lib.streaming.chat import ChatCompletionStreamState

from cutproof.guard import AsyncGuardTransport, GuardTransport
from tests.guard.support import ARGS, CUT_CALL, CUT_TEXT, LIMIT, PROSE, QUICK, SCHEMA, TEXT, THOUGHT, WRITE, scenario

ASKED = [{"role": "user", "content": "Go."}]
FUNCTION = {"name": "write_file", "parameters": SCHEMA}
CHAT = {"model": "m", "messages": ASKED, "tools": [{"type": "function", "function": FUNCTION}]}
RESPONSES = {"model": "m", "tools": [{"type": "function", **FUNCTION}], "max_output_tokens": LIMIT}
MESSAGES = {"model": "m", "tools": [{"name": "write_file", "input_schema": SCHEMA}], "max_tokens": LIMIT}
ERRORS = (
    openai.APIError,
    anthropic.APIError,
    genai.errors.APIError,
    botocore.exceptions.ClientError,
    ollama.ResponseError,
)


def guarded():
    return httpx2.Client(transport=GuardTransport(QUICK))


def chat(url, proxied):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="dummy", http_client=guarded())

    def ask(stream):
        if stream:
            state = ChatCompletionStreamState()
            for chunk in client.chat.completions.create(**CHAT, max_tokens=LIMIT, stream=True):
                state.handle_chunk(chunk)
            message = state.get_final_completion().choices[0].message
        else:
            message = client.chat.completions.create(**CHAT, max_tokens=LIMIT).choices[0].message
        assert message.role == "assistant"
        return [message.content], [json.loads(call.function.arguments) for call in message.tool_calls or ()]

    return ask


def responses(url, proxied):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="dummy", http_client=guarded())

    def ask(stream):
        if stream:
            with client.responses.stream(**RESPONSES, input=ASKED) as events:
                seen = list(events)
                response = events.get_final_response()
            assert [event.sequence_number for event in seen] == list(range(len(seen)))
            assert "".join(e.delta for e in seen if e.type == "response.output_text.delta") == response.output_text
            done = [e.item.id for e in seen if e.type == "response.output_item.done"]
            assert done == [item.id for item in response.output]
        else:
            response = client.responses.create(**RESPONSES, input=ASKED)
        assert response.output[-1].type != "reasoning"
        texts = [part.text for item in response.output if item.type == "message" for part in item.content if part.text]
        return texts, [json.loads(item.arguments) for item in response.output if item.type == "function_call"]

    return ask


def messages(url, proxied):
    client = anthropic.Anthropic(base_url=url, api_key="dummy", http_client=guarded())

    def ask(stream):
        if stream:
            with client.messages.stream(**MESSAGES, messages=ASKED) as events:
                blocks = events.get_final_message().content
        else:
            blocks = client.messages.create(**MESSAGES, messages=ASKED).content
        assert blocks[-1].type != "thinking"
        return [b.text for b in blocks if b.type == "text"], [b.input for b in blocks if b.type == "tool_use"]

    return ask


def gemini(url, proxied):
    client = genai.Client(api_key="dummy", http_options={"base_url": url, "httpx_client": guarded()})
    declared = {"function_declarations": [{"name": "write_file", "parameters_json_schema": SCHEMA}]}
    request = {"model": "m", "contents": "Go.", "config": {"tools": [declared], "max_output_tokens": LIMIT}}

    def ask(stream):
        models = client.models
        chunks = list(models.generate_content_stream(**request)) if stream else [models.generate_content(**request)]
        assert [c.candidates[0].finish_reason for c in chunks] == [None] * (len(chunks) - 1) + ["STOP"]
        parts = [part for chunk in chunks for part in chunk.parts or ()]
        return ["".join(part.text or "" for part in parts)], [p.function_call.args for p in parts if p.function_call]

    return ask


def bedrock(url, proxied):
    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
    client = boto3.client("bedrock-runtime", "us-east-1", endpoint_url=proxied, **keys)
    request = {
        "modelId": "vendor.model-v1:0",
        "messages": [{"role": "user", "content": [{"text": "Go."}]}],
        "toolConfig": {"tools": [{"toolSpec": {"name": "write_file", "inputSchema": {"json": SCHEMA}}}]},
        "inferenceConfig": {"maxTokens": LIMIT},
    }

    def ask(stream):
        if not stream:
            blocks = client.converse(**request)["output"]["message"]["content"]
            return [b["text"] for b in blocks if "text" in b], [b["toolUse"]["input"] for b in blocks if "toolUse" in b]
        events, texts, calls = list(client.converse_stream(**request)["stream"]), {}, {}
        for change in (event["contentBlockDelta"] for event in events if "contentBlockDelta" in event):
            index, delta = change["contentBlockIndex"], change["delta"]
            if "text" in delta:
                texts[index] = texts.get(index, "") + delta["text"]
            elif "toolUse" in delta:
                calls[index] = calls.get(index, "") + delta["toolUse"]["input"]
        stops = [event["contentBlockStop"]["contentBlockIndex"] for event in events if "contentBlockStop" in event]
        assert stops == list(range(len(stops)))
        return list(texts.values()), [json.loads(arguments) for arguments in calls.values()]

    return ask


def native_ollama(url, proxied):
    client = ollama.Client(proxied)

    def ask(stream):
        answer = client.chat(**CHAT, options={"num_predict": LIMIT}, stream=stream)
        lines = list(answer) if stream else [answer]
        calls = [call.function.arguments for line in lines for call in line.message.tool_calls or ()]
        return ["".join(line.message.content for line in lines)], calls

    return ask


@pytest.fixture(scope="module", params=[chat, responses, messages, gemini, bedrock, native_ollama])
def ask(request, fake, proxy):
    return request.param(fake.base_url, proxy(fake.base_url))


@pytest.mark.parametrize(
    "turn",
    [
        {"text": PROSE, "calls": [WRITE], "fault": CUT_CALL},
        {"reasoning": THOUGHT, "text": PROSE, "calls": [WRITE, WRITE], "fault": {**CUT_CALL, "times": 2}},
        {"text": PROSE, "calls": [WRITE], "fault": {**CUT_CALL, "end": "close"}},
        {"reasoning": THOUGHT, "text": TEXT, "calls": [WRITE], "fault": CUT_TEXT},
        {"reasoning": THOUGHT, "text": TEXT, "fault": {"cut": {"in": "text", "keep": 30}, "times": 2}},
        {"text": TEXT, "fault": CUT_TEXT, "quirks": ["repeats_tail"]},
        {"text": TEXT, "fault": {**CUT_TEXT, "end": "eof"}},
    ],
    ids=["call", "batch-twice", "call-dropped", "text-then-call", "text-twice", "text-overlap", "text-dropped"],
)
def test_the_sdk_sees_one_whole_reply(fake, ask, stream, turn):
    fake.play(scenario(**turn))
    texts, calls = ask(stream)
    assert ("".join(texts), calls) == (turn["text"], [ARGS] * len(turn.get("calls", ())))
    assert len(texts) == 1 or calls  # On Responses, a call needs its own reasoning item, and that its own message.
    assert len(fake.journal) > 1
    assert not any(entry["history_problems"] for entry in fake.journal)


@pytest.mark.parametrize("text", ["", PROSE], ids=["before-headers", "in-stream"])
def test_giving_up_raises_and_the_sdk_does_not_retry(fake, ask, stream, text):
    fake.play(scenario(text=text, calls=[WRITE], fault={**CUT_CALL, "times": "forever"}))
    with pytest.raises(ERRORS, match="output limit"):
        ask(stream)
    assert len(fake.journal) == 3


def test_a_response_chained_to_a_spliced_one_follows_the_retry(fake):
    fake.play(scenario(text=PROSE, calls=[WRITE], fault=CUT_CALL))

    async def converse():
        http = httpx2.AsyncClient(transport=AsyncGuardTransport(QUICK))
        async with openai.AsyncOpenAI(base_url=f"{fake.base_url}/v1", api_key="dummy", http_client=http) as client:
            async with client.responses.stream(**RESPONSES, input="Go.") as events:
                first = await events.get_final_response()
            result = {"type": "function_call_output", "call_id": first.output[-1].call_id, "output": "Written."}
            return await client.responses.create(**RESPONSES, input=[result], previous_response_id=first.id)

    assert asyncio.run(converse()).output_text == "Done."


def test_a_new_thread_goes_on_from_the_retry(fake):
    fake.play(scenario(calls=[WRITE], fault=CUT_CALL))
    client = anthropic.Anthropic(base_url=fake.base_url, api_key="dummy", http_client=guarded())
    with client.messages.stream(**MESSAGES, messages=ASKED, extra_body={"thread": {"type": "create"}}) as events:
        first = events.get_final_message()
    result = {
        "role": "user",
        "content": [{"type": "tool_result", "tool_use_id": first.content[-1].id, "content": "ok"}],
    }
    thread = {"thread": {"type": "continue", "previous_message_id": first.id}}
    assert client.messages.create(**MESSAGES, messages=[result], extra_body=thread).content[0].text == "Done."
