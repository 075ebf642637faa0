"""Splicing for Responses, whose closing events repeat everything that came before them."""

from collections import defaultdict
from typing import Any

from cutproof.guard.dialects.citations import Shift
from cutproof.guard.dialects.responses.calls import is_call
from cutproof.guard.dialects.responses.reader import TERMINAL_EVENTS
from cutproof.guard.dialects.splice import BlockSplice
from cutproof.guard.jsontext import Json, word


class ResponsesSplice(BlockSplice):
    def __init__(self) -> None:
        super().__init__()
        self._response: Json = {}
        self._sequence = -1
        self._items: dict[int, Json] = {}
        self._texts: defaultdict[tuple[int, int], list[str]] = defaultdict(list)
        """What the client has of each (item, part)."""
        self._open_part = 0
        self._joined_at = (-1, 0)
        """The item and the part in which this attempt's text goes on."""
        self._unnumbered: dict[Any, int] = {}
        self._shift_apart = Shift()

    def block_of(self, event: Json) -> int | None:
        if "output_index" in event:
            return int(event["output_index"])
        # llama.cpp names items but does not number them.
        item = event.get("item") or {}
        name = event.get("item_id") or item.get("id") or item.get("call_id")
        return self._unnumbered.setdefault(name, len(self._unnumbered)) if name else None

    def move(self, event: Json, block: int) -> None:
        event["output_index"] = block
        if block == self._joined_at[0]:
            if "item_id" in event:
                event["item_id"] = self._items[block].get("id")
            if "content_index" in event:
                event["content_index"] += self._joined_at[1]

    def starts_reply(self, event: Json) -> bool:
        return event.get("type") in ("response.created", "response.queued", "response.in_progress")

    def ends_reply(self, event: Json) -> bool:
        return event.get("type") in TERMINAL_EVENTS

    def is_substance(self, event: Json) -> bool:
        return "item" in event and event["item"]["type"] not in ("reasoning", "message")

    def must_precede_text(self, event: Json) -> bool:
        # A reasoning item is rejected without the very item that followed it.
        return "item" in event and event["item"]["type"] != "message"

    def keep_apart(self, block: int) -> None:
        self._joined_at = (block, 0)
        self.shift = self._shift_apart

    def join(self, said: str, separator: str, repeated: str) -> None:
        # Offsets count from the start of their own part.
        super().join("".join(self._texts[self._joined_at]), separator, repeated)
        self._shift_apart = Shift(separator, repeated)

    def reply_id(self, start: Json) -> str:
        return word(start["response"].get("id"))

    def add_to_call_ids(self, event: Json, suffix: str) -> None:
        if "call_id" in event.get("item", {}):
            event["item"]["call_id"] += suffix

    def closing_events(self) -> list[Json]:
        item = self._items[self.open_block]
        part = self._part(self.open_block, self._open_part, {})
        where = {"item_id": item.get("id"), "output_index": self.open_block, "content_index": self._open_part}
        done = {**item, "status": "completed", "content": [part]}
        return [
            {"type": "response.output_text.done", **where, "text": part["text"], "logprobs": []},
            {"type": "response.content_part.done", **where, "part": part},
            {"type": "response.output_item.done", "output_index": self.open_block, "item": done},
        ]

    def note(self, event: Json, text: str) -> None:
        super().note(event, text)
        self._sequence = event.get("sequence_number", self._sequence)
        self._response = self._response or event.get("response") or {}
        if (block := self.block_of(event)) is None:
            return
        if "item" in event:
            self._items[block] = event["item"]
        if text:
            self._open_part = event.get("content_index", 0)
            self._texts[block, self._open_part].append(text)

    def restart(self) -> None:
        super().restart()
        self._joined_at = (self.open_block, self._open_part)
        self._unnumbered = {}

    def adjust(self, event: Json) -> None:
        if event.get("type"):
            event["sequence_number"] = self._sequence + 1
        if self.ends_reply(event):
            output = [self._items[block] for block in sorted(self._items)]
            event["response"]["output"] = output
            # The server would not go on from a call with no result, and here no call can carry the id that it would.
            needs_own_id = self.carries_id and self.withheld_call and not any(map(is_call, output))
            if self._response.get("id") and not needs_own_id:
                event["response"]["id"] = self._response["id"]
        elif event.get("output_index") == self._joined_at[0]:
            self._shift_citations(event)
            self._restate_text(event)

    def close_error(self, event: Json) -> Json:
        event["sequence_number"] = self._sequence = self._sequence + 1
        if response := event.get("response"):
            event["response"] = {**response, **self._response, "status": "failed", "error": response["error"]}
        return event

    def _shift_citations(self, event: Json) -> None:
        if "item" in event:
            self.shift.apply((event["item"].get("content") or [])[:1])
        elif event.get("content_index", self._joined_at[1]) == self._joined_at[1]:
            self.shift.apply(event)

    def _restate_text(self, event: Json) -> None:
        block, first = self._joined_at
        if event["type"] == "response.output_text.done":
            event["text"] = self._part(block, event.get("content_index", first), {})["text"]
        elif event["type"] == "response.content_part.done":
            event["part"] = self._part(block, event.get("content_index", first), event["part"])
        elif event["type"] == "response.output_item.done":
            earlier = sorted(number for item, number in self._texts if item == block and number < first)
            content = [self._part(block, number, {}) for number in earlier]
            content += [self._part(block, number, part) for number, part in enumerate(event["item"]["content"], first)]
            event["item"].update(id=self._items[block].get("id"), content=content)

    def _part(self, block: int, number: int, part: Json) -> Json:
        if part.get("type", "output_text") != "output_text":
            return part
        return {"type": "output_text", "annotations": [], **part, "text": "".join(self._texts[block, number])}
