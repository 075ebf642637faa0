"""The dialect itself: how to write a retry, a spliced reply and an error."""

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import ClassVar

from cutproof.guard.dialects.anthropic.reader import AnthropicReader, previous_id, read_request
from cutproof.guard.dialects.base import Answered, Dialect, Join
from cutproof.guard.dialects.framing import Framing, NamedEvents
from cutproof.guard.dialects.splice import BlockSplice, without_blocks
from cutproof.guard.jsontext import Json, word

_THINKING = ("thinking", "redacted_thinking")
_ERROR_TYPES = {400: "invalid_request_error", 413: "request_too_large", 504: "timeout_error"}


class AnthropicSplice(BlockSplice):
    def block_of(self, event: Json) -> int | None:
        return event.get("index")

    def move(self, event: Json, block: int) -> None:
        event["index"] = block

    def starts_reply(self, event: Json) -> bool:
        return event.get("type") == "message_start"

    def ends_reply(self, event: Json) -> bool:
        return event.get("type") == "message_delta"

    def is_substance(self, event: Json) -> bool:
        return "content_block" in event and event["content_block"]["type"] not in (*_THINKING, "text")

    def reply_id(self, start: Json) -> str:
        return word(start["message"].get("id"))

    def add_to_call_ids(self, event: Json, suffix: str) -> None:
        if event.get("content_block", {}).get("type") == "tool_use":
            event["content_block"]["id"] += suffix

    def closing_events(self) -> list[Json]:
        return [{"type": "content_block_stop", "index": self.open_block}]


class Anthropic(Dialect):
    name = "anthropic"
    routes: ClassVar[tuple[str, ...]] = ("/messages",)
    framing: ClassVar[type[Framing]] = NamedEvents
    reader = AnthropicReader
    splice = AnthropicSplice
    keep_alive = NamedEvents.encode({"type": "ping"})
    window_full_words = "prompt is too long: input length and `max_tokens` exceed context limit."
    read_request = staticmethod(read_request)
    context_keys = ("system", "thread")

    def set_limit(self, body: Json, limit: int) -> None:
        body["max_tokens"] = limit

    def redirect(self, body: Json, real_id: Callable[[str], str | None]) -> bool:
        if real := previous_id(body) and real_id(previous_id(body)):
            body["thread"] = {**body["thread"], "previous_message_id": real}
        return bool(real)

    def thinks_adaptively(self, body: Json) -> bool:
        return (body.get("thinking") or {}).get("type") == "adaptive"

    def may_be_chained(self, body: Json) -> bool:
        return bool(body.get("thread"))

    def call_turn(self, text: str, reasoning: Sequence[Json], answered: Answered) -> list[Json]:
        said = [{"type": "text", "text": text}] if text else []
        calls = [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.parse()} for call, _ in answered]
        results = [{"type": "tool_result", "tool_use_id": call.id, "content": result} for call, result in answered]
        return [{"role": "assistant", "content": [*reasoning, *said, *calls]}, {"role": "user", "content": results}]

    def set_text(self, event: Json, text: str) -> None:
        event["delta"]["text"] = text

    def join_text(self, body: Json, join: Join) -> None:
        blocks = body["content"]
        if block := next((block for block in blocks if block["type"] == "text"), None):
            block["text"] = join(block["text"])
        else:
            after_thinking = len(list(takewhile(lambda block: block["type"] in _THINKING, blocks)))
            blocks.insert(after_thinking, {"type": "text", "text": join("")})

    def carry_reasoning(self, earlier: Json, body: Json) -> None:
        body["content"][:0] = [block for block in earlier["content"] if block["type"] in _THINKING]

    def drop_thinking(self, body: Json) -> None:
        body["content"] = [block for block in body["content"] if block["type"] not in _THINKING]

    def thinking_filter(self) -> Callable[[Json], bool]:
        return without_blocks(AnthropicSplice(), lambda event: event.get("content_block", {}).get("type") in _THINKING)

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
