"""Anthropic Messages."""

from itertools import takewhile

from cutproof.fakeserver.dialects.anthropic_history import block_problems, read_message, system_problems
from cutproof.fakeserver.dialects.base import Dialect, Frames, Json, LimitError, as_tool_use, stays_open
from cutproof.fakeserver.dialects.common import claude, history
from cutproof.fakeserver.dialects.common.fields import (
    limit,
    maybe,
    need,
    number,
    objects,
    section,
    some_objects,
    stop_sequences,
    text_of,
    word,
)
from cutproof.fakeserver.dialects.common.frames import HOLE, Section, event, fill, sections, signature
from cutproof.fakeserver.dialects.common.memory import Memory
from cutproof.fakeserver.values import (
    REFUSAL,
    HistoryProblem,
    Message,
    Rejection,
    Reply,
    Request,
    Tool,
)

STOP_REASON = {
    "stop": "end_turn",
    "tool_calls": "tool_use",
    "output_limit": "max_tokens",
    # A larger output allowance cannot fix this one, so it stays distinct.
    "context_full": "model_context_window_exceeded",
    "filtered": "refusal",
    "paused": "pause_turn",
    "malformed": "schema_enforcement_failed",
    # The model that took over finishes cleanly. Only a `fallback` block shows the cut.
    "fallback": "tool_use",
    "unknown": "provider_interrupt",
}
ERROR_TYPE = {404: "not_found_error", 413: "request_too_large", 429: "rate_limit_error", 529: "overloaded_error"}
LIMIT_ERRORS = {
    "limit_too_large": LimitError(
        "max_tokens: {asked} > {allowed}, which is the maximum allowed number of output tokens"
    ),
    "context_full": LimitError("input length and `max_tokens` exceed context limit: {used} + {asked} > {window}"),
    "prompt_too_long": LimitError("prompt is too long: {used} tokens > {window} maximum"),
}


