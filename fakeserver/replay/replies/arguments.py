"""What arrives of a call whose arguments are cut."""

from dataclasses import replace
from typing import Any

from pydantic_core import from_json

from cutproof.fakeserver.values import SentCall
from cutproof.scenarios.jsontext import compact_json


def parsed(text: str) -> Any:
    """The value of a JSON text, or `ValueError` itself for any other text."""
    try:
        return from_json(text)
    except ValueError:
        return ValueError


def raw_prefix(call: SentCall, kept: int) -> SentCall:
    """The call with only the start of its arguments."""
    prefix = call.arguments[:kept]
    whole = parsed(call.arguments)
    finished = {}
    if isinstance(whole, dict) and not call.freeform:
        for key, value in from_json(prefix.strip() or "{", allow_partial=True).items():
            if value == whole[key]:
                finished[key] = value
    return replace(call, arguments=prefix, state="raw", finished=compact_json(finished))


def closed_prefix(call: SentCall) -> SentCall:
    """A call of `raw_prefix`, closed into valid JSON. It keeps the model's spacing where it can."""
    value = from_json(call.arguments.strip() or "{", allow_partial="trailing-strings")
    compact = compact_json(value)
    for stem in (call.arguments, call.arguments.rstrip(", \t\r\n")):
        for start in range(len(compact.rstrip('"]}')), len(compact)):
            if parsed(stem + compact[start:]) == value:
                return replace(call, arguments=stem + compact[start:], state="closed")
    return replace(call, arguments=compact, state="closed")
