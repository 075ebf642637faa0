"""Splits a byte stream into frames, which add up to exactly the bytes that came, and frames into events."""

import re
import struct
from abc import ABC, abstractmethod
from functools import lru_cache
from itertools import pairwise
from zlib import crc32

from pydantic_core import from_json

from cutproof.guard.jsontext import WRONG_SHAPE, Json, dumps, loads

DONE: Json = {"done": "[DONE]"}
"""Stands, by identity, for a mark that ends a stream and is no event of its own."""

_CARRIAGE_RETURN = ord("\r")
_START_OF_A_NAME = ord("e")
"""The first byte of the line `event: ...`."""
# Anthropic pads its events with spaces.
_ENDS_OF_AN_EVENT = (b"}\n\n", b"}\r\n\r\n", b" \n\n")
_ERROR_NAMES = frozenset((b"event: error", b"event:error", b"event: error\r", b"event:error\r"))
_BLANK_LINE = re.compile(rb"(?:\r\n|\n|\r(?=[^\n])){2}")


class Framing(ABC):
    closing = b""
    """What has to follow the last frame."""

    def __init__(self) -> None:
        self.pending = bytearray()
        """The beginning of a frame. At the end of the body it may be a whole one that lacks its terminator."""

    @abstractmethod
    def split(self, chunk: bytes) -> list[bytes]: ...

    def decode_lone(self, chunk: bytes) -> Json | None:
        """The event, if the chunk is exactly one plain frame, as most are. None leaves the chunk to `split`."""
        return None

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


class ServerSentEvents(Framing):
    def split(self, chunk: bytes) -> list[bytes]:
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

    def decode_lone(self, chunk: bytes) -> Json | None:
        if self.pending or not chunk.endswith(_ENDS_OF_AN_EVENT):
            return None
        if chunk[0] == _START_OF_A_NAME:
            name, _, chunk = chunk.partition(b"\n")
            if name in _ERROR_NAMES:
                return None
        try:
            # A second frame would make this fail, so nothing has to search for one.
            return from_json(chunk.removeprefix(b"data: "))  # type: ignore[no-any-return]
        except ValueError:
            return None

    @staticmethod
    def decode(frame: bytes) -> Json | None:
        name, _, data = frame.partition(b"\n") if frame[:6] == b"event:" else (b"", b"", frame)
        if data[:7] == b"data: {" and name not in _ERROR_NAMES:
            try:
                return from_json(data[6:])  # type: ignore[no-any-return]
            except ValueError:
                pass  # There may be further fields, or further lines of data.
        lines = frame.removeprefix(b"\xef\xbb\xbf").splitlines()
        data = _field(lines, b"data:")
        if error := _field(lines, b"error:") or (_field(lines, b"event:") == b"error" and data):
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
    """A frame that is named an error is one, whatever it holds."""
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
    def split(self, chunk: bytes) -> list[bytes]:
        if b"\n" not in chunk:
            self.pending += chunk
            return []
        return self._split_on(b"\n", self._with_pending(chunk))

    def decode_lone(self, chunk: bytes) -> Json | None:
        if self.pending or not chunk.endswith(b"}\n") or chunk.count(b"\n") > 1:
            return None
        try:
            return from_json(chunk)  # type: ignore[no-any-return]
        except ValueError:
            return None

    @staticmethod
    def decode(frame: bytes) -> Json | None:
        return json_object(frame.strip())

    @staticmethod
    def encode(event: Json) -> bytes:
        return dumps(event) + b"\n"


class AwsEventStream(Framing):
    """An event is `{its type: its payload}`, as botocore shows it, and an exception is `{"error": ...}`."""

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

    def decode_lone(self, chunk: bytes) -> Json | None:
        if self.pending or len(chunk) < 16 or _NUMBER.unpack_from(chunk)[0] != len(chunk):
            return None
        try:
            return self.decode(chunk)
        except WRONG_SHAPE:
            return None

    @staticmethod
    def decode(frame: bytes) -> Json | None:
        if len(frame) < 16 or crc32(frame[:-4]) != _NUMBER.unpack_from(frame, -4)[0]:
            raise ValueError("a frame fails its checksum")
        payload_start = 12 + _NUMBER.unpack_from(frame, 4)[0]
        headers = frame[12:payload_start]
        payload = json_object(frame[payload_start:-4]) or {}
        if kind := _event_type(headers):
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
    if type(value := loads(data)) is not dict:
        raise ValueError("an event is not a JSON object")
    return value
