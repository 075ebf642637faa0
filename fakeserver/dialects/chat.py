"""OpenAI Chat Completions, and the vendors that imitate it."""

from dataclasses import replace
from typing import Any

from cutproof.fakeserver.dialects.base import Frames, Json, LimitError
from cutproof.fakeserver.dialects.common import history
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
from cutproof.fakeserver.dialects.common.frames import HOLE, Section, data, fill, sections
from cutproof.fakeserver.dialects.common.memory import Memory
from cutproof.fakeserver.dialects.openai import (
    CREATED,
    DONE,
    TOO_LARGE,
    OpenAI,
    chat_tool,
    read_answer_schema,
    read_role,
    read_tool,
    read_tool_choice,
)
from cutproof.fakeserver.dialects.vendors import VENDORS, Vendor
from cutproof.fakeserver.values import (
    HistoryProblem,
    Message,
    PastCall,
    Reply,
    Request,
    SentCall,
    Tool,
)
from cutproof.scenarios.format import VendorName

FINISH = {
    "stop": "stop",
    "tool_calls": "tool_calls",
    "output_limit": "length",
    "filtered": "content_filter",
    "unknown": "provider_interrupt",
}
# Together says `eos`, and bridges to Claude leave its value as it is.
VENDOR_FINISH = {"stop": "eos", "tool_calls": "tool_use"}
BLANK_FIELDS: Json = {"function_call": {"name": "", "arguments": ""}, "tool_calls": [], "refusal": ""}
NO_ARGUMENTS = {"blank_arguments": "", "null_arguments": "null"}
LIMIT_ERRORS = {
    "limit_too_large": LimitError("max_tokens" + TOO_LARGE, "max_tokens", "invalid_value"),
    "context_full": LimitError(
        "This model's maximum context length is {window} tokens. However, you requested {wanted} tokens ({used} in "
        "the messages, {asked} in the completion).",
        "messages",
        "context_length_exceeded",
    ),
}


class Chat(OpenAI):
    name = "openai-chat"
    keep_alive = b": keep-alive\n\n"
    cut_as_error = (
        400,
        "Could not finish the message because max_tokens or model output limit was reached. "
        "Please try again with higher max_tokens.",
    )
    errs_in_unstreamed_200 = True
    rare_ends = frozenset({"refused", "done_only"})
    repeats_stop = True
    id_prefixes = ("chatcmpl-", "call_")
    limit_errors = LIMIT_ERRORS

    def vendor(self, name: VendorName | None) -> Vendor:
        return VENDORS[name]

    def serves(self, path: str) -> bool:
        return path.endswith("/chat/completions")

    def read(self, path: str, body: Json, memory: Memory) -> Request:
        deployment = path.partition("/deployments/")[2].partition("/")[0]
        stream = bool(maybe(body, "stream", bool))
        return Request(
            self.name,
            word(body, "model") or deployment or need(body, "model", str),
            stream,
            [_read_message(message, position) for position, message in enumerate(some_objects(body, "messages"))],
            [tool for tool in map(read_tool, objects(body, "tools")) if tool.name],
            limit=limit(body, "max_completion_tokens") or limit(body, "max_tokens"),
            temperature=number(body, "temperature"),
            stop=stop_sequences(body, "stop"),
            effort=word(body, "reasoning_effort") or word(section(body, "reasoning"), "effort") or None,
            usage_visible=not stream or bool(section(body, "stream_options").get("include_usage")),
            tool_choice=read_tool_choice(body.get("tool_choice")),
            answer_schema=read_answer_schema(section(body, "response_format")),
            body=body,
        )

    def check_history(self, request: Request, memory: Memory) -> list[HistoryProblem]:
        problems = history.pairing(
            request.messages,
            "An assistant message with 'tool_calls' must be followed by tool messages responding to each "
            "'tool_call_id'. The following tool_call_ids did not have response messages: {ids}",
            "Invalid parameter: messages with role 'tool' must be a response to a preceeding message with "
            "'tool_calls'.",
            param="messages.[{position}].role",
        )
        for index, message in enumerate(request.messages):
            if message.role == "assistant" and not (message.text.strip() or message.calls):
                # OpenAI is recorded accepting "", and its rejection of null is unverified.
                problems.append(HistoryProblem(f"messages[{index}] is an empty assistant turn", rejected=False))
        problems += history.unparseable_arguments(request.messages)
        return problems + history.trailing_assistant(request.messages)

    def fit(self, request: Request, reply: Reply) -> Reply:
        reply = self.with_ids(self.fit_reason(reply))
        if reply.native and not VENDORS[reply.vendor].native_reasons:
            reply.vendor = "openrouter"
        vendor = VENDORS[reply.vendor]
        reply.native = vendor.native_reasons
        if reply.reasoning and vendor.inline_reasoning:
            unclosed = reply.cut_in == "reasoning"
            reply.text = f"<think>{reply.reasoning}" + ("" if unclosed else f"</think>\n\n{reply.text}")
            reply.cut_in = "text" if unclosed else reply.cut_in
        if not vendor.reasoning_key:
            reply.reasoning = ""
        if not request.usage_visible and _usage_on(reply) == "own_chunk":
            reply.output_tokens = None
        for quirk in reply.quirks & NO_ARGUMENTS.keys():
            reply.calls = tuple(_without_braces(call, NO_ARGUMENTS[quirk]) for call in reply.calls)
        return reply

    def whole(self, request: Request, reply: Reply) -> Json:
        vendor = VENDORS[reply.vendor]
        content = reply.text + reply.text_after or (vendor.empty_content if reply.calls else "")
        message: Json = {"role": "assistant", "content": content, "refusal": None}
        if "blank_fields" in reply.quirks:
            message |= BLANK_FIELDS
        if reply.end == "refused":
            message |= {"content": None, "refusal": content}
        if reply.reasoning and vendor.reasoning_key:
            message[vendor.reasoning_key] = reply.reasoning
        if reply.calls:
            message["tool_calls"] = [_call(call, call.arguments) for call in reply.calls]
        body = _head(request, reply, "chat.completion")
        messages = [message]
        if "two_choices" in reply.quirks and reply.calls:
            messages.append({"role": "assistant", "content": None, "tool_calls": message.pop("tool_calls")})
        ending = {"logprobs": None, **vendor.choice_extras, **_finish(reply)}
        body["choices"] = [{"index": index, "message": one, **ending} for index, one in enumerate(messages)]
        return body if reply.output_tokens is None else {**body, "usage": _usage(reply), **vendor.usage_extras}

    def stream(self, request: Request, reply: Reply) -> Frames:
        return _Stream(request, reply).frames()

    def stream_error(self, request: Request, reply: Reply, sent: int) -> list[bytes]:
        error = self.envelope(500, "The server had an error while processing your request.")
        if not VENDORS[reply.vendor].native_reasons:
            return [data(error)]
        error = VENDORS[reply.vendor].reshape_error(error, 502)
        choice = {"index": 0, "delta": {"content": ""}, "finish_reason": "error"}
        return [data({**_head(request, reply, "chat.completion.chunk"), "choices": [choice], **error})]

    def sample(self, prompt: str, tools: list[Tool], stream: bool, limit: int) -> tuple[str, Json]:
        body: Json = {"model": "model", "messages": [{"role": "user", "content": prompt}], "max_tokens": limit}
        if tools:
            body["tools"] = [chat_tool(tool) for tool in tools]
        if stream:
            body.update(stream=True, stream_options={"include_usage": True})
        return "/v1/chat/completions", body


