"""Chooses the plainest scenario that loses nothing of a capture's shape."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from cutproof.conformance.capture.captured import CapturedReply, CaptureError, read_capture
from cutproof.conformance.capture.exact.features import lost
from cutproof.conformance.capture.exact.template import template
from cutproof.conformance.capture.imitation import Keys, neutral_keys
from cutproof.conformance.capture.shape import Shape, classify
from cutproof.fakeserver.scripted.preview import LIMIT, preview
from cutproof.fakeserver.values import CannotCarry
from cutproof.scenarios.format import Scenario
from cutproof.scenarios.jsontext import members
from cutproof.scenarios.slots import has_unbound_call
from cutproof.scenarios.yaml_text import MOST_BYTES, MOST_VALUES, dump_yaml


@dataclass(frozen=True, slots=True)
class Imitation:
    yaml: str
    note: str = ""
    """Why it has wire events, or what it lacks."""


def imitate(capture: CapturedReply, shape: Shape, always_exact: bool = False) -> Imitation:
    neutral = neutral_keys(capture, shape)
    events = template(capture) if capture.events and (capture.streamed or not capture.torn) else None
    unplayable = None
    loss = None
    try:
        rendered = _replayed(neutral, capture)
        if events and rendered and rendered.events:
            loss = lost(events, template(rendered))
    except CannotCarry as reason:
        unplayable = reason
        loss = "its whole shape"
    needs_events = events and (loss or always_exact)
    exact = _exact(capture, shape, events) if events and needs_events else None
    if exact:
        why = f"The neutral form would lose {loss}, so the" if loss else "The"
        return Imitation(exact, f"{why} scenario holds the reply's own events, for clients of this dialect and mode.")
    if unplayable:
        raise CaptureError(f"the reply {shape}, and no scenario can replay that: {unplayable}")
    if needs_events:
        note = f"Its events cannot be replayed, so the scenario lacks {loss or 'them'} and is marked synthetic."
        return Imitation(dump_yaml(neutral | {"evidence": "synthetic"}, width=200), note)
    return Imitation(dump_yaml(neutral, width=200))


def _exact(capture: CapturedReply, shape: Shape, events: Keys) -> str | None:
    """The scenario with the capture's own events, or None if playing it does not give the capture's shape."""
    keys = neutral_keys(capture, shape, events)
    # Each value has a key, which the loader counts too.
    if has_unbound_call(events) or 2 * sum(1 for _ in members(keys)) > MOST_VALUES:
        return None
    with suppress(CannotCarry, ValidationError):
        replayed = _replayed(keys, capture)
        if replayed and _outline(replayed, classify(replayed)) == _outline(capture, shape):
            text = dump_yaml(keys, width=100_000, one_line_under="events")
            return text if len(text) <= MOST_BYTES else None
    return None


def _replayed(keys: Keys, original: CapturedReply) -> CapturedReply | None:
    """The scenario's reply in the original's dialect and mode, or None if too little arrives to be read."""
    _, wire = preview(Scenario(**keys), original.dialect, original.streamed)
    try:
        limit = LIMIT if original.limit else None
        return read_capture(b"".join(wire.frames), limit=limit, status=wire.status, dialect=original.dialect)
    except CaptureError:
        return None


def _outline(capture: CapturedReply, shape: Shape) -> tuple[Any, ...]:
    reply = capture.reply
    # A name that came in pieces fills each of its slots whole, so the replay shows it repeated.
    names = {call.name for call in reply.calls} if capture.reply.model == "model" else set()
    garbled = any(name.count("write_file") > 1 for name in names)
    stop = None if shape.end == "http_error" else reply.stop
    return stop, reply.terminal, len(reply.calls), shape.reported, shape.native, bool(reply.text), garbled
