"""What each official SDK, with its stream helper, reads from a `Wire` that a mock transport serves."""

import io
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import anthropic
import boto3
import httpx
import httpx2
import ollama
import openai
import urllib3
from botocore.awsrequest import AWSResponse
from google import genai
from openai.lib.streaming.chat import ChatCompletionStreamState

URL = "http://127.0.0.1:9"
ASKED = [{"role": "user", "content": "Hello"}]
served = []


@dataclass
class Read:
    text: str = ""
    calls: list[list[Any]] = field(default_factory=list)
    """Name, and arguments as text or as an object."""
    stop: str | None = None
    output_tokens: int | None = None


def read_with_sdk(dialect, wire):
    served[:] = [wire]
    read = Read()
    READERS[type(dialect).__name__](wire.streamed, read)
    return read


def transport(library):
    def answer(request):
        kind = [(key, value) for key, value in served[0].headers if key == "content-type"]
        return library.Response(200, headers=kind, content=iter(served[0].frames))

    return library.MockTransport(answer)


@cache
def client(kind, **settings):
    http = httpx2.Client(transport=transport(httpx2))
    return kind(base_url=URL, http_client=http, max_retries=0, **settings or {"api_key": "dummy"})


def chat(streamed, read):
    reply = client(openai.OpenAI).chat.completions.create(model="m", messages=ASKED, stream=streamed)
    if streamed:
        state = ChatCompletionStreamState()
        for chunk in reply:
            state.handle_chunk(chunk)
        reply = state.current_completion_snapshot
    read.output_tokens = reply.usage and reply.usage.completion_tokens
    for choice in reply.choices:
        message = choice.message
        read.stop, read.text = choice.finish_reason, message.content or ""
        if isinstance(read.text, list):
            read.text = "".join(block.get("text", "") for block in read.text)
        for call in message.tool_calls or []:
            inner = call.custom if call.type == "custom" else call.function
            read.calls.append([inner.name, inner.input if call.type == "custom" else inner.arguments])
        if message.function_call and message.function_call.name:
            read.calls.append([message.function_call.name, message.function_call.arguments])


def responses(streamed, read):
    api = client(openai.OpenAI).responses
    reply = None if streamed else api.create(model="m", input=ASKED)
    if streamed:
        with api.stream(model="m", input=ASKED) as events:
            numbers = []
            for event in events:
                numbers.append(event.sequence_number)
                responses_event(event, read)
                if event.type in ("response.completed", "response.incomplete"):
                    reply = event.response
                    assert event.type == f"response.{reply.status}"
        assert None in numbers or numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    if reply:
        calls = [[item.name, arguments_of(item)] for item in reply.output if item.type in CALL_ITEMS]
        # ChatGPT's backend does not repeat the output.
        if reply.output or not streamed:
            assert not streamed or (read.text, read.calls) == (reply.output_text, calls)
            read.text, read.calls = reply.output_text, calls
        read.stop = reply.incomplete_details.reason if reply.incomplete_details else reply.status
        read.output_tokens = reply.usage and reply.usage.output_tokens


CALL_ITEMS = ("function_call", "custom_tool_call")


def arguments_of(item):
    return item.arguments if item.type == "function_call" else item.input


def responses_event(event, read):
    if event.type == "response.output_text.delta":
        read.text += event.delta
    elif event.type == "response.output_text.done":
        read.text = read.text or event.text
        assert read.text.endswith(event.text)
    elif event.type == "response.output_item.added" and event.item.type in CALL_ITEMS:
        read.calls.append([event.item.name, ""])
    elif event.type in ("response.function_call_arguments.delta", "response.custom_tool_call_input.delta"):
        read.calls[-1][1] += event.delta
    elif event.type == "response.output_item.done" and event.item.type in CALL_ITEMS:
        assert [event.item.name, arguments_of(event.item)] in read.calls


