"""The agent that has a writer, a shell or a patch tool, or a tool that the scenario names."""

import shlex
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any, Self

from cutproof.fakeserver.journal import MeantCall
from cutproof.fakeserver.scripted.agent import AttachedAgent, ToolChoice
from cutproof.fakeserver.scripted.kinds.base import Binding
from cutproof.fakeserver.scripted.tools import consent, examples, roles, schemas
from cutproof.fakeserver.scripted.tools.calls import scripts
from cutproof.fakeserver.scripted.tools.calls.arguments import arguments_for
from cutproof.fakeserver.scripted.tools.calls.bound_call import BoundCall, Span, spans_of
from cutproof.fakeserver.scripted.tools.calls.fillers import fillers_for
from cutproof.fakeserver.scripted.tools.calls.own_cases import FAMILY, own_cases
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
        self._tools = tools
        self._agent = agent
        self._noun = agent.noun if agent else "agent"
        self.writer = self._chosen(WRITE) or roles.find_writer(tools)

    @classmethod
    def recognise(cls, request: Request, scenario: Scenario, agent: AttachedAgent | None) -> Self | None:
        binding = cls(request.tools, agent)
        calls = scenario.calls()
        if any(map(binding._offers, calls)):
            return binding
        # An attached agent's main loop shows by its writer, even in a scenario that does not write.
        is_main_loop = binding.writer is not None if agent else not calls
        return binding if is_main_loop else None

    def own_scenarios(self) -> list[Scenario]:
        """For the domain tools that it has besides."""
        if not (self._agent and self.writer):
            return []
        finishes = {tool.name for tool in self._tools if self._is_finish(tool)}
        return own_cases(self._tools, self._agent, left_out=finishes | {self.writer.tool.name})

    def _is_finish(self, tool: Tool) -> bool:
        if self._agent and self._agent.finish:
            return roles.same_tool(tool.name, self._agent.finish.tool)
        return roles.find_finish([tool]) is not None

    def _offers(self, call: Call) -> bool:
        try:
            self._tool_for(call.tool)
        except CannotCarry:
            return False
        return True

    def bind(self, call: Call, key: str) -> BoundCall:
        target = self._tool_for(call.tool)
        if call.tool in consent.STOCK and isinstance(target, Tool) and not self._may_play_stock(call, target):
            raise CannotCarry(f"the {self._noun}'s {target.name} is not the stock tool of that name")
        args = {name: self._fill_in(value) for name, value in call.args.items()}
        if call.tool == WRITE and isinstance(target, Writer):
            return self._write(call, key, target, {**args, "path": self._path(str(call.args["path"]))})
        if isinstance(target, Writer):
            return self._command(call, key, target, str(args.get("command", "")), SHELL)
        return self._named(call, key, target, args)

    def _may_play_stock(self, call: Call, tool: Tool) -> bool:
        """Built-in scenarios name stock tools, and that is no consent to a namesake of the user's."""
        agent = self._agent
        if not agent or not agent.is_a_loop or consent.is_stock(tool):
            return True
        if call.args.keys() != consent.STOCK[call.tool][0] or call.args == agent.written_calls.get(call.tool):
            # The call is the user's own, or was made from this tool's schema.
            return True
        fits = call.args.keys() <= schemas.parameters(tool.schema).keys()
        return fits and tool in consent.callable_tools(self._tools, agent)

    def finish(self, answer: str) -> BoundCall | None:
        if self._agent and self._agent.finish:
            bound = self.bind(self._agent.finish, "finish")
        elif tool := roles.find_finish(self._tools):
            known = schemas.parameters(tool.schema)
            names = schemas.required(tool.schema) or [n for n in known if schemas.kind(known[n]) == "string"][:1]
            args = {name: examples.bland(known.get(name, {}), tool.schema, answer) for name in names}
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

    def _chosen(self, role: str) -> Writer | None:
        choice = self._agent.tools.get(role) if self._agent else None
        if not choice or not (tool := roles.by_name(self._tools, choice.name)):
            return None
        if choice.command:
            return Writer(tool, "shell", choice.command)
        writer = roles.file_writer(tool, choice.path, choice.content) if role == WRITE else None
        return writer or roles.shell_writer(tool) or roles.patch_writer(tool)

    def _tool_for(self, role: str) -> Writer | Tool:
        found: Writer | Tool | None
        choice = self._agent.tools.get(role) if self._agent else None
        if role == WRITE:
            found = self._chosen(WRITE) if choice else self.writer
        elif role == SHELL:
            found = self._chosen(SHELL) if choice else roles.find_shell(self._tools)
        elif role == NO_ARGS and not choice:
            found = self._no_args()
        else:
            found = roles.by_name(self._tools, choice.name if choice else role)
        if found is None:
            raise CannotCarry(f"the {self._noun} offers no {self._what_is_missing(role, choice)}")
        return found

    def _what_is_missing(self, role: str, choice: ToolChoice | None) -> str:
        if choice or role not in (WRITE, SHELL, NO_ARGS):
            return f"tool named {choice.name if choice else role}"
        return f"{role} tool that may be called" if role == NO_ARGS and self._agent else f"{role} tool"

    def _no_args(self) -> Tool | None:
        agent = self._agent
        if not agent or not agent.is_a_loop:
            return roles.find_no_args(self._tools, agent.watched if agent else set())
        allowed = [*filter(consent.is_stock, self._tools), *consent.callable_tools(self._tools, agent)]
        bare = (tool for tool in allowed if not (tool.freeform or schemas.parameters(tool.schema)))
        return next((tool for tool in bare if not self._is_finish(tool)), None)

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
        if writer and not (roles.names_a_path(writer) or roles.writes_here(writer)):
            writer = None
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
