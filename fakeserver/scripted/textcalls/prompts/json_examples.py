"""The calls that a prompt shows as JSON, each with the places of the tool's name and of its arguments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from cutproof.fakeserver.scripted.tools import roles
from cutproof.fakeserver.scripted.tools.loose_json import ShownObject
from cutproof.fakeserver.scripted.tools.tool_menus import ARGUMENTS_KEY
from cutproof.fakeserver.scripted.tools.words import plain

NAME = "\0name"
ARGUMENTS = "\0arguments"
"""As a value it stands for the object of arguments, and as a key for arguments that lie beside the name."""

_NAME_KEY = re.compile(r"(tool|function|action|command)?(name)?|tooluse|call|cmd|fn|op|operation|method|do|use|type")
_DEFINES_A_TOOL = {"description", "properties", "input_schema", "inputSchema", "$defs"}


@dataclass(frozen=True, slots=True)
class JsonExample:
    shape: Any
    """The example, with `NAME` and `ARGUMENTS` in place of its own."""
    tool: str
    arguments: Any
    start: int


class _Call(NamedTuple):
    shape: Any
    tool: str
    arguments: Any


def json_examples(objects: list[ShownObject]) -> Iterator[JsonExample]:
    for shown in objects:
        if call := _call_within(shown.value):
            yield JsonExample(*call, shown.start)


def _call_within(value: Any) -> _Call | None:
    """The first call at any depth, with the whole value for its shape."""
    if isinstance(value, list) and value:
        call = _call_within(value[0])
        return call and call._replace(shape=[call.shape])
    if not isinstance(value, dict) or _is_definition(value):
        return None
    if call := _call(value):
        return call
    for key, inner in value.items():
        call = _call_within(inner)
        if call and call.tool:
            return call._replace(shape=value | {key: call.shape})
        if call:
            # The arguments stand under the tool's name.
            return _Call({NAME: call.shape}, key, call.arguments)
    return None


def _is_definition(value: dict[str, Any]) -> bool:
    return bool(_DEFINES_A_TOOL & value.keys()) or all(isinstance(v, dict) and "type" in v for v in value.values())


def _call(value: dict[str, Any]) -> _Call | None:
    """The call that this very object is: a name and its arguments, a name among them, or a writer's arguments."""
    texts = [key for key, item in value.items() if isinstance(item, str)]
    objects = [key for key, item in value.items() if isinstance(item, dict)]
    names = sorted((key for key in texts if _NAME_KEY.fullmatch(plain(key))), key=lambda key: key == "type")
    holders = [key for key in value if ARGUMENTS_KEY.fullmatch(plain(key))]
    holders += [key for key in objects if _writes(value[key])]
    if holders:
        for name in names or reversed(texts):
            if name != holders[0]:
                return _Call(value | {name: NAME, holders[0]: ARGUMENTS}, value[name], value[holders[0]])
    name = names[0] if names else ""
    # Plain data has a `name` or a `type` too, so these keys need more to show a call.
    is_data = (name == "name" and not _writes(value)) or (name == "type" and not len(texts) == len(value) > 1)
    if name and not is_data:
        beside = {key: item for key, item in value.items() if key != name}
        return None if objects else _Call({name: NAME, ARGUMENTS: None}, value[name], beside)
    return _Call({ARGUMENTS: None}, "", value) if _writes(value) else None


def _writes(value: dict[str, Any]) -> bool:
    keys = [plain(key) for key in value]
    return any(map(roles.PATH.fullmatch, keys)) and any(map(roles.CONTENT.fullmatch, keys))
