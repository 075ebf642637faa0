"""Reads a schema's bounds, and says why no value can be made."""

import math

from cutproof.fakeserver.scripted.tools.schemas import Schema
from cutproof.fakeserver.values import CannotCarry


class UnusableSchema(CannotCarry):
    """The message names the place in the schema, the cause and the next step."""


class TooLarge(UnusableSchema):
    """Unlike other causes, it is not got round by leaving out the value at hand."""


def bound(schema: Schema, key: str) -> float | None:
    value = schema.get(key)
    # Gemini's schemas carry their counts as text.
    if isinstance(value, str) and value.isdecimal():
        return int(value[:18])
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return value if isinstance(value, int) or math.isfinite(value) else None


def count(schema: Schema, key: str, default: int) -> int:
    return default if (value := bound(schema, key)) is None else int(value)
