"""Gemini generateContent, on the Gemini API and on Vertex."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json, to_json

from cutproof.fakeserver.dialects.base import Dialect, Frames, Json, LimitError, masked, without_half_calls
from cutproof.fakeserver.dialects.common.fields import (
    limit,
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
from cutproof.fakeserver.values import (
    BYTES_PER_TOKEN,
    REFUSAL,
    HistoryProblem,
    Message,
    PastCall,
    Rejection,
    Reply,
    Request,
    Tool,
)
from cutproof.scenarios.jsontext import compact_json

FINISH = {
    "stop": "STOP",
    "tool_calls": "STOP",
    "output_limit": "MAX_TOKENS",
    "filtered": "SAFETY",
    "paused": "CONTINUATION",
    "malformed": "MALFORMED_FUNCTION_CALL",
    "unknown": "OTHER",
}
STATUS = {404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED", 500: "INTERNAL", 503: "UNAVAILABLE"}
SIGNATURE = base64.b64encode(b"cutproof thought").decode()
_ROUTE = re.compile(r"/models/([^/]+):(generateContent|streamGenerateContent)$")
LIMIT_ERRORS = {
    "limit_too_large": LimitError(
        "Unable to submit request because it has a maxOutputTokens value of {asked} but the supported range is from "
        "1 (inclusive) to {over} (exclusive)."
    ),
    "context_full": LimitError(
        "The input token count ({wanted}) exceeds the maximum number of tokens allowed ({window})."
    ),
}


class Gemini(Dialect):
    name = "gemini"
    stream_type = "text/event-stream"
    whole_calls_only = True
    rare_ends = frozenset({"refused", "paused"})
    repeats_stop = True
    limit_errors = LIMIT_ERRORS

    def serves(self, path: str) -> bool:
        return bool(_ROUTE.search(path))

    def read(self, path: str, body: Json, memory: Memory) -> Request:
        model, method = _ROUTE.findall(path)[0]
        sent = body
        body = _camel(body)
        config = _camel(section(body, "generationConfig"))
        thinking = _thinking(body)
        instruction = body.get("systemInstruction")
        system = text_of(instruction.get("parts") if isinstance(instruction, dict) else instruction)
        messages = [Message("system", system)] if system else []
        for content in some_objects(body, "contents"):
            messages += _read_content(content)
        if token := word(body, "continuationToken"):
            paused = memory.get(token)
            if not paused:
                raise Rejection("history", "The continuation token is not valid.")
            messages = paused.messages
        calling = _camel(section(_camel(section(body, "toolConfig")), "functionCallingConfig"))
        schema = _lower_types(section(config, "responseJsonSchema") or section(config, "responseSchema"))
        tools: list[Tool] = []
        for tool in objects(body, "tools"):
            tools += map(_read_tool, objects(_camel(tool), "functionDeclarations"))
        effort = thinking.get("thinkingLevel", thinking.get("thinkingBudget"))
        return Request(
            self.name,
            model,
            method != "generateContent",
            messages,
            tools,
            limit=limit(config, "maxOutputTokens"),
            temperature=number(config, "temperature"),
            stop=stop_sequences(config, "stopSequences"),
            effort=None if effort is None else str(effort).lower(),
            tool_choice={"ANY": "required", "NONE": "none"}.get(word(calling, "mode").upper(), "auto"),
            answer_schema=schema if config.get("responseMimeType") == "application/json" else None,
            body=sent,
        )

    def check_history(self, request: Request, memory: Memory) -> list[HistoryProblem]:
        problems = []
        owed = 0
        # An extra turn at the end brings out the calls that the last one left unanswered.
        contents: list[Json] = [*objects(_camel(request.body), "contents"), {"parts": [{}]}]
        for index, content in enumerate(contents):
            parts = _parts(content)
            calls = [part for part in parts if "functionCall" in part]
            answers = sum("functionResponse" in part for part in parts)
            if not parts:
                # One recording accepts it and one report shows a rejection.
                problems.append(HistoryProblem(f"contents[{index}] has no parts", rejected=False))
            if answers and not owed:
                message = "Please ensure that function response turn comes immediately after a function call turn."
                problems.append(HistoryProblem(message, rejected=True))
            elif answers > owed or (owed and not answers and not calls):
                message = (
                    "Please ensure that the number of function response parts is equal to the number of "
                    "function call parts of the function call turn."
                )
                problems.append(HistoryProblem(message, rejected=True))
                owed = answers
            if calls and not owed and signs(request) and not calls[0].get("thoughtSignature"):
                problems.append(
                    HistoryProblem("Function call is missing a thought_signature in functionCall parts.", rejected=True)
                )
            owed = max(owed - answers, 0) + len(calls)
        return problems

    def envelope(self, status: int, message: str, param: str | None = None, code: str | None = None) -> Json:
        return {"error": {"code": status, "message": message, "status": STATUS.get(status, "INVALID_ARGUMENT")}}

    def fit(self, request: Request, reply: Reply) -> Reply:
        if reply.native or reply.vendor or reply.cut_in == "signature":
            raise self.refuse("another vendor's fields")
        states = {call.state for call in reply.calls} - {"whole"}
        if states & {"closed", "empty"} or (states and masked(reply)):
            raise self.refuse("part of a call: a call arrives whole or not at all")
        reply = without_half_calls(reply)
        if reply.reported == "context_full":
            reply.reported = "output_limit"
        if reply.reported == "malformed":
            reply.output_tokens = None
        if reply.end == "refused":
            # The prompt is blocked, so nothing is generated.
            reply.text = ""
            reply.output_tokens = None
        if not _thinking(request.body).get("includeThoughts"):
            reply.reasoning = ""
        return reply

    def whole(self, request: Request, reply: Reply) -> Json:
        return _chunk(request, reply, [_part(request, reply, part, part.text) for part in sections(reply)])

    def stream(self, request: Request, reply: Reply) -> Frames:
        def frame(parts: list[Json], so_far: int | None = None, stop: str | None = None) -> bytes:
            chunk = _chunk(request, reply, parts, so_far)
            if stop:
                chunk["candidates"][0]["finishReason"] = FINISH[stop]
            return b"data: %b\r\n\r\n" % to_json(chunk)

        begun = list(sections(reply))
        characters = 0
        # There is no terminal event. The finish reason rides on the last piece, or on an empty one after a signed call.
        apart = not begun or (signs(request) and begun[-1].call is not None)
        for part in begun:
            frames = []
            for piece in [part.text] if part.call else part.pieces:
                characters += len(piece)
                parts = [_part(request, reply, part, piece)]
                frames.append(frame(parts, characters // BYTES_PER_TOKEN))
            if part is begun[-1] and not (apart or reply.dropped):
                frames[-1] = frame(parts, stop=reply.first_reported)
            elif "early_stops" in reply.quirks and reply.end == "complete":
                frames[-1] = frame(parts, characters // BYTES_PER_TOKEN, "stop")
            yield frames
        if apart and reply.first_reported:
            yield frame([], stop=reply.first_reported)
        if (apart or reply.first_reported) and not reply.dropped:
            yield frame([{"text": ""}] if begun else [])

    def stream_error(self, request: Request, reply: Reply, sent: int) -> list[bytes]:
        return [b"data: %b\r\n\r\n" % to_json(self.envelope(503, "The model is overloaded."))]

    def remember(self, request: Request, reply: Reply, memory: Memory) -> None:
        if reply.reported == "paused":
            memory.keep(_continuation_token(reply), request, reply, request.messages)

    def sample(self, prompt: str, tools: list[Tool], stream: bool, limit: int) -> tuple[str, Json]:
        offered = [{"name": t.name, "description": t.description, "parametersJsonSchema": t.schema} for t in tools]
        body = {
            "contents": [{"role": "user", "parts": [{"text": prompt}]}],
            "tools": [{"functionDeclarations": offered}],
            "generationConfig": {"maxOutputTokens": limit},
        }
        return f"/v1beta/models/model:{'streamGenerateContent?alt=sse' if stream else 'generateContent'}", body


def _camel(holder: Json) -> Json:
    """The object with its keys in camel case. The API takes snake case too."""
    return {re.sub("_(.)", lambda m: m[1].upper(), key) if "_" in key else key: value for key, value in holder.items()}


def _thinking(body: Json) -> Json:
    return _camel(section(_camel(section(_camel(body), "generationConfig")), "thinkingConfig"))


def _lower_types(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_lower_types(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    lowered = {}
    for key, value in schema.items():
        is_a_type = key == "type" and type(value) is str
        lowered["anyOf" if key == "any_of" else key] = value.lower() if is_a_type else _lower_types(value)
    return lowered


def _read_tool(function: Json) -> Tool:
    function = _camel(function)
    schema = section(function, "parametersJsonSchema") or section(function, "parameters")
    return Tool(word(function, "name"), _lower_types(schema), word(function, "description"))


def _parts(content: Json) -> list[Json]:
    return [_camel(part) for part in objects(content, "parts")]


def _read_content(content: Json) -> Iterator[Message]:
    parts = _parts(content)
    if content.get("role") == "model":
        found = [section(part, "functionCall") for part in parts if "functionCall" in part]
        calls = tuple(PastCall("", word(call, "name"), compact_json(call.get("args") or {})) for call in found)
        text = "".join(word(part, "text") for part in parts if not part.get("thought"))
        yield Message("assistant", text, calls, "".join(word(part, "text") for part in parts if part.get("thought")))
        return
    for part in parts:
        if "functionResponse" in part:
            response = section(section(part, "functionResponse"), "response")
            values = list(response.values())
            yield Message("tool", values[0] if len(values) == 1 and type(values[0]) is str else compact_json(response))
        else:
            yield Message("user", word(part, "text"))


def _continuation_token(reply: Reply) -> str:
    return base64.urlsafe_b64encode(reply.id.encode()).decode()


def signs(request: Request) -> bool:
    """Whether the model signs its calls, and wants the signatures back."""
    return request.model.startswith("gemini-3")


def _part(request: Request, reply: Reply, part: Section, text: str) -> Json:
    if call := part.call:
        signed = {"thoughtSignature": SIGNATURE} if signs(request) and call is reply.calls[0] else {}
        return {"functionCall": {"name": call.name, "args": from_json(text)}, **signed}
    return {"text": text, "thought": True} if part.kind == "reasoning" else {"text": text}


def _chunk(request: Request, reply: Reply, parts: list[Json], so_far: int | None = None) -> Json:
    """The last chunk, or an earlier one that brings the output tokens to `so_far`."""
    candidate: Json = {"content": {"parts": parts, "role": "model"} if parts else {"role": "model"}, "index": 0}
    usage = {"promptTokenCount": reply.input_tokens, "totalTokenCount": reply.input_tokens}
    head = {"modelVersion": request.model, "responseId": reply.id}
    if reply.end == "refused":
        feedback = {"blockReason": "PROHIBITED_CONTENT", "blockReasonMessage": REFUSAL}
        return {"promptFeedback": feedback, "usageMetadata": usage, **head}
    if so_far is None:
        candidate["finishReason"] = FINISH[reply.reported or "stop"]
        if reply.reported == "paused":
            candidate["continuationToken"] = _continuation_token(reply)
        if reply.reported == "malformed":
            candidate["finishMessage"] = "Malformed function call: the call could not be parsed"
    output = reply.output_tokens or 0
    if so_far is not None:
        output = min(so_far + (0 if reply.reasoning else reply.reasoning_tokens), output)
    # Candidates exclude thoughts, and a count of zero is left out.
    if thoughts := min(reply.reasoning_tokens, output):
        usage["thoughtsTokenCount"] = thoughts
    if output > thoughts:
        usage["candidatesTokenCount"] = output - thoughts
    usage["totalTokenCount"] += output
    return {"candidates": [candidate], "usageMetadata": usage, **head}
