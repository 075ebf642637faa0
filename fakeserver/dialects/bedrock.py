"""Bedrock Converse and ConverseStream."""

import re
import struct
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any
from zlib import crc32

from pydantic_core import from_json, to_json

from cutproof.fakeserver.dialects.base import Dialect, Frames, Json, LimitError, as_tool_use, stays_open
from cutproof.fakeserver.dialects.common import claude, history
from cutproof.fakeserver.dialects.common.fields import (
    limit,
    need,
    number,
    objects,
    section,
    some_objects,
    stop_sequences,
    text_of,
    word,
)
from cutproof.fakeserver.dialects.common.frames import Section, sections
from cutproof.fakeserver.dialects.common.memory import Memory
from cutproof.fakeserver.values import HistoryProblem, Message, PastCall, Rejection, Reply, Request, Tool
from cutproof.scenarios.jsontext import compact_json

STOP_REASON = {
    "stop": "end_turn",
    "tool_calls": "tool_use",
    "output_limit": "max_tokens",
    "context_full": "model_context_window_exceeded",
    "filtered": "content_filtered",
    "malformed": "malformed_tool_use",
    "unknown": "provider_interrupt",
}
ERROR_TYPE = {
    404: "ResourceNotFoundException",
    424: "ModelErrorException",
    429: "ThrottlingException",
    500: "InternalServerException",
    503: "ServiceUnavailableException",
}
_ROUTE = re.compile(r"/model/(.+)/(converse|converse-stream)$")
_WANTS_RESULTS_ALONE = re.compile(r"\b(meta\.llama|mistral\.pixtral|writer\.palmyra)")
LIMIT_ERRORS = {
    "limit_too_large": LimitError("The maximum tokens you requested exceeds the model limit of {allowed}."),
    "context_full": LimitError("Input is too long for requested model."),
}


class Bedrock(Dialect):
    name = "bedrock"
    stream_type = "application/vnd.amazon.eventstream"
    cut_as_error = (424, "Model produced invalid sequence as part of ToolUse.")
    rare_ends = frozenset({"refused"})
    id_prefixes = ("", "tooluse_")
    limit_errors = LIMIT_ERRORS

    def serves(self, path: str) -> bool:
        return bool(_ROUTE.search(path))

    def read(self, path: str, body: Json, memory: Memory) -> Request:
        model, method = _ROUTE.findall(path)[0]
        system = text_of(objects(body, "system"))
        messages = [Message("system", system)] if system else []
        for position, message in enumerate(some_objects(body, "messages")):
            messages += _read_message(message, position)
        config = section(body, "inferenceConfig")
        tool_config = section(body, "toolConfig")
        specs = [section(tool, "toolSpec") for tool in objects(tool_config, "tools") if "toolSpec" in tool]
        choice = section(tool_config, "toolChoice")
        budget = section(section(body, "additionalModelRequestFields"), "thinking").get("budget_tokens")
        return Request(
            self.name,
            model,
            method != "converse",
            messages,
            [Tool(word(s, "name"), section(section(s, "inputSchema"), "json"), word(s, "description")) for s in specs],
            limit=limit(config, "maxTokens"),
            temperature=number(config, "temperature"),
            stop=stop_sequences(config, "stopSequences"),
            effort=str(budget) if budget else None,
            tool_choice=word(section(choice, "tool"), "name") or ("required" if "any" in choice else "auto"),
            answer_schema=_read_answer_schema(section(section(body, "outputConfig"), "textFormat")),
            body=body,
        )

    def check_history(self, request: Request, memory: Memory) -> list[HistoryProblem]:
        problems = history.pairing(
            request.messages,
            "Expected toolResult blocks at messages.{next}.content for the following Ids: {ids}",
            "The number of toolResult blocks at messages.{position}.content exceeds the number of toolUse blocks of "
            "previous turn.",
            due="next_turn",
        )
        problems += _block_problems(request, memory)
        problems += _mixed_turns(request)
        return problems + claude.prefill_problems(request)

    def envelope(self, status: int, message: str, param: str | None = None, code: str | None = None) -> Json:
        return {"message": message}

    def error_headers(self, status: int) -> list[tuple[str, str]]:
        otherwise = ERROR_TYPE[500] if status >= 500 else "ValidationException"
        return [("x-amzn-errortype", ERROR_TYPE.get(status, otherwise))]

    def fit(self, request: Request, reply: Reply) -> Reply:
        if reply.native or reply.vendor:
            raise self.refuse("another vendor's fields")
        return as_tool_use(self, request, self.with_ids(reply))

    def whole(self, request: Request, reply: Reply) -> Json:
        message = {"role": "assistant", "content": [_block(request, reply, part) for part in sections(reply)]}
        return {"output": {"message": message}, "stopReason": _stop_reason(reply), **_metadata(reply)}

    def stream(self, request: Request, reply: Reply) -> Frames:
        yield _event("messageStart", role="assistant")
        for index, part in enumerate(sections(reply)):

            def delta(index: int = index, **value: Any) -> bytes:
                return _event("contentBlockDelta", contentBlockIndex=index, delta=value)

            if call := part.call:
                start = {"toolUse": {"toolUseId": call.id, "name": call.name}}
                yield _event("contentBlockStart", contentBlockIndex=index, start=start)
                yield delta(toolUse={"input": ""})
                yield [delta(toolUse={"input": piece}) for piece in part.pieces if part.text != "{}"]
                if stays_open(reply, call):
                    continue  # Reports disagree; this follows Claude's own API.
            elif part.kind == "reasoning":
                yield [delta(reasoningContent={"text": piece}) for piece in part.pieces]
                if signed := claude.sent_signature(request, reply, part):
                    yield delta(reasoningContent={"signature": signed})
            else:
                yield [delta(text=piece) for piece in part.pieces]
            if not (part.cut and reply.dropped):
                yield _event("contentBlockStop", contentBlockIndex=index)
        if not reply.dropped:
            yield _event("messageStop", stopReason=_stop_reason(reply))
            yield _event("metadata", **_metadata(reply))

    def stream_error(self, request: Request, reply: Reply, sent: int) -> list[bytes]:
        return [frame("exception", "modelStreamErrorException", {"message": "The model stream failed."})]

    def exact_frame(self, name: str | None, payload: Any) -> bytes:
        kind = name or ""
        return frame("exception" if kind.endswith("Exception") else "event", kind, payload)

    def sample(self, prompt: str, tools: list[Tool], stream: bool, limit: int) -> tuple[str, Json]:
        specs = [{"name": t.name, "description": t.description, "inputSchema": {"json": t.schema}} for t in tools]
        body = {
            "messages": [{"role": "user", "content": [{"text": prompt}]}],
            "toolConfig": {"tools": [{"toolSpec": spec} for spec in specs]},
            "inferenceConfig": {"maxTokens": limit},
        }
        return f"/model/model/{'converse-stream' if stream else 'converse'}", body


