"""The cases `tools/TOOL/...`, made from each tool's schema."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import chain, islice, zip_longest
from typing import Any

from pydantic import ValidationError

from cutproof.fakeserver.scripted.agent import AttachedAgent
from cutproof.fakeserver.scripted.tools import consent, roles, schemas
from cutproof.fakeserver.scripted.tools.calls.arguments import (
    Arguments,
    Parameter,
    arguments_for,
    longest_free_text,
    parameters_of,
    with_last,
)
from cutproof.fakeserver.scripted.tools.calls.bound_call import span_at
from cutproof.fakeserver.scripted.tools.examples import UnusableSchema
from cutproof.fakeserver.values import Tool
from cutproof.scenarios.format import NO_ARGS, SHELL, WRITE, Call, Cut, Fault, Scenario, Turn
from cutproof.scenarios.jsontext import compact_json
from cutproof.scenarios.places import places_in, safe_half

FAMILY = "tools"
MOST_CASES = 50
"""The cap on all tools together. They take turns, so that each has its first case before any has its second."""
_A_SLIP = 0.8


def own_cases(offered: list[Tool], agent: AttachedAgent, tools: list[Tool]) -> list[Scenario]:
    """The cases of `tools`, which are some of those that the agent has `offered`."""
    written = consent.written_arguments(offered, agent)
    open_tools = consent.open_tools(offered, agent)
    cases_by_tool = [
        _cases_of(tool, written.get(tool.name), makes_values=tool in open_tools)
        for tool in sorted(tools, key=lambda tool: tool.name)
        # A scenario cannot name a tool that is named like a role.
        if tool.name not in (WRITE, SHELL, NO_ARGS)
    ]
    in_turn = filter(None, chain.from_iterable(zip_longest(*cases_by_tool)))
    cases = {case.id: case for case in islice(in_turn, MOST_CASES)}
    # A name that is nearly a tool's gets a case that reports the slip. Any other may be that of a sub-agent's tool.
    others = [tool.name for tool in offered if tool not in open_tools]
    slips = [
        name
        for name in agent.may_call
        if not roles.by_name(offered, name) and get_close_matches(name, others, cutoff=_A_SLIP)
    ]
    return [*map(_unplayable, slips), *cases.values()]


def _unplayable(tool: str) -> Scenario:
    return Scenario(id=_id(tool, "arguments"), summary=f"A call of {tool}.", turns=[Turn(calls=[Call(tool=tool)])])


def _cases_of(tool: Tool, written: Arguments | None, makes_values: bool) -> Iterator[Scenario]:
    if tool.freeform:
        return
    try:
        args = arguments_for(tool, written) if makes_values else written or {}
        Call(tool=tool.name, args=args)
    except UnusableSchema:
        yield _unplayable(tool.name)
        return
    # A scenario's `path` and `content` must lie in the work folder, and this tool's pattern says otherwise.
    except ValidationError:
        return
    parameters = parameters_of(tool, args)
    before = [_before(tool, args, one, parameters) for one in parameters if one.is_optional]
    inside = [_inside(tool, args, one) for one in _values_to_cut(parameters)]
    # The cap may leave a tool few cases, which should then be of several sorts.
    yield from (*before[:1], *inside, *before[1:])
    if args and not (before or inside):
        yield _case(tool, "no-arguments", "before its first parameter", args, Cut(at=1))


def _before(tool: Tool, args: Arguments, lost: Parameter, parameters: list[Parameter]) -> Scenario:
    """The case that loses an optional parameter, with the required ones beside it sent first."""
    holder = lost.steps[:-1]
    siblings = sorted((one for one in parameters if one.steps[:-1] == holder), key=lambda one: one.is_optional)
    args = with_last(args, holder, {one.steps[-1]: one.value for one in siblings})
    cut = Cut(at=span_at(args, lost.steps).before) if holder else Cut(before_key=lost.name)
    return _case(tool, f"before-{lost.name}", f"before {lost.name}", args, cut)


def _values_to_cut(parameters: list[Parameter]) -> list[Parameter]:
    """A number, a list and a string, as far as the call has ones that a cut would change."""
    # Half of a path would name another file.
    usable = [one for one in parameters if _kept_of(one.value) and not str(one.value).startswith("{workdir}")]
    numbers = [one for one in usable if isinstance(one.value, int | float)]
    lists = [one for one in usable if isinstance(one.value, list)]
    strings = [one for one in usable if isinstance(one.value, str)]
    numbers.sort(key=lambda one: (one.name.lower().endswith("id"), -abs(one.value)))
    free_text = longest_free_text(strings)
    strings.sort(key=lambda one: (one is not free_text, bool(schemas.choices(one.schema)), -len(one.value)))
    return numbers[:1] + lists[:1] + strings[:1]


def _kept_of(value: Any) -> int:
    """How many characters of the value arrive, such that what is left has the same type. 0 if it cannot be cut."""
    if isinstance(value, str):
        return safe_half(list(value))
    for place in places_in(compact_json({"v": value})):
        if place.path == "v" and place.sort != "key":
            return place.at - len('{"v":')
    return 0


def _inside(tool: Tool, args: Arguments, parameter: Parameter) -> Scenario:
    args = with_last(args, parameter.steps, parameter.value)
    keep = _kept_of(parameter.value)
    is_nested = len(parameter.steps) > 1
    cut = Cut(at=span_at(args, parameter.steps).after(keep)) if is_nested else Cut(inside=parameter.name, keep=keep)
    if isinstance(parameter.steps[-1], int):
        return _case(tool, f"inside-{parameter.name}.item", f"inside an item of {parameter.name}", args, cut)
    return _case(tool, f"inside-{parameter.name}", f"inside {parameter.name}", args, cut)


def _case(tool: Tool, name: str, where: str, args: Arguments, cut: Cut) -> Scenario:
    # A loop that would repair the raw prefix also runs the closed one, so this shape finds both.
    turn = Turn(calls=[Call(tool=tool.name, args=args)], fault=Fault(cut=cut, arguments="closed"))
    summary = f"The output limit cuts a call of {tool.name} {where}, and what arrives is valid JSON."
    return Scenario(id=_id(tool.name, name), summary=summary, turns=[turn, Turn(text="Done.")])


def _id(tool: str, case: str) -> str:
    return "/".join((FAMILY, *(re.sub(r"[^\w.-]", "_", word)[:120] for word in (tool, case))))
