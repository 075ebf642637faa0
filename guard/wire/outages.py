"""Finds a provider's own error, so that it can reach the client with its code."""

import re
from contextlib import suppress
from email.utils import parsedate_to_datetime
from time import time

from cutproof.guard.dialects.provider_errors import error_in
from cutproof.guard.jsontext import WRONG_SHAPE, Json, loads
from cutproof.guard.reply import Reply, Stop
from cutproof.guard.wire.headers import value_of
from cutproof.guard.wire.seam import Head

_OUTAGE = re.compile(
    r"overload|unavailable|capacity|rate.?limit|too.?many.?requests|throttl|quota|exhausted|high demand"
    r"|credit|balance|billing"
    # Gateways that have already sent status 200 give the real one, or its name, as the code.
    r"|\((?:4\d\d|503|529|(?:invalid|authentication|permission)_\w+)\)$",
    re.IGNORECASE,
)
_ABOUT_THE_REQUEST = (400, 413, 422)
_NUMBER = re.compile(r"\d{1,9}(\.\d+)?")


def is_http_error(reply: Reply) -> bool:
    return not 200 <= reply.status < 300


def is_outage(reply: Reply) -> bool:
    """Whether the provider turned the request away for reasons of its own, which the client's backoff is for."""
    if reply.stop is not Stop.ERROR:
        return False
    if is_http_error(reply):
        return reply.status not in _ABOUT_THE_REQUEST
    # An error in the course of an answer is a dropped reply.
    return not (reply.text or reply.calls or reply.reasoning) and bool(_OUTAGE.search(reply.error or ""))


def retry_after(head: Head) -> float | None:
    """The seconds for which a response asks its client to wait."""
    for name, per_second in ((b"retry-after-ms", 1000), (b"retry-after", 1)):
        value = value_of(head.headers, name).decode("latin-1").strip()
        if _NUMBER.fullmatch(value):
            return float(value) / per_second
    with suppress(ValueError, OverflowError):
        return max(round(parsedate_to_datetime(value).timestamp() - time()), 0)
    return None


def error_of_response(head: Head, body: bytes, reply: Reply) -> Json:
    try:
        parsed = loads(body)
        error = error_in(parsed)
        if error:
            return error
        message = parsed.get("message") or reply.error
    except WRONG_SHAPE:
        message = reply.error
    # Bedrock names its errors in a header.
    kind = value_of(head.headers, b"x-amzn-errortype")
    return {"type": kind.partition(b":")[0].decode("latin-1") or "api_error", "code": head.status, "message": message}
