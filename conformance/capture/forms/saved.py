"""One saved HTTP exchange, whichever kind of file held it."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from cutproof.guard.dialects.facts import CannotJudge
from cutproof.guard.wire.encodings import decoder_for
from cutproof.scenarios.format import Drop

MOST_BYTES = 64 * 1024 * 1024
_GZIP_OR_ZLIB = (b"\x1f\x8b", b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda")
_ZSTD = b"\x28\xb5\x2f\xfd"
_PLAIN_REPLY = re.compile(rb"\s*([{\[:]|data:|event:|\0\0|\Z)")
_PIECE_BYTES = 64
"""Compressed data is fed in small pieces, since a kilobyte of Brotli can stand for a gigabyte."""
_LIMIT_KEYS = (
    "max_completion_tokens",
    "max_output_tokens",
    "max_tokens",
    "maxOutputTokens",
    "maxTokens",
    "num_predict",
)
_SETTINGS_KEYS = ("generationConfig", "generation_config", "inferenceConfig", "options")


class CaptureError(ValueError):
    """The message names the cause, and never quotes the capture."""


@dataclass(frozen=True, slots=True)
class Saved:
    body: bytes
    status: int | None = None
    url: str = ""
    limit: int | None = None
    """The output limit in the request."""
    ending: Drop | None = None
    """How the connection broke, where the form shows that."""
    headers: dict[str, str] = field(default_factory=dict)
    """Of the response, with lower-case names."""
    missing: str = ""
    """Why there is no body, where the form shows that."""
    method: str = "POST"
    request_headers: dict[str, str] = field(default_factory=dict)
    request_body: bytes = b""

    @property
    def path(self) -> str:
        """The URL's path, percent-decoded."""
        return unquote(re.sub(r"^\w+://[^/]*", "", self.url.partition("?")[0]))

    def plain_body(self) -> bytes:
        return decompressed(self.body, self.headers.get("content-encoding", ""))


def read_limited(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise CaptureError(error.strerror) from None
    if len(content) > MOST_BYTES:
        raise CaptureError("it is larger than 64 MiB")
    return content


def decompressed(body: bytes, encoding: str = "") -> bytes:
    """The body without its compression, or what there is of it if it stops short.

    Many recorders save a body decoded and keep its content-encoding header, so the bytes decide.
    """
    if body.startswith(_GZIP_OR_ZLIB):
        encoding = "gzip"
    elif body.startswith(_ZSTD):
        encoding = "zstd"
    elif encoding != "br" or _PLAIN_REPLY.match(body):  # Brotli has no signature.
        return body
    plain = bytearray()
    try:
        decode = decoder_for([(b"content-encoding", encoding.encode())])
        for start in range(0, len(body), _PIECE_BYTES):
            plain += decode(body[start : start + _PIECE_BYTES])
            if len(plain) > MOST_BYTES:
                break
    except CannotJudge as error:
        raise CaptureError(str(error)) from None
    # Each library has an error class of its own.
    except Exception:
        raise CaptureError(f"its {encoding} data is damaged; save it as binary, not as text") from None
    if len(plain) > MOST_BYTES:
        raise CaptureError("it is larger than 64 MiB once it is decompressed")
    return bytes(plain)


def limit_in(request_body: bytes) -> int | None:
    """The output limit that a request of any dialect sets."""
    request = None
    with suppress(ValueError, RecursionError):
        request = json.loads(request_body)
    if not isinstance(request, dict):
        return None
    for holder in (request, *map(request.get, _SETTINGS_KEYS)):
        for key in _LIMIT_KEYS:
            limit = holder.get(key) if isinstance(holder, dict) else None
            if type(limit) is int and limit > 0:
                return limit
    return None
