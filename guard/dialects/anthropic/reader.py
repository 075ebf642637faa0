"""What a request asks for, and what its reply says."""

from typing import Any

from cutproof.guard.dialects.facts import CannotJudge, NotForAModel, RequestFacts, has_turns
from cutproof.guard.dialects.framing import DONE
from cutproof.guard.dialects.reader import OpenCall, Reader, as_text
from cutproof.guard.dialects.repeating import messages_may_be_repeated
from cutproof.guard.jsontext import Json, count, is_filled, mapping, word
from cutproof.guard.reply import Reply, Stop
from cutproof.guard.tool import Tool

THINKING = ("thinking", "redacted_thinking")
_WRITTEN_BY_THE_MODEL = ("text", "tool_use", *THINKING)
_EVENTS = ("message_", "content_block_", "ping", "error")


class AnthropicReader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[Any, Json] = {}
        self._calls: dict[Any, OpenCall] = {}
        self._incomplete: list[OpenCall] = []
        """The calls whose closing event says that they are not whole."""
        self._thinking_from = 0
        self._explanation = ""

    @staticmethod
    def recognises(event: Json) -> bool:
        return (
            word(event.get("type")).startswith(_EVENTS) or type(event.get("content")) is list or "stop_reason" in event
        )

    def read_event(self, event: Json) -> str:
        kind = event.get("type")
        if kind == "content_block_delta":
            return self._read_delta(event.get("index"), event["delta"])
        if kind == "content_block_start":
            return self._start(event.get("index"), event["content_block"])
        if kind == "content_block_stop":
            self._stop(event.get("index"), incomplete=bool(event.get("incomplete")))
        elif kind == "message_start":
            self._read_start(event["message"])
        elif kind == "message_delta":
            self._read_stop(mapping(event.get("delta")))
            self._read_usage(event)
        elif kind == "message_stop":
            self._finish()
        elif kind == "error" or is_filled(event.get("error")):
            self.fail(event)
        elif kind is None and event is not DONE:
            raise ValueError("an event has no type")
        return ""

    def read_body(self, body: Json) -> None:
        if is_filled(body.get("error")):
            self.fail(body)
            return
        self.id = body.get("id")
        self.model = body.get("model")
        self._read_stop(body)
        self._read_usage(body)
        for index, block in enumerate(body["content"] or ()):
            self._start(index, block)
            self._stop(index, incomplete=False)

    def ended(self, *, cleanly: bool) -> bool:
        # A gateway that loses its upstream may still send the last event, but it has no stop value or usage to give.
        return self.terminal and (self.raw_stop is not None or bool(self.output_tokens))

    def seems_ended(self) -> bool:
        return self.terminal or super().seems_ended()

    def stop(self) -> Stop | None:
        return Stop.PAUSED if self.resumable else super().stop()

    def reply(self, status: int, *, terminal: bool) -> Reply:
        # The same stop value ends a reply that a classifier has cut. Only one that never began is a refusal.
        if self.raw_stop == "refusal" and not any(self.text):
            self.refusal = [self._explanation or ("" if self.calls else "The model declined to answer.")]
        if self.resumable:
            # The client has asked for these to be flagged, and needs their events to resume them.
            self.calls = [call for call in self.calls if call not in self._incomplete]
            self.refusal = []
        return super().reply(status, terminal=terminal)

    def _read_stop(self, holder: Json) -> None:
        self.set_stop(holder.get("stop_reason"))
        details = mapping(holder.get("stop_details"))
        self._explanation = word(details.get("explanation")) or self._explanation
        self.resumable = self.resumable or bool(mapping(details.get("resumption")).get("token"))

    def _read_start(self, message: Json) -> None:
        # A call that the server's own code makes comes whole in this event. Otherwise it says nothing of the end.
        content = message.get("content") or []
        usage = {**mapping(message.get("usage")), "output_tokens": None}
        stop_reason = message.get("stop_reason") if content else None
        self.read_body({**message, "content": content, "usage": usage, "stop_reason": stop_reason})

    def _read_delta(self, index: Any, delta: Json) -> str:
        kind = delta["type"]
        if kind == "text_delta":
            return self.say(delta["text"])
        if kind == "input_json_delta":
            piece = delta.get("partial_json") or ""
            call = self._calls.get(index)
            if call:
                call.pieces.append(as_text(piece))
            elif index in self._blocks:
                self.has_news = True  # The arguments of a server's tool.
            elif piece:
                raise ValueError("arguments arrived for a block that never began")
        elif kind == "thinking_delta":
            self.think(delta.get("thinking"))
        elif kind == "signature_delta":
            self._blocks[index]["signature"] = delta["signature"]
            self.has_news = bool(self.reasoning)
        return ""

    def _start(self, index: Any, block: Json) -> str:
        kind = block["type"]
        self._blocks[index] = block
        # Some imitators use an index twice. The end of the second block must not close a call that was left open.
        self._calls.pop(index, None)
        if kind == "text":
            return self.say(word(block.get("text")))
        if kind == "tool_use":
            self._calls[index] = OpenCall(word(block.get("name")), word(block.get("id")), closed=False)
            self.calls.append(self._calls[index])
        elif kind == "thinking":
            self._thinking_from = len(self.reasoning)
            self.think(block.get("thinking"))
        elif kind == "fallback":
            # A classifier stopped the model, perhaps in mid-call, and another takes over. No earlier call may run.
            for call in self.calls:
                call.void = True
            self.note_server_tool(kind)
        elif kind.endswith(("_tool_use", "_tool_result")) or kind == "compaction":
            self.note_server_tool(kind)
        return ""

    def _stop(self, index: Any, *, incomplete: bool) -> None:
        block = self._blocks.get(index, {})
        call = self._calls.get(index)
        if call:
            call.closed = not incomplete
            if incomplete:
                self._incomplete.append(call)
            elif not any(call.pieces):
                call.pieces = [as_text(block.get("input"))]
        elif block.get("type") == "redacted_thinking":
            self.replayable_reasoning.append(block)
        elif block.get("signature"):
            self.replayable_reasoning.append({**block, "thinking": "".join(self.reasoning[self._thinking_from :])})
        elif block and block["type"] not in _WRITTEN_BY_THE_MODEL:
            self.has_news = True

    def _finish(self) -> None:
        self.terminal = self.finishing = True
        if self.stop() is Stop.TOOL_CALLS:
            # Some imitators never close a block.
            for call in self.calls:
                call.closed = call.closed or (call.has_whole_arguments() and call not in self._incomplete)

    def _read_usage(self, holder: Json) -> None:
        usage = mapping(holder.get("usage"))
        self.set_cache_usage(usage.get("cache_read_input_tokens"), usage.get("cache_creation_input_tokens"))
        prompt = self.with_cached(usage.get("input_tokens"))
        thinking = mapping(usage.get("output_tokens_details")).get("thinking_tokens")
        self.set_usage(output=usage.get("output_tokens"), reasoning=thinking, prompt=prompt)


