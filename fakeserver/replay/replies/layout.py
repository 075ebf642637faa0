"""Where the parts, the stop value and the usage of a reply stand in its frames."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

from cutproof.fakeserver.dialects.base import Json
from cutproof.fakeserver.replay.replies.frames import UNREADABLE, Edits, Frame, Path, value_at
from cutproof.fakeserver.stop_values import SPELLINGS
from cutproof.fakeserver.values import Reply, Request
from cutproof.scenarios.jsontext import compact_json

Ending = Literal["limit", "masked", "drop", "filter", "clean"]
Kind = Literal["reasoning", "text", "call", "other"]

# Vertex can send the number of `STOP`.
_CLEAN_STOPS = {*SPELLINGS["clean"].split(), "1"}


@dataclass(frozen=True, slots=True)
class Part:
    kind: Kind
    text: str
    """The prose, or a call's arguments: as they came, or as compact JSON where they travel as an object."""
    call_id: str = ""
    name: str = ""
    freeform: bool = False


class Piece(NamedTuple):
    frame: int
    path: Path
    text: str


@dataclass(slots=True)
class PlacedPart:
    """A part, and its places in the frames."""

    kind: Kind
    first_frame: int
    call_id: str = ""
    name: str = ""
    freeform: bool = False
    namespace: str | None = None
    divisible: bool = True
    """False for a call of which no provider is known to send half."""
    is_object: bool | None = None
    """Whether it travels as a JSON value, and not as text. None while it is empty."""
    copies: dict[Hashable, list[Piece]] = field(default_factory=dict)
    """Each copy of its text on the wire, in pieces. The first is the one that a client sees grow."""
    holders: list[tuple[int, Path]] = field(default_factory=list)
    """What goes if the part is never begun. An empty path is the whole frame."""
    closing_frames: set[int] = field(default_factory=set)
    unfinished: list[tuple[int, Path, Any]] = field(default_factory=list)
    """Values that differ if it is cut, such as its signature."""
    statuses: list[tuple[int, Path]] = field(default_factory=list)
    """Where it is called `completed`."""
    first_entry: Hashable = None
    """For an item that holds several parts: the key of the one that it stands for."""

    @property
    def pieces(self) -> list[Piece]:
        return next(filter(text_of, self.copies.values()), [])


def text_of(pieces: list[Piece]) -> str:
    return "".join(piece.text for piece in pieces)


class Counts(NamedTuple):
    """Where a dialect keeps its counts of tokens: each of `holders` may have the others under it."""

    holders: tuple[Path, ...]
    input: str
    output: str
    total: str = ""
    reasoning: Path = ("",)


