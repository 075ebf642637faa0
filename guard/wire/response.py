"""The one response that the client gets, however many attempts go into it."""

from cutproof.guard.dialects.base import Dialect
from cutproof.guard.dialects.json_array import JsonArray
from cutproof.guard.wire.headers import ABOUT_THE_BODY, without
from cutproof.guard.wire.seam import Head, Headers

ATTEMPTS_HEADER = b"x-cutproof-attempts"
_OUR_OWN = ABOUT_THE_BODY | {ATTEMPTS_HEADER}


class ClientResponse:
    """Every byte for the client passes through one of these methods, which keeps the head true to the body."""

    def __init__(self, dialect: Dialect) -> None:
        self.head = Head(200, [])
        self.committed = False
        """Bytes have gone out, so the head can no longer change."""
        self.finished = False
        self.attempts = 0
        self._filler = dialect.keep_alive
        self._may_be_array = dialect.streams_arrays
        self._stream_headers: Headers | None = None

    def adopt(self, upstream: Head, *, streamed: bool) -> None:
        """Take the head of the latest attempt, if there is still time."""
        headers = without(upstream.headers, _OUR_OWN)
        if not self.committed:
            self.head = Head(upstream.status, headers)
        content_type = dict(headers).get(b"content-type")
        if streamed and content_type and not content_type.startswith(b"application/json"):
            self._stream_headers = headers

    def part(self, out: bytes) -> bytes:
        if not self.committed and (out or self.finished):
            self.committed = True
            if self._may_be_array:
                out = JsonArray.as_opening(out)
            # A first attempt that is still streaming cannot know that it will be the only one.
            if self.finished or self.attempts > 1:
                self.head = Head(self.head.status, [*self.head.headers, (ATTEMPTS_HEADER, b"%d" % self.attempts)])
        return out

    def keep_alive(self) -> bytes:
        """Bytes to fill a silence with, if the client can take any."""
        if self.finished or self._stream_headers is None or not self._filler:
            return b""
        if not self.committed:
            self.head = Head(200, self._stream_headers)
        return self.part(self._filler)

    def end_stream(self, out: bytes) -> bytes:
        self.finished = True
        return self.part(out)

    def whole(self, body: bytes, head: Head | None = None) -> bytes:
        """Answer with one body, by default under the latest attempt's head. Nothing may have gone out yet."""
        status, headers = head or self.head
        self.head = Head(status, [*headers, (b"content-length", b"%d" % len(body))])
        return self.end_stream(body)
