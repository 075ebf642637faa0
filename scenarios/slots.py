"""The places in a scenario's wire events that are filled in when they are played."""

import re
from typing import Any, NamedTuple

from cutproof.scenarios.jsontext import members

PIECES = ("text", "reasoning", "arguments")
OF_A_CALL = ("arguments", "input", "name", "id")
NUMBERS = ("limit", "sequence", "input_tokens", "output_tokens", "reasoning_tokens", "answer_tokens", "total_tokens")
KINDS = (*PIECES, "input", "name", "id", "model", "reply_id", "signature", *NUMBERS)
SERIAL = "{serial}"
"""The one slot that may stand inside a longer text, to make an id unique."""
_SLOT = re.compile(r"\{([a-z_]+)(?: ([1-9]\d{0,5}))?(?: ([1-9]\d{0,5})-([1-9]\d{0,5}))?\}")
_CALL_HOLDERS = ("function", "function_call", "functionCall", "toolUse", "custom")
_CALL_TYPES = ("function_call", "tool_use", "custom_tool_call")
# A client carries these out by itself, with no tool name for a role to bind.
_BUILT_IN_CALLS = ("local_shell_call", "shell_call", "computer_call", "apply_patch_call")


class Slot(NamedTuple):
    kind: str
    call: int | None = None
    again: range | None = None
    """The earlier pieces that it repeats, counting from 0."""


def slot_in(value: Any) -> Slot | None:
    found = _SLOT.fullmatch(value) if isinstance(value, str) and value != SERIAL else None
    if not found:
        return None
    again = range(int(found[3]) - 1, int(found[4])) if found[3] else None
    return Slot(found[1], int(found[2]) if found[2] else None, again)


def slots_in(data: Any) -> list[Slot]:
    return [slot for _, value in members(data) if (slot := slot_in(value))]


def has_unbound_call(data: Any) -> bool:
    """Whether an event spells out a call, which would reach the agent's tools unjudged and without consent."""
    for key, value in members(data):
        if not isinstance(value, dict):
            continue
        if value.get("type") in _BUILT_IN_CALLS:
            return True
        if key in _CALL_HOLDERS or value.get("type") in _CALL_TYPES:
            given = [value.get(field) for field in ("name", "arguments", "args", "input")]
            if any(one and not slot_in(one) for one in given):
                return True
    return False
