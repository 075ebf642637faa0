"""The agent that has only tools of its own, such as `issue_refund`. A `write` becomes a call of one of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from cutproof.fakeserver.scripted.agent import AttachedAgent
from cutproof.fakeserver.scripted.kinds.writer import WriterBinding, pieces_of
from cutproof.fakeserver.scripted.tools import consent, examples, roles
from cutproof.fakeserver.scripted.tools.calls import arguments
from cutproof.fakeserver.scripted.tools.calls.arguments import Arguments, Parameter
from cutproof.fakeserver.scripted.tools.calls.bound_call import BoundCall, CallKey, Span, span_at
from cutproof.fakeserver.scripted.tools.calls.making import CallMaker
from cutproof.fakeserver.scripted.tools.calls.own_cases import own_cases
from cutproof.fakeserver.scripted.tools.examples import texts
from cutproof.fakeserver.values import CannotCarry, Request, Tool
from cutproof.scenarios.format import WRITE, Call, Scenario
from cutproof.scenarios.jsontext import compact_json


@dataclass(frozen=True, slots=True)
class _StandIn:
    """The tool that stands in for a writer."""

    tool: Tool
    parameter: Parameter
    """The parameter in which a cut of the content falls."""
    takes_text: bool
    """That parameter is given the scenario's content. Otherwise it keeps a value of its own."""


