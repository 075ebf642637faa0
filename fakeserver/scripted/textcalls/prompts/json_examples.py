"""The calls that a prompt shows as JSON, each with the places of the tool's name and of its arguments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cutproof.fakeserver.scripted.tools import roles
from cutproof.fakeserver.scripted.tools.loose_json import ShownObject
from cutproof.fakeserver.scripted.tools.words import plain

NAME = "\0name"
ARGUMENTS = "\0arguments"
"""As a value it stands for the object of arguments, and as a key for arguments that lie beside the name."""

_NAME_KEY = re.compile(r"(tool|function|action|command)?(name)?|tooluse|call|cmd|fn|op|operation|method|do|use|type")
_ARGUMENTS_KEY = re.compile(r"(tool|function|action)?(arguments|args|kwargs|parameters|params|inputs?)|with")
_DEFINES_A_TOOL = {"description", "properties", "input_schema", "inputSchema", "$defs"}


@dataclass(frozen=True, slots=True)
class JsonExample:
    shape: Any
    """The example, with `NAME` and `ARGUMENTS` in place of its own."""
    tool: str
    arguments: Any
    start: int
    end: int


def json_examples(objects: list[ShownObject]) -> Iterator[JsonExample]:
    for shown in objects:
        if call := _call_within(shown.value):
            yield JsonExample(*call, shown.start, shown.end)


def _call_within(value: Any) -> tuple[Any, str, Any] | None:
    if isinstance(value, list) and value and (call := _call_within(value[0])):
        return [call[0]], call[1], call[2]
    if not isinstance(value, dict) or _is_definition(value):
        return None
    if call := _call(value):
        return call
    for key, inner in value.items():
        if call := _call_within(inner):
            if not call[1]:
                return {NAME: call[0]}, key, call[2]
            return value | {key: call[0]}, call[1], call[2]
    return None


def _is_definition(value: dict[str, Any]) -> bool:
    return bool(_DEFINES_A_TOOL & value.keys()) or all(isinstance(v, dict) and "type" in v for v in value.values())


def _call(value: dict[str, Any]) -> tuple[Any, str, Any] | None:
    texts = [key for key, item in value.items() if isinstance(item, str)]
    names = sorted((key for key in texts if _NAME_KEY.fullmatch(plain(key))), key=lambda key: key == "type")
    holders = [key for key in value if _ARGUMENTS_KEY.fullmatch(plain(key))]
    holders += [key for key, item in value.items() if isinstance(item, dict) and _writes(item)]
    if holders and (name := next(iter(names or [key for key in texts if key != holders[0]][-1:]), None)):
        return value | {name: NAME, holders[0]: ARGUMENTS}, value[name], value[holders[0]]
    if names and (names[0] != "name" or _writes(value)) and (names[0] != "type" or len(texts) == len(value) > 1):
        if any(isinstance(item, dict) for item in value.values()):
            return None
        beside = {key: item for key, item in value.items() if key != names[0]}
        return {names[0]: NAME, ARGUMENTS: None}, value[names[0]], beside
    return ({ARGUMENTS: None}, "", value) if _writes(value) else None


def _writes(value: dict[str, Any]) -> bool:
    keys = [plain(key) for key in value]
    return any(map(roles.PATH.fullmatch, keys)) and any(map(roles.CONTENT.fullmatch, keys))
