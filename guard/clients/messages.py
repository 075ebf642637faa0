"""Turns the URLs, headers and bodies that HTTP clients hold into the guard's plain values."""

from collections.abc import AsyncIterator, Iterable, Iterator
from functools import partial
from http import HTTPStatus
from io import BytesIO
from itertools import chain
from typing import Any
from urllib.parse import unquote

from cutproof.guard.clients.listening import is_heard
from cutproof.guard.dialects import is_model_call
from cutproof.guard.wire.encodings import MOST_BODY_BYTES
from cutproof.guard.wire.headers import value_of, without
from cutproof.guard.wire.seam import Head, Headers

_STARTS_OF_JSON = (b"{", b"\x1f\x8b", b"\x28\xb5")
"""An object as it is, under gzip and under Zstandard."""
_UPLOAD_BLOCK_BYTES = 16 * 1024


def is_model_url(url: str, method: str = "POST") -> bool:
    """Whether the guard or a listener wants the URL. Every request may come by here, so it is not parsed."""
    path = url.partition("?")[0] if "?" in url else url
    if "%" in path or "#" in path:
        path = unquote(path.partition("#")[0])
    return is_model_call(method, path) or (method == "POST" and is_heard(url))


def to_bytes(value: object, encoding: str = "utf-8") -> bytes:
    return value if isinstance(value, bytes) else str(value).encode(encoding, "surrogateescape")


def raw_headers(headers: Iterable[tuple[Any, Any]], encoding: str) -> Headers:
    return [(to_bytes(name, encoding), to_bytes(value, encoding)) for name, value in headers]


def text_headers(headers: Headers, encoding: str) -> list[tuple[str, str]]:
    return [(name.decode(encoding), value.decode(encoding, "surrogateescape")) for name, value in headers]


def reason_phrase(status: int) -> str:
    try:
        return HTTPStatus(status).phrase
    except ValueError:
        return ""


def in_memory(body: object) -> bytes | None:
    """A request's body, if it can be had without using it up."""
    if body is None:
        return b""
    if isinstance(body, bytes | bytearray | memoryview):
        return bytes(body)
    if isinstance(body, BytesIO):
        return body.getvalue()[body.tell() :]
    return to_bytes(body) if isinstance(body, str) else None


class Upload:
    """The start of a streamed request body, which is read only for as long as it could be a model request."""

    def __init__(self, content_type: str | bytes | None) -> None:
        self.chunks: list[bytes] = []
        self.may_be_for_a_model = not content_type or is_json(content_type)
        self._size = 0
        self._has_begun = False

    def take(self, source: Iterator[bytes]) -> Iterator[bytes]:
        """Read the start of a source, and return an iterator that still has all of it."""
        for chunk in source:
            if not self._add(chunk):
                break
        return chain(self.chunks, source)

    async def take_async(self, source: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        async for chunk in source:
            if not self._add(chunk):
                break
        return self._joined(source)

    async def _joined(self, rest: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        for chunk in self.chunks:
            yield chunk
        async for chunk in rest:
            yield chunk

    def _add(self, chunk: bytes) -> bool:
        """Keep a chunk, and say whether to read on."""
        self.chunks.append(chunk)
        self._size += len(chunk)
        if not self._has_begun and bytes(chunk).strip():
            self._has_begun = True
            self.may_be_for_a_model = bytes(chunk).lstrip().startswith(_STARTS_OF_JSON)
        return self.may_be_for_a_model and self._size <= MOST_BODY_BYTES

    def body(self) -> bytes | None:
        """The body, or the start of one that is too large, which the gate will report as not judged."""
        return b"".join(self.chunks) if self.may_be_for_a_model else None


def peek_body(source: Any, content_type: str | bytes | None) -> tuple[bytes | None, Any]:
    """A blocking client's body if it could be a model request's, and a source that still has all of it to send."""
    body = in_memory(source)
    upload = Upload(content_type)
    if body is not None or not upload.may_be_for_a_model:
        return body, source
    blocks = iter(partial(_block, source), b"") if hasattr(source, "read") else source
    unread = upload.take(to_bytes(block) if isinstance(block, str) else block for block in blocks)
    return upload.body(), unread


def _block(file: Any) -> bytes | str:
    return file.read(_UPLOAD_BLOCK_BYTES) or b""


def is_json(content_type: str | bytes) -> bool:
    return to_bytes(content_type).partition(b";")[0].strip().lower() == b"application/json"


def as_decoded(head: Head) -> Head:
    """The head for a body whose content encoding has been undone before the guard could see it."""
    if not value_of(head.headers, b"content-encoding"):
        return head
    return Head(head.status, without(head.headers, (b"content-encoding", b"content-length")))
