"""The HTTP details of standing between two parties."""

from collections.abc import Container, Iterable

from cutproof.guard.dialects.base import Dialect
from cutproof.guard.dialects.provider_errors import OWN_ERROR
from cutproof.guard.jsontext import dumps
from cutproof.guard.wire.seam import Head, Headers

HOP_BY_HOP = frozenset(
    (
        *(b"connection", b"keep-alive", b"proxy-authenticate", b"proxy-authorization", b"proxy-connection"),
        *(b"te", b"trailer", b"transfer-encoding", b"upgrade"),
    )
)
# The guard reads a decoded body, and may change it.
ABOUT_THE_BODY = HOP_BY_HOP | {b"content-length", b"content-encoding", b"content-md5", b"digest", b"etag"}


def without(headers: Iterable[tuple[bytes, bytes]], names: Container[bytes]) -> Headers:
    return [(name.lower(), value) for name, value in headers if name.lower() not in names]


def value_of(headers: Headers, wanted: bytes) -> bytes:
    """The values of all headers of that name, which is given in lower case."""
    return b",".join(value for name, value in headers if name.lower() == wanted)


def error_answer(dialect: Dialect, status: int, message: str, code: str) -> tuple[bytes, Head]:
    """The body and the head of one of the guard's own errors."""
    body = dumps(dialect.error_body(status, f"{OWN_ERROR} {message}", code))
    headers = [(b"content-type", b"application/json"), *dialect.error_headers(status)]
    if status < 500:
        headers.append((b"x-should-retry", b"false"))
    return body, Head(status, headers)