def messages(streamed, read, api=None):
    api = (api or client(anthropic.Anthropic)).messages
    settings = {"model": "m", "messages": ASKED, "max_tokens": 9}
    fragments = {}
    if streamed:
        with api.stream(**settings) as events:
            for event in events:
                if event.type == "content_block_delta" and event.delta.type == "input_json_delta":
                    fragments[event.index] = fragments.get(event.index, "") + event.delta.partial_json
            reply = events.get_final_message()
    else:
        reply = api.create(**settings)
    for index, block in enumerate(reply.content):
        read.text += block.text if block.type == "text" else ""
        if block.type == "tool_use":
            read.calls.append([block.name, fragments.get(index) or block.input])
    read.stop, read.output_tokens = reply.stop_reason, reply.usage.output_tokens


def messages_on_bedrock(streamed, read):
    keys = {"aws_access_key": "dummy", "aws_secret_key": "dummy", "aws_region": "us-east-1"}
    messages(streamed, read, client(anthropic.AnthropicBedrock, **keys))


@cache
def gemini_client():
    http = httpx.Client(transport=transport(httpx))
    return genai.Client(api_key="dummy", http_options={"base_url": URL, "httpx_client": http})


def gemini(streamed, read):
    models = gemini_client().models
    settings = {"model": "m", "contents": "Hello", "config": {"automatic_function_calling": {"disable": True}}}
    for chunk in models.generate_content_stream(**settings) if streamed else [models.generate_content(**settings)]:
        for candidate in chunk.candidates or []:
            for part in (candidate.content and candidate.content.parts) or []:
                read.text += "" if part.thought else part.text or ""
                if part.function_call:
                    read.calls.append([part.function_call.name, part.function_call.args or {}])
            read.stop = candidate.finish_reason and candidate.finish_reason.value
        if usage := chunk.usage_metadata:
            read.output_tokens = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)


@cache
def bedrock_client():
    def answer(request, **_):
        raw = urllib3.HTTPResponse(io.BytesIO(b"".join(served[0].frames)), preload_content=False)
        return AWSResponse(request.url, 200, {}, raw)

    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy", "region_name": "us-east-1"}
    made = boto3.client("bedrock-runtime", endpoint_url=URL, **keys)
    made.meta.events.register("before-send", answer)
    return made


def converse(streamed, read):
    if not streamed:
        reply = bedrock_client().converse(modelId="m")
        for block in reply["output"]["message"]["content"]:
            cited = block.get("citationsContent", {}).get("content", [])
            read.text += "".join(one.get("text", "") for one in (block, *cited))
            if "toolUse" in block and block["toolUse"].get("type") != "server_tool_use":
                read.calls.append([block["toolUse"]["name"], block["toolUse"]["input"]])
        read.stop, read.output_tokens = reply["stopReason"], reply["usage"]["outputTokens"]
        return
    calls = {}
    for event in bedrock_client().converse_stream(modelId="m")["stream"]:
        ((_, payload),) = event.items()
        index, delta = payload.get("contentBlockIndex"), payload.get("delta", {})
        call = payload.get("start", {}).get("toolUse")
        if call and call.get("type") != "server_tool_use":
            calls[index] = [call["name"], ""]
        if index in calls and "toolUse" in delta:
            calls[index][1] += delta["toolUse"]["input"]
        read.text += delta.get("text", "")
        read.stop = payload.get("stopReason", read.stop)
        with suppress(KeyError):
            read.output_tokens = payload["usage"]["outputTokens"]
    read.calls = list(calls.values())


@cache
def ollama_client():
    return ollama.Client(host=URL, transport=transport(httpx))


def ollama_chat(streamed, read):
    reply = ollama_client().chat("m", ASKED, stream=streamed)
    for line in reply if streamed else [reply]:
        read.text += line.message.content or ""
        read.calls += [[call.function.name, call.function.arguments] for call in line.message.tool_calls or []]
        read.stop, read.output_tokens = line.done_reason, line.eval_count


READERS = {
    "Chat": chat,
    "Responses": responses,
    "Anthropic": messages,
    "ClaudeOnVertex": messages,
    "ClaudeOnBedrock": messages_on_bedrock,
    "Gemini": gemini,
    "Bedrock": converse,
    "Ollama": ollama_chat,
}
