"""Reads a reply from the raw wire, before any SDK has repaired its arguments or lost its stop value."""

import re
from dataclasses import replace

from cutproof.guard.dialects import find_dialect
from cutproof.guard.dialects.base import Dialect
from cutproof.guard.dialects.framing import DONE, AwsEventStream, JsonLines, Unframed
from cutproof.guard.dialects.json_array import JsonArray
from cutproof.guard.dialects.provider_errors import OWN_ERROR, error_in
from cutproof.guard.jsontext import WRONG_SHAPE, Json, dumps, is_unfinished, loads
from cutproof.guard.reply import Reply, Stop

_GARBAGE = "the reply is torn, or is not in the expected format"
_SIGN_OF_A_CALL = re.compile(
    rb'"(?:tool_calls|function_call|functionCall|toolUse)"\s*+:\s*+(?!null|\[\s*\])'
    rb'|"type"\s*:\s*"(?:\w+_call|tool_use|[\w.]+_call_\w+\.\w+)"|"(?:arguments|partial_json)"\s*:'
)


class IncomingReply:
    """One reply in the course of arriving."""

    def __init__(
        self, dialect: Dialect, *, streamed: bool, status: int = 200, choices: int = 1, says_stream: bool = False
    ) -> None:
        """`streamed` is what the request asked for, and `says_stream` what the response's content type says."""
        self.reader = dialect.reader()
        self.reader.has_several_choices = choices > 1
        self.status = status
        self.succeeded = 200 <= status < 300
        self.streamed = streamed and self.succeeded
        self.framing = dialect.framing()
        self.body = bytearray()
        """An unstreamed reply."""
        self.event: Json | None = None
        """What the latest frame held, if it was no padding."""
        self.garbled = False
        self.is_foreign = False
        """Something has come, and none of it is in the dialect."""
        self.has_begun = not self.succeeded
        """The first bytes have come, and have settled `streamed` and `framing`."""
        self._is_recognised = False
        self._dialect = dialect
        self._says_stream = says_stream

    def split(self, chunk: bytes) -> list[bytes]:
        """Take bytes, and return the frames that they complete."""
        if self.has_begun and self.streamed:
            return self.framing.split(chunk)
        self.body += chunk
        if self.has_begun or not chunk.strip():
            return []
        self.has_begun = True
        self._choose_framing(chunk.lstrip()[:8])
        if not self.streamed:
            return []
        chunk = bytes(self.body)
        self.body.clear()
        return self.framing.split(chunk)

    def _choose_framing(self, start: bytes) -> None:
        """Go by the first bytes: some servers answer a request for a stream with one JSON body, or the reverse."""
        fits = any(start.startswith(opening[: len(start)]) for opening in self.framing.openings)
        if start.startswith(b"[") and self.streamed and self._dialect.streams_arrays:
            self.framing = JsonArray()
        elif start.startswith((b"{", b"[")):
            self.streamed = self.streamed and fits
        else:
            self.streamed = True
            if not fits and (isinstance(self.framing, JsonLines) or not self._says_stream):
                self.framing = Unframed()
            self._is_recognised = isinstance(self.framing, AwsEventStream)

    def read(self, frame: bytes) -> str:
        """Take one frame of a stream, and return the text that it adds to the answer."""
        self.event = None
        try:
            event = self.event = self.framing.decode(frame)
            if self._is_recognised or self._recognise(frame, event):
                return "" if event is None else self.reader.read_event(event)
        except WRONG_SHAPE:
            self._skip(frame)
        return ""

    def _recognise(self, frame: bytes, event: Json | None) -> bool:
        if event is None:
            self.is_foreign = self.is_foreign or frame.startswith(b"data:")
        elif event is not DONE:
            self._is_recognised = self._dialect.reader.recognises(event) or bool(self._says_stream and error_in(event))
            self.is_foreign = not self._is_recognised
        return self._is_recognised

    def _skip(self, frame: bytes) -> None:
        """Pass over a frame that cannot be followed, unless it is damaged or may be part of a call."""
        if self.event is not None:
            harmless = not _SIGN_OF_A_CALL.search(dumps(self.event))
        elif self._is_recognised or _SIGN_OF_A_CALL.search(frame):
            harmless = False
        else:
            # Before any frame of the dialect, a whole one that makes no sense is another service's.
            harmless = self.is_foreign = self.is_foreign or frame.endswith(b"\n")
        if not harmless:
            self.garbled = True
            self.is_foreign = False

    def last_frames(self) -> list[bytes]:
        """What is left at the end of the body, as a frame. Servers often leave the terminator off the last one."""
        frame = bytes(self.framing.pending)
        self.framing.pending.clear()
        return [frame] if frame else []

    def reply(self, *, cleanly: bool) -> Reply:
        """The reply, once the body is over. `cleanly` is false if the connection broke."""
        reader = self.reader
        if not self.succeeded:
            reader.fail(self._error())
        elif self.status != 200 and not self.has_begun:
            self.is_foreign = True  # No model answers with 202 or 204.
        elif not self.streamed:
            self._read_body()
        if self.is_foreign:
            return Reply(terminal=False, error=_GARBAGE, status=self.status)
        terminal = (reader.ended(cleanly=cleanly) and not reader.open_choices) if self.streamed else True
        try:
            reply = reader.reply(self.status, terminal=terminal and not self.garbled)
        except WRONG_SHAPE:
            return Reply(stop=Stop.ERROR, terminal=False, error=_GARBAGE, status=self.status)
        if self.garbled:
            reply = replace(reply, error=reply.error or _GARBAGE)
        if not reply.terminal and cleanly and reader.error is None and self._seems_ended():
            return replace(reply, seems_ended=True)
        if self.status == 424 and reply.error:
            # It is Bedrock's ModelErrorException, by which Nova reports a cut call, unless another guard gave up.
            if reply.error.startswith(OWN_ERROR):
                return replace(reply, stop=Stop.ERROR)
            if reply.stop is Stop.ERROR:
                return replace(reply, stop=Stop.MALFORMED)
        return reply

    def _read_body(self) -> None:
        try:
            body = loads(bytes(self.body))
        except ValueError:
            is_torn = is_unfinished(self.body.decode(errors="ignore")) or _SIGN_OF_A_CALL.search(self.body)
            self.is_foreign = not is_torn
            self.garbled = True
            return
        # Gemini's stream without `alt=sse` is an array of events.
        first = body[0] if type(body) is list and body else body
        self._is_recognised = type(first) is dict and self._dialect.reader.recognises(first)
        self.is_foreign = not self._is_recognised
        try:
            self.reader.read_body(body)
        except WRONG_SHAPE:
            self.garbled = True

    def _seems_ended(self) -> bool:
        if self.streamed:
            return not (self.garbled or self.reader.open_choices) and self.reader.seems_ended()
        return self._is_recognised and not _SIGN_OF_A_CALL.search(self.body)

    def _error(self) -> object:
        try:
            return loads(bytes(self.body))
        except ValueError:
            return f"HTTP {self.status} {self.body[:200].decode(errors='replace')}".strip()


def read_reply(dialect: str, body: bytes, *, streamed: bool, status: int = 200, broken: bool = False) -> Reply:
    """Read a response body, with any content encoding already undone. Set `broken` if the connection failed.

    No body makes this raise: what is torn or foreign gives a reply that is not `terminal`.
    """
    incoming = IncomingReply(find_dialect(dialect), streamed=streamed, status=status, says_stream=streamed)
    for frame in incoming.split(body) + incoming.last_frames():
        incoming.read(frame)
        if incoming.garbled:
            break
    return incoming.reply(cleanly=not broken)
