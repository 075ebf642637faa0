"""The agent that has only tools of its own, such as `issue_refund`. A `write` becomes a call of one of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from cutproof.fakeserver.scripted.agent import AttachedAgent
from cutproof.fakeserver.scripted.kinds.writer import WriterBinding, pieces_of
from cutproof.fakeserver.scripted.tools import consent, examples, roles
from cutproof.fakeserver.scripted.tools.calls.arguments import (
    Arguments,
    Parameter,
    arguments_for,
    longest_free_text,
    parameters_of,
    room_for_text,
    usual_parameters,
    value_at,
    with_last,
)
from cutproof.fakeserver.scripted.tools.calls.bound_call import BoundCall, Span, span_at
from cutproof.fakeserver.scripted.tools.calls.own_cases import own_cases
from cutproof.fakeserver.scripted.tools.examples import texts
from cutproof.fakeserver.scripted.tools.output_tools import acting_tools
from cutproof.fakeserver.values import CannotCarry, Request, Tool
from cutproof.scenarios.format import WRITE, Call, Scenario
from cutproof.scenarios.jsontext import compact_json


@dataclass(frozen=True, slots=True)
class _Carrier:
    """The tool that plays `write`."""

    tool: Tool
    parameter: Parameter
    """Where a cut in the content falls."""
    takes_text: bool
    """That parameter is given the scenario's content. Otherwise it keeps a value of its own."""
    only_as_written: Arguments | None = None


