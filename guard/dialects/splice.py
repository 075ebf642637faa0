"""Rewrites a retry's events so that they read as the rest of the stream that the client has begun.

Only text releases events to a client. So when a retry begins, the last thing that the client saw is text, in a
block that is still open.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable

from cutproof.guard.dialects.citations import Shift
from cutproof.guard.dialects.prose import has_attachments
from cutproof.guard.jsontext import Json

_CARRIES = "__held_by__"
# Inside a JSON string the quotes would be escaped, so no text matches.
_CARRIED_ID = re.compile(
    rb'("(?:id|call_id|tool_call_id|tool_use_id|toolUseId)":\s*"[^"\\]+)%b([^"\\]+)"' % _CARRIES.encode()
)


def without_carried_ids(request: bytes) -> tuple[bytes, str]:
    """A request's body with the provider's own call ids, and the id of the reply that the last of them carried."""
    if _CARRIES.encode() not in request or not (found := _CARRIED_ID.findall(request)):
        return request, ""
    return _CARRIED_ID.sub(rb'\1"', request), found[-1][1].decode()


class Splice:
    """As it stands, this suits a stream whose events are independent of each other."""

    carries_id = False
    """The client has the first attempt's id, but the server has to go on from the last one's.

    A call's id comes back with its result, so it can carry that id to whichever guard process gets the next turn.
    """
    withheld_call = False
    """An earlier attempt made a call that the client never saw."""
    shift = Shift()

    def note(self, event: Json, text: str) -> None:
        """The client has been sent this event."""

    def restart(self) -> None:
        """What follows is another attempt."""

    def join(self, said: str, separator: str, repeated: str) -> None:
        """This attempt's text will follow what was `said` and a `separator`, less its `repeated` beginning."""
        self.shift = Shift(said + separator, repeated)

    def rewrite(self, event: Json, text: str | None) -> list[Json]:
        """The events to send in place of this one. `text` is None unless it is a text event."""
        return [event]

    def close_error(self, event: Json) -> Json:
        """Fit an error event into the stream."""
        return event


class BlockSplice(Splice, ABC):
    """For streams of numbered blocks.

    The retry's first text goes into the open block, since clients put separators between blocks or read only one.
    Reasoning that came before that text follows it instead, or goes if nothing else follows, because providers reject
    a turn that ends in reasoning. Where something has to stay in front of the text, the text keeps a block of its own.
    """

    def __init__(self) -> None:
        self.open_block = 0
        self.places: dict[int, int] = {}
        """The client's number for each block of this attempt."""
        self._blocks = 0
        self._early: list[Json] = []
        self._before_text = True
        self._reply_id = ""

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

    def must_precede_text(self, event: Json) -> bool:
        return self.is_substance(event) or has_attachments(event)

    def keep_apart(self, block: int) -> None:
        """The retry's first text goes into this new block, and not into the open one."""

    @abstractmethod
    def closing_events(self) -> list[Json]:
        """Events that close the open block."""

    def reply_id(self, start: Json) -> str:
        """The id in the event that starts a reply, where a later request can name it."""
        return ""

    def add_to_call_ids(self, event: Json, suffix: str) -> None:
        """Lengthen the id of the call that this event names, if any."""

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
            self._reply_id = self.reply_id(event)
            return []
        if self.carries_id and self._reply_id:
            self.add_to_call_ids(event, _CARRIES + self._reply_id)
        block = self.block_of(event)
        ends = self.ends_reply(event)
        out: list[Json] = []
        if self._before_text and text is not None and block is not None:
            self._before_text = False
            if any(map(self.must_precede_text, self._early)):
                out += [self._send(closing, "") for closing in self.closing_events()]
                out += self._send_early()
                self.keep_apart(self.places.setdefault(block, self._blocks))
            else:
                self.places[block] = self.open_block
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
            out += self._send_early()
        return [*out, self._send(self._placed(event), text or "")]

    def _send_early(self) -> list[Json]:
        early = self._early
        self._early = []
        return [self._send(self._placed(each), "") for each in early]

    def _placed(self, event: Json) -> Json:
        if (block := self.block_of(event)) is not None:
            self.move(event, self.places.setdefault(block, self._blocks))
        return event

    def _send(self, event: Json, text: str) -> Json:
        self.adjust(event)
        self.note(event, text)
        return event


def without_blocks(blocks: BlockSplice, is_unwanted: Callable[[Json], bool]) -> Callable[[Json], bool]:
    """A filter for one stream. It drops each block whose first event is unwanted, and renumbers the others."""
    dropped: set[int] = set()

    def keeps(event: Json) -> bool:
        if (block := blocks.block_of(event)) is None:
            return True
        if is_unwanted(event):
            dropped.add(block)
        blocks.move(event, block - sum(gone < block for gone in dropped))
        return block not in dropped

    return keeps
