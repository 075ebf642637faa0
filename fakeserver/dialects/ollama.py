"""Ollama's native /api/chat."""

from typing import Any

from pydantic_core import from_json, to_json

from cutproof.fakeserver.dialects.base import Dialect, Frames, Json, LimitError, masked, without_half_calls
from cutproof.fakeserver.dialects.common.fields import (
    maybe,
    need,
    number,
    objects,
    section,
    some_objects,
    stop_sequences,
    word,
)
from cutproof.fakeserver.dialects.common.frames import HOLE, fill, sections
from cutproof.fakeserver.dialects.common.memory import Memory
from cutproof.fakeserver.dialects.openai import chat_tool, read_role, read_tool
from cutproof.fakeserver.values import HistoryProblem, Message, PastCall, Reply, Request, SentCall, Tool
from cutproof.scenarios.jsontext import compact_json

DONE_REASON = {"stop": "stop", "tool_calls": "stop", "output_limit": "length", "unknown": "provider_interrupt"}
LIMIT_ERRORS = {
    # Ollama itself clamps the limit, so only a scenario that insists gets this one.
    "limit_too_large": LimitError("num_predict {asked} exceeds the model limit of {allowed}"),
    "context_full": LimitError("the prompt is longer than the context length"),
}


class Ollama(Dialect):
    name = "ollama"
    stream_type = "application/x-ndjson"
    cut_as_error = (500, "error parsing tool call: err=unexpected end of JSON input")
    whole_calls_only = True
    rare_ends = frozenset({"done_only"})
    limit_errors = LIMIT_ERRORS

    def serves(self, path: str) -> bool:
        return path.endswith("/api/chat")

    def read(self, path: str, body: Json, memory: Memory) -> Request:
        options = section(body, "options")
        think = body.get("think")
        predict = maybe(options, "num_predict", int) or 0
        return Request(
            self.name,
            need(body, "model", str),
            maybe(body, "stream", bool) is not False,
            [_read_message(message) for message in some_objects(body, "messages")],
            [read_tool(tool) for tool in objects(body, "tools")],
            limit=predict if predict > 0 else None,
            temperature=number(options, "temperature"),
            stop=stop_sequences(options, "stop"),
            effort=None if think is None else str(think).lower(),
            answer_schema=_read_answer_schema(body.get("format")),
            body=body,
        )

    def check_history(self, request: Request, memory: Memory) -> list[HistoryProblem]:
        # Ollama is not known to reject any history that it can read.
        calls = sum(len(message.calls) for message in request.messages)
        results = sum(message.role == "tool" for message in request.messages)
        return [] if calls == results else [HistoryProblem(f"{calls} calls have {results} results", rejected=False)]

    def envelope(self, status: int, message: str, param: str | None = None, code: str | None = None) -> Json:
        return {"error": message}

    def fit(self, request: Request, reply: Reply) -> Reply:
        if reply.native or reply.vendor or reply.cut_in == "signature":
            raise self.refuse("another vendor's fields")
        if reply.reported in ("filtered", "malformed"):
            raise self.refuse(f"a {reply.reported} stop")
        states = {call.state for call in reply.calls} - {"whole", "closed"}
        if "empty" in states or (states and masked(reply)):
            raise self.refuse("broken or empty arguments: a call that does not parse is never sent")
        reply = self.with_ids(without_half_calls(reply))
        if reply.reported == "context_full":
            reply.reported = "output_limit"
        return reply

    def whole(self, request: Request, reply: Reply) -> Json:
        extra: Json = {"thinking": reply.reasoning} if reply.reasoning else {}
        if reply.calls:
            extra["tool_calls"] = [_call(index, call) for index, call in enumerate(reply.calls)]
        return {**_line(request, content=reply.text + reply.text_after, **extra), **_done(reply)}

    def stream(self, request: Request, reply: Reply) -> Frames:
        for part in sections(reply):
            if part.call:
                call = _call(reply.calls.index(part.call), part.call)
                yield [to_json(_line(request, tool_calls=[call])) + b"\n"]
            else:
                key = "thinking" if part.kind == "reasoning" else "content"
                yield fill(to_json(_line(request, **{key: HOLE})) + b"\n", part.pieces)
        if not reply.dropped:
            yield to_json({**_line(request), **_done(reply)}) + b"\n"

    def closing_marker(self, request: Request) -> bytes:
        return to_json({**_line(request), "done": True}) + b"\n"

    def stream_error(self, request: Request, reply: Reply, sent: int) -> list[bytes]:
        return [to_json({"error": "an error was encountered while running the model"}) + b"\n"]

    def exact_frame(self, name: str | None, payload: Any) -> bytes:
        return to_json(payload) + b"\n"

    def sample(self, prompt: str, tools: list[Tool], stream: bool, limit: int) -> tuple[str, Json]:
        said = [{"role": "user", "content": prompt}]
        offered = [chat_tool(tool) for tool in tools]
        return "/api/chat", {
            "model": "model",
            "messages": said,
            "tools": offered,
            "stream": stream,
            "options": {"num_predict": limit},
        }


def _read_answer_schema(form: Any) -> Json | None:
    if form == "json":
        return {}
    return form if isinstance(form, dict) else None


def _read_message(message: Json) -> Message:
    functions = [need(call, "function", dict) for call in objects(message, "tool_calls")]
    calls = tuple(PastCall("", word(f, "name"), compact_json(section(f, "arguments"))) for f in functions)
    return Message(read_role(message), word(message, "content"), calls, word(message, "thinking"))


def _line(request: Request, **message: Any) -> Json:
    said = {"role": "assistant", "content": "", **message}
    return {"model": request.model, "created_at": "2026-01-01T00:00:00Z", "message": said, "done": False}


def _call(index: int, call: SentCall) -> Json:
    return {"id": call.id, "function": {"index": index, "name": call.name, "arguments": from_json(call.arguments)}}


def _done(reply: Reply) -> Json:
    counts = {} if reply.output_tokens is None else {"eval_count": reply.output_tokens}
    reason = DONE_REASON[reply.reported or "stop"]
    return {"done": True, "done_reason": reason, "prompt_eval_count": reply.input_tokens, **counts}