class Layout(ABC):
    """One reply, read frame by frame. A dialect's subclass says what each frame holds, and how a reply ends."""

    counts: ClassVar[Counts]
    leaves_cut_call_open: ClassVar[bool] = False

    def __init__(self, frames: Iterable[Frame], streamed: bool) -> None:
        self.streamed = streamed
        self.frames: list[Frame] = []
        self.parts: list[PlacedPart] = []
        self.id = ""
        self.item_ids: list[str] = []
        self.obstacle: str | None = None
        self.opening_frame = -1
        """The frames up to this one are sent however early the cut is."""
        self.stop_frame = -1
        """This frame and those after it end the reply."""
        self.input_tokens = 0
        self.output_tokens: int | None = None
        self.reasoning_tokens = 0
        self.shows_native_stop = False
        self.now = -1
        """The number of the frame that is being read."""
        self._by_key: dict[Hashable, PlacedPart] = {}
        self._last_content_frame = -1
        self._stops: list[str] = []
        try:
            for self.now, frame in enumerate(frames):
                self.frames.append(frame)
                self._read_frame(frame.data)
        except (ValueError, RecursionError):
            self.obstacle = "its body is unreadable"
        odd_stops = [stop for stop in self._stops if stop.lower() not in _CLEAN_STOPS]
        if odd_stops:
            self.obstacle = f"it did not end cleanly when it was recorded (stop value {odd_stops[-1][:40]!r})"
        elif self.stop_frame < 0:
            self.obstacle = self.obstacle or "it has no stop value, so it was already cut when it was recorded"

    def _read_frame(self, data: Json) -> None:
        try:
            if data is UNREADABLE:
                self.obstacle = "its body is unreadable"
            elif data.get("error"):
                self.obstacle = "it holds an error"
            self.read(data)
            self.read_usage(data)
        except (AttributeError, LookupError, TypeError, ValueError):
            self.obstacle = "it is not laid out as its dialect's replies are"

    @abstractmethod
    def read(self, data: Json) -> None:
        """Note what the current frame holds."""

    @abstractmethod
    def stop_edits(self, data: Json, request: Request, reply: Reply) -> Edits:
        """The edits that make one of the last frames end as `reply` does. With a drop, they take its stop value."""

    def read_usage(self, data: Json) -> None:
        for _, usage in self.usages(data):
            self.input_tokens = int(usage.get(self.counts.input) or self.input_tokens)
            self.output_tokens = int(usage.get(self.counts.output) or 0)
            self.reasoning_tokens = int(value_at(usage, self.counts.reasoning) or 0)

    def usage_edits(self, data: Json, reply: Reply) -> Edits:
        edits: Edits = {}
        for path, usage in self.usages(data):
            edits[*path, self.counts.output] = reply.output_tokens
            if isinstance(usage.get(self.counts.total), int):
                more = (reply.output_tokens or 0) - (self.output_tokens or 0)
                edits[*path, self.counts.total] = usage[self.counts.total] + more
            if value_at(usage, self.counts.reasoning):
                edits[*path, *self.counts.reasoning] = reply.reasoning_tokens
        return edits

    def usages(self, data: Json) -> Iterator[tuple[Path, Json]]:
        for path in self.counts.holders:
            usage = value_at(data, path)
            if isinstance(usage, dict) and (self.counts.output in usage or self.counts.input in usage):
                yield path, usage

    def value(self, *path: str | int) -> Any:
        """A value of the current frame, or None."""
        return value_at(self.frames[-1].data, path)

    def items(self, *path: str | int) -> Iterator[tuple[Path, Json]]:
        """Each item of a list in the current frame, with its path."""
        for index, item in enumerate(self.value(*path) or []):
            yield (*path, index), item

    def begin(self, key: Hashable, kind: Kind, call_id: Any = "", name: Any = "") -> PlacedPart:
        """A new part, which later frames find by `key`."""
        self._by_key[key] = PlacedPart(kind, self.now, str(call_id or ""), str(name or ""))
        self.parts.append(self._by_key[key])
        self._last_content_frame = self.now
        return self._by_key[key]

    def begun(self, key: Hashable) -> PlacedPart | None:
        return self._by_key.get(key)

    def prose(self, kind: Kind) -> PlacedPart:
        """The part that a piece of prose belongs to, on a wire that has no blocks."""
        return self.parts[-1] if self.parts and self.parts[-1].kind == kind else self.begin(None, kind)

    def add_piece(self, part: PlacedPart, *path: str | int, copy: Hashable = None) -> None:
        value = self.value(*path)
        if value is not None:
            is_object = not isinstance(value, str)
            piece = Piece(self.now, path, compact_json(value) if is_object else value)
            part.copies.setdefault(copy, []).append(piece)
            if piece.text:
                if part.is_object not in (None, is_object):
                    raise TypeError("a part travels both as text and as an object")
                part.is_object = is_object
                self._last_content_frame = self.now

    def add_holder(self, part: PlacedPart, *path: str | int) -> None:
        part.holders.append((self.now, path))

    def blank_if_cut(self, part: PlacedPart, *path: str | int) -> None:
        """Note a value that only a finished part has."""
        value = self.value(*path)
        if value:
            part.unfinished.append((self.now, path, type(value)()))

    def stop(self, *values: Any) -> None:
        """Note that the current frame ends the reply, unless more content follows."""
        self._stops += [str(value) for value in values if value]
        if self.stop_frame < max(self._last_content_frame, 0):
            self.stop_frame = self.now
