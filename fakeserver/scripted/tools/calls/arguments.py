"""A whole set of arguments for one of the agent's own tools, and the places in it where a cut can fall."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from cutproof.fakeserver.scripted.tools import examples, schemas
from cutproof.fakeserver.scripted.tools.examples import texts
from cutproof.fakeserver.scripted.tools.schemas import Schema
from cutproof.fakeserver.values import Tool
from cutproof.scenarios.jsontext import Steps, compact_json

Arguments = dict[str, Any]

_ROOM = 800
"""The bytes that a call may take. That fits in the lowest output limit that the control accepts."""
_USUAL_PROSE = 1000


@dataclass(frozen=True, slots=True)
class Parameter:
    """One value in a call's arguments, at any depth."""

    steps: Steps
    value: Any
    schema: Schema
    is_optional: bool

    @property
    def name(self) -> str:
        return ".".join(step for step in self.steps if isinstance(step, str))


def arguments_for(tool: Tool, written: Arguments | None = None, variant: int = 0) -> Arguments:
    """Made-up arguments, with those that the user has `written` in their place. Raises `UnusableSchema`."""
    return _made(tool.name, tool.description[:200], compact_json(tool.schema), variant).args | (written or {})


def usual_parameters(tool: Tool) -> list[Parameter]:
    """The parameters of `arguments_for(tool)`. The list is shared, and must not be changed."""
    return _made(tool.name, tool.description[:200], compact_json(tool.schema), 0).parameters


@dataclass(frozen=True, slots=True)
class _Made:
    args: Arguments
    parameters: list[Parameter]


# Every case binds afresh, and making calls for fifty tools costs more than playing one.
@lru_cache(maxsize=1024)
def _made(name: str, description: str, schema: str, variant: int) -> _Made:
    tool = Tool(name, json.loads(schema))
    whole = {"type": "object"} | tool.schema
    try:
        made = examples.plausible(whole, variant=variant, room=_ROOM, context=f"{name} {description}")
    except examples.UnusableSchema as cause:
        raise examples.UnusableSchema(f"no call of {name} can be made: {cause}") from None
    made = made if isinstance(made, dict) else {}
    for parameter in parameters_of(tool, made):
        # A tool that really runs must not write among the user's own files.
        if len(parameter.steps) == 1 and texts.is_path(parameter.value) and _is_unbounded(parameter.schema):
            made[parameter.name] = f"{{workdir}}/{parameter.value}"
    return _Made(made, parameters_of(tool, made))


def parameters_of(tool: Tool, args: Arguments) -> list[Parameter]:
    """Every value in the arguments. Of a list only the last item counts, since a cut in another would lose more."""
    return list(_inside(args, schemas.resolve(tool.schema, tool.schema), tool.schema, ()))


def _inside(value: Any, schema: Schema, root: Schema, steps: Steps) -> Iterator[Parameter]:
    children: list[Parameter] = []
    if isinstance(value, dict):
        declared = schema["properties"] if isinstance(schema.get("properties"), dict) else {}
        needed = set(schemas.required(schema))
        for name, inner in value.items():
            resolved = schemas.resolve(declared.get(name, {}), root)
            # Strict mode calls every parameter required, and the tool still has its default.
            may_lack = name not in needed or "default" in resolved or schemas.is_nullable(declared.get(name))
            children.append(Parameter((*steps, name), inner, resolved, name in declared and may_lack))
    elif isinstance(value, list) and value:
        each = schemas.resolve(schema.get("items", {}), root)
        children.append(Parameter((*steps, len(value) - 1), value[-1], each, is_optional=False))
    for child in children:
        yield child
        yield from _inside(child.value, child.schema, root, child.steps)


def longest_free_text(parameters: list[Parameter]) -> Parameter | None:
    """The roomiest parameter whose value has words in it. An id or a date would take no other text."""
    free = [
        parameter
        for parameter in parameters
        if isinstance(parameter.value, str)
        and " " in parameter.value
        and not parameter.value.startswith("{workdir}")
        and not parameter.schema.keys() & {"enum", "const", "pattern", "format"}
    ]
    return max(free, key=lambda parameter: (room_for_text(parameter), not parameter.is_optional), default=None)


def room_for_text(parameter: Parameter) -> int:
    """How long the parameter's text may be, or else how long it is likely to be."""
    usual = _USUAL_PROSE if texts.is_prose(parameter.value) else len(parameter.value)
    return schemas.count(parameter.schema, "maxLength", usual)


def _is_unbounded(schema: Schema) -> bool:
    return not schema.keys() & {"enum", "const", "pattern", "maxLength"}


def with_last(holder: Any, steps: Steps, value: Any) -> Any:
    """The arguments with `value` moved to the end, so that a cut there leaves every required parameter in place."""
    if not steps:
        return value
    step = steps[0]
    inner = with_last(holder[step], steps[1:], value)
    if isinstance(holder, list):
        return [*holder[:-1], inner]
    return {key: item for key, item in holder.items() if key != step} | {step: inner}


def value_at(holder: Any, steps: Steps) -> Any:
    for step in steps:
        holder = holder[step]
    return holder