class DomainBinding(WriterBinding):
    """The other roles, named tools and the finish are as for a writer."""

    name = "domain"
    description = "a domain agent: it has only tools of its own"

    def __init__(self, tools: list[Tool], agent: AttachedAgent) -> None:
        super().__init__(tools, agent)
        self._attached = agent
        self._written = consent.written_arguments(tools, agent)
        # The stock tools that write no file have scenarios of their own.
        self._callable = [tool for tool in self._workers if not consent.is_stock(tool, agent)]

    @classmethod
    def recognise(cls, request: Request, scenario: Scenario, agent: AttachedAgent | None) -> Self | None:
        if not agent or not agent.is_a_loop:
            return None
        binding = cls(acting_tools(request, agent), agent)
        return binding if not binding.writer and (binding._callable or binding._written) else None

    def own_scenarios(self) -> list[Scenario]:
        only_written = [tool for tool in self._offered if tool.name in self._written and tool not in self._open]
        return own_cases(self._offered, self._attached, [*self._callable, *only_written])

    def bind(self, call: Call, key: str) -> BoundCall:
        if call.tool != WRITE:
            return super().bind(call, key)
        carrier = self._carrier
        tool = carrier.tool
        if call.args.get("mode") == "append":
            raise CannotCarry(f"{tool.name} writes no file, so it cannot append")
        if call.oversize and (not carrier.takes_text or "maxLength" in carrier.parameter.schema):
            raise CannotCarry(f"{tool.name} may be given no text that is longer than the output limit")
        args = self._arguments(key)
        if call.invalid:
            return self._invalid(call, key, args)
        steps = carrier.parameter.steps
        content = self._fitted(str(call.args["content"])) if carrier.takes_text else value_at(args, steps)
        args = with_last(args, steps, content)
        bound = self._bound(call, key, tool, args)
        span = span_at(args, steps)
        if tool.freeform:
            bound.meant.arguments = content
            span = Span(0, 0, content, escaped=False)
        # A cut that is aimed at the path falls before the first parameter.
        bound.spans = {"path": Span(1, 1, "", escaped=False), "content": span}
        bound.protected = self._paths(args)
        bound.meant.content = content if carrier.takes_text else ""
        return bound

    def in_parts(self, call: BoundCall, limit: int) -> list[BoundCall]:
        content = str(call.written.args["content"])
        room = len(call.meant.arguments) - len(compact_json(call.meant.content))
        pieces = pieces_of(content, limit, room) if self._carrier.takes_text else [content]
        return [
            self.bind(Call(tool=WRITE, args={**call.written.args, "content": piece}), f"{call.meant.key}.{number}")
            for number, piece in enumerate(pieces, 1)
            if piece
        ]

    @cached_property
    def _carrier(self) -> _Carrier:
        choice = self._attached.tools.get(WRITE)
        chosen = choice and roles.by_name(self._callable, choice.name)
        carriers = []
        causes = []
        for tool in [chosen] if chosen else self._callable:
            try:
                carriers.append(self._with_made_values(tool, choice.content if choice and chosen else None))
            except examples.UnusableSchema as cause:
                causes.append(cause)
        carriers = carriers if any(carriers) else list(map(self._as_written, self._offered))
        if best := max(filter(None, carriers), key=self._rank, default=None):
            return best
        raise next(iter(causes), CannotCarry("no tool that may be called has a parameter to cut; allow one that has"))

    def _rank(self, carrier: _Carrier) -> tuple[bool, bool, bool, bool, int]:
        """The catalogue makes hundreds of calls, which are best made of a tool whose body does not run."""
        room = room_for_text(carrier.parameter) if carrier.takes_text else 0
        name = carrier.tool.name
        agent = self._attached
        return name not in agent.seen.unfit, name in agent.stubbed, carrier.takes_text, name in agent.watched, room

    def _with_made_values(self, tool: Tool, chosen: str | None) -> _Carrier | None:
        if tool.freeform:
            return _Carrier(tool, Parameter(("input",), "", {}, is_optional=False), takes_text=True)
        written = self._written.get(tool.name, {})
        parameters = usual_parameters(tool)
        named = next((one for one in parameters if one.name == chosen and isinstance(one.value, str)), None)
        # The user's own lists and objects may be of another shape than ours.
        reachable = [one for one in parameters if len(one.steps) == 1 or one.steps[0] not in written]
        text = named if named in reachable else longest_free_text(reachable)
        parameter = text or _longest(reachable)
        return _Carrier(tool, parameter, takes_text=text is not None) if parameter else None

    def _as_written(self, tool: Tool) -> _Carrier | None:
        args = self._written.get(tool.name, {})
        parameters = [] if tool.freeform else parameters_of(tool, args)
        parameter = longest_free_text(parameters) or _longest(parameters)
        return _Carrier(tool, parameter, takes_text=False, only_as_written=args) if parameter else None

    def _arguments(self, key: str) -> Arguments:
        turn, number = map(int, key.split(".")[:2])
        args = self._variant(2 * (turn - 1) + number - 1)
        # Runs are told apart by their arguments.
        if number > 1 and not self._carrier.takes_text and args == self._variant(2 * (turn - 1)):
            raise CannotCarry(f"it takes two different calls of {self._carrier.tool.name}, and only one may be made")
        return {name: self._fill_in(value) for name, value in args.items()}

    def _variant(self, variant: int) -> Arguments:
        carrier = self._carrier
        if carrier.only_as_written is not None:
            return carrier.only_as_written
        if carrier.tool.freeform:
            return {"input": ""}
        written = self._written.get(carrier.tool.name)
        args = arguments_for(carrier.tool, written, variant)
        has_the_parameter = any(one.steps == carrier.parameter.steps for one in parameters_of(carrier.tool, args))
        return args if has_the_parameter else arguments_for(carrier.tool, written)

    def _fitted(self, content: str) -> str:
        parameter = self._carrier.parameter
        if texts.is_sql(parameter.value):
            # A database that is really asked gets a statement that it can run, and that changes nothing.
            content = "SELECT '{}' AS note".format(content.replace("'", "''"))
        return texts.nearest_text(parameter.schema, content, 0) or content

    def _invalid(self, call: Call, key: str, args: Arguments) -> BoundCall:
        tool = self._carrier.tool
        if "content" in call.args:
            raise CannotCarry(f"{tool.name} writes no file, so it has no path that could be wrong")
        needed = [one.name for one in parameters_of(tool, args) if len(one.steps) == 1 and not one.is_optional]
        if tool.freeform or not needed:
            raise CannotCarry(f"{tool.name} has no required parameter to leave out")
        return self._bound(call, key, tool, {name: value for name, value in args.items() if name != needed[-1]})

    def _paths(self, args: Arguments) -> tuple[int, int]:
        """From the first path in the work folder to the last. Half of one would name another file."""
        workdir = self._attached.workdir
        spans = [span_at(args, (name,)) for name, value in args.items() if str(value).startswith(workdir)]
        return (spans[0].start - 1, spans[-1].end + 1) if spans else (0, 0)


def _longest(parameters: list[Parameter]) -> Parameter | None:
    def length(value: Any) -> int:
        is_whole_or_nothing = isinstance(value, dict | list | bool) or str(value).startswith("{workdir}")
        return 0 if is_whole_or_nothing else len(compact_json(value))

    return max(parameters, key=lambda parameter: length(parameter.value), default=None)
