"""Response bodies to and from urllib3, on which requests and botocore are both built."""

import io
from collections.abc import Iterator
from typing import Any

import urllib3
from urllib3.exceptions import HTTPError, ProtocolError

from cutproof.guard.clients.messages import raw_headers, reason_phrase, text_headers
from cutproof.guard.clients.runners import ClientErrors, Opened, Runner
from cutproof.guard.wire.seam import Head

HEADER_ENCODING = "latin-1"
_READ_BYTES = 64 * 1024


def errors_with(sending: type[Exception]) -> ClientErrors:
    return ClientErrors(sending=(sending,), reading=(HTTPError,), closed=ProtocolError)


def opened(raw: urllib3.HTTPResponse, *, decode: bool) -> Opened:
    def close() -> None:
        # At the end of a body, urllib3 has already put the connection back, and this leaves it open.
        raw.close()
        raw.release_conn()

    raw.enforce_content_length = True
    head = Head(raw.status, raw_headers(raw.headers.iteritems(), HEADER_ENCODING))
    is_chunked = raw.chunked and raw.supports_chunked_reads()
    return Opened(head, raw.stream(_READ_BYTES, decode) if is_chunked else _arriving(raw, _READ_BYTES, decode), close)


def _arriving(raw: urllib3.HTTPResponse, most: int, decode: bool | None) -> Iterator[bytes]:
    """Yield bytes as they arrive. urllib3's own `stream` and `read` wait until they have `most`."""
    can_read_early = hasattr(raw, "read1") and hasattr(raw._fp, "read1")
    if not can_read_early:
        # Before urllib3 2.2, the way not to wait is to ask for no more than has come.
        while waiting := _waiting_bytes(raw):
            chunk = raw.read(min(most, waiting), decode_content=decode)
            if chunk:
                yield chunk
    read = raw.read1 if can_read_early else raw.read
    while chunk := read(most, decode_content=decode):
        yield chunk


def _waiting_bytes(raw: Any) -> int:
    """How many bytes can be read at once, when there is at least one. 0 means the end, or that there is no telling."""
    if raw.closed or raw.length_remaining == 0 or not hasattr(raw._fp, "peek"):
        return 0
    with raw._error_catcher():
        return len(raw._fp.peek(1))


class GuardedResponse(urllib3.HTTPResponse):
    def __init__(self, head: Head, runner: Runner, latest: Any) -> None:
        """`latest` is the raw response to the last attempt, if there was one."""
        headers = urllib3.response.HTTPHeaderDict()  # type: ignore[attr-defined]
        for name, value in text_headers(head.headers, HEADER_ENCODING):
            headers.add(name, value)
        is_latest = getattr(latest, "status", None) == head.status
        super().__init__(
            io.BufferedReader(_Body(runner), _READ_BYTES),
            headers=headers,
            status=head.status,
            version=getattr(latest, "version", 11),
            reason=latest.reason if is_latest else reason_phrase(head.status),
            preload_content=False,
            decode_content=False,
            # requests takes the cookies from this.
            original_response=getattr(latest, "_original_response", None),
            retries=getattr(latest, "retries", None),
            enforce_content_length=False,
        )
        self._runner = runner

    def stream(self, amt: int | None = _READ_BYTES, decode_content: bool | None = None) -> Any:
        return _arriving(self, amt or _READ_BYTES, decode_content)

    def close(self) -> None:
        # First, since the buffer's lock is held for as long as another thread waits in a read.
        self._runner.close()
        super().close()


class _Body(io.RawIOBase):
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._chunks = filter(None, runner)
        self._unread = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        unread = self._unread or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(unread))
        buffer[:size] = unread[:size]
        self._unread = unread[size:]
        return size

    def close(self) -> None:
        self._runner.close()
        super().close()
