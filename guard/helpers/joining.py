"""Joins cut text to its continuation, so that each part appears once."""

SHORTEST_OVERLAP = 12
"""A shorter match is more likely chance than repetition."""
SHORTEST_RESTART = 4


class Overlap:
    """Measures how much of a streamed continuation repeats the end of the text before it."""

    def __init__(self, before: str) -> None:
        self._before = before
        self._pieces: list[str] = []
        self._match_end = 0
        self._settled = False

    def feed(self, piece: str) -> bool:
        """Take the next piece, and say whether `length` is now settled."""
        if self._settled:
            return True
        self._pieces.append(piece)
        if self._before.startswith(piece, self._match_end):
            self._match_end += len(piece)
            return False
        text = "".join(self._pieces)
        start = self._before.find(text)
        self._match_end = start + len(text)
        self._settled = start < 0
        return self._settled

    def length(self) -> int:
        before = self._before
        text = "".join(self._pieces)
        if len(before) >= SHORTEST_RESTART and text.startswith(before):
            return len(before)
        if len(text) < SHORTEST_OVERLAP:
            return 0
        start = before.find(text[:SHORTEST_OVERLAP], max(len(before) - len(text), 0))
        while start >= 0:
            if text.startswith(tail := before[start:]):
                # A rule of dashes or an indent matches itself without being a repeat.
                return len(tail) if any(map(str.isalnum, tail)) else 0
            start = before.find(text[:SHORTEST_OVERLAP], start + 1)
        return 0


def join_text(before: str, continuation: str) -> str:
    """Cut text and its continuation, less whatever the model said again."""
    overlap = Overlap(before)
    overlap.feed(continuation)
    return before + continuation[overlap.length() :]
