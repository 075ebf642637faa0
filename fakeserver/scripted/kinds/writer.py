"""The agent that has a writer, a shell or a patch tool, or a tool that the scenario names."""

from itertools import pairwise
from math import ceil, inf
from pathlib import PurePosixPath
from typing import Self

from cutproof.fakeserver.scripted.agent import AttachedAgent, ToolChoice
from cutproof.fakeserver.scripted.kinds.base import Binding
from cutproof.fakeserver.scripted.tools import consent, delegates, known_tools, roles, schemas
from cutproof.fakeserver.scripted.tools.calls.bound_call import FINISH_KEY, BoundCall, CallKey
from cutproof.fakeserver.scripted.tools.calls.making import CallMaker
from cutproof.fakeserver.scripted.tools.calls.own_cases import FAMILY, own_cases
from cutproof.fakeserver.scripted.tools.known_tools import STOCK
from cutproof.fakeserver.scripted.tools.output_tools import OUTPUT, STRUCTURED_OUTPUT, answer_arguments, is_finish
from cutproof.fakeserver.scripted.tools.roles import Writer
from cutproof.fakeserver.values import BYTES_PER_TOKEN, CannotCarry, Request, Tool
from cutproof.scenarios.format import NO_ARGS, SHELL, WRITE, Call, Scenario
from cutproof.scenarios.jsontext import compact_json

LARGEST_COMMAND = 100_000
"""A shell gets its command as one argument, which Linux caps at 128 KiB."""
FEWEST_PARTS = 3


