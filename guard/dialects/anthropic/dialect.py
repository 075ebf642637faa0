"""The dialect itself: how to write a retry, a spliced reply and an error."""

from collections.abc import Sequence
from itertools import takewhile
from typing import ClassVar

from cutproof.guard.dialects.anthropic.reader import THINKING, AnthropicReader, read_request
from cutproof.guard.dialects.base import GAVE_UP, Answered, Dialect, TextSlot
from cutproof.guard.dialects.framing import Framing, NamedEvents
from cutproof.guard.dialects.splice import BlockSplice
from cutproof.guard.jsontext import Json, mapping

_ERROR_TYPES = {400: "invalid_request_error", 413: "request_too_large", 504: "timeout_error"}
_ERROR_TYPES[GAVE_UP] = _ERROR_TYPES[400]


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


class Anthropic(Dialect):
    name = "anthropic"
    routes: ClassVar[tuple[str, ...]] = ("/messages",)
    framing: ClassVar[type[Framing]] = NamedEvents
    reader = AnthropicReader
    splice = AnthropicSplice
    keep_alive = NamedEvents.encode({"type": "ping"})
    window_full_words = "prompt is too long: input length and `max_tokens` exceed context limit."
    read_request = staticmethod(read_request)
    signs_reasoning = True

    def set_limit(self, body: Json, limit: int) -> None:
        body["max_tokens"] = limit

    def thinks_adaptively(self, body: Json) -> bool:
        return (body.get("thinking") or {}).get("type") == "adaptive"

    def call_turn(self, text: str, reasoning: Sequence[Json], answered: Answered) -> list[Json]:
        said = [{"type": "text", "text": text}] if text else []
        calls = [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.parse()} for call, _ in answered]
        results = [{"type": "tool_result", "tool_use_id": call.id, "content": result} for call, result in answered]
        return [{"role": "assistant", "content": [*reasoning, *said, *calls]}, {"role": "user", "content": results}]

    def text_slots(self, document: Json) -> list[TextSlot]:
        holders = document.get("content") or [document.get("delta") or {}]
        return [(holder, "text") for holder in holders if "text" in holder]

    def drop_void_calls(self, body: Json) -> None:
        void = _void_calls(body["content"])
        body["content"] = [block for block in body["content"] if block not in void]

    def carry_reasoning(self, earlier: Json, body: Json) -> None:
        # The server cannot check the thinking of two replies in one turn, so the first's takes the other's place.
        if thinking := [block for block in earlier["content"] if block["type"] in THINKING]:
            self.drop_thinking(body)
            body["content"][:0] = thinking

    def drop_thinking(self, body: Json) -> None:
        body["content"] = [block for block in body["content"] if block["type"] not in THINKING]

    def cut_body(self, body: Json, stop_value: str | None) -> None:
        body["content"] = list(takewhile(lambda block: block["type"] != "tool_use", body["content"]))
        body["stop_reason"] = stop_value or "max_tokens"

    def cut_event(self, event: Json, stop_value: str | None) -> bool:
        if event.get("type") == "message_delta":
            event["delta"]["stop_reason"] = stop_value or "max_tokens"
        return event.get("type") in ("message_delta", "message_stop")

    def error_body(self, status: int, message: str, code: str) -> Json:
        return {"type": "error", "error": {"type": _ERROR_TYPES.get(status, "api_error"), "message": message}}

    def provider_error_events(self, error: Json) -> list[Json]:
        return [{"type": "error", "error": error}]
