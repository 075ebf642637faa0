"""Reads a reply from the raw wire, before any SDK has repaired its arguments or lost its stop value."""

import re
from dataclasses import replace

from cutproof.guard.dialects import find_dialect
from cutproof.guard.dialects.base import Dialect
from cutproof.guard.dialects.choices import SeveralChoices
from cutproof.guard.dialects.framing import JsonLines, ServerSentEvents
from cutproof.guard.dialects.json_array import JsonArray
from cutproof.guard.jsontext import WRONG_SHAPE, Json, dumps, loads
from cutproof.guard.reply import Reply, Stop

_GARBAGE = "the reply is torn, or is not in the expected format"
_SIGN_OF_A_CALL = re.compile(
    rb'"(?:tool_calls|function_call|functionCall|toolUse)"\s*+:\s*+(?!null|\[\s*\])'
    rb'|"type"\s*:\s*"(?:\w+_call|tool_use|[\w.]+_call_\w+\.\w+)"|"(?:arguments|partial_json)"\s*:'
)
_STARTS_OF_SSE = (b"d", b"e", b":")


class IncomingReply:
    """One reply in the course of arriving."""

    def __init__(self, dialect: Dialect, *, streamed: bool, status: int = 200, choices: int = 1) -> None:
        succeeded = 200 <= status < 300
        self.reader = SeveralChoices(dialect.reader) if choices > 1 else dialect.reader()
        self.status = status
        self.streamed = streamed and succeeded
        self.garbled = False
        self.body = bytearray()
        """An unstreamed reply."""
        self.framing = dialect.framing()
        self._unsure = succeeded and dialect.framing is not JsonLines
        self._may_be_array = self.streamed and dialect.streams_arrays
        self._skipped = False

    def split(self, chunk: bytes) -> list[bytes]:
        if self._unsure:
            self.body += chunk
            if not chunk.strip():
                return []
            self._unsure = False
            first = chunk.lstrip()[:1]
            if first == b"[" and self._may_be_array:
                self.framing = JsonArray()
            else:
                self.streamed = self._is_stream(first)
            if not self.streamed:
                return []
            chunk = bytes(self.body)
            self.body.clear()
        if self.streamed:
            return self.framing.split(chunk)
        self.body += chunk
        return []

    def _is_stream(self, first: bytes) -> bool:
        """Some servers answer a request for a stream with one JSON body, or the reverse, under any content type."""
        if self.streamed:
            return first not in (b"{", b"[")
        return isinstance(self.framing, ServerSentEvents) and first in _STARTS_OF_SSE

    def skip(self, frame: bytes) -> bool:
        """Pass over a frame that the reader could not follow, unless it may be part of a call or is damaged."""
        try:
            event: Json | None = self.framing.decode(frame)
            harmless = not _SIGN_OF_A_CALL.search(dumps(event))
        except WRONG_SHAPE:
            # Where no frame has made sense yet, this is another service's format, and not damage.
            harmless = self._is_blank() and frame.endswith(b"\n") and not _SIGN_OF_A_CALL.search(frame)
        self._skipped = True
        self.garbled = self.garbled or not harmless
        return harmless

    def _is_blank(self) -> bool:
        reader = self.reader
        return not (reader.id or reader.text or reader.reasoning or reader.calls or reader.media)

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
        if not reply.terminal and cleanly and reader.error is None and self._seems_ended():
            return replace(reply, seems_ended=True, error=reply.error or (_GARBAGE if self.garbled else None))
        if self.status == 424 and reply.stop is Stop.ERROR:
            return replace(reply, stop=Stop.MALFORMED)  # Bedrock's ModelErrorException, as Nova reports a cut call.
        return replace(reply, error=reply.error or _GARBAGE) if self.garbled else reply

    def _seems_ended(self) -> bool:
        if self.streamed:
            foreign = self._skipped and self._is_blank()
            return not self.garbled and (foreign or self.reader.seems_ended())
        if _SIGN_OF_A_CALL.search(self.body):
            return False
        try:
            loads(bytes(self.body))
        except ValueError:
            return bytes(self.body.lstrip()[:1]) not in (b"", b"{", b"[")  # It is not torn, but no JSON at all.
        return True

    def is_foreign(self, reply: Reply) -> bool:
        """Whether the reply is a whole JSON object in which the dialect finds nothing, and which holds no call."""
        if self.streamed or not reply.seems_ended or reply.stop or reply.text:
            return False
        return self.body.lstrip().startswith(b"{") and bool(loads(bytes(self.body)))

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
    for frame in incoming.split(body) + incoming.last_frames():
        try:
            if (event := incoming.framing.decode(frame)) is not None:
                incoming.reader.read_event(event)
        except WRONG_SHAPE:
            if not incoming.skip(frame):
                break
    return incoming.reply(cleanly=not broken)
