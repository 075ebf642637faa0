"""Splits a byte stream into frames, which add up to exactly the bytes that came, and frames into events."""

import re
import struct
from abc import ABC, abstractmethod
from codecs import BOM_UTF8
from functools import lru_cache
from itertools import pairwise
from typing import ClassVar
from zlib import crc32

from pydantic_core import from_json

from cutproof.guard.jsontext import Json, dumps, loads

DONE: Json = {"done": "[DONE]"}
"""The event for `[DONE]`, or for the bracket that closes an array. Compare it with `is`."""

_CARRIAGE_RETURN = ord("\r")
_ERROR_NAMES = frozenset((b"event: error", b"event:error", b"event: error\r", b"event:error\r"))
_BLANK_LINE = re.compile(rb"(?:\r\n|\n|\r(?=[^\n])){2}")


class Framing(ABC):
    openings: ClassVar[tuple[bytes, ...]] = ()
    """How a stream in this framing can begin."""

    def __init__(self) -> None:
        self.pending = bytearray()
        """The beginning of a frame. At the end of the body it may be a whole one that lacks its terminator."""

    @abstractmethod
    def split(self, chunk: bytes) -> list[bytes]: ...

    @staticmethod
    @abstractmethod
    def decode(frame: bytes) -> Json | None:
        """The frame's event, or None for padding. Raises `ValueError` on garbage."""

    @staticmethod
    @abstractmethod
    def encode(event: Json) -> bytes: ...

    def _with_pending(self, chunk: bytes) -> bytes:
        if self.pending:
            chunk = bytes(self.pending) + chunk
            self.pending.clear()
        return chunk

    def _split_on(self, terminator: bytes, data: bytes) -> list[bytes]:
        bodies = data.split(terminator)
        self.pending += bodies.pop()
        return [body + terminator for body in bodies]


class Unframed(Framing):
    """A body in none of the dialects' framings, such as plain text. Each chunk is an event that says nothing."""

    def split(self, chunk: bytes) -> list[bytes]:
        return [chunk]

    @staticmethod
    def decode(frame: bytes) -> Json | None:
        return {}

    @staticmethod
    def encode(event: Json) -> bytes:
        return dumps(event)


class ServerSentEvents(Framing):
    openings = (b"data:", b"event:", b":", b"id:", b"retry:", b"error:", BOM_UTF8)

    def split(self, chunk: bytes) -> list[bytes]:
        if chunk.find(b"\n\n") == len(chunk) - 2 >= 0 and not (self.pending or _CARRIAGE_RETURN in chunk):
            return [chunk]  # One frame a read is how a provider's stream arrives.
        if chunk.endswith(b"}\r\n\r\n") and chunk.count(b"\n") == 2 and not self.pending:
            return [chunk]  # The same with Gemini's line ends.
        # Looking only at what is new keeps a huge frame in small chunks linear.
        if self.pending and not _BLANK_LINE.search(self.pending[-4:] + chunk):
            self.pending += chunk
            return []
        data = self._with_pending(chunk)
        if _CARRIAGE_RETURN not in data:
            return self._split_on(b"\n\n", data)
        if data.count(b"\r\n") == data.count(b"\r") == data.count(b"\n"):
            return self._split_on(b"\r\n\r\n", data)
        ends = [0, *(found.end() for found in _BLANK_LINE.finditer(data))]
        self.pending += data[ends[-1] :]
        return [data[start:end] for start, end in pairwise(ends)]

    @staticmethod
    def decode(frame: bytes) -> Json | None:
        name, _, data = frame.partition(b"\n") if frame[:6] == b"event:" else (b"", b"", frame)
        if data[:7] == b"data: {" and name not in _ERROR_NAMES:
            try:
                return from_json(data[6:])  # type: ignore[no-any-return]
            except ValueError:
                pass  # There may be further fields, or further lines of data.
        lines = frame.removeprefix(BOM_UTF8).splitlines()
        data = _field(lines, b"data:")
        error = _field(lines, b"error:") or (_field(lines, b"event:") == b"error" and data)
        if error:
            return _error_event(error)  # llama.cpp has used a field of its own.
        if not data and frame.lstrip().startswith(b"{"):
            data = frame  # Gemini sends an error in mid-stream as bare JSON.
        if data == b"[DONE]":
            return DONE
        # Some gateways keep a stream alive with `data: ping`. A frame with no line ending may be a torn one.
        return None if b"{" not in data and frame.endswith((b"\n", b"\r")) else json_object(data)

    @staticmethod
    def encode(event: Json) -> bytes:
        return b"data: %b\n\n" % (b"[DONE]" if event is DONE else dumps(event))


