"""What the guard needs to know about a tool."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Literal, Self, get_args, get_origin

from cutproof.guard.jsontext import Json

APPEND_HINT = "Write the content in smaller parts: send the first part, then add each further part with {how}."
_SHELL_HINT = "Shorten the command, or do the work with several short commands that are each complete."
_COMMAND_PARAMETERS = {"command", "cmd", "commands", "script"}
_CONTENT_PARAMETERS = {"content", "contents", "text", "data", "file_text", "body"}


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    parameters: Literal["none", "optional", "required"] = "required"
    truncation_hint: str | None = None
    """What the model should do when a call to this tool was cut."""

    @classmethod
    def from_schema(cls, name: str, schema: Json | None) -> Self:
        """From a JSON Schema. The hint is inferred: a writer's append mode, or a shell's command."""
        schema = schema if isinstance(schema, dict) else {}
        properties = schema.get("properties") or {}
        mode = properties.get("mode")
        modes = mode.get("enum") if isinstance(mode, dict) else None
        open_ended = properties or schema.keys() & {"$ref", "anyOf", "oneOf", "allOf"}
        parameters = _kind(required=bool(schema.get("required")), optional=bool(open_ended))
        return cls(name, parameters, _inferred_hint(properties, modes))

    @classmethod
    def from_function(cls, function: Callable[..., Any]) -> Self:
        """From a signature. The hint is the function's `truncation_hint` attribute, or else inferred."""
        found = inspect.signature(function).parameters
        required = any(p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in found.values())
        mode = found["mode"].annotation if "mode" in found else None
        modes = get_args(mode) if get_origin(mode) is Literal else None
        hint = getattr(function, "truncation_hint", None) or _inferred_hint(found, modes)
        return cls(function.__name__, _kind(required=required, optional=bool(found)), hint)


def _kind(*, required: bool, optional: bool) -> Literal["none", "optional", "required"]:
    if required:
        return "required"
    return "optional" if optional else "none"


def _inferred_hint(names: Collection[str], modes: Collection[Any] | None) -> str | None:
    if not _CONTENT_PARAMETERS.isdisjoint(names):
        if "append" in names:
            return APPEND_HINT.format(how="append=true")
        if "mode" in names and (modes is None or "append" in modes):
            return APPEND_HINT.format(how='mode="append"')
    elif not _COMMAND_PARAMETERS.isdisjoint(names):
        return _SHELL_HINT
    return None
