"""Joins cut text to its continuation, on proof that the one goes on from the other.

The model is asked to begin with the last words of the cut text. Where those words stand in its reply is the seam.
"""

import re

from cutproof.guard.text.think import strip_reasoning

SHORTEST_QUOTE = 40
"""In characters. Ordinary text does not repeat that many by chance."""
_LONGEST_WORD = 20
_MARKS = ('"', "'", "`", "*", "\u201c", "\u00ab", "\u300c")
_ELLIPSES = ("...", "\u2026")

_JSON_START = re.compile(r'\s*(\{|\[\s*([\[{"]|(-?[\d.]+|true|false|null)?\s*(,|$)))')
_JSON_OBJECT = re.compile(r'\{\s*("|$)')
_OPEN_JSON_FENCE = re.compile(r"```json(?!.*```)", re.DOTALL | re.IGNORECASE)
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"?', re.DOTALL)


def last_words(text: str) -> str:
    """The end of the text, from a place that occurs in it only once. Among repeated rows that is further back."""
    text = strip_reasoning(text)
    size = SHORTEST_QUOTE
    while size < len(text):
        start = len(text) - size
        space = text.rfind(" ", max(start - _LONGEST_WORD, 0), start)
        if space >= 0:
            start = space + 1
        opening = text[start : start + SHORTEST_QUOTE]
        if text.find(opening) == text.rfind(opening):
            return text[start:].lstrip()
        size *= 2
    return text.lstrip()


def added_text(before: str, continuation: str) -> str | None:
    """What follows the last words of `before` in the continuation. None means that it does not hold them."""
    quote = last_words(before)
    # A model that thinks inline may quote the words there too.
    lead_in, found, added = strip_reasoning(continuation).partition(quote)
    if not found or (len(quote) < SHORTEST_QUOTE and lead_in.strip(" \n.\u2026")):
        return None
    # A model that sets the words off, in quotation marks or with dots, would leave those in the joined text.
    opening_mark = lead_in.rstrip(" \n.\u2026")[-1:]
    is_own_mark = before.removesuffix(quote).rstrip(" \n.\u2026").endswith(opening_mark)
    if (opening_mark in _MARKS and not is_own_mark) or added.lstrip().startswith(_ELLIPSES):
        return None
    return added


def join_text(before: str, continuation: str) -> str:
    """Cut text and what its continuation adds. Raises `ValueError` unless that holds the last words and more."""
    if not strip_reasoning(before).strip():
        return before + continuation
    added = added_text(before, continuation)
    if not (added and added.strip()):
        raise ValueError("the continuation does not go on from the last words of the cut text")
    return before + added


def after_preamble(preamble: str, text: str) -> str:
    """The text of a retry as a new paragraph after the words that led up to a cut call, unless it repeats them."""
    if text.startswith(preamble):
        return text
    if preamble.startswith(text.rstrip()):
        return preamble
    separator = "" if preamble[-1].isspace() else "\n\n"
    return preamble + separator + text


def looks_structured(text: str) -> bool:
    """Whether an answer is JSON, or ends inside some. A prompt can ask for that with no sign in the request."""
    text = strip_reasoning(text)
    return bool(_JSON_START.match(text) or _OPEN_JSON_FENCE.search(text)) or ends_inside_json(text)


def ends_inside_json(text: str) -> bool:
    start = _JSON_OBJECT.search(text)
    outside_strings = _JSON_STRING.sub("", text[start.start() :]) if start else ""
    return outside_strings.count("{") > outside_strings.count("}")
