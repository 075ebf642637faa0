"""Keeps text from users and agents from steering a terminal or breaking a document."""

import re

# Control characters, direction overrides, and what XML cannot hold.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def plain(text: str) -> str:
    return _UNSAFE.sub(lambda found: _escaped(found[0]), text)


def one_line(text: str) -> str:
    return plain(text).replace("\n", "\\n")


def visible(text: str) -> str:
    """The text with even tabs and invisible characters spelt out, since one may be what a message is about."""
    return "".join(char if char.isprintable() or char == "\n" else _escaped(char) for char in text)


def _escaped(char: str) -> str:
    return char.encode("unicode_escape").decode()
