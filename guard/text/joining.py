"""Joins cut text to its continuation, so that each part appears once."""

import re

SHORTEST_OVERLAP = 12
"""A shorter match is more likely chance than repetition."""
SHORTEST_RESTART = 4

_TAG = re.compile(r"<[^<>]*>|^[^<>]*>|<[^<>]*$")
# Two words in a row, or a run of letters in a script that has no spaces.
_WORDS = re.compile(r"[^\W\d_]{2},? [^\W\d_]|[\u0e00-\u0eff\u3040-\u9fff]{4}")
_SENTENCE_ENDS = tuple(".!?:\u3002")
_JSON_START = re.compile(r'\s*(\{|\[\s*([\[{"]|(-?[\d.]+|true|false|null)?\s*(,|$)))')
_JSON_OBJECT = re.compile(r'\{\s*("|$)')
_OPEN_JSON_FENCE = re.compile(r"```json(?!.*```)", re.DOTALL | re.IGNORECASE)
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"?', re.DOTALL)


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
        size = _longest_match(before, text)
        return size if size and _is_repeat(before, size, text[size:]) else 0


def _longest_match(before: str, text: str) -> int:
    if len(before) >= SHORTEST_RESTART and text.startswith(before):
        return len(before)
    if len(text) < SHORTEST_OVERLAP:
        return 0
    start = before.find(text[:SHORTEST_OVERLAP], max(len(before) - len(text), 0))
    while start >= 0:
        if text.startswith(before[start:]):
            return len(before) - start
        start = before.find(text[:SHORTEST_OVERLAP], start + 1)
    return 0


def _is_repeat(before: str, size: int, rest: str) -> bool:
    """Whether the last `size` characters, said again before `rest`, cannot be meant twice."""
    earlier = before[:-size]
    match = before[-size:]
    if before.find(match) < len(earlier) or _is_periodic(match):
        return False
    bare = _TAG.sub("", match).strip()
    if not any(map(str.isalnum, bare)):
        return False  # Closing tags, rules and indents.
    has_words = bool(_WORDS.search(bare))
    if earlier.rpartition("\n")[2].strip() and not match.startswith("\n"):
        return has_words  # Cells may recur within a line.
    if not (match.endswith("\n") or rest.startswith(("\n", "\r"))):
        return True  # The model began the cut line again.
    # Whole lines may be rows, unless they are sentences or the whole text once more.
    return (has_words and bare.endswith(_SENTENCE_ENDS)) or (not earlier and "\n" in match.strip())


def _is_periodic(text: str) -> bool:
    period = text.find(text[: (len(text) + 1) // 2], 1)
    return period > 0 and text.startswith(text[period:])


def looks_structured(text: str) -> bool:
    """Whether text is JSON, or ends inside some. A prompt can ask for that with no sign in the request's options."""
    if _JSON_START.match(text) or _OPEN_JSON_FENCE.search(text):
        return True
    if not (start := _JSON_OBJECT.search(text)):
        return False
    outside_strings = _JSON_STRING.sub("", text[start.start() :])
    return outside_strings.count("{") > outside_strings.count("}")


def join_text(before: str, continuation: str) -> str:
    """Cut text and its continuation, less whatever the model said again and cannot have meant twice."""
    overlap = Overlap(before)
    overlap.feed(continuation)
    return before + continuation[overlap.length() :]
