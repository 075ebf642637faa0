"""Rewrites the events of a reply so that they read as the rest of the stream that the client has begun.

Text and reasoning release events to the client, and the event that would close their block waits for what follows. So
when a retry begins, the client is usually inside a block. The retry is held until it has been judged, and is then
rewritten as a whole.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

from cutproof.guard.jsontext import Json


class Splice:
    """The splice for a stream whose events are independent of each other, which needs no rewriting."""

    def note(self, event: Json, text: str) -> None:
        """Take note of an event that the client has been sent, and of the text that came with it."""

    def without_thinking(self, events: list[Json]) -> list[Json]:
        """The events less Claude's signed thinking."""
        return events

    def rewrite(self, events: list[Json], *, is_retry: bool) -> list[Json]:
        """The events to send, given a whole retry, or else the rest of the attempt that the client has begun."""
        return events

    def close_error(self, event: Json) -> Json:
        """An error event, made to fit into the stream."""
        return event


class BlockSplice(Splice, ABC):
    """The splice for a stream of numbered blocks.

    A retry's first text goes into the open block, since clients put separators between blocks, or read only one.
    """

    def __init__(self) -> None:
        self.open_block: int | None = None
        self.text_block: int | None = None
        """The latest block with text."""
        self._block_count = 0

    @abstractmethod
    def block_of(self, event: Json) -> int | None: ...

    @abstractmethod
    def move(self, event: Json, block: int) -> None: ...

    @abstractmethod
    def starts_reply(self, event: Json) -> bool: ...

    @abstractmethod
    def opens_block(self, event: Json) -> bool: ...

    @abstractmethod
    def closes_block(self, event: Json) -> bool: ...

    @abstractmethod
    def text_of(self, event: Json) -> str | None:
        """The text that an event adds, or None if it is no text event."""

    @abstractmethod
    def closing_events(self, block: int) -> list[Json]: ...

    def fit_reasoning(self, events: list[Json]) -> list[Json]:
        """A retry less the reasoning that cannot stand in one turn with what the client has."""
        return self.without_thinking(events)

    def send(self, event: Json) -> Json:
        self.note(event, self.text_of(event) or "")
        return event

    def note(self, event: Json, text: str) -> None:
        block = self.block_of(event)
        if block is None:
            return
        self._block_count = max(self._block_count, block + 1)
        self.open_block = None if self.closes_block(event) else block
        if text:
            self.text_block = block

    def rewrite(self, events: list[Json], *, is_retry: bool) -> list[Json]:
        out = []
        # The client's number for each block of these events.
        places = {} if is_retry else {block: block for block in range(self._block_count)}
        if is_retry and self.has_begun():
            events = [event for event in self.fit_reasoning(events) if not self.starts_reply(event)]
        if is_retry and self.open_block is not None:
            text_events = [event for event in events if self.text_of(event) is not None]
            blocks = [block for block in map(self.block_of, events) if block is not None]
            if self.open_block == self.text_block and text_events and self.block_of(text_events[0]) == blocks[0]:
                places[blocks[0]] = self.open_block
                events = events[events.index(text_events[0]) :]
            else:
                out = [self.send(event) for event in self.closing_events(self.open_block)]
        for event in events:
            block = self.block_of(event)
            if block is not None:
                self.move(event, places.setdefault(block, self._block_count))
            out.append(self.send(event))
        return out

    def has_begun(self) -> bool:
        return self._block_count > 0

    def without_blocks(self, events: list[Json], is_unwanted: Callable[[Json], bool]) -> list[Json]:
        """The events less those of each block whose first event is unwanted."""
        unwanted = set()
        kept = []
        for event in events:
            block = self.block_of(event)
            if is_unwanted(event):
                unwanted.add(block)
            elif self.opens_block(event):
                unwanted.discard(block)  # A block may take the number of one that was cut short.
            if block not in unwanted:
                kept.append(event)
        return kept
