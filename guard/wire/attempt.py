"""One upstream response in the course of arriving, and the signs that reading more of it is pointless."""

from time import monotonic

from cutproof.guard.dialects.incoming import IncomingReply
from cutproof.guard.jsontext import WRONG_SHAPE, Json, loads
from cutproof.guard.reply import Reply
from cutproof.guard.wire.encodings import MOST_BODY_BYTES
from cutproof.guard.wire.relay import Relay
from cutproof.guard.wire.seam import Head


class Attempt:
    def __init__(self, head: Head, incoming: IncomingReply, relay: Relay, stall_seconds: float | None) -> None:
        self.head = head
        self.incoming = incoming
        self.relay = relay
        self.size = 0
        """How many bytes of it are kept in memory."""
        self.hopeless = False
        """Reading more is pointless."""
        self.broken_by: Exception | None = None
        """The HTTP client's error, if the connection broke under the body."""
        self._stall_seconds = stall_seconds
        self._progressed_at = monotonic()

    @property
    def body(self) -> bytes:
        """All that has arrived, if it is no stream."""
        return bytes(self.incoming.body)

    @property
    def is_too_large(self) -> bool:
        return self.size > MOST_BODY_BYTES

    def contents(self) -> list[Json]:
        """The reply's events, or else its body, for a second look at one that failed."""
        try:
            return self.relay.all_events() if self.incoming.streamed else [loads(self.body)]
        except WRONG_SHAPE:
            return []

    def feed(self, chunk: bytes) -> bytes:
        """Take bytes from the upstream, and return those that may go to the client now."""
        incoming = self.incoming
        relay = self.relay
        frames = incoming.split(chunk)
        out = relay.take(frames[0]) if len(frames) == 1 else b"".join(map(relay.take, frames))
        self.size = relay.size + len(incoming.body) + len(incoming.framing.pending)
        if incoming.garbled or self.size > MOST_BODY_BYTES:
            self.hopeless = True
        elif self._stall_seconds:
            # Part of a body, or of a large frame, is progress too.
            if relay.progressed or not (frames or chunk.isspace()):
                self._progressed_at = monotonic()
            relay.progressed = False
            self.hopeless = monotonic() - self._progressed_at > self._stall_seconds
        return out

    def reply(self) -> Reply:
        """What arrived, once no more will."""
        if not self.hopeless:
            for frame in self.incoming.last_frames():
                self.relay.take(frame, is_last=True)
        return self.incoming.reply(cleanly=not (self.broken_by or self.hopeless))
