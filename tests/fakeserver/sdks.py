"""The official SDKs behind one small interface: ask, see what was read, and replay it with results."""

import json
from dataclasses import dataclass, field
from typing import Any

import anthropic
import boto3
import ollama
import openai
from botocore.config import Config
from botocore.validate import validate_parameters
from google import genai
from google.genai import types as gemini

from cutproof.fakeserver.dialects.openai import chat_tool

LIMIT = 256
PROMPT = "Do the task."


@dataclass
class Read:
    """Filled in as the reply arrives, so that it holds what came before an exception."""

    text: str = ""
    calls: list[list[Any]] = field(default_factory=list)
    """Id, name, and arguments as text or as an object."""
    stop: str | None = None
    output_tokens: int | None = None
    replay: Any = None


def strictly(value):
    """The SDKs build their objects without validating them. A stop value that no client knows is one on purpose."""
    fields = value.model_dump(warnings=False, exclude_unset=True, by_alias=True)
    if "provider_interrupt" not in str(fields):
        type(value).model_validate(fields)
    return value


class Chat:
    def __init__(self, url):
        self.client = openai.OpenAI(base_url=f"{url}/v1", api_key="dummy", max_retries=0)

    def start(self):
        return [{"role": "user", "content": PROMPT}]

    def ask(self, history, tools, stream, read):
        settings = {"model": "model", "messages": history, "max_tokens": LIMIT}
        settings |= {"tools": [chat_tool(tool) for tool in tools]} if tools else {}
        if not stream:
            reply = self.client.chat.completions.create(**settings)
            if error := getattr(reply, "error", None):
                raise RuntimeError(error)
            choice = strictly(reply).choices[0]
            read.text, read.stop = choice.message.content or "", choice.finish_reason
            read.calls = [[c.id, c.function.name, c.function.arguments] for c in choice.message.tool_calls or []]
            read.output_tokens = reply.usage and reply.usage.completion_tokens
            read.replay = getattr(choice.message, "reasoning_content", None)
            return
        usage = {"include_usage": True}
        for chunk in self.client.chat.completions.create(**settings, stream=True, stream_options=usage):
            if chunk.usage:
                read.output_tokens = chunk.usage.completion_tokens
            for choice in chunk.choices and strictly(chunk).choices:
                read.text += choice.delta.content or ""
                read.stop = choice.finish_reason or read.stop
                read.replay = (read.replay or "") + (getattr(choice.delta, "reasoning_content", None) or "")
                for call in choice.delta.tool_calls or []:
                    if call.id:
                        read.calls.append([call.id, call.function.name, ""])
                    read.calls[call.index][2] += call.function.arguments

    def results(self, read):
        calls = [{"id": i, "type": "function", "function": {"name": n, "arguments": a}} for i, n, a in read.calls]
        said = {"role": "assistant", "content": read.text or None, "tool_calls": calls}
        said |= {"reasoning_content": read.replay} if read.replay else {}
        return [said, *({"role": "tool", "tool_call_id": call["id"], "content": "ok"} for call in calls)]


class Responses(Chat):
    def ask(self, history, tools, stream, read):
        offered = [{"type": "function", "name": tool.name, "parameters": tool.schema} for tool in tools]
        reply = self.client.responses.create(
            model="model", input=history, tools=offered, max_output_tokens=LIMIT, stream=stream
        )
        if stream:
            events, reply = reply, None
            for event in events:
                if event.type == "keepalive":
                    continue
                if strictly(event).type == "response.output_text.delta":
                    read.text += event.delta
                elif event.type == "response.function_call_arguments.delta":
                    read.calls[-1][2] += event.delta
                elif event.type == "response.output_item.added" and event.item.type == "function_call":
                    read.calls.append([event.item.call_id, event.item.name, ""])
                elif event.type in ("response.completed", "response.incomplete"):
                    reply = event.response
            if reply is None:
                return
        calls = [[c.call_id, c.name, c.arguments] for c in strictly(reply).output if c.type == "function_call"]
        assert not stream or (read.text, read.calls) == (reply.output_text, calls)
        read.text, read.calls, read.replay = reply.output_text, calls, reply.output
        read.stop = reply.incomplete_details.reason if reply.incomplete_details else reply.status
        read.output_tokens = reply.usage and reply.usage.output_tokens

    def results(self, read):
        return [*read.replay, *({"type": "function_call_output", "call_id": c[0], "output": "ok"} for c in read.calls)]


class Anthropic(Chat):
    def __init__(self, url):
        self.client = anthropic.Anthropic(base_url=url, api_key="dummy", max_retries=0)

    def ask(self, history, tools, stream, read):
        offered = [{"name": tool.name, "input_schema": tool.schema} for tool in tools]
        settings = {"model": "model", "messages": history, "tools": offered, "max_tokens": LIMIT}
        if stream:
            with self.client.messages.stream(**settings) as events:
                event = None
                for event in events:
                    if event.type == "content_block_start" and strictly(event).content_block.type == "tool_use":
                        read.calls.append([event.content_block.id, event.content_block.name, ""])
                    elif event.type == "content_block_delta":
                        read.text += getattr(strictly(event).delta, "text", "")
                        if event.delta.type == "input_json_delta":
                            read.calls[-1][2] += event.delta.partial_json
                    elif event.type == "message_delta":
                        strictly(event)
                if event is None:
                    return  # The helper fails an assertion of its own on a stream with no event.
                reply = events.get_final_message()
        else:
            reply = strictly(self.client.messages.create(**settings))
            read.text = "".join(block.text for block in reply.content if block.type == "text")
            read.calls = [[block.id, block.name, block.input] for block in reply.content if block.type == "tool_use"]
        read.stop, read.replay = reply.stop_reason, reply.content
        read.output_tokens = reply.usage.output_tokens if read.stop else None

    def results(self, read):
        results = [{"type": "tool_result", "tool_use_id": call[0], "content": "ok"} for call in read.calls]
        return [{"role": "assistant", "content": read.replay}, {"role": "user", "content": results}]


