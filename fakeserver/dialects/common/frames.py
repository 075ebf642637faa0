"""Cutting a reply into streamed pieces, and the framing that several dialects share."""

import hashlib
from collections.abc import Iterator
from itertools import pairwise
from math import ceil
from typing import Any, NamedTuple

from pydantic_core import to_json

from cutproof.fakeserver.values import Part, Reply, SentCall

PIECE_CHARS = 8
MOST_PIECES = 40
HOLE = "\0piece"
_ENCODED_HOLE = to_json(HOLE)


class Section(NamedTuple):
    """One part of a reply, with the pieces in which it is streamed."""

    kind: Part
    text: str
    pieces: list[str]
    call: SentCall | None
    cut: bool


def sections(reply: Reply) -> Iterator[Section]:
    """The parts of a reply that have begun, in order."""

    def prose(kind: Part, text: str) -> Section:
        cut = reply.cut_in == kind or (kind == "reasoning" and reply.cut_in == "signature")
        return Section(kind, text, _pieces(text, reply.chunk_chars, reply.unsplit if kind == "text" else ()), None, cut)

    if reply.reasoning:
        yield prose("reasoning", reply.reasoning)
    if reply.text:
        yield prose("text", reply.text)
    for call in reply.calls:
        pieces = _pieces(call.arguments, reply.chunk_chars, (call.unsplit,))
        yield Section("call", call.arguments, pieces, call, call.state not in ("whole", "broken"))
    if reply.text_after:
        yield prose("text_after", reply.text_after)


def _pieces(text: str, size: int | None, unsplit: tuple[tuple[int, int], ...]) -> list[str]:
    size = size or max(PIECE_CHARS, ceil(len(text) / MOST_PIECES))
    starts = list(range(0, len(text), size))
    for first, last in unsplit:
        starts = [start for start in starts if not max(first, 0) < start < last]
    return [text[start:end] for start, end in pairwise([*starts, len(text)])]


def fill(template: bytes, pieces: list[str]) -> list[bytes]:
    """One frame for each piece, from a frame that was rendered once around `HOLE`.

    Rendering each frame anew would multiply the cost of a long stream.
    """
    head, _, tail = template.rpartition(_ENCODED_HOLE)
    return [head + piece + tail for piece in encoded(pieces)]


def encoded(pieces: list[str]) -> list[bytes]:
    """Each piece as a JSON string."""
    # Encoding them all at once is faster. The list prints an item to a line, and no JSON string holds a line break.
    return to_json(pieces, indent=0)[len(b"[\n") : -len(b"\n]")].split(b",\n") if pieces else []


def data(payload: Any) -> bytes:
    return b"data: %b\n\n" % to_json(payload)


def event(kind: str, **payload: Any) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (kind.encode(), to_json({"type": kind, **payload}))


def signature(reasoning: str) -> str:
    """A signature that depends only on the text, so that a replayed block can be checked with no state."""
    return hashlib.sha256(reasoning.encode()).hexdigest()