class Anthropic(Dialect):
    name = "anthropic"
    keep_alive = event("ping")
    rare_ends = frozenset({"refused", "paused", "fallback", "done_only"})
    repeats_stop = True
    id_prefixes = ("msg_", "toolu_")
    limit_errors = LIMIT_ERRORS

    def serves(self, path: str) -> bool:
        # OpenAI's Assistants API has a route with the same ending.
        return path.endswith("/messages") and "/threads/" not in path

    def model_and_mode(self, path: str, body: Json) -> tuple[str, bool]:
        """The model that is asked, and whether to stream."""
        return need(body, "model", str), bool(maybe(body, "stream", bool))

    def read(self, path: str, body: Json, memory: Memory) -> Request:
        need(body, "max_tokens", int)
        system = text_of(body.get("system"))
        messages = [Message("system", system)] if system else []
        tools = [
            Tool(need(tool, "name", str), section(tool, "input_schema"), word(tool, "description"))
            for tool in objects(body, "tools")
            if "input_schema" in tool
        ]
        if previous := _previous_id(body):
            stored = memory.get(previous)
            if not stored:
                wording = f"thread.previous_message_id: {previous} was not found"
                raise Rejection("history", wording, status=404, code="thread_not_found")
            messages += [message for message in stored.messages if not (system and message.role == "system")]
            tools = tools or stored.tools
        # A thread resumes a paused turn from no new message at all.
        resumes = previous and memory.get(_pause_key(messages[-1].text))
        sent = objects(body, "messages") if resumes else some_objects(body, "messages")
        for position, message in enumerate(sent):
            messages += read_message(message, position)
        choice = section(body, "tool_choice")
        config = section(body, "output_config")
        budget = maybe(section(body, "thinking"), "budget_tokens", int)
        if budget is not None and budget < 1024:
            raise Rejection("bad_request", "thinking.budget_tokens: Input should be greater than or equal to 1024")
        # With tools, interleaved thinking allows a larger budget.
        if budget and budget >= body["max_tokens"] and not tools:
            raise Rejection("bad_request", "`max_tokens` must be greater than `thinking.budget_tokens`.")
        form = section(config, "format") or section(body, "output_format")
        return Request(
            self.name,
            *self.model_and_mode(path, body),
            messages,
            tools,
            limit=limit(body, "max_tokens", minimum=0),
            stop=stop_sequences(body, "stop_sequences"),
            temperature=number(body, "temperature"),
            effort=word(config, "effort") or (str(budget) if budget else None),
            tool_choice=word(choice, "name") or (word(choice, "type") or "auto").replace("any", "required"),
            answer_schema=section(form, "schema") if form else None,
            body=body,
        )

    def check_history(self, request: Request, memory: Memory) -> list[HistoryProblem]:
        problems = history.pairing(
            request.messages,
            "messages.{position}: `tool_use` ids were found without `tool_result` blocks immediately after: {ids}.",
            "messages.{position}: unexpected `tool_use_id` found in `tool_result` blocks: {ids}.",
            due="next_turn",
        )
        previous = memory.get(_previous_id(request.body))
        if previous and previous.continued:
            wording = "thread.previous_message_id: this response has already been continued"
            problems.append(HistoryProblem(wording, rejected=True, code="thread_already_continued", mendable=True))
        problems += system_problems(objects(request.body, "messages"))
        problems += block_problems(request, memory)
        # Sending a paused turn back is how it is resumed, on any model.
        resumes = request.messages and memory.get(_pause_key(request.messages[-1].text))
        return problems if resumes else problems + claude.prefill_problems(request)

    def envelope(self, status: int, message: str, param: str | None = None, code: str | None = None) -> Json:
        kind = ERROR_TYPE.get(status, "api_error" if status >= 500 else "invalid_request_error")
        details = {"details": {"error_code": code}} if code else {}
        return {"type": "error", "error": {"type": kind, "message": message, **details}, "request_id": "req_cutproof"}

    def fit(self, request: Request, reply: Reply) -> Reply:
        if reply.native or reply.vendor not in (None, "llama.cpp"):
            raise self.refuse("another vendor's fields")
        if reply.end == "refused":
            reply.text = ""
        return as_tool_use(self, request, self.with_ids(reply))

    def whole(self, request: Request, reply: Reply) -> Json:
        content = []
        for part in sections(reply):
            hands_over = _hands_over(reply, part)
            if not (hands_over and _flags_incomplete_blocks(request)):
                content.append(_block(request, reply, part))
            if hands_over:
                content.append(_fallback_block(request))
        return {**_message(request, reply), **_stop(reply), "content": content}

    def stream(self, request: Request, reply: Reply) -> Frames:
        started = _message(request, reply) | {"usage": {"input_tokens": reply.input_tokens, "output_tokens": 1}}
        yield event("message_start", message=started)
        index = -1

        def delta(kind: str, key: str, value: str) -> bytes:
            return event("content_block_delta", index=index, delta={"type": kind, key: value})

        for part in sections(reply):
            index += 1
            yield event("content_block_start", index=index, content_block=_block(request, reply, part, begun=True))
            if index == 0 and self.keep_alive:
                yield self.keep_alive
            if part.call:
                yield delta("input_json_delta", "partial_json", "")
                yield fill(delta("input_json_delta", "partial_json", HOLE), [] if part.text == "{}" else part.pieces)
                if stays_open(reply, part.call):
                    continue
            elif part.kind == "reasoning":
                yield fill(delta("thinking_delta", "thinking", HOLE), part.pieces)
                if signed := claude.sent_signature(request, reply, part):
                    yield delta("signature_delta", "signature", signed)
            else:
                yield fill(delta("text_delta", "text", HOLE), part.pieces)
            if _hands_over(reply, part):
                if _flags_incomplete_blocks(request):
                    # The block is left out of the content, so the next one takes its index.
                    yield event("content_block_stop", index=index, incomplete=True)
                else:
                    yield event("content_block_stop", index=index)
                    index += 1
                yield event("content_block_start", index=index, content_block=_fallback_block(request))
            if not (part.cut and reply.dropped):
                yield event("content_block_stop", index=index)
        if reply.first_reported:
            first = {"stop_reason": STOP_REASON[reply.first_reported], "stop_sequence": None}
            yield event("message_delta", delta=first, usage=_usage(reply))
        if not reply.dropped:
            yield event("message_delta", delta=_stop(reply), usage=_usage(reply))
            yield event("message_stop")

    def closing_marker(self, request: Request) -> bytes:
        return event("message_stop")

    def stream_error(self, request: Request, reply: Reply, sent: int) -> list[bytes]:
        return [event("error", error={"type": "overloaded_error", "message": "Overloaded"})]

    def remember(self, request: Request, reply: Reply, memory: Memory) -> None:
        if request.body.get("thread"):
            # No source says whether a reply that broke uses up its response, so it does not.
            previous = memory.get(_previous_id(request.body))
            if previous and not reply.dropped:
                previous.continued = True
            memory.keep(reply.id, request, reply, request.messages)
        if reply.reported == "paused":
            # A client may add the reply as a message of its own, or join it to the turn that was paused before.
            turn = [*takewhile(lambda message: message.role == "assistant", reversed(request.messages))]
            said = reply.text + reply.text_after
            for text in (said, "".join(message.text for message in reversed(turn)) + said):
                memory.keep(_pause_key(text), request, reply, [])

    def sample(self, prompt: str, tools: list[Tool], stream: bool, limit: int) -> tuple[str, Json]:
        offered = [{"name": tool.name, "description": tool.description, "input_schema": tool.schema} for tool in tools]
        said = [{"role": "user", "content": prompt}]
        return "/v1/messages", {
            "model": "model",
            "messages": said,
            "tools": offered,
            "stream": stream,
            "max_tokens": limit,
        }


