"""Takes out of a text what differs from one request or run to the next: clocks, counts and ids."""

import re

_DIGITS = re.compile(r"\d+")
# An id is ASCII: in a script with no spaces, all that touches a digit would be the whole sentence.
# It is sought only from the start of a word, or a long word would be read again from each of its letters.
_HOLDS_A_DIGIT = re.compile(r"(?<![!-~])[!-~]*\d[!-~]*")


def with_numbers_alike(text: str) -> str:
    return _DIGITS.sub("0", text)


def without_ids(text: str, stand_in: str = "") -> str:
    return _HOLDS_A_DIGIT.sub(stand_in, text)
