"""What a request asks for, and what its reply says."""

from typing import Any

from cutproof.guard.dialects.facts import CannotJudge, NotForAModel, RequestFacts, has_turns
from cutproof.guard.dialects.framing import DONE
from cutproof.guard.dialects.reader import OpenCall, Reader, as_text
from cutproof.guard.jsontext import Json, count, is_filled, mapping, word
from cutproof.guard.reply import Reply, Stop
from cutproof.guard.tool import Tool


class AnthropicReader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[Any, Json] = {}
        self._calls: dict[Any, OpenCall] = {}
        self._thinking_from = 0
        self._explanation = ""

    def read_event(self, event: Json) -> str:
        kind = event.get("type")
        if kind == "content_block_delta":
            return self._read_delta(event.get("index"), event["delta"])
        if kind == "content_block_start":
            self._start(event.get("index"), event["content_block"])
        elif kind == "content_block_stop":
            self._stop(event.get("index"))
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
            self._stop(index)

    def ended(self, *, cleanly: bool) -> bool:
        # A gateway that loses its upstream may still send the last event, but it has no stop value or usage to give.
        return self.terminal and (self.raw_stop is not None or bool(self.output_tokens))

    def seems_ended(self) -> bool:
        return self.terminal or super().seems_ended()

    def reply(self, status: int, *, terminal: bool) -> Reply:
        # The same stop value ends a reply that a classifier has cut. Only one that never began is a refusal.
        if self.raw_stop == "refusal" and not any(self.text):
            self.refusal = [self._explanation]
        return super().reply(status, terminal=terminal)

    def _read_stop(self, holder: Json) -> None:
        self.set_stop(holder.get("stop_reason"))
        self._explanation = word(mapping(holder.get("stop_details")).get("explanation")) or self._explanation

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
            if call := self._calls.get(index):
                call.pieces.append(as_text(piece))
            elif piece and index not in self._blocks:
                raise ValueError("arguments arrived for a block that never began")
        elif kind == "thinking_delta":
            self.reasoning.append(word(delta.get("thinking")))
        elif kind == "signature_delta":
            self._blocks[index]["signature"] = delta["signature"]
        return ""

    def _start(self, index: Any, block: Json) -> None:
        kind = block["type"]
        self._blocks[index] = block
        # Some imitators use an index twice. The end of the second block must not close a call that was left open.
        self._calls.pop(index, None)
        if kind == "tool_use":
            self._calls[index] = OpenCall(word(block.get("name")), word(block.get("id")), closed=False)
            self.calls.append(self._calls[index])
        elif kind == "text":
            self.say(word(block.get("text")))
        elif kind == "thinking":
            self._thinking_from = len(self.reasoning)
            self.reasoning.append(word(block.get("thinking")))
        elif kind.endswith("_tool_use") or kind == "compaction":
            self.server_tools.append(kind)

    def _stop(self, index: Any) -> None:
        block = self._blocks.get(index, {})
        if call := self._calls.get(index):
            call.closed = True
            if not any(call.pieces):
                call.pieces = [as_text(block.get("input"))]
        elif block.get("type") == "redacted_thinking":
            self.replayable_reasoning.append(block)
        elif block.get("signature"):
            self.replayable_reasoning.append({**block, "thinking": "".join(self.reasoning[self._thinking_from :])})

    def _finish(self) -> None:
        self.terminal = self.finishing = True
        if self.stop() is Stop.TOOL_CALLS:
            # Some imitators never close a block.
            for call in self.calls:
                call.closed = call.closed or call.has_whole_arguments()

    def _read_usage(self, holder: Json) -> None:
        usage = mapping(holder.get("usage"))
        self.set_cache_usage(usage.get("cache_read_input_tokens"), usage.get("cache_creation_input_tokens"))
        prompt = self.with_cached(usage.get("input_tokens"))
        thinking = mapping(usage.get("output_tokens_details")).get("thinking_tokens")
        self.set_usage(output=usage.get("output_tokens"), reasoning=thinking, prompt=prompt)


def previous_id(body: Json) -> str:
    return word((body.get("thread") or {}).get("previous_message_id"))


def read_request(target: str, body: Json) -> RequestFacts:
    # Services that store conversations take a list of turns at this path too.
    if not (has_turns(body) and word(body.get("model")) and body.keys() & {"max_tokens", "tools"}):
        raise NotForAModel
    return _facts(body, model=body["model"], stream=bool(body.get("stream")))


def read_hosted_request(body: Json, *, model: str, stream: bool) -> RequestFacts:
    # The same routes serve other makers' models, Claude's older text format, and the counting of tokens.
    if not (has_turns(body) and "anthropic_version" in body and "max_tokens" in body) or model == "count-tokens":
        raise NotForAModel
    return _facts(body, model=model, stream=stream)


def _facts(body: Json, *, model: str, stream: bool) -> RequestFacts:
    if body.get("max_tokens") == 0:
        raise CannotJudge("it only warms the cache")
    return RequestFacts(model=model, stream=stream, limit=count(body.get("max_tokens")), tools=_tools(body))


def _tools(body: Json) -> list[Tool] | None:
    if mapping(body.get("tool_choice")).get("type") == "none":
        return []
    tools = [Tool.from_schema(word(tool.get("name")), tool.get("input_schema")) for tool in body.get("tools") or ()]
    return tools or (None if previous_id(body) or body.get("mcp_servers") else [])
