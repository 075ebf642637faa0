"""The agent that has a writer, a shell or a patch tool, or a tool that the scenario names."""

import shlex
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any, Self

from cutproof.fakeserver.journal import MeantCall
from cutproof.fakeserver.scripted.agent import AttachedAgent, ToolChoice
from cutproof.fakeserver.scripted.kinds.base import Binding
from cutproof.fakeserver.scripted.tools import consent, delegates, known_tools, roles, schemas
from cutproof.fakeserver.scripted.tools.calls import scripts
from cutproof.fakeserver.scripted.tools.calls.arguments import arguments_for
from cutproof.fakeserver.scripted.tools.calls.bound_call import BoundCall, Span, spans_of
from cutproof.fakeserver.scripted.tools.calls.fillers import fillers_for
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


def pieces_of(content: str, limit: int, overhead: int, most: int | None = None) -> list[str]:
    """Each fits in `limit` tokens beside `overhead` bytes of other arguments, and in `most` bytes."""
    room = limit * BYTES_PER_TOKEN * 0.95 - overhead - 80
    room = max(min(room, most or room), 16)
    count = max(FEWEST_PARTS, -int(-len(compact_json(content).encode()) // room))
    lines = content.splitlines(keepends=True)
    # Many parsers strip a value's ends, so a part is whole lines wherever they fit.
    by_lines = len(lines) >= count * 4 or (len(lines) >= count and len(compact_json(content).encode()) <= room)
    units = lines if by_lines else list(content)
    return ["".join(units[len(units) * index // count : len(units) * (index + 1) // count]) for index in range(count)]


class WriterBinding(Binding):
    name = "writer"
    description = "a writer: it has a tool that writes files"
    own_family = FAMILY

    def __init__(self, tools: list[Tool], agent: AttachedAgent | None) -> None:
        self._offered = tools
        self._agent = agent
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

    def bind(self, call: Call, key: str) -> BoundCall:
        target = self._find(call.tool)
        if target is None:
            raise CannotCarry(f"the {self._noun} offers no {self._what_is_missing(call.tool)}")
        args = {name: self._fill_in(value) for name, value in call.args.items()}
        if isinstance(target, Tool):
            self._check_stock_call(call, target)
            return self._named(call, key, target, args)
        if call.tool == WRITE:
            return self._write(call, key, target, {**args, "path": self._path(str(call.args["path"]))})
        return self._command(call, key, target, str(args.get("command", "")), SHELL)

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
            bound = self.bind(given, "finish")
        elif tool := next((tool for tool in self._open if is_finish(tool, self._agent)), None):
            args = answer_arguments(tool, answer) | (given.args if given else {})
            bound = self._bound(Call(tool=tool.name), "finish", tool, args)
        else:
            return None
        bound.meant.role = "finish"
        return bound

    def is_too_long(self, call: BoundCall) -> bool:
        return call.meant.through_shell and len(call.meant.arguments) > LARGEST_COMMAND

    def in_parts(self, call: BoundCall, limit: int) -> list[BoundCall]:
        """Appended, or as separate files where the tool cannot append."""
        assert self.writer
        content = str(call.written.args["content"])
        path = PurePosixPath(str(call.written.args["path"]))
        most = LARGEST_COMMAND if call.meant.through_shell else None
        parts = []
        for index, piece in enumerate(pieces_of(content, limit, len(call.meant.path or ""), most)):
            args = {**call.written.args, "content": piece}
            if self.writer.append is None:
                args["path"] = str(path.with_name(f"{path.stem}.part{index + 1}{path.suffix}"))
            elif index:
                args["mode"] = "append"
            if piece:
                parts.append(self.bind(Call(tool=WRITE, args=args), f"{call.meant.key}.{index + 1}"))
        return parts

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

    def _path(self, path: str) -> str:
        relative = path.removeprefix("{workdir}/")
        return f"{self._agent.workdir}/{relative}" if self._agent else relative

    def _fill_in(self, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        folder = self._agent.workdir if self._agent else "."
        # In a command, a folder with a space in its name must stay one word.
        return value.replace("> {workdir}", f"> {shlex.quote(folder)}").replace("{workdir}", folder)

    def _bound(self, call: Call, key: str, tool: Tool, args: dict[str, Any]) -> BoundCall:
        role = call.tool if call.tool in (WRITE, SHELL, NO_ARGS) else "named"
        meant = MeantCall(key, role, tool.name, args, compact_json(args), invalid=call.invalid)
        return BoundCall(meant, call, tool, spans_of(args))

    def _fillers(self, tool: Tool, given: set[str]) -> dict[str, Any]:
        return fillers_for(tool, given, self._agent.workdir if self._agent else None)

    def _named(self, call: Call, key: str, tool: Tool, args: dict[str, Any]) -> BoundCall:
        writer = roles.file_writer(tool)
        in_folder = [name for name, value in call.args.items() if str(value).startswith("{workdir}/")]
        path_key = writer.path if writer and isinstance(args.get(writer.path), str) else next(iter(in_folder), None)
        if path_key and self._agent:
            written = str(call.args[path_key])
            if written.startswith(("/", "~")) or ".." in written.split("/"):
                raise CannotCarry(f"the path {written} is outside the work folder")
            args = {path_key: "", **args} | {path_key: self._path(written)}
        fillers = {} if call.invalid else self._fillers(tool, set(args))
        if self._agent and not call.invalid and (not args or None in fillers.values()):
            # It raises where the schema allows no value.
            arguments_for(tool)
        bound = self._bound(call, key, tool, {**dict(list(args.items())[:1]), **fillers, **args})
        if path_key:
            bound.meant.path = args[path_key]
            bound.protected = bound.spans[path_key].start - 1, bound.spans[path_key].end + 1
        return bound

    def _write(self, call: Call, key: str, writer: Writer, args: dict[str, Any]) -> BoundCall:
        path = args["path"]
        content = args.get("content")
        appends = args.get("mode") == "append"
        if appends and not writer.append:
            raise CannotCarry(f"the {self._noun}'s write tool, {writer.tool.name}, cannot append")
        if writer.way != "file":
            if not isinstance(content, str):
                raise CannotCarry(f"{writer.tool.name} has no content parameter to leave out")
            return self._write_by_script(call, key, writer, path, content.removesuffix("\n") + "\n")
        names = {"path": writer.path, "content": writer.content}
        tail = {writer.content: content} if "content" in args else {}
        if appends and writer.append:
            names["mode"] = writer.append[0]
            tail[writer.append[0]] = writer.append[1]
        elif "mode" in args and writer.append:
            names["mode"] = writer.append[0]
            asked = replace(writer.tool, schema={**writer.tool.schema, "required": [writer.append[0]]})
            tail |= self._fillers(asked, set())
        extra = {n: v for n, v in args.items() if n not in ("path", "content", "mode")}
        fillers = self._fillers(writer.tool, {writer.path, writer.content, *tail, *extra})
        bound = self._bound(call, key, writer.tool, {writer.path: path, **fillers, **tail, **extra})
        bound.spans |= {role: bound.spans[name] for role, name in names.items() if name in bound.spans}
        bound.protected = bound.spans["path"].start - 1, bound.spans["path"].end + 1
        bound.meant.path = path
        bound.meant.content = str(content or "")
        bound.meant.appends = appends
        return bound

    def _write_by_script(self, call: Call, key: str, writer: Writer, path: str, content: str) -> BoundCall:
        head, body, foot = scripts.writing(writer, path, content)
        bound = self._command(call, key, writer, head + body + foot, WRITE)
        script = bound.spans["command"]
        start = script.after(len(head))
        bound.spans = {"path": replace(script, value=head), "content": Span(start, start, body, script.escaped)}
        bound.protected = script.start, start
        bound.meant.path = path
        bound.meant.content = content
        return bound

    def _command(self, call: Call, key: str, writer: Writer, command: str, role: str) -> BoundCall:
        if writer.tool.freeform:
            bound = self._bound(call, key, writer.tool, {"input": command})
            bound.meant.arguments = command
            script = Span(0, 0, command, False)
        else:
            as_list = schemas.kind(schemas.parameters(writer.tool.schema).get(writer.content, {})) == "array"
            value = ["bash", "-c", command] if as_list else command
            bound = self._bound(
                call, key, writer.tool, {**self._fillers(writer.tool, {writer.content}), writer.content: value}
            )
            whole = bound.spans[writer.content]
            script = Span(whole.before, whole.start + len('["bash","-c","'), command, True) if as_list else whole
        bound.spans = {"command": script}
        bound.meant.through_shell = writer.way == "shell"
        if role == SHELL and (heredoc := scripts.HEREDOC.fullmatch(command)):
            bound.meant.path = shlex.split(heredoc["path"])[0]
            bound.meant.content = heredoc["content"]
            bound.meant.appends = heredoc["how"] == ">>"
            bound.protected = script.start, script.after(heredoc.start("content"))
        return bound
