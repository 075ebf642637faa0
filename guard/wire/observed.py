"""Observe mode: every byte passes at once, and the guard's own loop runs on a copy, the shadow, only to report."""

from collections.abc import Callable
from contextlib import suppress

from cutproof.guard.dialects.base import Dialect
from cutproof.guard.dialects.facts import CannotJudge
from cutproof.guard.jsontext import loads
from cutproof.guard.wire.encodings import Decoder, decoder_for
from cutproof.guard.wire.guarded import GuardedRequest
from cutproof.guard.wire.response import ClientResponse
from cutproof.guard.wire.seam import CLOSE, READ, ClientRequest, Commands, Failed, Head, Send
from cutproof.guard.wire.shared import Shared


class ObservedRequest(GuardedRequest):
    def __init__(self, shared: Shared, dialect: Dialect, request: ClientRequest) -> None:
        super().__init__(shared, dialect, request)
        # The client's response is kept apart from the shadow's, and so offers no keep-alive.
        self.response = ClientResponse(dialect)
        self._original = Send(headers=request.headers, body=request.body, read_timeout=None, decode=False)
        self._shadow: Commands | None = super().commands()
        """What the guard would do. It is dropped once the first reply has been judged."""
        self._decode: Decoder = bytes

    def commands(self) -> Commands:
        head: Head | Failed = yield self._original
        if isinstance(head, Failed):
            raise head.error
        self.response.head = head
        self._safely(self._start, head)
        try:
            yield b""
            chunk = yield READ
            while isinstance(chunk, bytes):
                self._safely(self._show_chunk, chunk)
                yield chunk
                chunk = yield READ
            self._safely(self._show, chunk)
        finally:
            self._safely(self._end_early)
        yield CLOSE
        if chunk:
            raise chunk.error

    def _safely(self, step: Callable[..., None], *arguments: object) -> None:
        if not self._shadow:
            return
        try:
            step(*arguments)
        except Exception as fault:
            self._attempt = None  # Or else dropping the shadow would report it as abandoned.
            self._shadow = None
            self._shared.note_unjudged(self._dialect.name, describe_fault(fault))

    def _start(self, head: Head) -> None:
        assert self._shadow
        self._decode = decoder_for(head.headers)
        next(self._shadow)
        self._show(head)

    def _show_chunk(self, chunk: bytes) -> None:
        self._show(self._decode(chunk))

    def _show(self, result: Head | bytes | Failed | None) -> None:
        """Answer the shadow's command, and throw away what it would have sent to the client."""
        if result == b"":
            return
        assert self._shadow
        command = self._shadow.send(result)
        while isinstance(command, bytes):
            command = next(self._shadow)
        if command is not READ:
            self._shadow = None

    def _end_early(self) -> None:
        """Judge what came before the client stopped reading. Many stop at the last event, or at a limit stop."""
        assert self._shadow
        assert self._attempt
        incoming = self._attempt.incoming
        reader = incoming.reader
        if not incoming.streamed:
            with suppress(ValueError):
                reader.terminal = bool(loads(self._attempt.body))
        if reader.terminal or reader.raw_stop or reader.error:
            reader.terminal = reader.terminal or not reader.error
            self._show(None)
        else:
            self._shadow.close()


def describe_fault(fault: Exception) -> str:
    """What went wrong, without an exception's own text, which may quote the conversation."""
    return str(fault) if isinstance(fault, CannotJudge) else f"reading it raised {type(fault).__name__}"
