"""OpenAI Responses."""

import re
from collections.abc import Iterator
from itertools import count, pairwise
from typing import Any

from cutproof.fakeserver.dialects.base import Frames, Json, LimitError, masked
from cutproof.fakeserver.dialects.common import history
from cutproof.fakeserver.dialects.common.fields import limit, maybe, need, number, objects, section, text_of, word
from cutproof.fakeserver.dialects.common.frames import Section, encoded, event, sections, signature
from cutproof.fakeserver.dialects.common.memory import Memory
from cutproof.fakeserver.dialects.openai import (
    CREATED,
    TOO_LARGE,
    OpenAI,
    read_answer_schema,
    read_role,
    read_tool_choice,
)
from cutproof.fakeserver.values import HistoryProblem, Message, PastCall, Rejection, Reply, Request, Tool

INCOMPLETE = {"output_limit": "max_output_tokens", "filtered": "content_filter", "unknown": "provider_interrupt"}
# Other servers of this API, such as vLLM, take any output limit.
_OPENAI_MODEL = re.compile(r"gpt-\d|o\d")
LIMIT_ERRORS = {
    # No source shows this wording, so it is Chat's with the field renamed.
    "limit_too_large": LimitError("max_output_tokens" + TOO_LARGE, "max_output_tokens", "invalid_value"),
    "context_full": LimitError(
        "Your input exceeds the context window of this model.", "input", "context_length_exceeded"
    ),
}


