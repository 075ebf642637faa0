"""Rewrites a retry's events so that they read as the rest of the stream that the client has begun.

Only text releases events to a client. So when a retry begins, the last thing that the client saw is text, in a
block that is still open.
"""

from abc import ABC, abstractmethod

from cutproof.guard.reading.jsontext import Json


class Splice:
    """As it stands, this suits a stream whose events are independent of each other."""

    def note(self, event: Json, text: str) -> None:
        """The client has been sent this event."""

    def restart(self) -> None:
        """What follows is another attempt."""

    def rewrite(self, event: Json, text: str | None) -> list[Json]:
        """The events to send in place of this one. `text` is None unless it is a text event."""
        return [event]

    def close_error(self, event: Json) -> Json:
        """Fit an error event into the stream."""
        return event


class BlockSplice(Splice, ABC):
    """For streams of numbered blocks.

    The retry's first text goes into the open block, since clients put separators between blocks or read only one.
    Blocks that came before that text follow it instead. If they are only reasoning and nothing else follows, they
    go, because providers reject a turn that ends in reasoning.
    """

    def __init__(self) -> None:
        self.open_block = 0
        self.places: dict[int, int] = {}
        """The client's number for each block of this attempt."""
        self._blocks = 0
        self._early: list[Json] = []
        self._before_text = True

    @abstractmethod
    def block_of(self, event: Json) -> int | None: ...

    @abstractmethod
    def move(self, event: Json, block: int) -> None: ...

    @abstractmethod
    def starts_reply(self, event: Json) -> bool: ...

    @abstractmethod
    def ends_reply(self, event: Json) -> bool: ...

    @abstractmethod
    def is_substance(self, event: Json) -> bool:
        """Whether the event begins a block that is neither reasoning nor text."""

    @abstractmethod
    def closing_events(self) -> list[Json]:
        """Events that close the open block."""

    def adjust(self, event: Json) -> None:
        """A last change to an event that is about to be sent."""

    def note(self, event: Json, text: str) -> None:
        if (block := self.block_of(event)) is not None:
            self._blocks = max(self._blocks, block + 1)
            if text:
                self.open_block = block

    def restart(self) -> None:
        self.places = {}
        self._early = []
        self._before_text = True

    def rewrite(self, event: Json, text: str | None) -> list[Json]:
        if self.starts_reply(event):
            return []
        block = self.block_of(event)
        ends = self.ends_reply(event)
        out: list[Json] = []
        if self._before_text and text is not None and block is not None:
            self.places[block] = self.open_block
            self._before_text = False
            self._early = [early for early in self._early if self.block_of(early) != block]
        elif self._before_text and ends:
            self._before_text = False
            out += [self._send(closing, "") for closing in self.closing_events()]
        elif self._before_text:
            self._early += [event] if block is not None else []
            return []
        if ends and not any(map(self.is_substance, self._early)):
            self._early = []
        if ends or (block is not None and block not in self.places):
            early = self._early
            self._early = []
            out += [self._send(self._placed(each), "") for each in early]
        return [*out, self._send(self._placed(event), text or "")]

    def _placed(self, event: Json) -> Json:
        if (block := self.block_of(event)) is not None:
            self.move(event, self.places.setdefault(block, self._blocks))
        return event

    def _send(self, event: Json, text: str) -> Json:
        self.adjust(event)
        self.note(event, text)
        return event
