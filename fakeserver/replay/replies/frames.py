"""Splits a response body into frames, each of which can be written again with other content."""

import json
import re
import struct
from base64 import b64decode, b64encode
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from cutproof.fakeserver.dialects import bedrock
from cutproof.fakeserver.dialects.base import Json
from cutproof.scenarios.jsontext import compact_json

Path = tuple[str | int, ...]
Edits = dict[Path, Any]
GONE: Any = object()
"""The edit that removes a value."""
UNREADABLE: Json = {}
"""The data of a frame that holds no JSON object."""

# Providers leave these lists out when they are empty.
_NEVER_EMPTY = ("tool_calls", "parts", "reasoning_details")
_EVENT_END = re.compile(rb"(?<=\n\n)|(?<=\n\r\n)|(?<=\r\r)")
_DATA_LINE = re.compile(rb"(?<![^\r\n])data: ?([^\r\n]*)")
_SECOND_LINE_OF_JSON = re.compile(rb"\}\s*?\n\{")
_BETWEEN_ITEMS = re.compile(r"[\s,]*")
_AWS_KIND = re.compile(rb":(?:event|exception)-type\x07\0(.)(\w+)", re.DOTALL)


@dataclass(slots=True)
class Frame:
    raw: bytes
    data: Json
    """Empty for a comment or `[DONE]`. A Converse event stands under its name, as botocore gives it."""
    head: bytes = b""
    tail: bytes = b""
    aws_kind: str = ""
    """The event type of a binary frame."""

    def holding(self, data: Json) -> bytes:
        """This frame with other content."""
        if data == self.data:
            return self.raw
        # A piece may end in half a surrogate pair, which JSON can only escape.
        payload = compact_json(data).encode(errors="backslashreplace")
        if self.aws_kind:
            wrapped = {"chunk": {"bytes": b64encode(payload).decode()}}
            return bedrock.frame("event", self.aws_kind, (wrapped | data)[self.aws_kind])
        # The `event:` line repeats the type.
        head = self.head.replace(str(self.data.get("type")).encode(), str(data.get("type")).encode())
        return head + payload + self.tail


def split(body: bytes) -> Iterator[Frame]:
    """The frames of a body, which add up to it. Raises ValueError where the framing itself is damaged."""
    opening = body.removeprefix(BOM_UTF8).lstrip()[:1]
    if opening == b"\0":
        yield from _binary_frames(body)
    elif opening == b"[":
        yield from _array_items(body.decode())
    elif opening == b"{" and not _SECOND_LINE_OF_JSON.search(body):
        yield _around(body, body.strip())
    elif opening == b"{":
        yield from (_around(line, line.strip()) for line in body.splitlines(keepends=True))
    else:
        yield from map(_server_sent_event, filter(None, _EVENT_END.split(body)))


def _object(payload: bytes) -> Json:
    # A lenient client skips a bad frame, so the calls after it must still be found.
    with suppress(ValueError, RecursionError):
        data = json.loads(payload)
        if isinstance(data, dict):
            return data
    return UNREADABLE


def _around(raw: bytes, payload: bytes) -> Frame:
    if not payload:
        return Frame(raw, {})
    head, _, tail = raw.partition(payload)
    return Frame(raw, _object(payload), head, tail)


def _server_sent_event(raw: bytes) -> Frame:
    lines = list(_DATA_LINE.finditer(raw))
    payload = b"\n".join(line[1] for line in lines)
    if payload.strip() in (b"", b"[DONE]"):
        return Frame(raw, {})
    return Frame(raw, _object(payload), raw[: lines[0].start(1)], raw[lines[-1].end() :])


def _array_items(text: str) -> Iterator[Frame]:
    """Gemini's stream without `alt=sse`. Each item takes the comma after it, so that any but the last can go."""
    start = text.index("{")
    yield Frame(text[:start].encode(), {})
    while text.startswith("{", start):
        _, end = json.JSONDecoder().raw_decode(text, start)
        following = next(_BETWEEN_ITEMS.finditer(text, end)).end()
        yield _around(text[start:following].encode(), text[start:end].encode())
        start = following
    yield Frame(text[start:].encode(), {})


def _binary_frames(body: bytes) -> Iterator[Frame]:
    start = 0
    while start < len(body):
        length, header_length = struct.unpack(">II", body[start : start + 8].ljust(8))
        raw = body[start : start + length]
        named = _AWS_KIND.search(raw)
        if not named or len(raw) < length:
            raise ValueError("a binary frame is damaged")
        kind = named[2][: ord(named[1])].decode()
        payload = _object(raw[12 + header_length : -4])
        # The invoke route wraps Claude's own events.
        data = _object(b64decode(str(payload.get("bytes")))) if kind == "chunk" else {kind: payload}
        yield Frame(raw, UNREADABLE if payload is UNREADABLE else data, aws_kind=kind)
        start += length


def value_at(value: Any, path: Path) -> Any:
    """The value at the end of a path, or None."""
    try:
        for key in path:
            value = value[key]
    except (LookupError, TypeError):
        return None
    return value


def edited(value: Any, edits: Edits) -> Any:
    """A copy with the edits made, which shares all that they leave alone. An edit overrides those inside it."""
    if () in edits:
        return edits[()]
    by_key: dict[str | int, Edits] = defaultdict(dict)
    for path, new in edits.items():
        by_key[path[0]][path[1:]] = new
    copy = value.copy()
    for key, inner in by_key.items():
        copy[key] = edited(value_at(value, (key,)), inner)
        if key in _NEVER_EMPTY and not copy[key]:
            copy[key] = GONE
    if isinstance(copy, list):
        return [item for item in copy if item is not GONE]
    return {key: item for key, item in copy.items() if item is not GONE}