class Gemini:
    def __init__(self, url):
        options = gemini.HttpOptions(base_url=url, retry_options=gemini.HttpRetryOptions(attempts=1))
        self.client = genai.Client(api_key="dummy", http_options=options)

    def start(self):
        return [gemini.UserContent(PROMPT)]

    def ask(self, history, tools, stream, read):
        offered = [{"name": tool.name, "parameters_json_schema": tool.schema} for tool in tools]
        config = {"max_output_tokens": LIMIT, "tools": [{"function_declarations": offered}] if tools else None}
        config["automatic_function_calling"] = {"disable": True}
        settings = {"model": "gemini-3-pro", "contents": history, "config": config}
        models, read.replay = self.client.models, []
        for chunk in models.generate_content_stream(**settings) if stream else [models.generate_content(**settings)]:
            candidate, usage = chunk.candidates[0], chunk.usage_metadata
            for part in candidate.content.parts or []:
                read.replay.append(part)
                read.text += part.text or ""
                if call := part.function_call:
                    read.calls.append([None, call.name, call.args])
            if candidate.finish_reason:
                read.stop = candidate.finish_reason.value
                read.output_tokens = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)

    def results(self, read):
        results = [gemini.Part.from_function_response(name=call[1], response={"output": "ok"}) for call in read.calls]
        return [gemini.ModelContent(read.replay), gemini.UserContent(results)]


class Bedrock:
    def __init__(self, url):
        self.client = boto3.client(
            "bedrock-runtime",
            endpoint_url=url,
            region_name="us-east-1",
            aws_access_key_id="dummy",
            aws_secret_access_key="dummy",
            config=Config(retries={"total_max_attempts": 1}),
        )

    def start(self):
        return [{"role": "user", "content": [{"text": PROMPT}]}]

    def ask(self, history, tools, stream, read):
        specs = [{"toolSpec": {"name": tool.name, "inputSchema": {"json": tool.schema}}} for tool in tools]
        settings = {"modelId": "vendor.model-v1:0", "messages": history, "inferenceConfig": {"maxTokens": LIMIT}}
        settings |= {"toolConfig": {"tools": specs}} if tools else {}
        shape = self.client.meta.service_model.shape_for
        if not stream:
            reply = self.client.converse(**settings)
            del reply["ResponseMetadata"]
            validate_parameters(reply, shape("ConverseResponse"))
            read.replay = blocks = reply["output"]["message"]["content"]
            read.text = "".join(block.get("text", "") for block in blocks)
            read.calls = [[u["toolUseId"], u["name"], u["input"]] for b in blocks if (u := b.get("toolUse"))]
            read.stop, read.output_tokens = reply["stopReason"], reply["usage"]["outputTokens"]
            return
        thinking = {"text": "", "signature": ""}
        for event in self.client.converse_stream(**settings)["stream"]:
            validate_parameters(event, shape("ConverseStreamOutput"))
            ((kind, payload),) = event.items()
            if kind == "contentBlockStart":
                read.calls.append([payload["start"]["toolUse"]["toolUseId"], payload["start"]["toolUse"]["name"], ""])
            elif kind == "contentBlockDelta":
                delta = payload["delta"]
                read.text += delta.get("text", "")
                thinking = {
                    key: text + delta.get("reasoningContent", {}).get(key, "") for key, text in thinking.items()
                }
                if "toolUse" in delta:
                    read.calls[-1][2] += delta["toolUse"]["input"]
            elif kind == "messageStop":
                read.stop = payload["stopReason"]
            elif kind == "metadata":
                read.output_tokens = payload["usage"]["outputTokens"]
        read.replay = [{"reasoningContent": {"reasoningText": thinking}}] if thinking["text"] else []

    def results(self, read):
        said = [block for block in read.replay if "reasoningContent" in block] + [{"text": read.text}] * bool(read.text)
        for call_id, name, arguments in read.calls:
            value = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
            said.append({"toolUse": {"toolUseId": call_id, "name": name, "input": value}})
        results = [{"toolResult": {"toolUseId": call[0], "content": [{"text": "ok"}]}} for call in read.calls]
        return [{"role": "assistant", "content": said}, {"role": "user", "content": results}]


class Ollama(Chat):
    def __init__(self, url):
        self.client = ollama.Client(host=url)

    def ask(self, history, tools, stream, read):
        offered = [chat_tool(tool) for tool in tools]
        reply = self.client.chat("model", history, tools=offered, stream=stream, options={"num_predict": LIMIT})
        for line in reply if stream else [reply]:
            read.text += line.message.content
            read.calls += [[None, c.function.name, c.function.arguments] for c in line.message.tool_calls or []]
            read.stop, read.output_tokens = line.done_reason, line.eval_count

    def results(self, read):
        calls = [{"function": {"name": name, "arguments": arguments}} for _, name, arguments in read.calls]
        said = {"role": "assistant", "content": read.text, "tool_calls": calls}
        return [said, *({"role": "tool", "content": "ok"} for _ in calls)]


SDKS = {
    "openai-chat": Chat,
    "openai-responses": Responses,
    "anthropic": Anthropic,
    "gemini": Gemini,
    "bedrock": Bedrock,
    "ollama": Ollama,
}
