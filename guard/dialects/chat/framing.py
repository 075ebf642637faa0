"""Chat's events, which are the most numerous of any dialect's and mostly repeat themselves."""

from pydantic_core import from_json

from cutproof.guard.reading.framing import ServerSentEvents
from cutproof.guard.reading.jsontext import Json

_LINE_FEED = ord("\n")


class Chunks(ServerSentEvents):
    """Each chunk opens with the same id, time and model. Reading those only once saves much of the parsing."""

    def __init__(self) -> None:
        super().__init__()
        self._head = b""

    def decode_lone(self, chunk: bytes) -> Json | None:
        rest = chunk.removeprefix(self._head)
        if rest is chunk or self.pending or not chunk[-1] == chunk[-2] == _LINE_FEED:
            return self._decode_with_head(chunk)
        try:
            return from_json(b"{" + rest)  # type: ignore[no-any-return]
        except ValueError:
            return None

    def _decode_with_head(self, chunk: bytes) -> Json | None:
        if event := super().decode_lone(chunk):
            head, choices, _ = chunk.partition(b'"choices":')
            # Only plain members may be skipped: usage has to be seen each time.
            if choices and head.count(b"{") == 1:
                self._head = head
        return event
