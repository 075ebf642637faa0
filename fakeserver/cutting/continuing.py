"""Finds the last words of a cut text in the request that asks the model to go on with it."""

import re
from bisect import bisect_left

from pydantic_core import from_json

from cutproof.fakeserver.values import Request

SHORTEST_QUOTE = 12
"""In characters, white space apart. A shorter match may be an accident."""
_JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')


def quoted_tail(said: str, asked: str) -> str:
    """The longest ending of `said` that `asked` quotes, or "" if that is too short to be more than an accident.

    The quote may be escaped as JSON, and its white space may differ. The result is always a true ending of `said`.
    """
    longest = ""
    for form in (asked, _JSON_ESCAPES.sub(_unescape, asked)):
        longest = max(longest, _ending_within(said, form), key=len)
    return longest if len(_without_space(longest)) >= SHORTEST_QUOTE else ""


def words_to_repeat(said: str, request: Request) -> str:
    """The ending of the model's cut text that this request quotes, and with which the model therefore begins."""
    asked = ""
    for message in reversed(request.messages):
        if message.role == "assistant":
            return quoted_tail(said, asked)
        asked = f"{message.text}\n{asked}"
    # With no turn of the model's in the history, a quote of all the text only shows the model what it has said.
    quote = quoted_tail(said, asked)
    return "" if quote.strip() == said.strip() else quote


def _ending_within(said: str, asked: str) -> str:
    packed = _without_space(asked)
    # If an ending is quoted, so is every shorter one. So a binary search finds where the longest starts.
    start = bisect_left(range(len(said)), True, key=lambda index: _without_space(said[index:]) in packed)
    ending = said[start:]
    # White space before the first word is part of the quote only if the quote shows it.
    while ending[:1].isspace() and ending.rstrip() not in asked:
        ending = ending[1:]
    return ending


def _without_space(text: str) -> str:
    return "".join(text.split())


def _unescape(escapes: re.Match[str]) -> str:
    try:
        return str(from_json(f'"{escapes[0]}"'))
    except ValueError:  # Half of a surrogate pair.
        return escapes[0]
