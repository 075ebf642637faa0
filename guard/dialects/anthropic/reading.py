"""What a request asks for, and what its reply says."""

from typing import Any, ClassVar

from cutproof.guard.deciding.tool import Tool
from cutproof.guard.dialects.facts import CannotJudge, RequestFacts
from cutproof.guard.dialects.reader import OpenCall, Reader, as_text
from cutproof.guard.reading.framing import DONE
from cutproof.guard.reading.jsontext import Json, count, word
from cutproof.guard.reply import Stop


class AnthropicReader(Reader):
    stops: ClassVar = {
        "end_turn": Stop.END,
        "stop_sequence": Stop.END,
        "tool_use": Stop.TOOL_CALLS,
        "max_tokens": Stop.OUTPUT_LIMIT,
        "model_context_window_exceeded": Stop.WINDOW_FULL,
        "refusal": Stop.FILTERED,
        "schema_enforcement_failed": Stop.MALFORMED,
        "server_timeout": Stop.ERROR,
        "pause_turn": Stop.PAUSED,
        "compaction": Stop.PAUSED,
    }

    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[Any, Json] = {}
        self._calls: dict[Any, OpenCall] = {}
        self._thinking_from = 0

    def read_event(self, event: Json) -> str:
        kind = event.get("type")
        if kind == "content_block_delta":
            return self._read_delta(event["index"], event["delta"])
        if kind == "content_block_start":
            self._start(event["index"], event["content_block"])
        elif kind == "content_block_stop":
            self._stop(event["index"])
        elif kind == "message_start":
            self.read_body({"content": [], **event["message"]})
            self.output_tokens = None  # Only the count at the end means anything.
        elif kind == "message_delta":
            self.set_stop(event["delta"].get("stop_reason"))
            self._read_usage(event)
        elif kind == "message_stop":
            self.terminal = self.finishing = True
        elif kind == "error" or event.get("error"):
            self.fail(event)
        elif kind is None and event is not DONE:
            raise ValueError("an event has no type")
        return ""

    def read_body(self, body: Json) -> None:
        if body.get("error"):
            self.fail(body)
            return
        self.id = body.get("id")
        self.model = body.get("model")
        for index, block in enumerate(body["content"]):
            self._start(index, block)
            self._stop(index)
        self.set_stop(body.get("stop_reason"))
        self._read_usage(body)

    def _read_delta(self, index: Any, delta: Json) -> str:
        kind = delta["type"]
        if kind == "text_delta":
            return self.say(delta["text"])
        if kind == "input_json_delta":
            if call := self._calls.get(index):
                call.pieces.append(delta["partial_json"])
            elif index not in self._blocks:
                raise ValueError("arguments arrived for a block that never began")
        elif kind == "thinking_delta":
            self.reasoning.append(delta["thinking"])
        elif kind == "signature_delta":
            self._blocks[index]["signature"] = delta["signature"]
        return ""

    def _start(self, index: Any, block: Json) -> None:
        self._blocks[index] = block
        kind = block["type"]
        if kind == "tool_use":
            self._calls[index] = OpenCall(block["name"], block["id"], closed=False)
            self.calls.append(self._calls[index])
        elif kind == "text":
            self.say(block.get("text") or "")
        elif kind == "thinking":
            self._thinking_from = len(self.reasoning)
            self.reasoning.append(block.get("thinking") or "")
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

    def _read_usage(self, holder: Json) -> None:
        usage = holder.get("usage") or {}
        self.output_tokens = usage.get("output_tokens")
        inputs = [usage.get(f"{kind}input_tokens") or 0 for kind in ("", "cache_read_", "cache_creation_")]
        self.input_tokens = sum(inputs) or self.input_tokens


def previous_id(body: Json) -> str:
    return word((body.get("thread") or {}).get("previous_message_id"))


def read_request(target: str, body: Json) -> RequestFacts:
    if "messages" not in body:
        raise CannotJudge("it is not a Messages request")
    if body.get("max_tokens") == 0:
        raise CannotJudge("it only warms the cache")
    tools = [Tool.from_schema(word(tool.get("name")), tool.get("input_schema")) for tool in body.get("tools") or ()]
    return RequestFacts(
        model=word(body.get("model")),
        stream=bool(body.get("stream")),
        limit=count(body.get("max_tokens")),
        tools=tools or (None if previous_id(body) or body.get("mcp_servers") else []),
    )