@cache
def _headers(message_type: str, kind: str) -> bytes:
    pairs = {f":{message_type}-type": kind, ":content-type": "application/json", ":message-type": message_type}
    return b"".join(
        struct.pack(">B", len(name)) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in pairs.items()
    )


def frame(message_type: str, kind: str, payload: Json) -> bytes:
    headers = _headers(message_type, kind)
    body = to_json(payload)
    prelude = struct.pack(">II", len(headers) + len(body) + 16, len(headers))
    message = prelude + struct.pack(">I", crc32(prelude)) + headers + body
    return message + struct.pack(">I", crc32(message))


def _event(kind: str, **payload: Any) -> bytes:
    return frame("event", kind, {**payload, "p": "abcd"})


def _stop_reason(reply: Reply) -> str:
    if reply.stop_sequence:
        return "stop_sequence"
    # A guardrail puts its own text in the place of the model's.
    return "guardrail_intervened" if reply.end == "refused" else STOP_REASON[reply.reported or "stop"]


def _metadata(reply: Reply) -> Json:
    output = reply.output_tokens or 0
    usage = {"inputTokens": reply.input_tokens, "outputTokens": output, "totalTokens": reply.input_tokens + output}
    return {"usage": usage, "metrics": {"latencyMs": 1}}


def _block(request: Request, reply: Reply, part: Section) -> Json:
    if call := part.call:
        return {"toolUse": {"toolUseId": call.id, "name": call.name, "input": call.as_object()}}
    if part.kind == "reasoning":
        signed = {"signature": signature} if (signature := claude.sent_signature(request, reply, part)) else {}
        return {"reasoningContent": {"reasoningText": {"text": part.text, **signed}}}
    return {"text": part.text}


def _thinking(block: Json) -> Json:
    return section(section(block, "reasoningContent"), "reasoningText")


def _read_answer_schema(form: Json) -> Json | None:
    """Converse takes the schema as a string."""
    if not form:
        return None
    try:
        schema = from_json(word(section(section(form, "structure"), "jsonSchema"), "schema"))
    except ValueError:
        schema = None
    if not isinstance(schema, dict):
        raise Rejection("bad_request", "outputConfig.textFormat.structure.jsonSchema.schema must be a JSON object.")
    return schema


def _read_message(message: Json, position: int) -> Iterator[Message]:
    blocks = objects(message, "content")
    if need(message, "role", str) == "assistant":
        uses = [section(block, "toolUse") for block in blocks if "toolUse" in block]
        calls = tuple(PastCall(need(u, "toolUseId", str), word(u, "name"), compact_json(u.get("input"))) for u in uses)
        thinking = "".join(word(_thinking(block), "text") for block in blocks)
        yield Message("assistant", text_of(blocks), calls, thinking, position=position)
        return
    for block in blocks:
        if result := section(block, "toolResult"):
            call_id = need(result, "toolUseId", str)
            yield Message("tool", text_of(result.get("content")), call_id=call_id, position=position)
        elif "text" in block:
            yield Message("user", word(block, "text"))


def _mixed_turns(request: Request) -> Iterator[HistoryProblem]:
    if not _WANTS_RESULTS_ALONE.search(request.model):
        return
    # User messages in a row are one turn.
    if any({one.role, other.role} == {"tool", "user"} for one, other in pairwise(request.messages)):
        yield HistoryProblem(
            "Conversation blocks and tool result blocks cannot be provided in the same turn.", rejected=True
        )


def _block_problems(request: Request, memory: Memory) -> Iterator[HistoryProblem]:
    check = claude.ThinkingCheck(request, section(request.body, "additionalModelRequestFields"), memory)
    for index, message in enumerate(request.body["messages"]):
        blocks = objects(message, "content")
        if not blocks:
            yield HistoryProblem(
                f"The content field in the Message object at messages.{index} is empty.", rejected=True
            )
        for position, block in enumerate(blocks):
            where = f"messages.{index}.content.{position}"
            if "text" in block and not word(block, "text").strip():
                yield HistoryProblem(f"The text field in the ContentBlock object at {where} is blank.", rejected=True)
            elif "toolUse" in block and not isinstance(section(block, "toolUse").get("input"), dict):
                yield HistoryProblem(f"{where}.toolUse.input is not an object", rejected=False)
            elif thinking := _thinking(block):
                where = f"The model returned the following errors: {where}"
                last = position == len(blocks) - 1
                yield from check.problems(where, index, word(thinking, "text"), word(thinking, "signature"), last)
