"""Writes a reply's frames again, with its content shortened or with strings replaced."""

import json
import re
from collections import defaultdict
from typing import Any

from cutproof.fakeserver.dialects.base import masked
from cutproof.fakeserver.replay.replies.frames import GONE, Edits, edited
from cutproof.fakeserver.replay.replies.layout import Layout, Piece, PlacedPart, text_of
from cutproof.fakeserver.values import Reply, Request
from cutproof.scenarios.jsontext import compact_json

EditsByFrame = defaultdict[int, Edits]


def cut_frames(layout: Layout, request: Request, reply: Reply, whole_parts: int, arrived: str) -> list[bytes]:
    """The frames of a reply that ends as `reply` does, after `whole_parts` parts and `arrived` of the next."""
    edits: EditsByFrame = defaultdict(dict)
    earlier = layout.parts[:whole_parts]
    later = layout.parts[whole_parts:]
    closing = {frame for part in earlier for frame in part.closing_frames}
    last = later[0].first_frame - 1 if later else layout.stop_frame - 1
    if arrived:
        part = later.pop(0)
        last = _shorten(part, arrived, reply, edits)
        is_half_a_call = part.kind == "call" and reply.calls[-1].state == "raw"
        if not (layout.leaves_cut_call_open and is_half_a_call) or masked(reply):
            closing |= part.closing_frames
    last = max(last, layout.opening_frame)
    for part in earlier:
        # Parts can share a frame, or take turns.
        last = max(last, part.first_frame, *(piece.frame for piece in part.pieces if piece.text))
    for part in later:
        _shorten(part, "", reply, edits)
        for number, path in part.holders:
            edits[number][path] = GONE

    if reply.dropped:
        sent = list(range(last + 1))
        if sent:
            # The frame that holds the cut may hold the stop value too.
            edits[last] |= layout.stop_edits(layout.frames[last].data, request, reply)
    else:
        ending = range(layout.stop_frame, len(layout.frames))
        sent = sorted({*range(last + 1), *closing, *ending})
        for number in ending:
            data = layout.frames[number].data
            edits[number] |= layout.stop_edits(data, request, reply) | layout.usage_edits(data, reply)
    return _written(layout, sent, edits)


def _written(layout: Layout, sent: list[int], edits: EditsByFrame) -> list[bytes]:
    """The frames with these numbers, edited. Responses numbers its events, so the gaps are closed."""
    frames = []
    skipped = 0
    for number, previous in zip(sent, [-1, *sent], strict=False):
        frame = layout.frames[number]
        skipped += sum("sequence_number" in lost.data for lost in layout.frames[previous + 1 : number])
        if skipped and isinstance(frame.data.get("sequence_number"), int):
            edits[number]["sequence_number",] = frame.data["sequence_number"] - skipped
        if number not in edits:
            frames.append(frame.raw)
        elif () not in edits[number]:
            frames.append(frame.holding(edited(frame.data, edits[number])))
    return frames


def _shorten(part: PlacedPart, arrived: str, reply: Reply, edits: EditsByFrame) -> int:
    """Edit every copy of a part down to `arrived`, and return the frame in which that ends."""
    as_object = part.is_object and part.kind == "call"
    for pieces in part.copies.values():
        # A copy of prose may be shorter than the part, or be a summary of it.
        text = arrived if part.kind == "call" else text_of(pieces)[: len(arrived)]
        for piece, new in _spread(text, pieces):
            if new != piece.text:
                edits[piece.frame][piece.path] = json.loads(new) if new and as_object else new
    for frame, path, value in part.unfinished:
        edits[frame][path] = value
    if reply.reported not in ("stop", "tool_calls"):
        for frame, path in part.statuses:
            edits[frame][path] = "incomplete"
    return max((piece.frame for piece, new in _spread(arrived, part.pieces) if new), default=-1)


def _spread(text: str, pieces: list[Piece]) -> list[tuple[Piece, str]]:
    """Each piece with its share of a new text: as much as it held before, and the rest for the last."""
    shares = []
    start = 0
    for piece in pieces:
        end = len(text) if piece is pieces[-1] else start + len(piece.text)
        shares.append((piece, text[start:end]))
        start = end
    return shares


def substituted_body(layout: Layout, changes: dict[str, str], ids_only: dict[str, str]) -> bytes:
    """The body with `changes` made inside every string, and `ids_only` where they are the whole value of an id."""
    spellings = dict(changes)
    for old, new in changes.items():
        # Arguments are JSON inside JSON.
        spellings.setdefault(json.dumps(old)[1:-1], json.dumps(new)[1:-1])
        spellings.setdefault(compact_json(old)[1:-1], compact_json(new)[1:-1])
    pattern = re.compile("|".join(map(re.escape, sorted(spellings, key=len, reverse=True))) or "(?!)")

    def replaced(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: replaced(inner, name) for name, inner in value.items()}
        if isinstance(value, list):
            return [replaced(inner, key) for inner in value]
        if not isinstance(value, str):
            return value
        if value in ids_only and key.lower().endswith("id"):
            return ids_only[value]
        return pattern.sub(lambda found: spellings[found[0]], value)

    edits: EditsByFrame = defaultdict(dict)
    for part in layout.parts:
        for pieces in part.copies.values():
            for piece, new in _spread(replaced(text_of(pieces)), pieces):
                if not part.is_object:
                    edits[piece.frame][piece.path] = new
    frames = enumerate(layout.frames)
    return b"".join(frame.holding(edited(replaced(frame.data), edits[number])) for number, frame in frames)