class _Stream:
    """One reply as chunks, in the manner of its vendor and with its quirks."""

    def __init__(self, request: Request, reply: Reply) -> None:
        self._reply = reply
        self._vendor = VENDORS[reply.vendor]
        self._head = _head(request, reply, "chat.completion.chunk")
        self._blank = "blank_fields" in reply.quirks
        self._in_every_delta = self._vendor.delta_extras | (BLANK_FIELDS if self._blank else {})
        stops_early = "early_stops" in reply.quirks and reply.end == "complete"
        self._early_stop = {"finish_reason": "stop"} if stops_early else None

    def frames(self) -> Frames:
        reply = self._reply
        parts = list(sections(reply))
        last_delta = self._vendor.finish_delta
        if _stops_with_text(reply):
            *earlier, last_piece = parts[-1].pieces
            parts[-1] = parts[-1]._replace(pieces=earlier)
            last_delta = last_delta | {"content": last_piece}
        yield from self._preamble()
        yield from self._content(parts)
        if not reply.dropped:
            yield from self._ending(last_delta)

    def _chunk(self, delta: Json, finish: Json | None = None, **extra: Any) -> bytes:
        choice = {"index": 0, "delta": self._in_every_delta | delta, "logprobs": None, "finish_reason": None}
        return data({**self._head, "choices": [choice | self._vendor.choice_extras | (finish or {})], **extra})

    def _preamble(self) -> Frames:
        if self._vendor.opens_with_keep_alive:
            yield self._vendor.keep_alive
        if self._vendor.opens_without_choices:
            filters = [{"prompt_index": 0, "content_filter_results": {}}]
            yield data(dict(self._head, id="", model="", object="", choices=[], prompt_filter_results=filters))

    def _content(self, parts: list[Section]) -> Frames:
        reply = self._reply
        refused = reply.end == "refused"
        # The role goes once: in a chunk of its own, or with the name of the first call.
        role: Json = {"role": "assistant", "content": None}
        if reply.text or reply.reasoning or not reply.calls or self._vendor.role_alone:
            yield self._chunk(role | ({"refusal": ""} if refused else {"content": ""}))
            role = {}
        prose_key = "refusal" if refused else "content"
        index = 0
        for part in parts:
            if part.call:
                yield from self._call(part.call, part.pieces, index, role)
                role = {}
                if "shared_index" not in reply.quirks:
                    index += 1
            else:
                key = self._vendor.reasoning_key if part.kind == "reasoning" else None
                yield fill(self._chunk({key or prose_key: HOLE}, self._early_stop), part.pieces)

    def _call(self, call: SentCall, pieces: list[str], index: int, role: Json) -> Frames:
        def naming(arguments: str) -> bytes:
            return self._chunk({**role, "tool_calls": [{"index": index, **_call(call, arguments)}]})

        template = self._chunk({"tool_calls": [{"index": index, **_fragment(call, self._blank)}]}, self._early_stop)
        if pieces and self._vendor.names_call_with_arguments:
            yield [naming(pieces[0]), *fill(template, pieces[1:])]
        else:
            yield naming("")
            yield fill(template, pieces)

    def _ending(self, last_delta: Json) -> Frames:
        reply = self._reply
        vendor = self._vendor
        if reply.first_reported:
            yield self._chunk(vendor.finish_delta, {"finish_reason": FINISH[reply.first_reported]})
        usage_on = _usage_on(reply)
        usage = {} if reply.output_tokens is None else {"usage": _usage(reply), **vendor.usage_extras}
        yield self._chunk(last_delta, _finish(reply), **(usage if usage_on == "finish_chunk" else {}))
        if "null_after_stop" in reply.quirks:
            yield self._chunk({}, **(usage if usage_on != "finish_chunk" else {}))
        elif usage and usage_on == "repeated_finish":
            yield self._chunk(vendor.finish_delta, _finish(reply), **usage)
        elif usage and usage_on == "own_chunk":
            yield data({**self._head, "choices": [], **usage})
        if "no_done" not in reply.quirks:
            yield DONE


