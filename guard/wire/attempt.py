"""One upstream response in the course of arriving, and the signs that reading more of it is pointless."""

from collections.abc import Callable
from time import monotonic

from cutproof.guard.dialects.incoming import IncomingReply
from cutproof.guard.jsontext import WRONG_SHAPE, Json, loads
from cutproof.guard.reply import Reply
from cutproof.guard.wire.relay import Relay
from cutproof.guard.wire.seam import Head

MOST_HELD_BYTES = 64 * 1024 * 1024

_UNJOINABLE = "The upstream's stream could not be joined to its retry."


class Attempt:
    def __init__(
        self,
        head: Head,
        incoming: IncomingReply,
        relay: Relay,
        *,
        stall_seconds: float,
        hide_usage: bool,
        new_paragraph: bool,
        keeps: Callable[[Json], bool] | None,
    ) -> None:
        self.head = head
        self.incoming = incoming
        self.hopeless = False
        """Reading more is pointless."""
        self.fatal: str | None = None
        """Why another attempt would be pointless too."""
        self.broken_by: Exception | None = None
        """The HTTP client's error, if the connection broke under the body."""
        self._relay = relay
        self._in_stream = False
        self._unframed = 0
        """How many bytes have arrived that are in no whole frame."""
        self._stall_seconds = stall_seconds
        self._idle_since: float | None = None
        try:
            relay.begin(incoming, hide_usage=hide_usage, new_paragraph=new_paragraph, keeps=keeps)
        except WRONG_SHAPE:
            self._abandon(_UNJOINABLE)

    @property
    def body(self) -> bytes:
        """All that has arrived, if it is no stream."""
        return bytes(self.incoming.body)

    def contents(self) -> list[Json]:
        """The reply's events, or else its body, for a second look at one that failed."""
        try:
            return list(self._relay.events()) if self.incoming.streamed else [loads(self.body)]
        except WRONG_SHAPE:
            return []

    def feed(self, chunk: bytes) -> bytes:
        """Take bytes from the upstream, and return those that may go to the client now."""
        incoming = self.incoming
        relay = self._relay
        relay.progressed = False
        try:
            if self._in_stream and (event := incoming.framing.decode_lone(chunk)) is not None:
                out = relay.take(chunk, event)
            else:
                out = self._feed_frames(chunk)
        except WRONG_SHAPE:
            self._abandon(_UNJOINABLE)
            return b""
        if relay.progressed:
            self._idle_since = None
        elif self._idle_since is None:
            self._idle_since = monotonic()
        elif monotonic() - self._idle_since > self._stall_seconds:
            self.hopeless = True
        if relay.size + self._unframed > MOST_HELD_BYTES:
            self._abandon(f"The reply is larger than the {MOST_HELD_BYTES >> 20} MiB that the guard holds.")
        elif incoming.garbled:
            self.hopeless = True
        return out

    def _feed_frames(self, chunk: bytes) -> bytes:
        incoming = self.incoming
        frames = incoming.split(chunk)
        self._unframed = len(incoming.body) + len(incoming.framing.pending)
        if frames:
            self._in_stream = True
        elif not chunk.isspace():
            self._relay.progressed = True  # Part of a body, or of a large frame.
        return self._relay.feed(frames)

    def reply(self) -> Reply:
        """What arrived, once no more will."""
        if not self.hopeless:
            self._relay.feed(self.incoming.last_frames(), last=True)
        return self.incoming.reply(cleanly=not (self.broken_by or self.hopeless))

    def _abandon(self, reason: str) -> None:
        self.hopeless = True
        self.fatal = reason
