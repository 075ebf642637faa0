"""Undoes content encodings on the guard's own copy of a body, where the body itself has to pass as it is."""

import zlib
from collections.abc import Callable
from importlib import import_module
from typing import Any

from cutproof.guard.dialects.facts import CannotJudge
from cutproof.guard.wire.headers import value_of
from cutproof.guard.wire.seam import Headers

Decoder = Callable[[bytes], bytes]

MOST_BODY_BYTES = 64 * 1024 * 1024
"""The most that the guard holds of one request, and of one reply."""
_STEP_BYTES = 256


def decoded_request(headers: Headers, body: bytes) -> bytes:
    """A request's body, less its content encoding. Raises `CannotJudge` if that cannot be undone."""
    if not value_of(headers, b"content-encoding"):
        return body
    decode = decoder_for(headers)
    plain = bytearray()
    # A few bytes can stand for gigabytes, so the size is checked on the way.
    for start in range(0, len(body), _STEP_BYTES):
        try:
            plain += decode(body[start : start + _STEP_BYTES])
        except Exception as error:  # Each library has its own.
            raise CannotJudge("its compression is damaged") from error
        if len(plain) > MOST_BODY_BYTES:
            raise CannotJudge(f"it is larger than {MOST_BODY_BYTES >> 20} MiB")
    return bytes(plain)


def decoder_for(headers: Headers) -> Decoder:
    """A function from each piece of the body to what it adds. Raises `CannotJudge` if there is none."""
    listed = value_of(headers, b"content-encoding")
    names = [name for name in listed.lower().replace(b",", b" ").split() if name != b"identity"]
    if not all(name in _DECODERS for name in names):
        raise CannotJudge("its content encoding is unknown")
    steps = [_DECODERS[name]() for name in reversed(names)]

    def decode(piece: bytes) -> bytes:
        for step in steps:
            piece = step(piece) if piece else b""
        return piece

    return decode


def _zlib() -> Decoder:
    return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress  # With the header of gzip or of zlib.


def _brotli() -> Decoder:
    decode: Decoder = _first_installed("brotli", "brotlicffi").Decompressor().process
    return decode


def _zstd() -> Decoder:
    zstd = _first_installed("zstandard", "compression.zstd", "backports.zstd")
    frame: Any = None

    def decode(piece: bytes) -> bytes:
        # A server may flush a stream as many frames, and each needs a decompressor of its own.
        nonlocal frame
        out = []
        while piece:
            if frame is None or frame.eof:
                frame = zstd.ZstdDecompressor()
                frame = frame.decompressobj() if zstd.__name__ == "zstandard" else frame
            out.append(frame.decompress(piece))
            piece = frame.unused_data if frame.eof else b""
        return b"".join(out)

    return decode


def _first_installed(*modules: str) -> Any:
    for module in modules:
        try:
            return import_module(module)
        except ImportError:
            continue
    raise CannotJudge(f"its compression needs {modules[0]}; run pip install 'cutproof[observe]'")


_DECODERS = {b"gzip": _zlib, b"x-gzip": _zlib, b"deflate": _zlib, b"br": _brotli, b"zstd": _zstd}