def _read_message(message: Json, position: int) -> Message:
    calls = []
    for call in objects(message, "tool_calls"):
        freeform = "custom" in call and "function" not in call
        inner = need(call, "custom" if freeform else "function", dict)
        arguments = word(inner, "input" if freeform else "arguments")
        calls.append(PastCall(need(call, "id", str), word(inner, "name"), arguments, freeform))
    reasoning = message.get("reasoning_content") or message.get("reasoning")
    return Message(
        read_role(message),
        text_of(message.get("content")),
        tuple(calls),
        reasoning if isinstance(reasoning, str) else "",
        word(message, "tool_call_id"),
        position=position,
    )


def _head(request: Request, reply: Reply, kind: str) -> Json:
    extras = VENDORS[reply.vendor].head_extras
    return {"id": reply.id, "object": kind, "created": CREATED, "model": request.model, **extras}


def _call(call: SentCall, arguments: str) -> Json:
    if call.freeform:
        return {"id": call.id, "type": "custom", "custom": {"name": call.name, "input": arguments}}
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def _fragment(call: SentCall, blank: bool) -> Json:
    if blank:
        return _call(replace(call, id="", name=""), HOLE)
    return {"custom": {"input": HOLE}} if call.freeform else {"function": {"arguments": HOLE}}


def _without_braces(call: SentCall, nothing: str) -> SentCall:
    return replace(call, arguments=nothing) if (call.state, call.arguments) == ("whole", "{}") else call


def _stops_with_text(reply: Reply) -> bool:
    ends_in_text = bool(reply.text_after or (reply.text and not reply.calls)) and reply.end != "refused"
    return "stop_with_last_piece" in reply.quirks and ends_in_text and not reply.dropped


def _usage_on(reply: Reply) -> str:
    # With no stop value, only usage tells a whole stream from one that broke, so it is sent unasked.
    return "finish_chunk" if "no_stop_value" in reply.quirks else VENDORS[reply.vendor].usage_on


def _finish(reply: Reply) -> Json:
    reason: str | None = FINISH[reply.reported or "stop"]
    if reply.end == "complete" and "vendor_stop_value" in reply.quirks:
        reason = VENDOR_FINISH[reply.reported or "stop"]
    if reply.end == "complete" and "no_stop_value" in reply.quirks:
        reason = None
    if not reply.native:
        return {"finish_reason": reason}
    return {"finish_reason": reason, "native_finish_reason": "length" if reply.end == "output_limit" else reason}


def _usage(reply: Reply) -> Json:
    return {
        "prompt_tokens": reply.input_tokens,
        "completion_tokens": reply.output_tokens,
        "total_tokens": reply.input_tokens + (reply.output_tokens or 0),
        "completion_tokens_details": {"reasoning_tokens": reply.reasoning_tokens},
    }
