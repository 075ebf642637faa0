"""Finds the model's text in what a program prints, in any script, however it is wrapped, coloured or escaped."""

import json
import re
import unicodedata

from cutproof.fakeserver.replay.matching import UNSPACED

_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_ESCAPED_CHARACTERS = re.compile(r"\\u[0-9a-fA-F]{4}(?:\\u[0-9a-fA-F]{4})*")  # A literal start is found fast.
_ESCAPED_SPACES = re.compile(r"\\[nrt]")
_EMOJI_STYLE = "\ufe0f"
# `\w` leaves out accents and vowel signs, and would break Hebrew, Arabic and Indic words into letters.
_MARKS = r"\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
_WORDS = re.compile(rf"[{UNSPACED}]+|(?:(?![{UNSPACED}])[\w{_MARKS}])+|…|\.\.\.|[⚠✗❌]")
_ENOUGH_TO_RECOGNISE = 16


def readable(output: str) -> str:
    """The output without colours, and with the characters that JSON has escaped."""
    return _ESCAPED_CHARACTERS.sub(lambda found: json.loads(f'"{found[0]}"'), _COLOURS.sub("", output))


def letters(text: str) -> str:
    """Only the letters, their marks and the digits, in one case and one normal form."""
    text = unicodedata.normalize("NFD", _ESCAPED_SPACES.sub("", readable(text)).casefold()).replace(_EMOJI_STYLE, "")
    others = {ord(character): None for character in set(text) if unicodedata.category(character)[0] not in "LMN"}
    return text.translate(others)


def words(text: str) -> list[str]:
    """The words of a text, in lower case. In a script with no spaces, a whole run of characters is one."""
    return _WORDS.findall(text.lower())


def is_piece_of(word: str, whole: str) -> bool:
    """Whether a cut or a line break may have left this much of a word. A run with no spaces may split anywhere."""
    if _UNSPACED_RUN.match(word):
        return word in whole
    return whole.startswith(word) or whole.endswith(word)


def opening(text: str) -> str:
    """The shortest beginning that would not turn up by chance; empty if the text is too short to have one."""
    weight = 0
    for length, character in enumerate(text, 1):
        # A wide character says at least as much as two letters.
        weight += 2 if unicodedata.east_asian_width(character) == "W" else 1
        if weight >= _ENOUGH_TO_RECOGNISE:
            return text[:length]
    return ""
