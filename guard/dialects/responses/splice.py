"""The splice for Responses, whose closing events repeat everything that came before them."""

from collections import defaultdict
from typing import Any

from cutproof.guard.dialects.responses.calls import is_call
from cutproof.guard.dialects.responses.reader import TERMINAL_EVENTS
from cutproof.guard.dialects.splice import BlockSplice
from cutproof.guard.jsontext import Json


class ResponsesSplice(BlockSplice):
    def __init__(self) -> None:
        super().__init__()
        self._response: Json = {}
        self._sequence = -1
        self._items: dict[int, Json] = {}
        self._texts: defaultdict[int, dict[int, str]] = defaultdict(dict)
        """What the client has of each part of each item."""
        self._unnumbered: dict[Any, int] = {}
        self._first_parts: dict[int, int] = {}
        """For the item in which a retry's text goes on, the part in which it does."""

    def block_of(self, event: Json) -> int | None:
        if "output_index" in event:
            return int(event["output_index"])
        # llama.cpp names items but does not number them.
        item = event.get("item") or {}
        name = event.get("item_id") or item.get("id") or item.get("call_id")
        return self._unnumbered.setdefault(name, len(self._unnumbered)) if name else None

    def move(self, event: Json, block: int) -> None:
        event["output_index"] = block
        if block not in self._first_parts:
            return
        item_id = self._items.get(block, {}).get("id")
        if "item" in event:
            event["item"]["id"] = item_id
        else:
            event.update(item_id=item_id, content_index=event.get("content_index", 0) + self._first_parts[block])

    def starts_reply(self, event: Json) -> bool:
        return event.get("type") in ("response.created", "response.queued", "response.in_progress")

    def opens_block(self, event: Json) -> bool:
        return event.get("type") == "response.output_item.added"

    def closes_block(self, event: Json) -> bool:
        return event.get("type") == "response.output_item.done"

    def text_of(self, event: Json) -> str | None:
        return event["delta"] if event.get("type") == "response.output_text.delta" else None

    def closing_events(self, block: int) -> list[Json]:
        if block != self.text_block:
            return []  # A client that never sees the end of a reasoning item does not send it back.
        item = self._items[block]
        where = {"item_id": item.get("id"), "output_index": block, "content_index": self._first_parts[block]}
        return [
            {"type": "response.output_text.done", **where, "logprobs": []},
            {"type": "response.content_part.done", **where, "part": {}},
            {"type": "response.output_item.done", "output_index": block, "item": {**item, "status": "completed"}},
        ]

    def fit_reasoning(self, events: list[Json]) -> list[Json]:
        # A call is rejected without its reasoning item. Text needs none, and has to go on in the open message.
        if self.text_block is None or any(is_call(event.get("item", {})) for event in events):
            return events
        return self.without_thinking(events)

    def without_thinking(self, events: list[Json]) -> list[Json]:
        return self.without_blocks(events, lambda event: event.get("item", {}).get("type") == "reasoning")

    def note(self, event: Json, text: str) -> None:
        super().note(event, text)
        self._sequence = event.get("sequence_number", self._sequence)
        self._response = self._response or event.get("response") or {}
        block = self.block_of(event)
        if block is not None and "item" in event:
            self._items[block] = event["item"]
        if block is not None and text:
            part = event.get("content_index", 0)
            self._texts[block][part] = self._texts[block].get(part, "") + text

    def rewrite(self, events: list[Json], *, is_retry: bool) -> list[Json]:
        # A reasoning item is rejected without the very item that followed it, which the client will never get.
        while self._items and self._items[max(self._items)]["type"] == "reasoning":
            del self._items[max(self._items)]
        if self.text_block is not None:
            self._first_parts[self.text_block] = max(self._texts[self.text_block])
        return super().rewrite(events, is_retry=is_retry)

    def send(self, event: Json) -> Json:
        kind = event.get("type")
        texts = self._texts[event.get("output_index", -1)]
        if kind:
            event["sequence_number"] = self._sequence + 1
        if kind in TERMINAL_EVENTS and self._items:
            event["response"]["output"] = [self._items[block] for block in sorted(self._items)]
        elif kind == "response.output_text.done":
            event["text"] = texts.get(event.get("content_index", 0), "")
        elif kind == "response.content_part.done":
            event["part"] = _with_text(event["part"], texts.get(event.get("content_index", 0), ""))
        elif kind == "response.output_item.done" and event["item"]["type"] == "message":
            earlier: list[Json] = [{}] * self._first_parts.get(event["output_index"], 0)
            parts = earlier + (event["item"].get("content") or [{}])
            event["item"]["content"] = [_with_text(part, texts.get(number, "")) for number, part in enumerate(parts)]
        return super().send(event)

    def close_error(self, event: Json) -> Json:
        event["sequence_number"] = self._sequence = self._sequence + 1
        response = event.get("response")
        if response:
            event["response"] = {**response, **self._response, "status": "failed", "error": response["error"]}
        return event


def _with_text(part: Json, text: str) -> Json:
    if part.get("type", "output_text") != "output_text":
        return part
    return {"type": "output_text", "annotations": [], **part, "text": text}