class Responses(OpenAI):
    name = "openai-responses"
    keep_alive = event("keepalive", sequence_number=0)
    rare_ends = frozenset({"refused", "done_only"})
    id_prefixes = ("resp_", "call_")
    limit_errors = LIMIT_ERRORS

    def serves(self, path: str) -> bool:
        return path.endswith("/responses")

    def read(self, path: str, body: Json, memory: Memory) -> Request:
        instructions = text_of(body.get("instructions"))
        messages = [Message("system", instructions)] if instructions else []
        messages += _stored_history(body, memory)
        tools = list(_read_tools(objects(body, "tools")))
        for item in _items(body):
            tools += _read_tools(objects(item, "additional_tools"))
            if item.get("type") == "additional_tools":
                tools += _read_tools(objects(item, "tools"))
            elif message := _read_item(item, memory):
                messages.append(message)
        maybe(body, "include", list)
        # A stored prompt may supply both the model and the input.
        stored_prompt = word(section(body, "prompt"), "id")
        model = word(body, "model") or stored_prompt or need(body, "model", str)
        if stored_prompt and not messages:
            messages.append(Message("user", stored_prompt, stored=True))
        if not messages:
            raise Rejection("bad_request", "Missing required parameter: 'input'.", param="input")
        return Request(
            self.name,
            model,
            bool(maybe(body, "stream", bool)),
            messages,
            tools,
            limit=limit(body, "max_output_tokens", minimum=16 if _OPENAI_MODEL.match(model) else 1),
            temperature=number(body, "temperature"),
            effort=word(section(body, "reasoning"), "effort") or None,
            tool_choice=read_tool_choice(body.get("tool_choice")),
            answer_schema=read_answer_schema(section(section(body, "text"), "format")),
            body=body,
        )

    def check_history(self, request: Request, memory: Memory) -> list[HistoryProblem]:
        problems = history.pairing(
            request.messages,
            "No tool output found for function call {ids}.",
            "No tool call found for function call output with call_id {ids}.",
            param="input",
            due="any_time",
        )
        problems += _reasoning_problems(request.body, memory)
        if any(item.get("type") == "compaction_trigger" for item in _items(request.body)[:-1]):
            message = "A compaction_trigger must be the last input item."
            problems.append(HistoryProblem(message, rejected=True, param="input"))
        problems += history.unparseable_arguments(request.messages)
        return problems + history.trailing_assistant(request.messages)

    def fit(self, request: Request, reply: Reply) -> Reply:
        if reply.vendor not in (None, "azure", "llama.cpp"):
            raise self.refuse(f"{reply.vendor}'s way of speaking Chat Completions")
        return self.with_ids(self.fit_reason(reply))

    def whole(self, request: Request, reply: Reply) -> Json:
        reason = INCOMPLETE.get(reply.reported or "")
        body = _response(request, reply, "incomplete" if reason else "completed")
        body["incomplete_details"] = reason and {"reason": reason}
        body["output"] = [_item(request, reply, index, part) for index, part in enumerate(sections(reply))]
        if reply.output_tokens is not None:
            body["usage"] = {
                "input_tokens": reply.input_tokens,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": reply.output_tokens,
                "output_tokens_details": {"reasoning_tokens": reply.reasoning_tokens},
                "total_tokens": reply.input_tokens + reply.output_tokens,
            }
        return body

    def stream(self, request: Request, reply: Reply) -> Frames:
        events = _Events()
        started = _response(request, reply, "in_progress")
        yield events.one("created", response=started)
        yield events.one("in_progress", response=started)
        final = self.whole(request, reply)
        for index, (part, item) in enumerate(zip(sections(reply), final["output"], strict=True)):
            closes = not (part.cut and reply.dropped)
            if part.call:
                yield from events.of_a_call(part, item, index, closes)
            elif reply.end == "refused":
                yield from events.of_a_refusal(part, item, index)
            else:
                yield from events.of_prose(part, item, index, closes)
            if closes:
                yield events.one("output_item.done", output_index=index, item=item)
        if not reply.dropped:
            yield events.one(final["status"], response=final)

    def stream_error(self, request: Request, reply: Reply, sent: int) -> list[bytes]:
        error = {"code": "server_error", "message": "The server had an error while processing your request."}
        failed = {**_response(request, reply, "failed"), "error": error}
        return [
            event("error", error={"type": "server_error", "param": None, **error}, sequence_number=sent),
            event("response.failed", response=failed, sequence_number=sent + 1),
        ]

    def remember(self, request: Request, reply: Reply, memory: Memory) -> None:
        # Instructions do not carry over to the next response.
        kept = request.messages[1:] if text_of(request.body.get("instructions")) else request.messages
        memory.keep(reply.id, request, reply, kept)
        conversation = _conversation(request.body)
        if conversation and not reply.dropped:
            memory.keep(conversation, request, reply, kept)

    def sample(self, prompt: str, tools: list[Tool], stream: bool, limit: int) -> tuple[str, Json]:
        offered = [
            {"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.schema}
            for tool in tools
        ]
        said = [{"role": "user", "content": prompt}]
        return "/v1/responses", {
            "model": "model",
            "input": said,
            "tools": offered,
            "stream": stream,
            "max_output_tokens": limit,
        }


class _Events:
    """The numbered events of one stream. Each `of_` method gives those of one item, from its opening on."""

    def __init__(self) -> None:
        self._sequence = count()

    def one(self, kind: str, **payload: Any) -> bytes:
        return event(f"response.{kind}", **payload, sequence_number=next(self._sequence))

    def _deltas(self, kind: str, pieces: list[str], **where: Any) -> list[bytes]:
        # Rendering the shared fields once keeps a long stream cheap.
        head = event(f"response.{kind}.delta", **where)[: -len(b"}\n\n")]
        return [b'%b,"delta":%b,"sequence_number":%d}\n\n' % (head, p, next(self._sequence)) for p in encoded(pieces)]

    def of_a_call(self, part: Section, item: Json, index: int, closes: bool) -> Frames:
        freeform = part.call is not None and part.call.freeform
        key = "input" if freeform else "arguments"
        kind = "custom_tool_call_input" if freeform else "function_call_arguments"
        where = {"item_id": item["id"], "output_index": index}
        yield self.one("output_item.added", output_index=index, item={**item, key: "", "status": "in_progress"})
        yield self._deltas(kind, part.pieces, **where)
        if closes:
            # Sent although the arguments may be unfinished; only the item's status tells.
            yield self.one(f"{kind}.done", **where, **{key: part.text})

    def of_a_refusal(self, part: Section, item: Json, index: int) -> Frames:
        where = {"item_id": item["id"], "output_index": index, "content_index": 0}
        yield self.one("output_item.added", output_index=index, item=item | {"content": [], "status": "in_progress"})
        yield self.one("content_part.added", **where, part={"type": "refusal", "refusal": ""})
        yield self._deltas("refusal", part.pieces, **where)
        yield self.one("refusal.done", **where, refusal=part.text)
        yield self.one("content_part.done", **where, part=item["content"][0])

    def of_prose(self, part: Section, item: Json, index: int, closes: bool) -> Frames:
        reasoning = part.kind == "reasoning"
        key = "summary" if reasoning else "content"
        kind = "reasoning_summary_text" if reasoning else "output_text"
        holder = "reasoning_summary_part" if reasoning else "content_part"
        where = {"item_id": item["id"], "output_index": index, f"{key}_index": 0}
        extra: Json = {} if reasoning else {"logprobs": []}
        begun = {**item, key: []} | ({} if reasoning else {"status": "in_progress"})
        yield self.one("output_item.added", output_index=index, item=begun)
        if not item[key]:
            # No summary was asked for, so no frame carries the reasoning.
            yield []
            return
        yield self.one(f"{holder}.added", **where, part={**item[key][0], "text": ""})
        yield self._deltas(kind, part.pieces, **where, **extra)
        if closes:
            yield self.one(f"{kind}.done", **where, **extra, text=part.text)
            yield self.one(f"{holder}.done", **where, part=item[key][0])


def _items(body: Json) -> list[Json]:
    return [{"role": "user", "content": body["input"]}] if type(body.get("input")) is str else objects(body, "input")


def _conversation(body: Json) -> str:
    value = body.get("conversation")
    return word(value, "id") if isinstance(value, dict) else word(body, "conversation")


def _stored_history(body: Json, memory: Memory) -> list[Message]:
    previous = word(body, "previous_response_id")
    conversation = _conversation(body)
    param = "previous_response_id"
    if previous and conversation:
        raise Rejection("history", "previous_response_id cannot be used with conversation.", param=param)
    stored = memory.get(previous or conversation)
    if previous and not stored:
        message = f"Previous response with id '{previous}' not found."
        raise Rejection("history", message, param=param, code="previous_response_not_found")
    return stored.messages if stored else []


def _read_tools(tools: list[Json], namespace: str | None = None) -> Iterator[Tool]:
    for tool in tools:
        kind = word(tool, "type")
        if kind == "namespace":
            yield from _read_tools(objects(tool, "tools"), word(tool, "name"))
        elif kind in ("function", "custom"):
            name = need(tool, "name", str)
            schema = section(tool, "parameters")
            yield Tool(name, schema, word(tool, "description"), kind == "custom", namespace)


def _origin(item_id: str, memory: Memory) -> Message | None:
    """The reply in which an item was first sent. Item ids are `<kind>_<reply>_<index>`."""
    stored = memory.get("resp_" + item_id.partition("_")[2].rpartition("_")[0])
    return stored.messages[-1] if stored else None


def _read_item(item: Json, memory: Memory) -> Message | None:
    kind = word(item, "type") or ("message" if "role" in item else "item_reference")
    if kind == "message":
        return Message(read_role(item), text_of(item.get("content")))
    if kind in ("function_call", "custom_tool_call"):
        freeform = kind == "custom_tool_call"
        arguments = word(item, "input" if freeform else "arguments")
        return Message(
            "assistant", calls=(PastCall(need(item, "call_id", str), word(item, "name"), arguments, freeform),)
        )
    if kind in ("function_call_output", "custom_tool_call_output"):
        return Message("tool", text_of(item.get("output")), call_id=need(item, "call_id", str))
    return _referenced(word(item, "id"), memory) if kind == "item_reference" else None


def _referenced(item_id: str, memory: Memory) -> Message | None:
    origin = _origin(item_id, memory)
    position = item_id.rpartition("_")[2]
    if origin and item_id.startswith("msg_"):
        return Message("assistant", origin.text, stored=True)
    if origin and item_id.startswith("fc_") and position.isdecimal():
        # Reasoning and text come before the calls among a reply's items.
        index = max(int(position) - bool(origin.reasoning) - bool(origin.text), 0)
        return Message("assistant", calls=origin.calls[index : index + 1], stored=True)
    return None


def _reasoning_problems(body: Json, memory: Memory) -> Iterator[HistoryProblem]:
    items = _items(body)
    ids = {word(item, "id") for item in items}
    for item, following in pairwise([*items, {"role": "user"}]):
        item_id = word(item, "id")
        if item.get("type") == "reasoning":
            is_last = following.get("role", "assistant") != "assistant" or word(following, "type").endswith("_output")
            if item_id and is_last:
                message = f"Item '{item_id}' of type 'reasoning' was provided without its required following item."
                yield HistoryProblem(message, rejected=True, param="input")
            elif item_id and body.get("store") is False and not item.get("encrypted_content"):
                message = f"Item with id '{item_id}' not found. Items are not persisted when `store` is set to false."
                yield HistoryProblem(message, rejected=True, status=404, param="input")
        elif item_id.startswith("fc_") and (origin := _origin(item_id, memory)):
            partner = f"rs_{item_id[3:].rpartition('_')[0]}_0"
            if origin.reasoning and partner not in ids:
                message = f"Item '{item_id}' was provided without its required 'reasoning' item: '{partner}'."
                yield HistoryProblem(message, rejected=True, param="input")


def _response(request: Request, reply: Reply, status: str) -> Json:
    return {
        "id": reply.id,
        "object": "response",
        "created_at": CREATED,
        "status": status,
        "error": None,
        "incomplete_details": None,
        "max_output_tokens": request.limit,
        "model": request.model,
        "output": [],
        "parallel_tool_calls": True,
        "previous_response_id": request.body.get("previous_response_id"),
        "tool_choice": "auto",
        "tools": [],
        "usage": None,
    }


def _item(request: Request, reply: Reply, index: int, part: Section) -> Json:
    suffix = f"{reply.id.removeprefix('resp_')}_{index}"
    status = "incomplete" if part.cut and (reply.native or not masked(reply)) else "completed"
    if call := part.call:
        item = {"id": f"fc_{suffix}", "call_id": call.id, "name": call.name, "status": status}
        item |= {"namespace": call.namespace} if call.namespace else {}
        kind, key = ("custom_tool_call", "input") if call.freeform else ("function_call", "arguments")
        return {**item, "type": kind, key: call.arguments}
    if part.kind == "reasoning":
        # A reasoning item has no status, and shows its text only as a summary that was asked for.
        wanted = section(request.body, "reasoning").get("summary")
        summary = [{"type": "summary_text", "text": part.text}] if wanted else []
        sealed = "reasoning.encrypted_content" in (maybe(request.body, "include", list) or [])
        extra = {"encrypted_content": signature(part.text)} if sealed else {}
        return {"id": f"rs_{suffix}", "type": "reasoning", "summary": summary, **extra}
    content = [{"type": "output_text", "text": part.text, "annotations": [], "logprobs": []}]
    if reply.end == "refused":
        content = [{"type": "refusal", "refusal": part.text}]
    return {"id": f"msg_{suffix}", "type": "message", "role": "assistant", "status": status, "content": content}
