"""The dialect itself: how to write a retry, a spliced reply and an error."""

from collections.abc import Sequence
from typing import ClassVar

from cutproof.guard.dialects.anthropic.reader import THINKING, AnthropicReader, read_request
from cutproof.guard.dialects.base import GAVE_UP, Answered
from cutproof.guard.dialects.blocks import BlockDialect
from cutproof.guard.dialects.framing import Framing, NamedEvents
from cutproof.guard.dialects.splice import BlockSplice
from cutproof.guard.jsontext import Json, mapping

_ERROR_TYPES = {
    400: "invalid_request_error",
    GAVE_UP: "invalid_request_error",
    413: "request_too_large",
    504: "timeout_error",
}


class AnthropicSplice(BlockSplice):
    def block_of(self, event: Json) -> int | None:
        return event.get("index")

    def move(self, event: Json, block: int) -> None:
        event["index"] = block

    def starts_reply(self, event: Json) -> bool:
        return event.get("type") == "message_start"

    def opens_block(self, event: Json) -> bool:
        return "content_block" in event

    def closes_block(self, event: Json) -> bool:
        return event.get("type") == "content_block_stop"

    def text_of(self, event: Json) -> str | None:
        return mapping(event.get("delta")).get("text")

    def closing_events(self, block: int) -> list[Json]:
        return [{"type": "content_block_stop", "index": block}]

    def without_thinking(self, events: list[Json]) -> list[Json]:
        return self.without_blocks(events, lambda event: event.get("content_block", {}).get("type") in THINKING)

    def rewrite(self, events: list[Json], *, is_retry: bool) -> list[Json]:
        void = _void_calls([event["content_block"] for event in events if "content_block" in event])
        kept = self.without_blocks(events, lambda event: event.get("content_block") in void)
        return super().rewrite(kept, is_retry=is_retry)


def _void_calls(blocks: list[Json]) -> list[Json]:
    """The calls before the last `fallback` block."""
    calls = []
    void = []
    for block in blocks:
        if block["type"] == "tool_use":
            calls.append(block)
        elif block["type"] == "fallback":
            void = list(calls)
    return void


class Anthropic(BlockDialect):
    name = "anthropic"
    routes: ClassVar[tuple[str, ...]] = ("/messages",)
    framing: ClassVar[type[Framing]] = NamedEvents
    reader = AnthropicReader
    splice = AnthropicSplice
    keep_alive = NamedEvents.encode({"type": "ping"})
    window_full_words = "prompt is too long: input length and `max_tokens` exceed context limit."
    read_request = staticmethod(read_request)
    stop_key = "stop_reason"

    def set_limit(self, body: Json, limit: int) -> None:
        body["max_tokens"] = limit

    def thinks_adaptively(self, body: Json) -> bool:
        return (body.get("thinking") or {}).get("type") == "adaptive"

    def call_turn(self, text: str, reasoning: Sequence[Json], answered: Answered) -> list[Json]:
        said = [{"type": "text", "text": text}] if text else []
        calls = [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.parse()} for call, _ in answered]
        results = [{"type": "tool_result", "tool_use_id": call.id, "content": result} for call, result in answered]
        return [{"role": "assistant", "content": [*reasoning, *said, *calls]}, {"role": "user", "content": results}]

    def blocks(self, document: Json) -> list[Json]:
        blocks: list[Json] = document.get("content", [document.get("delta") or {}])
        return blocks

    def is_thinking(self, block: Json) -> bool:
        return block["type"] in THINKING

    def is_call(self, block: Json) -> bool:
        return block.get("type") == "tool_use"

    def drop_void_calls(self, body: Json) -> None:
        void = _void_calls(body["content"])
        body["content"] = [block for block in body["content"] if block not in void]

    def cut_event(self, event: Json, stop_value: str | None) -> bool:
        if event.get("type") == "message_delta":
            event["delta"]["stop_reason"] = stop_value or "max_tokens"
        return event.get("type") in ("message_delta", "message_stop")

    def error_body(self, status: int, message: str, code: str) -> Json:
        return {"type": "error", "error": {"type": _ERROR_TYPES.get(status, "api_error"), "message": message}}

    def provider_error_events(self, error: Json) -> list[Json]:
        return [{"type": "error", "error": error}]
