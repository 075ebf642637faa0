"""Reads a reply from the raw wire, before any SDK has repaired its arguments or lost its stop value."""

from dataclasses import replace

from cutproof.guard.dialects import find_dialect
from cutproof.guard.dialects.base import Dialect
from cutproof.guard.reading.framing import JsonLines
from cutproof.guard.reading.jsontext import WRONG_SHAPE, loads
from cutproof.guard.reply import Reply, Stop

_GARBAGE = "the reply is torn, or is not in the expected format"


class IncomingReply:
    """One reply in the course of arriving."""

    def __init__(self, dialect: Dialect, *, streamed: bool, status: int = 200) -> None:
        self.reader = dialect.reader()
        self.status = status
        self.streamed = streamed and 200 <= status < 300
        self.garbled = False
        self.body = bytearray()
        """An unstreamed reply."""
        self.framing = dialect.framing()
        self._unsure = self.streamed and dialect.framing is not JsonLines

    def split(self, chunk: bytes) -> list[bytes]:
        if self._unsure:
            # Some servers answer a request for a stream with one JSON body, under whatever content type.
            self.body += chunk
            if not chunk.strip():
                return []
            self._unsure = False
            self.streamed = not chunk.lstrip().startswith(b"{")
            if not self.streamed:
                return []
            chunk = bytes(self.body)
            self.body.clear()
        if self.streamed:
            return self.framing.split(chunk)
        self.body += chunk
        return []

    def last_frames(self) -> list[bytes]:
        """Servers often leave the terminator off the last frame."""
        frame = bytes(self.framing.pending)
        self.framing.pending.clear()
        return [frame] if frame else []

    def reply(self, *, cleanly: bool) -> Reply:
        """The reply, once the body is over. `cleanly` is false if the connection broke."""
        reader = self.reader
        failed = not 200 <= self.status < 300
        try:
            if failed:
                reader.fail(self._error())
            elif not self.streamed and reader.error is None:
                reader.read_body(loads(bytes(self.body)))
        except WRONG_SHAPE:
            self.garbled = True
        terminal = reader.ended(cleanly=cleanly) if self.streamed else True
        try:
            reply = reader.reply(self.status, terminal=terminal and not self.garbled)
        except WRONG_SHAPE:
            return Reply(stop=Stop.ERROR, terminal=False, error=_GARBAGE, status=self.status)
        if self.status == 424 and reply.stop is Stop.ERROR:
            return replace(reply, stop=Stop.MALFORMED)  # Bedrock's ModelErrorException, as Nova reports a cut call.
        return replace(reply, error=reply.error or _GARBAGE) if self.garbled else reply

    def _error(self) -> object:
        try:
            return loads(bytes(self.body))
        except ValueError:
            return f"HTTP {self.status} {self.body[:200].decode(errors='replace')}".strip()


def read_reply(dialect: str, body: bytes, *, streamed: bool, status: int = 200, broken: bool = False) -> Reply:
    """Read a response body, with any content encoding already undone. Set `broken` if the connection failed.

    No body makes this raise: what is torn or foreign gives a reply that is not `terminal`.
    """
    incoming = IncomingReply(find_dialect(dialect), streamed=streamed, status=status)
    try:
        for frame in incoming.split(body) + incoming.last_frames():
            if (event := incoming.framing.decode(frame)) is not None:
                incoming.reader.read_event(event)
    except WRONG_SHAPE:
        incoming.garbled = True
    return incoming.reply(cleanly=not broken)
