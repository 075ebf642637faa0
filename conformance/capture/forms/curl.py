"""Reads what `curl -i` and `curl -v` print, with standard error mixed in."""

import re
from itertools import pairwise

from cutproof.conformance.capture.forms.saved import CaptureError, Saved, limit_in
from cutproof.scenarios.format import Drop

_HEAD = re.compile(rb"^HTTP/[\d.]+ (\d{3})[^\n]*\n(?:[^\r\n]+\r*\n)*\r*\n", re.MULTILINE)
_VERBOSE_STATUS = re.compile(rb"^< HTTP/[\d.]+ (\d{3})", re.MULTILINE)
_REQUEST_LINE = re.compile(rb"^> [A-Z]+ (\S+) HTTP/", re.MULTILINE)
# The progress meter: its heading, or one of its rows.
_METER = re.compile(
    rb"^ +% Total +% Received.*\n.*Dload +Upload.*\n"
    rb"|(?:\r|^) *\d{1,3} +[\d.]+[kMGTP]? +\d{1,3}(?: +(?:[\d.]+[kMGTP]?|[-\d]{1,2}:[-\d]{2}:[-\d]{2})){5,9}\n?",
    re.MULTILINE,
)
# curl's remarks can land in the middle of the body, since its two output streams are buffered apart.
_REMARK = re.compile(
    rb"[{}] \[\d+ bytes data\]\r?\n"
    rb"|\* (?:Connection #\d+ to host \S+ left intact|[Cc]losing connection(?: #?\d+)?|shutting down connection #\d+"
    rb"|transfer closed with [\w ]+|Recv failure: [\w ]+|Operation timed out after [\w ]+|end of response with [\w ]+"
    rb"|Leftovers after chunking[\w :]+|TLSv[\d.]+ \((?:IN|OUT)\), [\w ,()]+:)(?:\r?\n|\Z)"
    rb"|curl: \(\d+\) [^\n]*\n?"
)
_OWN_LINE = re.compile(rb"^(?:[*<>](?: [^\n]*)?|Note: [^\n]*)\r*(?:\n|\Z)", re.MULTILINE)
_FAILURE = re.compile(rb"curl: \((\d+)\) ")
# By curl's exit code.
_ENDINGS: dict[bytes, Drop] = {b"18": "close", b"28": "stall", b"56": "reset", b"92": "reset"}
_COMMAND = re.compile(rb"\A\s*(?:[$%] )?curl (?:[^\n]*\\\r?\n)*[^\n]*\n")
_TYPED_BODY = re.compile(rb"'(\{.*\})'", re.DOTALL)


def read_curl(content: bytes) -> list[Saved] | None:
    """The responses in curl's output, or None if the content is not that."""
    command = _COMMAND.match(content)
    limit = None
    if command:
        typed = _TYPED_BODY.search(command[0])
        limit = limit_in(typed[1]) if typed else None
        content = content[command.end() :]
    if _VERBOSE_STATUS.search(content):
        starts = [found.start() for found in _REQUEST_LINE.finditer(content)] or [0]
        return [_verbose(content[start:end], limit) for start, end in pairwise([*starts, len(content)])]
    if _REQUEST_LINE.search(content) or content.startswith((b"*   Trying", b"* Host ")):
        raise CaptureError("it is the output of `curl -v`, but no response came")
    ending = _ending(content)
    plain = _REMARK.sub(b"", _METER.sub(b"", content)).lstrip(b"\r\n")
    if not _HEAD.match(plain):
        is_curls = command or ending or _METER.match(content)
        return [Saved(plain, limit=limit, ending=ending)] if is_curls else None
    _, *pairs = _HEAD.split(plain)
    responses = []
    for status, body in zip(pairs[::2], pairs[1::2], strict=True):
        responses.append(Saved(body, int(status), limit=limit, ending=ending))
    # A proxy's greeting, a 100 and a redirect have heads of their own, and no body.
    return [saved for saved in responses if saved.body.strip() or saved is responses[-1]]


def _verbose(part: bytes, limit: int | None) -> Saved:
    """One exchange of `curl -v`."""
    if b"\0\0" not in part:  # It is text, and not a Bedrock stream.
        # Lines that are copied from a terminal may be padded to its width.
        part = b"\n".join(line.rstrip(b" ") for line in part.split(b"\n"))
    statuses = _VERBOSE_STATUS.findall(part)
    target = _REQUEST_LINE.match(part)
    body = _OWN_LINE.sub(b"", _REMARK.sub(b"", _METER.sub(b"", part)))
    # With -i as well, the head is there a second time.
    body = _HEAD.sub(b"", body.lstrip(b"\r\n"))
    status = int(statuses[-1]) if statuses else None
    if not body.strip() and (status or 0) < 400 and b"bytes data]" in part:
        raise CaptureError("it is the standard error of `curl -v`, without the body; save both with `> FILE 2>&1`")
    url = target[1].decode(errors="replace") if target else ""
    return Saved(body.lstrip(b"\r\n"), status, url, limit, _ending(part))


def _ending(content: bytes) -> Drop | None:
    failure = _FAILURE.search(content, max(len(content) - 8192, 0))
    if failure:
        return _ENDINGS.get(failure[1])
    if b"* transfer closed with" in content:
        return "close"
    return "reset" if b"* Recv failure" in content else None
