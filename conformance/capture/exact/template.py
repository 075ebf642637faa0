"""Rewrites a capture's events with a slot wherever the reply's content stood, and filler for all other content."""

import json
from collections import Counter
from itertools import accumulate, groupby
from typing import Any

from cutproof.conformance.capture.captured import CapturedReply, Event
from cutproof.conformance.capture.exact.scrubbing import USERS_OWN, is_field_name, is_word, scrubbed
from cutproof.fakeserver.replay.replies.frames import Frame, Path
from cutproof.fakeserver.replay.replies.layout import PlacedPart
from cutproof.fakeserver.replay.replies.recorded import LAYOUTS
from cutproof.guard.dialects.framing import DONE
from cutproof.guard.jsontext import Json
from cutproof.scenarios.jsontext import members
from cutproof.scenarios.slots import SERIAL

_MOST_DEPTH = 24
_NUMBER_SLOTS = {
    **dict.fromkeys(("completion_tokens", "output_tokens", "outputTokens", "eval_count"), "output_tokens"),
    **dict.fromkeys(("prompt_tokens", "input_tokens", "inputTokens", "prompt_eval_count"), "input_tokens"),
    **dict.fromkeys(("total_tokens", "totalTokens", "totalTokenCount"), "total_tokens"),
    **dict.fromkeys(("reasoning_tokens", "thoughtsTokenCount"), "reasoning_tokens"),
    "promptTokenCount": "input_tokens",
    "candidatesTokenCount": "answer_tokens",
    "max_output_tokens": "limit",
}
_TEXT_SLOTS = {
    **dict.fromkeys(("signature", "thoughtSignature", "thought_signature", "encrypted_content"), "{signature}"),
    **dict.fromkeys(("model", "modelVersion"), "{model}"),
}
_REPLY_IDS = (("id",), ("responseId",), ("response", "id"), ("message", "id"))
_ID_KEYS = ("id", "item_id", "call_id", "tool_use_id", "toolUseId", "responseId")
_ITEM_PREFIXES = {"message": "msg", "reasoning": "rs", "function_call": "fc"}


def template(capture: CapturedReply) -> dict[str, Any]:
    """The keys of a scenario's `wire`."""
    wire: dict[str, Any] = {"dialect": capture.dialect}
    if capture.reply.status != 200:
        wire["status"] = capture.reply.status
    rewriter = _Rewriter(capture)
    events = [rewriter.event(number, event) for number, event in enumerate(capture.events)]
    if not capture.streamed:
        return wire | {"body": events[0]["data"]}
    runs = [(event, len(list(run))) for event, run in groupby(events)]
    wire["events"] = [event | {"times": times} if times > 1 else event for event, times in runs]
    if capture.torn:
        wire["events"].append(next(event for event in reversed(events) if "data" in event) | {"torn": True})
    return wire


class _Rewriter:
    """Rewrites the events of one capture. A place is the number of an event, followed by a path in it."""

    def __init__(self, capture: CapturedReply) -> None:
        self._names_events = capture.dialect == "bedrock" and capture.streamed
        self._reply_id = capture.reply.id
        self._slots: dict[Path, str] = {}
        self._calls: dict[Path, tuple[int, str]] = {}
        """The number and the id of the call that stands at a place."""
        self._pieces: Counter[str] = Counter()
        self._ids: dict[str, str] = {}
        data = [event.data or {} for event in capture.events]
        self._final_counts = {key: value for key, value in members(data) if key in _NUMBER_SLOTS and value}
        calls = 0
        for part in LAYOUTS[capture.dialect]((Frame(b"", one) for one in data), capture.streamed).parts:
            if part.kind != "call":
                self._place(part, part.kind)
            elif part.divisible and not part.freeform:
                calls += 1
                self._calls |= {(frame, *path): (calls, part.call_id) for frame, path in part.holders}
                self._place(part, f"{'input' if part.is_object else 'arguments'} {calls}")

    def _place(self, part: PlacedPart, name: str) -> None:
        """Give each piece of a part a slot. A copy of some pieces gets the slot that repeats them."""
        first_copy = part.pieces
        pieces = [piece for piece in first_copy if piece.text]
        ends = accumulate((len(piece.text) for piece in pieces), initial=0)
        counts = {end: count for count, end in enumerate(ends, self._pieces[name])}
        self._pieces[name] += len(pieces)
        for copy in part.copies.values():
            start = 0
            for piece in copy:
                end = start + len(piece.text)
                if start < end and start in counts and end in counts:
                    repeats = "" if copy is first_copy or part.is_object else f" {counts[start] + 1}-{counts[end]}"
                    self._slots[piece.frame, *piece.path] = f"{{{name}{repeats}}}"
                start = end

    def event(self, number: int, event: Event) -> dict[str, Any]:
        if event.data is None:
            return {"raw": ": keep-alive\n\n"}
        if event.data is DONE:
            return {"data": "[DONE]"}
        name = event.name
        place: Path = (number,)
        payload = event.data
        if self._names_events:
            name, payload = next(iter(payload.items()), ("", {}))
            place = (number, name)
            payload = payload if isinstance(payload, dict) else {}
            if name == "error":
                name = payload.get("type")
                payload = {"message": payload.get("message")}
        data = self._value(payload, place, self._calls.get((number,)))
        if event.bare:
            return {"raw": json.dumps(data) + "\n"}
        return {"event": name, "data": data} if is_word(name) else {"data": data}

    def _value(self, value: Any, place: Path, call: tuple[int, str] | None) -> Any:
        call = self._calls.get(place, call)
        if isinstance(value, dict):
            keys = [key for key in value if is_field_name(key) and key != "namespace"]
            return {key: self._member(value, (*place, key), call) for key in keys}
        if not isinstance(value, list):
            return scrubbed(value, tuple(key for key in place if isinstance(key, str)))
        # Lists of numbers are tokens or bytes, whose count is content too.
        items = enumerate(value if any(isinstance(item, dict) for item in value) else value[:1])
        return [[] if isinstance(item, list) else self._value(item, (*place, index), call) for index, item in items]

    def _member(self, node: Json, place: Path, call: tuple[int, str] | None) -> Any:
        key = str(place[-1])
        value = node[key]
        if place in self._slots:
            return self._slots[place]
        if value and isinstance(value, str):
            if call and key == "name":
                return f"{{name {call[0]}}}"
            if call and key in _ID_KEYS and value == call[1]:
                return f"{{id {call[0]}}}"
            if key in _ID_KEYS:
                return self._id_slot(value, place, str(node.get("type")))
            if key in _TEXT_SLOTS:
                return _TEXT_SLOTS[key]
        if key == "sequence_number":
            return "{sequence}"
        if key in _NUMBER_SLOTS and value and value == self._final_counts[key] and type(value) is int:
            is_all_output = key == "thoughtsTokenCount" and not node.get("candidatesTokenCount")
            return "{output_tokens}" if is_all_output else f"{{{_NUMBER_SLOTS[key]}}}"
        if isinstance(value, dict | list) and (key in USERS_OWN or len(place) > _MOST_DEPTH):
            return None if key.endswith("logprobs") and isinstance(value, dict) else type(value)()
        return self._value(value, place, call)

    def _id_slot(self, value: str, place: Path, kind: str) -> str:
        if value == self._reply_id or place[1:] in _REPLY_IDS:
            return "{reply_id}"
        # The fake finds a Responses item again by an id of this form.
        return self._ids.setdefault(value, f"{_ITEM_PREFIXES.get(kind, 'id')}_{SERIAL}_{len(self._ids)}")
