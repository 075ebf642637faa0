"""Decides which frames of a stream reach the client, and when.

Text, audio and images go out as they come, taking along whatever waited before them. From the first sign of a call or
of the end, everything waits for the verdict. So a clean reply keeps its bytes and their order, and a reply that is cut
before any text leaves no trace.
"""

from collections.abc import Callable, Iterator

from cutproof.guard.dialects.base import Dialect
from cutproof.guard.dialects.framing import Framing
from cutproof.guard.dialects.incoming import IncomingReply
from cutproof.guard.dialects.splice import Splice
from cutproof.guard.jsontext import WRONG_SHAPE, Json
from cutproof.guard.text.joining import Overlap

_KEEP_ALIVE_EVENTS = ("ping", "keepalive")

Held = list[tuple[bytes, str]]
"""Frames, each with the text that it adds."""


class Relay:
    def __init__(self, dialect: Dialect, new_splice: Callable[[], Splice], *, live: bool) -> None:
        self.said: list[str] = []
        """The text that has been released, over all attempts."""
        self.sent_media = False
        self.progressed = False
        """More than keep-alives has come since this was last cleared."""
        self._dialect = dialect
        self._new_splice = new_splice
        self._live = live
        self._splice: Splice | None = None
        # What a splice would need to know. Nearly all replies are clean, so it is kept unparsed until then.
        self._shown: list[tuple[bytes, int]] = []
        self._last_text_frame = b""
        self._first_framing: Framing | None = None

    def begin(
        self, incoming: IncomingReply, *, hide_usage: bool, new_paragraph: bool, keeps: Callable[[Json], bool] | None
    ) -> None:
        """Start an attempt, and forget whatever the last one left waiting. `keeps` may alter or drop each event."""
        self._reader = incoming.reader
        self._unterminated = False
        self._hide_usage = hide_usage
        self._keeps = keeps
        self.progressed = False
        self._held: Held = []
        self._suspect_from: int | None = None
        self._overlap: Overlap | None = None
        self._separator = ""
        self._repeated = 0
        self.size = 0
        """How many bytes this attempt keeps in memory."""
        if self.said:
            self._overlap = Overlap(before := "".join(self.said))
            self._separator = "\n\n" if new_paragraph and not before[-1].isspace() else ""
            splice = self.splice()
            splice.restart()
            splice.withheld_call = splice.withheld_call or new_paragraph
        self._incoming = incoming

    def feed(self, frames: list[bytes], *, last: bool = False) -> bytes:
        """Take frames, and return the bytes that may go out now. A `last` frame has no terminator, so it waits."""
        out = []
        self._unterminated = last
        incoming = self._incoming
        decode = incoming.framing.decode
        for frame in frames:
            try:
                event = decode(frame)
            except WRONG_SHAPE:
                event = None
                incoming.skip(frame)
            if incoming.garbled:
                break
            out.append(self.take(frame, event))
        return b"".join(out)

    def take(self, frame: bytes, event: Json | None) -> bytes:
        """The same for one frame that has been decoded."""
        reader = self._reader
        try:
            text = "" if event is None else reader.read_event(event)
        except WRONG_SHAPE:
            if not self._incoming.skip(frame):
                return b""
            event = None
            text = ""
        if self._keeps and event and not (frame := self._filtered(self._keeps, frame, event)):
            self.progressed = True
            return b""
        suspect = reader.calls or reader.finishing or self._unterminated
        if text and self._last_text_frame and not (suspect or self._held or self._splice):
            # The common case by far: more text in a first attempt. This saves a tenth of the CPU an event.
            self.said.append(text)
            self._last_text_frame = frame
            self.progressed = True
            self.size += len(text)
            return frame
        if event is not None and ("type" not in event or event["type"] not in _KEEP_ALIVE_EVENTS):
            self.progressed = True
            if self._hide_usage and not text and self._dialect.is_usage(event):
                return b""
        if not suspect:
            self._suspect_from = None
        elif self._suspect_from is None:
            self._suspect_from = len(self._held)
        self._held.append((frame, text))
        self.size += len(frame)
        if text and self._is_news(text) and self._live and not suspect:
            return self._release(self._held)
        if reader.media and self._live and not (suspect or self._overlap):
            return self._release_media()
        return b""

    def release_all(self) -> bytes:
        if self._splice:
            return self._release(self._held)
        return b"".join([frame for frame, _ in self._held])

    def release_text(self) -> bytes:
        """Release the text that is still waiting, without the ending, so that another attempt can go on from it."""
        last = max((position for position, (_, text) in enumerate(self._held) if text), default=-1)
        held = self._held[: last + 1]
        start = len(held) if self._suspect_from is None else self._suspect_from
        for position in range(start, len(held)):
            if event := self._decode(held[position][0]):
                self._dialect.unfinish(event)
                held[position] = self._incoming.framing.encode(event), held[position][1]
        return self._release(held)

    def release_without_calls(self, stop_value: str | None) -> bytes:
        """End the reply as one that met the limit, or else `stop_value`, before its first call."""
        start = self._suspect_from or 0
        ending = [(self._decode(frame), text) for frame, text in self._held[start:]]
        kept = [(event, text) for event, text in ending if event and self._dialect.cut_event(event, stop_value)]
        self._held[start:] = [(self._incoming.framing.encode(event), text) for event, text in kept]
        return self.release_all()

    def events(self) -> Iterator[Json]:
        """This attempt's events, less most of those that only added text."""
        for frame, _ in (*self._shown, *self._held):
            if event := self._decode(frame):
                yield event

    def release_until_error(self, error_events: list[Json]) -> bytes:
        """End the stream in the provider's error: as it came, unless a call or a splice is in the way."""
        if self._splice or self._reader.calls:
            start = [] if self._splice else self._held[: self._suspect_from or 0]
            return self._release(start) + self.error(error_events)
        return self.release_all()

    def error(self, events: list[Json]) -> bytes:
        try:
            splice = self.splice()
        except WRONG_SHAPE:
            splice = Splice()  # A stream too odd to splice must still be able to end in an error.
        return b"".join(self._encode(splice.close_error(event)) for event in events) + self._framing.closing

    def splice(self) -> Splice:
        if self._splice is None:
            splice = self._new_splice()
            start = 0
            self._end_run_of_text()
            for frame, end in self._shown:
                if event := self._decode(frame):
                    splice.note(event, "".join(self.said[start:end]))
                start = end
            self._splice = splice
            self._shown = []
        return self._splice

    @property
    def _framing(self) -> Framing:
        """The client's, which a retry's need not be."""
        return self._first_framing or self._incoming.framing

    def _decode(self, frame: bytes) -> Json | None:
        return self._incoming.framing.decode(frame)

    def _encode(self, event: Json) -> bytes:
        return self._framing.encode(event)

    def _filtered(self, keeps: Callable[[Json], bool], frame: bytes, event: Json) -> bytes:
        # The reader holds on to parts of the event, so it is a copy that is altered.
        copy = self._decode(frame) or {}
        if not keeps(copy):
            return b""
        return frame if copy == event else self._incoming.framing.encode(copy)

    def _is_news(self, text: str) -> bool:
        if self._overlap:
            return self._overlap.feed(text)
        # Many models put a blank line before a call. Releasing that would make a splice of a plain retry.
        return bool(self.said) or not text.isspace()

    def _release(self, frames: Held) -> bytes:
        if self._overlap:
            self._repeated = self._overlap.length()
            self._overlap = None
            self._separator = "" if self._repeated else self._separator
            said = "".join(self.said)
            self.splice().join(said, self._separator, said[len(said) - self._repeated :])
        self._first_framing = self._framing
        self._held = []
        self._suspect_from = None
        self.size -= sum(len(frame) - len(text) for frame, text in frames if text)
        if splice := self._splice:
            return b"".join(self._rewrite(splice, frame, text) for frame, text in frames)
        for frame, text in frames:
            if text:
                self.said.append(text)
                self._last_text_frame = frame
            else:
                self._end_run_of_text()
                self._shown.append((frame, len(self.said)))
        return b"".join([frame for frame, _ in frames])

    def _release_media(self) -> bytes:
        """No retry follows media, so the frames are not kept for a splice. An hour of audio would be too much."""
        shown = len(self._shown)
        size = sum(len(frame) for frame, text in self._held if not text)
        out = self._release(self._held)
        if self.sent_media:
            del self._shown[shown:]
            self.size -= size
        self.sent_media = True
        return out

    def _end_run_of_text(self) -> None:
        if self._last_text_frame:
            self._shown.append((self._last_text_frame, len(self.said)))
            self._last_text_frame = b""

    def _rewrite(self, splice: Splice, frame: bytes, text: str) -> bytes:
        if not (event := self._decode(frame)):
            return b""
        if not text:
            return b"".join(map(self._encode, splice.rewrite(event, None)))
        fresh = self._separator + text[self._repeated :]
        self._repeated = max(self._repeated - len(text), 0)
        self._separator = ""
        if fresh != text:
            self._dialect.set_text(event, fresh)
        if fresh:
            self.said.append(fresh)
        return b"".join(map(self._encode, splice.rewrite(event, fresh)))
