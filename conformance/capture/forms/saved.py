"""One saved HTTP response, whatever held it."""

import json
import re
import zlib
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from cutproof.scenarios.format import Drop

MOST_BYTES = 64 * 1024 * 1024
_GZIP = b"\x1f\x8b"
_ZLIB = (b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda")
_ZSTD = b"\x28\xb5\x2f\xfd"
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
    encoding: str = ""
    """The content-encoding header. Many recorders keep it and save the body decoded."""
    missing: str = ""
    """Why there is no body, where the form shows that."""


def decompressed(body: bytes, encoding: str = "") -> bytes:
    if body.startswith((_GZIP, *_ZLIB)):
        try:
            # Unlike `gzip`, this gives what there is of a stream that stops short.
            body = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, MOST_BYTES + 1)
        except zlib.error:
            raise CaptureError("its gzip data is damaged; save it as binary, not as text") from None
        if len(body) > MOST_BYTES:
            raise CaptureError("it is larger than 64 MiB once it is decompressed")
    elif body.startswith(_ZSTD) or (encoding == "br" and not re.match(rb"\s*([{\[:]|data:|event:|\0\0|\Z)", body)):
        name = "zstd" if body.startswith(_ZSTD) else "Brotli"
        raise CaptureError(
            f"the body is compressed with {name}; record it decoded (decode_compressed_response, or curl --compressed)"
        )
    return body


def limit_in(request_body: Any) -> int | None:
    if isinstance(request_body, str | bytes):
        with suppress(ValueError, RecursionError):
            request_body = json.loads(request_body)
    if not isinstance(request_body, dict):
        return None
    holders = [request_body, *(request_body.get(key) for key in _SETTINGS_KEYS)]
    limits = (holder.get(key) for holder in holders if isinstance(holder, dict) for key in _LIMIT_KEYS)
    return next((limit for limit in limits if type(limit) is int and limit > 0), None)