class DomainBinding(WriterBinding):
    """Plays `write` through a stand-in. The other roles, named tools and the finish are as for a writer."""

    name = "domain"
    description = "a domain agent: it has only tools of its own"

    def __init__(self, tools: list[Tool], agent: AttachedAgent) -> None:
        super().__init__(tools, agent)
        self._attached = agent
        self._written = consent.written_arguments(tools, agent)
        # The stock tools that write no file have scenarios of their own.
        self._own = [tool for tool in self._workers if not consent.is_stock(tool, agent)]
        self._only_as_written = [tool for tool in tools if tool.name in self._written and tool not in self._open]

    @classmethod
    def recognise(cls, request: Request, scenario: Scenario, agent: AttachedAgent | None) -> Self | None:
        if not agent or not agent.is_a_loop:
            return None
        binding = cls(request.tools, agent)
        return binding if not binding.writer and (binding._own or binding._only_as_written) else None

    def own_scenarios(self) -> list[Scenario]:
        return own_cases(self._offered, self._attached, self._own + self._only_as_written)

    def bind(self, call: Call, key: CallKey) -> BoundCall:
        if call.tool != WRITE:
            return super().bind(call, key)
        stand_in = self._stand_in
        tool = stand_in.tool
        if call.args.get("mode") == "append":
            raise CannotCarry(f"{tool.name} writes no file, so it cannot append")
        if call.oversize and (not stand_in.takes_text or "maxLength" in stand_in.parameter.schema):
            raise CannotCarry(f"{tool.name} may be given no text that is longer than the output limit")
        maker = CallMaker(call, key, self._attached.workdir)
        args = maker.filled_in(self._arguments(key))
        if call.invalid:
            return maker.with_arguments(tool, self._made_invalid(call, args))
        steps = stand_in.parameter.steps
        content = self._fitted(str(call.args["content"])) if stand_in.takes_text else arguments.value_at(args, steps)
        args = arguments.with_last(args, steps, content)
        bound = maker.with_arguments(tool, args)
        paths = [bound.spans[name] for name, value in args.items() if str(value).startswith(self._attached.workdir)]
        if paths:
            bound.protect(paths[0], paths[-1])
        # A cut that is aimed at the path falls before the first parameter.
        bound.spans = {"path": Span(1, 1, "", escaped=False), "content": span_at(args, steps)}
        if tool.freeform:
            bound.meant.arguments = content
            bound.spans["content"] = Span(0, 0, content, escaped=False)
        bound.meant.content = content if stand_in.takes_text else ""
        return bound

    def in_parts(self, call: BoundCall, limit: int) -> list[BoundCall]:
        content = str(call.written.args["content"])
        overhead = len(call.meant.arguments) - len(compact_json(call.meant.content))
        pieces = pieces_of(content, limit, overhead) if self._stand_in.takes_text else [content]
        return [self._part(call, number, content=piece) for number, piece in enumerate(pieces, 1)]

    @cached_property
    def _stand_in(self) -> _StandIn:
        choice = self._choice(WRITE)
        chosen = choice and roles.by_name(self._own, choice.name)
        found = []
        causes = []
        for tool in [chosen] if chosen else self._own:
            try:
                found.append(self._with_made_values(tool, choice.content if choice else None))
            except examples.UnusableSchema as cause:
                causes.append(cause)
        if not any(found):
            for tool in self._only_as_written:
                parameters = arguments.parameters_of(tool, self._written[tool.name])
                found.append(_cut_in(tool, arguments.longest_free_text(parameters) or _longest(parameters)))
        if not any(found):
            raise causes[0] if causes else CannotCarry("no tool that may be called has a parameter to cut")
        return max(filter(None, found), key=self._rank)

    def _rank(self, stand_in: _StandIn) -> tuple[bool, bool, bool, bool, int]:
        # The catalogue makes hundreds of calls, which are best made of a tool whose body does not run.
        room = arguments.room_for_text(stand_in.parameter) if stand_in.takes_text else 0
        name = stand_in.tool.name
        agent = self._attached
        return name not in agent.seen.unfit, name in agent.stubbed, stand_in.takes_text, name in agent.watched, room

    def _with_made_values(self, tool: Tool, chosen: str | None) -> _StandIn | None:
        if tool.freeform:
            return _StandIn(tool, Parameter(("input",), "", {}, is_optional=False), takes_text=True)
        written = self._written.get(tool.name, {})
        # The user's own lists and objects may be of another shape than ours.
        usable = [one for one in arguments.usual_parameters(tool) if len(one.steps) == 1 or one.steps[0] not in written]
        named = [one for one in usable if one.name == chosen and isinstance(one.value, str)]
        text = named[0] if named else arguments.longest_free_text(usable)
        return _StandIn(tool, text, takes_text=True) if text else _cut_in(tool, _longest(usable))

    def _arguments(self, key: CallKey) -> Arguments:
        """Arguments that differ from those of the script's other calls, since runs are told apart by them."""
        first_of_the_turn = 2 * (key.turn - 1)
        args = self._variant(first_of_the_turn + key.number - 1)
        if key.number > 1 and not self._stand_in.takes_text and args == self._variant(first_of_the_turn):
            raise CannotCarry(f"it takes two different calls of {self._stand_in.tool.name}, and only one may be made")
        return args

    def _variant(self, variant: int) -> Arguments:
        tool = self._stand_in.tool
        written = self._written.get(tool.name, {})
        if tool in self._only_as_written:
            return written
        if tool.freeform:
            return {"input": ""}
        args = arguments.arguments_for(tool, written, variant)
        has_the_parameter = any(
            one.steps == self._stand_in.parameter.steps for one in arguments.parameters_of(tool, args)
        )
        return args if has_the_parameter else arguments.arguments_for(tool, written)

    def _fitted(self, content: str) -> str:
        parameter = self._stand_in.parameter
        if texts.is_sql(parameter.value):
            # A database that is really asked gets a statement that it can run, and that changes nothing.
            content = "SELECT '{}' AS note".format(content.replace("'", "''"))
        return texts.nearest_text(parameter.schema, content, 0) or content

    def _made_invalid(self, call: Call, args: Arguments) -> Arguments:
        """The arguments without their last required one."""
        tool = self._stand_in.tool
        if "content" in call.args:
            raise CannotCarry(f"{tool.name} writes no file, so it has no path that could be wrong")
        needed = [
            one.name for one in arguments.parameters_of(tool, args) if len(one.steps) == 1 and not one.is_optional
        ]
        if tool.freeform or not needed:
            raise CannotCarry(f"{tool.name} has no required parameter to leave out")
        return {name: value for name, value in args.items() if name != needed[-1]}


def _cut_in(tool: Tool, parameter: Parameter | None) -> _StandIn | None:
    return _StandIn(tool, parameter, takes_text=False) if parameter else None


def _longest(parameters: list[Parameter]) -> Parameter | None:
    def length(parameter: Parameter) -> int:
        value = parameter.value
        cannot_be_halved = isinstance(value, dict | list | bool) or str(value).startswith("{workdir}")
        return 0 if cannot_be_halved else len(compact_json(value))

    return max(parameters, key=length, default=None)