def _field(lines: list[bytes], name: bytes) -> bytes:
    return b"\n".join(line[len(name) :] for line in lines if line.startswith(name)).strip()


def _error_event(data: bytes) -> Json:
    """The event in a frame named `error`, put in an error's envelope if it has none."""
    event = json_object(data) if data.startswith(b"{") else {"message": data.decode(errors="replace")}
    if event and (event.get("error") or event.get("type") in ("error", "response.failed")):
        return event
    return {"type": "error", "error": event}


class NamedEvents(ServerSentEvents):
    @staticmethod
    def encode(event: Json) -> bytes:
        name = b"" if event is DONE else b"event: %b\n" % event["type"].encode()
        return name + ServerSentEvents.encode(event)


class JsonLines(Framing):
    openings = (b'{"',)

    def split(self, chunk: bytes) -> list[bytes]:
        if b"\n" not in chunk:
            self.pending += chunk
            return []
        return self._split_on(b"\n", self._with_pending(chunk))

    @staticmethod
    def decode(frame: bytes) -> Json | None:
        return json_object(frame.strip())

    @staticmethod
    def encode(event: Json) -> bytes:
        return dumps(event) + b"\n"


class AwsEventStream(Framing):
    """An event is `{its type: its payload}`, as botocore shows it, and an exception is `{"error": ...}`."""

    openings = (b"\0",)
    _wanted = 0
    """How many bytes the pending frame needs. Waiting for them keeps a huge frame in small chunks linear."""

    def split(self, chunk: bytes) -> list[bytes]:
        if len(self.pending) + len(chunk) < self._wanted:
            self.pending += chunk
            return []
        data = self._with_pending(chunk)
        frames = []
        start = 0
        size = len(data)
        self._wanted = _PRELUDE.size
        while size - start >= _PRELUDE.size:
            length, _, checksum = _PRELUDE.unpack_from(data, start)
            if length < 16 or crc32(data[start : start + 8]) != checksum:
                length = size - start  # There is no telling where garbage ends; `decode` rejects it.
            elif size - start < length:
                self._wanted = length
                break
            frames.append(data[start : start + length])
            start += length
        self.pending += data[start:]
        return frames

    @staticmethod
    def decode(frame: bytes) -> Json | None:
        if len(frame) < 16 or crc32(frame[:-4]) != _NUMBER.unpack_from(frame, -4)[0]:
            raise ValueError("a frame fails its checksum")
        payload_start = 12 + _NUMBER.unpack_from(frame, 4)[0]
        headers = frame[12:payload_start]
        payload = json_object(frame[payload_start:-4]) or {}
        kind = _event_type(headers)
        if kind:
            return {kind: payload}
        kind = _header(headers, b"\x0f:exception-type\x07") or _header(headers, b"\x0b:error-code\x07")
        return {"error": {"message": _header(headers, b"\x0e:error-message\x07"), **payload, "type": kind}}

    @staticmethod
    def encode(event: Json) -> bytes:
        [(kind, payload)] = event.items()
        category = "event"
        if kind == "error":
            category = "exception"
            kind = payload["type"]
            payload = {"message": payload["message"]}
        fields = {f":{category}-type": kind, ":content-type": "application/json", ":message-type": category}
        headers = b"".join(
            b"%c%b\x07%b%b" % (len(name), name.encode(), len(value.encode()).to_bytes(2), value.encode())
            for name, value in fields.items()
        )
        body = dumps(payload)
        lengths = struct.pack(">II", len(headers) + len(body) + 16, len(headers))
        message = lengths + crc32(lengths).to_bytes(4) + headers + body
        return message + crc32(message).to_bytes(4)


_PRELUDE = struct.Struct(">III")
_NUMBER = struct.Struct(">I")


@lru_cache(maxsize=32)
def _event_type(headers: bytes) -> str:
    """All events of one type have the same headers."""
    return _header(headers, b"\x0b:event-type\x07")


def _header(headers: bytes, prefix: bytes) -> str:
    """The value of a string header, found by its encoded name and type."""
    rest = headers.partition(prefix)[2]
    return rest[2 : 2 + int.from_bytes(rest[:2])].decode()


def json_object(data: bytes) -> Json | None:
    if not data:
        return None
    value = loads(data)
    if type(value) is not dict:
        raise ValueError("an event is not a JSON object")
    return value
