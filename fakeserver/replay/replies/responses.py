"""The layout of a Responses reply. Each entry of an item's `content` or `summary` is a part of its own."""

from functools import cached_property

from cutproof.fakeserver.dialects.base import Json
from cutproof.fakeserver.dialects.responses import INCOMPLETE
from cutproof.fakeserver.replay.replies.frames import GONE, Edits, Path
from cutproof.fakeserver.replay.replies.layout import Counts, Kind, Layout, PlacedPart
from cutproof.fakeserver.values import Reply, Request

_KINDS: dict[str, Kind] = {
    "message": "text",
    "reasoning": "reasoning",
    "function_call": "call",
    "custom_tool_call": "call",
}
_LAST_EVENTS = ("response.completed", "response.done", "response.incomplete", "response.failed")


class ResponsesLayout(Layout):
    counts = Counts(
        (("usage",), ("response", "usage")),
        "input_tokens",
        "output_tokens",
        "total_tokens",
        ("output_tokens_details", "reasoning_tokens"),
    )

    def read(self, data: Json) -> None:
        event = str(data.get("type"))
        self.id = self.id or str(self.value("response", "id") or data.get("id") or "")
        if event in _LAST_EVENTS or "output" in data:
            path = ("response",) if event in _LAST_EVENTS else ()
            for at, item in self.items(*path, "output"):
                self._read_item(at, at[-1], item)
            self.stop(self.value(*path, "status"), self.value(*path, "incomplete_details", "reason"))
        elif "item" in data:
            self._own_frame(self._read_item(("item",), self._item_index(data), data["item"]), event)
        elif "output_index" in data or "item_id" in data:
            self._read_event_of_an_item(data, event, self._item_index(data))

    def _item_index(self, event: Json) -> object:
        """The place in the output of an event's item. llama.cpp gives only the item's id."""
        item_id = event.get("item_id") or self.value("item", "id") or self.value("item", "call_id")
        return event.get("output_index", self._indexes.setdefault(item_id, len(self._indexes)))

    @cached_property
    def _indexes(self) -> dict[object, int]:
        return {}

    def _own_frame(self, part: PlacedPart, event: str) -> None:
        self.add_holder(part)
        if event.endswith(".done"):
            part.closing_frames.add(self.now)

    def _read_event_of_an_item(self, data: Json, event: str, index: object) -> None:
        part = self.begun(index) or self.begin(index, "other")
        for field in ("summary", "content"):
            if f"{field}_index" in data and part.kind != "call":
                part = self._entry(index, field, data[f"{field}_index"])
        self._own_frame(part, event)
        if part.kind == "other" or not part.divisible:
            return
        if event.endswith(".delta"):
            self.add_piece(part, "delta")
        elif event.endswith(".done"):
            self._read_copy(part, ("part",) if "part" in data else ())

    def _read_item(self, path: Path, index: object, item: Json) -> PlacedPart:
        part = self.begun(index) or self._begin_item(index, item)
        self.add_holder(part, *path)
        if item.get("id"):
            self.item_ids.append(str(item["id"]))
        if part.kind == "other":
            return part
        if not part.divisible:
            part.copies.clear()
            self.add_piece(part, *path, next(filter(item.get, ("action", "actions", "operation")), "arguments"))
            return part
        if self.value("type") == "response.output_item.added":
            return part
        parts = [part]
        if part.kind == "call":
            self._read_copy(part, path)
        for field in ("summary", "content"):
            for at, _ in self.items(*path, field):
                parts.append(self._entry(index, field, at[-1]))
                self.add_holder(parts[-1], *at)
                self._read_copy(parts[-1], at)
        if item.get("status") == "completed":
            for one in parts:
                one.statuses.append((self.now, (*path, "status")))
        return part

    def _begin_item(self, index: object, item: Json) -> PlacedPart:
        kind = str(item.get("type"))
        part = self.begin(index, _KINDS.get(kind, "other"), item.get("call_id"), item.get("name"))
        part.freeform = kind == "custom_tool_call"
        part.namespace = item.get("namespace")
        is_for_the_client = kind.endswith("_call") and part.call_id and item.get("execution") != "server"
        if part.kind == "other" and (is_for_the_client or kind == "mcp_approval_request"):
            # A tool that the provider defines and the client runs or approves, such as `apply_patch`.
            part.kind = "call"
            part.name = part.name or kind.removesuffix("_call")
            part.divisible = False
        if kind.endswith("_output"):
            for earlier in self.parts:
                if earlier.call_id == part.call_id and not earlier.divisible:
                    # The provider has run it.
                    earlier.kind = "other"
        return part

    def _entry(self, index: object, field: str, position: object) -> PlacedPart:
        """The part for one entry of an item. The first entry is the item's own part, so the two go together."""
        item = self.begun(index) or self.begin(index, "text")
        if item.first_entry in (None, (field, position)):
            item.first_entry = (field, position)
            return item
        return self.begun((index, field, position)) or self.begin((index, field, position), item.kind)

    def _read_copy(self, part: PlacedPart, path: Path) -> None:
        if self.value(*path, "refusal"):
            self.obstacle = "it is a refusal"
        for key in ("text", "refusal", "arguments", "input"):
            self.add_piece(part, *path, key, copy=(self.now, key))
        self.blank_if_cut(part, *path, "annotations")
        self.blank_if_cut(part, *path, "logprobs")

    def stop_edits(self, data: Json, request: Request, reply: Reply) -> Edits:
        path = ("response",) if "response" in data else ()
        response = data.get("response", data)
        if not isinstance(response, dict) or "output" not in response or reply.dropped:
            return {}
        reason = INCOMPLETE.get(reply.reported or "")
        status = "incomplete" if reason else "completed"
        changes = {"status": status, "incomplete_details": reason and {"reason": reason}, "output_text": GONE}
        if "max_output_tokens" in response:
            changes["max_output_tokens"] = request.limit
        edits: Edits = {(*path, key): value for key, value in changes.items()}
        if path:
            edits["type",] = f"response.{status}"
        return edits
