"""Decides which frames of a stream reach the client, and when.

Text, reasoning and media go out as they come, and take along whatever waited before them. From the first sign of a call
or of the end, everything waits for the verdict. So a whole reply keeps its bytes and their order, and a reply that is
cut before it has shown anything leaves no trace.
"""

from collections.abc import Sequence
from contextlib import suppress

from cutproof.guard.dialects.base import Dialect
from cutproof.guard.dialects.incoming import IncomingReply
from cutproof.guard.dialects.splice import Splice
from cutproof.guard.jsontext import WRONG_SHAPE, Json

_KEEP_ALIVE_EVENTS = ("ping", "keepalive")


class Relay:
    """The stream of one attempt."""

    def __init__(self, dialect: Dialect, incoming: IncomingReply, *, live: bool, eager: bool, hide_usage: bool) -> None:
        """Unless it is `live`, all of it waits. If it is `eager`, its opening events do not wait for content."""
        self.said: list[str] = []
        """The text that has been released."""
        self.has_released = False
        self.progressed = False
        """More than keep-alives has come since this was last cleared."""
        self.size = 0
        """How many bytes are kept in memory."""
        self._dialect = dialect
        self.incoming = incoming
        self._reader = incoming.reader
        self._live = live
        self._eager = eager
        self._hide_usage = hide_usage
        self._held: list[tuple[bytes, str]] = []
        """The frames that wait, each with the text that it adds."""
        self._suspect_from: int | None = None
        """The first of those that belongs to a call or to the end."""
        self._shown: list[tuple[bytes, int]] = []
        """What a splice would need: the released frames, each with the length of `said` after it.

        Of a run of content only the last frame is kept. Nearly all replies are whole, so they are kept unparsed.
        """
        self._last_of_run = b""

    def take(self, frame: bytes, *, is_last: bool = False) -> bytes:
        """Take a frame, and return the bytes that may go out now. The last may lack its terminator, so it waits."""
        reader = self._reader
        incoming = self.incoming
        text = incoming.read(frame)
        is_suspect = reader.calls or reader.finishing or is_last or incoming.garbled
        has_news = reader.has_news or incoming.is_foreign
        reader.has_news = False
        if self._last_of_run and (text or (has_news and not reader.server_tools)) and not (is_suspect or self._held):
            # The common case by far: one more frame of the same text or reasoning.
            if text:
                self.said.append(text)
            self._last_of_run = frame
            self.progressed = True
            self.size += len(text)
            return frame
        event = incoming.event
        if event is not None and event.get("type") not in _KEEP_ALIVE_EVENTS:
            self.progressed = True
            if self._hide_usage and not text and self._dialect.is_usage(event):
                return b""
        if not is_suspect:
            self._suspect_from = None
        elif self._suspect_from is None:
            self._suspect_from = len(self._held)
        self._held.append((frame, text))
        self.size += len(frame)
        # Many models put a blank line before a call. Releasing that would make a splice of a plain retry.
        has_text = text and (self.said or not text.isspace())
        if self._live and not is_suspect and (has_text or has_news or (self._eager and not self.has_released)):
            return self._release(begins_run=bool(text or (has_news and not reader.server_tools)))
        return b""

    def _release(self, *, begins_run: bool) -> bytes:
        self.has_released = True
        self._end_run()
        for frame, text in self._held:
            if text:
                self.said.append(text)
            self._shown.append((frame, len(self.said)))
        if begins_run:
            self._last_of_run = frame
        return self.rest()

    def _end_run(self) -> None:
        if self._last_of_run:
            self._shown.append((self._last_of_run, len(self.said)))
            self._last_of_run = b""

    def rest(self) -> bytes:
        """The frames that still wait, as they came."""
        held = self._held
        self._held = []
        return b"".join([frame for frame, _ in held])

    def waiting_events(self) -> list[Json]:
        return self._events(self._held)

    def events_without_calls(self, stop_value: str | None) -> list[Json]:
        """The events that wait, as if the reply had ended before its first call, at the limit or `stop_value`."""
        start = self._suspect_from or 0
        ending = [event for event in self._events(self._held[start:]) if self._dialect.cut_event(event, stop_value)]
        return self._events(self._held[:start]) + ending

    def all_events(self) -> list[Json]:
        """The events so far, less most of those that only added text."""
        return self._events([*self._shown, *self._held])

    def splice(self) -> Splice:
        """A splice that knows what the client has been sent."""
        splice = self._dialect.splice()
        self._end_run()
        start = 0
        for frame, end in self._shown:
            for event in self._events([(frame, end)]):
                splice.note(event, "".join(self.said[start:end]))
            start = end
        return splice

    def _events(self, frames: Sequence[tuple[bytes, object]]) -> list[Json]:
        events = []
        for frame, _ in frames:
            with suppress(*WRONG_SHAPE):
                event = self.incoming.framing.decode(frame)
                if event:
                    events.append(event)
        return events
