"""The framing of a Gemini stream without `alt=sse`: one JSON array, whose members arrive one by one."""

import re

from cutproof.guard.dialects.framing import DONE, Framing, json_object
from cutproof.guard.jsontext import Json, dumps

# A backslash at the very end matches alone, and is looked at again with the byte that it escapes.
_TOKEN = re.compile(rb'\\.?|["{}]', re.DOTALL)
_BETWEEN_MEMBERS = b"[, \t\r\n"


class JsonArray(Framing):
    """A frame is a member with the bracket or the comma before it. The closing bracket is `DONE`."""

    def __init__(self) -> None:
        super().__init__()
        self._scanned = 0
        self._depth = 0
        self._in_string = False

    def split(self, chunk: bytes) -> list[bytes]:
        self.pending += chunk
        frames = []
        start = 0
        scanned = len(self.pending)
        for found in _TOKEN.finditer(self.pending, self._scanned):
            token = found[0]
            if token == b"\\":
                scanned = found.start()
            elif token == b'"':
                self._in_string = not self._in_string
            elif token == b"{" and not self._in_string:
                self._depth += 1
            elif token == b"}" and not self._in_string:
                self._depth -= 1
                if not self._depth:
                    frames.append(bytes(self.pending[start : found.end()]))
                    start = found.end()
        del self.pending[:start]
        self._scanned = scanned - start
        return frames

    @staticmethod
    def decode(frame: bytes) -> Json | None:
        member = frame.lstrip(_BETWEEN_MEMBERS)
        return DONE if member.rstrip() == b"]" else json_object(member)

    @staticmethod
    def encode(event: Json) -> bytes:
        return b"\r\n]" if event is DONE else b",\r\n" + dumps(event)