def pieces_of(content: str, limit: int, overhead: int, most: float = inf) -> list[str]:
    """The content in pieces. Each fits in `limit` tokens beside `overhead` bytes of other arguments, and in `most`."""
    room = max(min(limit * BYTES_PER_TOKEN * 0.95 - overhead - 80, most), 16)
    size = len(compact_json(content).encode())
    count = max(FEWEST_PARTS, ceil(size / room))
    lines = content.splitlines(keepends=True)
    # Many parsers strip a value's ends, so a piece is whole lines wherever they fit.
    by_lines = len(lines) >= count * 4 or (len(lines) >= count and size <= room)
    units = lines if by_lines else list(content)
    ends = [len(units) * number // count for number in range(count + 1)]
    return ["".join(units[start:end]) for start, end in pairwise(ends) if start < end]


class WriterBinding(Binding):
    name = "writer"
    description = "a writer: it has a tool that writes files"
    own_family = FAMILY

    def __init__(self, tools: list[Tool], agent: AttachedAgent | None) -> None:
        self._offered = tools
        self._agent = agent
        self._workdir = agent.workdir if agent else None
        self._noun = agent.noun if agent else "agent"
        self._open = consent.open_tools(tools, agent)
        self._workers = [tool for tool in self._open if not self._has_another_part(tool)]
        """The tools that may be called with made-up values, and that do the agent's work."""
        self._fit = [tool for tool in self._workers if not (agent and tool.name in agent.seen.unfit)]
        self.writer = self._chosen(WRITE) if self._choice(WRITE) else roles.find_writer(self._fit)

    @classmethod
    def recognise(cls, request: Request, scenario: Scenario, agent: AttachedAgent | None) -> Self | None:
        binding = cls(request.tools, agent)
        calls = scenario.calls()
        if any(binding._find(call.tool) for call in calls):
            return binding
        # An attached agent's main loop shows by its writer, even in a scenario that does not write.
        is_main_loop = binding.writer is not None if agent else not calls
        return binding if is_main_loop else None

    def own_scenarios(self) -> list[Scenario]:
        """The cases of the tools that the user has stubbed or named, other than those that play a role."""
        if not (self._agent and self.writer):
            return []
        in_roles = [writer.tool for writer in (self.writer, roles.find_shell(self._fit)) if writer]
        chosen = consent.chosen_tools(self._offered, self._agent)
        tools = [tool for tool in chosen if tool in self._workers and tool not in in_roles]
        return own_cases(self._offered, self._agent, tools)

    def _has_another_part(self, tool: Tool) -> bool:
        """Whether the tool ends the run, carries an answer or passes work on."""
        agent = self._agent
        if not agent:
            return False
        output = self._choice(OUTPUT)
        is_output = tool.name in agent.seen.answers or (output and roles.same_tool(tool.name, output.name))
        ends = is_output or consent.only_carries_an_answer(tool) or is_finish(tool, agent)
        return bool(ends or delegates.is_delegate(tool, agent) or delegates.waits_for_an_agent(tool))

    def bind(self, call: Call, key: CallKey) -> BoundCall:
        target = self._find(call.tool)
        if target is None:
            raise CannotCarry(f"the {self._noun} offers no {self._what_is_missing(call.tool)}")
        maker = CallMaker(call, key, self._workdir)
        if isinstance(target, Tool):
            self._check_stock_call(call, target)
            return maker.named(target)
        if call.tool == SHELL:
            return maker.command(target)
        if call.args.get("mode") == "append" and not target.append:
            raise CannotCarry(f"the {self._noun}'s write tool, {target.tool.name}, cannot append")
        return maker.write(target)

    def _check_stock_call(self, call: Call, tool: Tool) -> None:
        """Built-in scenarios name stock tools, and their arguments may not suit a namesake of the user's."""
        agent = self._agent
        if not agent or call.tool not in STOCK or call.args.keys() != STOCK[call.tool][0]:
            return
        fits = tool in self._open and call.args.keys() <= schemas.parameters(tool.schema).keys()
        if agent.is_a_loop and not fits and call.args != agent.written_calls.get(call.tool):
            raise CannotCarry(f"the {self._noun}'s {tool.name} is not the stock tool of that name")

    def finish(self, answer: str) -> BoundCall | None:
        given = self._agent.finish if self._agent else None
        if given and given.tool != STRUCTURED_OUTPUT:
            bound = self.bind(given, FINISH_KEY)
        elif tool := next((tool for tool in self._open if is_finish(tool, self._agent)), None):
            args = answer_arguments(tool, answer) | (given.args if given else {})
            bound = CallMaker(Call(tool=tool.name), FINISH_KEY, self._workdir).with_arguments(tool, args)
        else:
            return None
        bound.meant.role = "finish"
        return bound

    def is_too_long(self, call: BoundCall) -> bool:
        return call.meant.through_shell and len(call.meant.arguments) > LARGEST_COMMAND

    def in_parts(self, call: BoundCall, limit: int) -> list[BoundCall]:
        """The parts are appended, or are separate files where the tool cannot append."""
        assert self.writer
        path = PurePosixPath(str(call.written.args["path"]))
        most = LARGEST_COMMAND if call.meant.through_shell else inf
        pieces = pieces_of(str(call.written.args["content"]), limit, len(call.meant.path or ""), most)
        parts = []
        for number, piece in enumerate(pieces, 1):
            changes = {"content": piece}
            if not self.writer.append:
                changes["path"] = str(path.with_stem(f"{path.stem}.part{number}"))
            elif number > 1:
                changes["mode"] = "append"
            parts.append(self._part(call, number, **changes))
        return parts

    def _part(self, whole: BoundCall, number: int, **changes: str) -> BoundCall:
        return self.bind(Call(tool=WRITE, args={**whole.written.args, **changes}), whole.key._replace(part=number))

    def _choice(self, role: str) -> ToolChoice | None:
        return self._agent.tools.get(role) if self._agent else None

    def _chosen(self, role: str) -> Writer | None:
        choice = self._choice(role)
        if not choice or not (tool := roles.by_name(self._offered, choice.name)):
            return None
        if choice.command:
            return Writer(tool, "shell", choice.command)
        writer = roles.file_writer(tool, choice.path, choice.content) if role == WRITE else None
        return writer or roles.shell_writer(tool) or roles.patch_writer(tool)

    def _find(self, role: str) -> Writer | Tool | None:
        """What plays a role, or the tool of that name, if it may be called."""
        choice = self._choice(role)
        if role == WRITE:
            return self.writer
        if role == SHELL:
            return self._chosen(SHELL) if choice else roles.find_shell(self._fit)
        if role == NO_ARGS and not choice:
            return next(filter(self._may_play_no_args, self._fit), None)
        tool = roles.by_name(self._offered, choice.name if choice else role)
        return tool if tool and (not self._agent or consent.may_call(tool, self._agent)) else None

    def _may_play_no_args(self, tool: Tool) -> bool:
        agent = self._agent
        if not roles.takes_nothing(tool):
            return False
        if not agent or not agent.is_a_loop:
            return roles.only_reads(tool) or known_tools.is_like_stock(tool)
        # `*` alone is not enough: such a tool of a coding agent may switch its mode.
        return consent.is_stock(tool, agent) or tool in consent.chosen_tools(self._offered, agent)

    def _what_is_missing(self, role: str) -> str:
        choice = self._choice(role)
        if choice:
            return f"tool named {choice.name}"
        what = f"{role} tool" if role in (WRITE, SHELL, NO_ARGS) else f"tool named {role}"
        return f"{what} that may be called" if self._agent and self._agent.is_a_loop else what
