"""Plays a scenario's own wire events. Their slots take the reply's content, so the journal still holds the truth."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

from pydantic_core import to_json

from cutproof.fakeserver.dialects import DIALECTS, gemini
from cutproof.fakeserver.dialects.base import Dialect
from cutproof.fakeserver.dialects.common.claude import sent_signature
from cutproof.fakeserver.dialects.common.frames import Section, signature
from cutproof.fakeserver.values import CannotCarry, Reply, Request, SentCall
from cutproof.scenarios.format import ExactWire, WireEvent
from cutproof.scenarios.slots import PIECES, SERIAL, Slot, slot_in, slots_in

_OUTPUT_COUNTS = {"output_tokens", "answer_tokens"}


def is_meant_for(wire: ExactWire, dialect: Dialect, request: Request) -> bool:
    """Whether this client gets the wire events. Any other gets the turn as its dialect renders it."""
    if wire.dialect != dialect.name:
        return False
    if wire.status >= 400:
        return True
    same_framing = dialect.stream_type == DIALECTS[wire.dialect].stream_type
    return request.stream == wire.streamed and (same_framing or not request.stream)


def render(wire: ExactWire, request: Request, meant: Reply) -> tuple[Reply, list[bytes]]:
    """The reply as far as the events have room for it, and their frames."""
    events = [event for event in wire.all_events() if request.usage_visible or not _is_usage_chunk(event)]
    slots = []
    for event in events:
        if not event.torn:
            slots += slots_in(event.data) * event.times
    serial = meant.id
    reply = _as_far_as(DIALECTS[wire.dialect].with_ids(meant), slots)
    filler = _Filler(request, reply, serial, slots)
    frames = []
    for event in events:
        for _ in range(event.times):
            frame = _frame(wire, event, filler.fill_event(event))
            frames.append(frame[: len(frame) * 3 // 4] if event.torn else frame)
    return reply, frames


def _is_usage_chunk(event: WireEvent) -> bool:
    """Whether this is Chat's chunk with usage and no choice, which breaks a client that did not ask for it."""
    return isinstance(event.data, dict) and event.data.get("choices") == [] and bool(event.data.get("usage"))


def _as_far_as(reply: Reply, slots: list[Slot]) -> Reply:
    carried = {(slot.kind, slot.call) for slot in slots}
    calls = []
    for number, call in enumerate(reply.calls, 1):
        if call.freeform or call.namespace:
            raise CannotCarry(f"{call.name} is no plain function, which the scenario's wire events call for")
        if ("name", number) in carried:
            calls.append(_call_as_carried(call, ("arguments", number) in carried, ("input", number) in carried))
    if any(slot.call and slot.call > len(calls) for slot in slots):
        raise CannotCarry("the scenario's wire events have a slot for a call that this reply lacks")
    kinds = {slot.kind for slot in slots}
    return replace(
        reply,
        text=reply.text + reply.text_after if "text" in kinds else "",
        text_after="",
        reasoning=reply.reasoning if "reasoning" in kinds else "",
        calls=tuple(calls),
        output_tokens=reply.output_tokens if kinds & _OUTPUT_COUNTS or not reply.output_tokens else None,
    )


def _call_as_carried(call: SentCall, as_text: bool, as_object: bool) -> SentCall:
    if as_text or (call.arguments == "{}" and not as_object):
        return call
    if not as_object:
        return replace(call, arguments="", state="raw", finished="{}")
    if call.state == "broken":
        raise CannotCarry("broken arguments cannot fill a slot for an object")
    return replace(call, arguments=call.finished, state="closed") if call.state == "raw" else call


def _divided(text: str, count: int, unsplit: tuple[int, int]) -> list[str]:
    """The text in `count` pieces. The first and the last are not empty, and no boundary falls inside a path."""
    inner = [max(len(text) * number // count, 1) for number in range(1, count)]
    bounds = [unsplit[1] if unsplit[0] < bound < unsplit[1] else bound for bound in inner]
    return [text[start:end] for start, end in pairwise([0, *bounds, len(text)])]


class _Filler:
    def __init__(self, request: Request, reply: Reply, serial: str, slots: list[Slot]) -> None:
        self._request = request
        self._reply = reply
        self._serial = serial
        self._sequence = -1
        self._torn = False
        self._unsigned = ""
        """The reasoning since the last signature."""
        self._pieces: dict[Slot, list[str]] = {}
        for slot, count in Counter(slot for slot in slots if slot.kind in PIECES and not slot.again).items():
            call = reply.calls[slot.call - 1] if slot.call else None
            text = call.arguments if call else getattr(reply, slot.kind)
            self._pieces[slot] = _divided(text, count, call.unsplit if call else (0, 0))
        self._unsent: dict[Slot, Iterator[str]] = {slot: iter(pieces) for slot, pieces in self._pieces.items()}

    def fill_event(self, event: WireEvent) -> Any:
        self._sequence += 1
        self._torn = event.torn
        return self._fill(event.data)

    def _fill(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._fill(item) for item in value]
        if isinstance(value, dict):
            # A signature is filled in last, because it covers the reasoning in the same object.
            signed_last = sorted(value, key=lambda key: value[key] == "{signature}")
            filled = {key: self._fill(value[key]) for key in signed_last}
            return {key: filled[key] for key in value} | self._owed_to_this_client(value)
        if slot := slot_in(value):
            return "" if self._torn else self._value(slot)
        return value.replace(SERIAL, self._serial) if isinstance(value, str) else value

    def _owed_to_this_client(self, value: dict[str, Any]) -> dict[str, str]:
        """The signatures that the captured reply lacks, and that the fake will want back from this client."""
        if "functionCall" in value and not value.get("thoughtSignature") and gemini.signs(self._request):
            return {"thoughtSignature": gemini.SIGNATURE}
        is_sealed = "reasoning.encrypted_content" in str(self._request.body.get("include"))
        if value.get("type") == "reasoning" and is_sealed and not value.get("encrypted_content"):
            return {"encrypted_content": signature("")}
        return {}

    def _value(self, slot: Slot) -> Any:
        reply = self._reply
        if slot.again:
            return "".join(self._pieces.get(slot._replace(again=None), [])[slot.again.start : slot.again.stop])
        if slot.kind in PIECES:
            piece = next(self._unsent[slot])
            if slot.kind == "reasoning":
                self._unsigned += piece
            return piece
        if slot.call:
            call = reply.calls[slot.call - 1]
            return call.as_object() if slot.kind == "input" else getattr(call, slot.kind)
        if slot.kind == "signature":
            signed = Section("reasoning", self._unsigned, [], None, cut=False)
            self._unsigned = ""
            return sent_signature(self._request, reply, signed)
        output = reply.output_tokens or 0
        return {
            "model": self._request.model,
            "reply_id": reply.id,
            "limit": self._request.limit,
            "sequence": self._sequence,
            "input_tokens": reply.input_tokens,
            "output_tokens": output,
            "reasoning_tokens": reply.reasoning_tokens,
            "answer_tokens": output - reply.reasoning_tokens,
            "total_tokens": reply.input_tokens + output,
        }[slot.kind]


def _frame(wire: ExactWire, event: WireEvent, data: Any) -> bytes:
    if event.raw is not None:
        return event.raw.encode()
    return DIALECTS[wire.dialect].exact_frame(event.event, data) if wire.streamed else to_json(data)
