"""The words of a name, however it is spelt."""

import re
from functools import lru_cache

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def words_of(name: str) -> str:
    """The name in lower case, with spaces: `amountCents` and `amount_cents` both give `amount cents`."""
    return " ".join(_WORD.findall(name)).lower()


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """The name in lower case, with nothing between its words."""
    return re.sub(r"[\W_]", "", name.casefold())
