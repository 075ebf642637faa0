"""The one response that the client gets, however many attempts go into it."""

from cutproof.guard.dialects.base import Dialect
from cutproof.guard.dialects.incoming import IncomingReply
from cutproof.guard.dialects.json_array import JsonArray
from cutproof.guard.wire.headers import ABOUT_THE_BODY, without
from cutproof.guard.wire.seam import Head

ATTEMPTS_HEADER = b"x-cutproof-attempts"
_OUR_OWN = ABOUT_THE_BODY | {ATTEMPTS_HEADER}


class ClientResponse:
    """Every byte for the client passes through one of these methods, which keeps the head true to the body."""

    def __init__(self, dialect: Dialect) -> None:
        self.head = Head(200, [])
        self.committed = False
        """Something has gone out, so the head can no longer change."""
        self.finished = False
        self.attempts = 0
        self.is_holding = False
        """The upstream has sent something since the client last heard anything."""
        self.incoming: IncomingReply | None = None
        """The latest reply under a status of success."""
        self._dialect = dialect
        self._opened_array = False
        self._has_member = False

    def adopt(self, upstream: Head, incoming: IncomingReply) -> None:
        """Take the head of the latest attempt, if there is still time."""
        self.attempts += 1
        self.is_holding = True
        if not self.committed:
            self.head = Head(upstream.status, without(upstream.headers, _OUR_OWN))
        if incoming.succeeded or not self.committed:
            self.incoming = incoming

    def part(self, out: bytes) -> bytes:
        """Bytes of the stream, made fit to follow those that have gone out."""
        if not self._has_member:
            self._has_member = True
            if self._is_array and (self._opened_array or out.startswith(b",")):
                out = (b"" if self._opened_array else b"[") + out.lstrip()[1:]
        return self._commit(out)

    def keep_alive(self) -> bytes | None:
        """Bytes that show a waiting client that the upstream is alive. With none, only the head goes out.

        None means that the upstream is silent too, and the client's timeout has to run as it would without the guard.
        """
        incoming = self.incoming
        if self.finished or not (self.is_holding and incoming and incoming.succeeded) or incoming.is_foreign:
            return None
        if not incoming.streamed:
            # Some gateways pad a body with space while the model writes it.
            return self._commit(b" ") if incoming.body and not incoming.has_begun else None
        if not incoming.has_begun and not self.committed:
            return self._commit(b"")
        if not self._is_array:
            return self._commit(self._dialect.keep_alive) if incoming.has_begun else None
        # Google's clients want the bracket before any space.
        filler = b" " if self._opened_array or self._has_member else b"["
        self._opened_array = True
        return self._commit(filler)

    def end_stream(self, out: bytes) -> bytes:
        self.finished = True
        return self.part(out)

    def whole(self, body: bytes, head: Head | None = None) -> bytes:
        """Answer with one body, by default under the latest attempt's head."""
        self.finished = True
        if not self.committed:
            status, headers = head or self.head
            self.head = Head(status, [*headers, (b"content-length", b"%d" % len(body))])
        return self._commit(body)

    @property
    def _is_array(self) -> bool:
        return self.incoming is not None and type(self.incoming.framing) is JsonArray

    def _commit(self, out: bytes) -> bytes:
        self.is_holding = False
        if not self.committed:
            self.committed = True
            # A first attempt that is still streaming cannot know that it will be the only one.
            if self.finished or self.attempts > 1:
                self.head = Head(self.head.status, [*self.head.headers, (ATTEMPTS_HEADER, b"%d" % self.attempts)])
        return out