def read_request(path: str, body: Json) -> RequestFacts:
    # Services that store conversations take a list of turns at this path too.
    if not (has_turns(body) and word(body.get("model")) and body.keys() & {"max_tokens", "tools"}):
        raise NotForAModel
    return _facts(body, model=body["model"], stream=bool(body.get("stream")))


def read_hosted_request(body: Json, *, model: str, stream: bool) -> RequestFacts:
    # The same routes count tokens and make embeddings, and serve other makers' models and Claude's older format.
    if model == "count-tokens" or not mapping(body).keys() & {"messages", "prompt"}:
        raise NotForAModel
    if not (has_turns(body) and "anthropic_version" in body and "max_tokens" in body):
        raise CannotJudge("it is not in the format of Claude's Messages")
    return _facts(body, model=model, stream=stream)


def _facts(body: Json, *, model: str, stream: bool) -> RequestFacts:
    if body.get("max_tokens") == 0:
        raise CannotJudge("it only warms the cache")
    return RequestFacts(
        model=model,
        stream=stream,
        limit=count(body.get("max_tokens")),
        tools=_tools(body),
        repeatable=messages_may_be_repeated(body),
        # Only the first event of a stream has the reply's id, from which a thread goes on.
        spliceable=not body.get("thread"),
    )


def _tools(body: Json) -> list[Tool] | None:
    if mapping(body.get("tool_choice")).get("type") == "none":
        return []
    tools = [Tool.from_schema(word(tool.get("name")), tool.get("input_schema")) for tool in body.get("tools") or ()]
    continues_thread = mapping(body.get("thread")).get("previous_message_id")
    return tools or (None if continues_thread or body.get("mcp_servers") else [])