def _previous_id(body: Json) -> str:
    return word(section(body, "thread"), "previous_message_id")


def _hands_over(reply: Reply, part: Section) -> bool:
    """This is the call in which a classifier stopped the first model."""
    return reply.end == "fallback" and part.cut


def _flags_incomplete_blocks(request: Request) -> bool:
    return section(request.body, "resumption").get("type") == "enabled"


def _fallback_block(request: Request) -> Json:
    models = {"from": {"model": request.model}, "to": {"model": "fallback-model"}}
    return {"type": "fallback", **models, "trigger": {"type": "refusal", "category": None}}


def _pause_key(text: str) -> str:
    """The key under which a paused turn is remembered. Clients change its white space when they send it back."""
    return "paused " + signature("".join(text.split()))


def _usage(reply: Reply) -> Json:
    thinking = {"output_tokens_details": {"thinking_tokens": reply.reasoning_tokens}} if reply.reasoning_tokens else {}
    return {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens or 0, **thinking}


def _message(request: Request, reply: Reply) -> Json:
    head = {"id": reply.id, "type": "message", "role": "assistant", "model": request.model}
    return {**head, "content": [], "stop_reason": None, "stop_sequence": None, "usage": _usage(reply)}


def _stop(reply: Reply) -> Json:
    if reply.stop_sequence:
        return {"stop_reason": "stop_sequence", "stop_sequence": reply.stop_sequence}
    stop: Json = {"stop_reason": STOP_REASON[reply.reported or "stop"], "stop_sequence": None}
    if reply.reported == "filtered":
        stop["stop_details"] = {"type": "refusal"}
    if reply.end == "refused":
        stop["stop_details"] = {"type": "refusal", "explanation": REFUSAL}
    return stop


def _block(request: Request, reply: Reply, part: Section, begun: bool = False) -> Json:
    text = "" if begun else part.text
    if call := part.call:
        arguments = call.as_object() if text else {}
        return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}
    if part.kind == "reasoning":
        signed = "" if begun or part.cut else claude.sent_signature(request, reply, part)
        return {"type": "thinking", "thinking": text, "signature": signed}
    return {"type": "text", "text": text}
