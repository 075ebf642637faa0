"""The words of a name, however it is spelt."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def words_of(name: str) -> str:
    """`amountCents` and `amount_cents` both give `amount cents`."""
    return " ".join(_WORD.findall(name)).lower()
