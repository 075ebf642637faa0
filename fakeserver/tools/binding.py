"""Turns a scenario's call into a call of the agent's own tool, keeping track of where each value lands."""

import re
import shlex
from dataclasses import dataclass, field, replace
from typing import Any

from cutproof.fakeserver.agent import Stage
from cutproof.fakeserver.journal import MeantCall
from cutproof.fakeserver.tools import roles, schemas
from cutproof.fakeserver.tools.roles import Writer
from cutproof.fakeserver.values import CannotCarry, Tool
from cutproof.scenarios.format import NO_ARGS, SHELL, WRITE, Call, compact_json

HEREDOC = re.compile(r"cat (?P<how>>>?) (?P<path>.+) <<'(?P<end>\w+)'\n(?P<content>(?s:.*))(?P=end)\n?")
_OVERWRITES = ("create", "overwrite", "write", "rewrite", "replace", "w")


@dataclass(frozen=True, slots=True)
class Span:
    """Where one of the scenario's arguments lies in the text that is sent."""

    before: int
    start: int
    value: str
    escaped: bool

    def after(self, characters: int) -> int:
        kept = self.value[:characters]
        return self.start + (len(compact_json(kept)) - 2 if self.escaped else len(kept))

    @property
    def end(self) -> int:
        return self.after(len(self.value))


@dataclass(slots=True)
class BoundCall:
    meant: MeantCall
    written: Call
    tool: Tool
    spans: dict[str, Span] = field(default_factory=dict)
    """By the scenario's keys."""
    protected: tuple[int, int] = (0, 0)
    """The path. Half of it would name another file, perhaps outside the work folder."""


def spans_of(args: dict[str, Any]) -> dict[str, Span]:
    spans: dict[str, Span] = {}
    position = 1
    for key, value in args.items():
        start = position + len(compact_json(key)) + 1 + bool(spans)
        text = compact_json(value)
        spans[key] = (
            Span(position, start + 1, value, True) if isinstance(value, str) else Span(position, start, text, False)
        )
        position = start + len(text)
    return spans


class Binder:
    def __init__(self, tools: list[Tool], stage: Stage | None) -> None:
        self._tools, self._stage = tools, stage
        self.writer = self._chosen(WRITE) or roles.find_writer(tools)

    def offers(self, call: Call) -> bool:
        try:
            self._tool_for(call.tool)
        except CannotCarry:
            return False
        return True

    def bind(self, call: Call, key: str) -> BoundCall:
        target = self._tool_for(call.tool)
        args = {name: self._fill_in(value) for name, value in call.args.items()}
        if call.tool == WRITE and isinstance(target, Writer):
            return self._write(call, key, target, {**args, "path": self._path(str(call.args["path"]))})
        if isinstance(target, Writer):
            return self._command(call, key, target, str(args.get("command", "")), SHELL)
        return self._named(call, key, target, args)

    def finish(self, answer: str) -> BoundCall | None:
        """The call that ends a loop which does not end on text."""
        if self._stage and self._stage.finish:
            bound = self.bind(self._stage.finish, "finish")
        elif tool := roles.find_finish(self._tools):
            known = schemas.parameters(tool.schema)
            names = schemas.required(tool.schema) or [n for n in known if schemas.kind(known[n]) == "string"][:1]
            args = {name: schemas.example(known.get(name, {}), tool.schema, answer) for name in names}
            bound = self._bound(Call(tool=tool.name), "finish", tool, args)
        else:
            return None
        bound.meant.role = "finish"
        return bound

    def _chosen(self, role: str) -> Writer | None:
        choice = self._stage.tools.get(role) if self._stage else None
        if not choice or not (tool := roles.by_name(self._tools, choice.name)):
            return None
        if choice.command:
            return Writer(tool, "shell", choice.command)
        writer = roles.file_writer(tool, choice.path, choice.content) if role == WRITE else None
        return writer or roles.shell_writer(tool) or roles.patch_writer(tool)

    def _tool_for(self, role: str) -> Writer | Tool:
        found: Writer | Tool | None
        choice = self._stage.tools.get(role) if self._stage else None
        if role == WRITE:
            found = self._chosen(WRITE) if choice else self.writer
        elif role == SHELL:
            found = self._chosen(SHELL) if choice else roles.find_shell(self._tools)
        elif role == NO_ARGS and not choice:
            found = roles.find_no_args(self._tools, self._stage.watched if self._stage else set())
        else:
            found = roles.by_name(self._tools, choice.name if choice else role)
        if found is None:
            wanted = (
                f"{role} tool"
                if role in (WRITE, SHELL, NO_ARGS) and not choice
                else f"tool named {choice.name if choice else role}"
            )
            raise CannotCarry(f"the agent offers no {wanted}")
        return found

    def _path(self, path: str) -> str:
        relative = path.removeprefix("{workdir}/")
        return f"{self._stage.workdir}/{relative}" if self._stage else relative

    def _fill_in(self, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        folder = self._stage.workdir if self._stage else "."
        # In a command, a folder with a space in its name must stay one word.
        return value.replace("> {workdir}", f"> {shlex.quote(folder)}").replace("{workdir}", folder)

    def _bound(self, call: Call, key: str, tool: Tool, args: dict[str, Any]) -> BoundCall:
        role = call.tool if call.tool in (WRITE, SHELL, NO_ARGS) else "named"
        meant = MeantCall(key, role, tool.name, args, compact_json(args), invalid=call.invalid)
        return BoundCall(meant, call, tool, spans_of(args))

    def _fillers(self, tool: Tool, given: set[str]) -> dict[str, Any]:
        """Values for the tool's other required parameters."""
        known, values = schemas.parameters(tool.schema), {}
        for name in schemas.required(tool.schema):
            if name in given:
                continue
            schema = known.get(name, {})
            values[name] = schemas.example(schema, tool.schema)
            if overwrite := next((word for word in _OVERWRITES if word in schemas.choices(schema)), None):
                values[name] = overwrite
            elif name == "mode" and values[name] == "ok":
                values[name] = "overwrite"
            elif self._stage and values[name] == "ok" and re.search("cwd|dir", name.lower()):
                values[name] = self._stage.workdir
        return values

    def _named(self, call: Call, key: str, tool: Tool, args: dict[str, Any]) -> BoundCall:
        writer = roles.file_writer(tool)
        in_folder = [name for name, value in call.args.items() if str(value).startswith("{workdir}/")]
        path_key = writer.path if writer and isinstance(args.get(writer.path), str) else next(iter(in_folder), None)
        if path_key and self._stage:
            written = str(call.args[path_key])
            if written.startswith(("/", "~")) or ".." in written.split("/"):
                raise CannotCarry(f"the path {written} is outside the work folder")
            args = {path_key: "", **args} | {path_key: self._path(written)}
        fillers = {} if call.invalid else self._fillers(tool, set(args))
        bound = self._bound(call, key, tool, {**dict(list(args.items())[:1]), **fillers, **args})
        if path_key:
            bound.meant.path = args[path_key]
            bound.protected = bound.spans[path_key].start - 1, bound.spans[path_key].end + 1
        return bound

    def _write(self, call: Call, key: str, writer: Writer, args: dict[str, Any]) -> BoundCall:
        path, content, appends = args["path"], args.get("content"), args.get("mode") == "append"
        if appends and not writer.append:
            raise CannotCarry(f"the agent's write tool, {writer.tool.name}, cannot append")
        if writer.way != "file":
            if not isinstance(content, str):
                raise CannotCarry(f"{writer.tool.name} has no content parameter to leave out")
            return self._write_by_script(call, key, writer, path, content.removesuffix("\n") + "\n")
        names = {"path": writer.path, "content": writer.content}
        tail = {writer.content: content} if "content" in args else {}
        if appends and writer.append:
            names["mode"], tail[writer.append[0]] = writer.append[0], writer.append[1]
        elif "mode" in args and writer.append:
            names["mode"] = writer.append[0]
            asked = replace(writer.tool, schema={**writer.tool.schema, "required": [writer.append[0]]})
            tail |= self._fillers(asked, set())
        extra = {n: v for n, v in args.items() if n not in ("path", "content", "mode")}
        fillers = self._fillers(writer.tool, {writer.path, writer.content, *tail, *extra})
        bound = self._bound(call, key, writer.tool, {writer.path: path, **fillers, **tail, **extra})
        bound.spans |= {role: bound.spans[name] for role, name in names.items() if name in bound.spans}
        bound.protected = bound.spans["path"].start - 1, bound.spans["path"].end + 1
        bound.meant.path, bound.meant.content, bound.meant.appends = path, str(content or ""), appends
        return bound

    def _write_by_script(self, call: Call, key: str, writer: Writer, path: str, content: str) -> BoundCall:
        if writer.way == "shell":
            end = "EOF"
            while end in content:
                end += "_"
            head, body, foot = f"cat > {shlex.quote(path)} <<'{end}'\n", content, end
        else:
            head, foot = f"*** Begin Patch\n*** Add File: {path}\n", "*** End Patch\n"
            body = "".join(f"+{line}\n" for line in content.split("\n")[:-1])
        if writer.way == "code":
            head, body = (re.sub(r"[\\`$]", r"\\\g<0>", text) for text in (head, body))
            head, foot = f"await tools.apply_patch(`{head}", f"{foot}`);"
        bound = self._command(call, key, writer, head + body + foot, WRITE)
        script = bound.spans["command"]
        start = script.after(len(head))
        bound.spans = {"path": replace(script, value=head), "content": Span(start, start, body, script.escaped)}
        bound.protected = script.start, start
        bound.meant.path, bound.meant.content = path, content
        return bound

    def _command(self, call: Call, key: str, writer: Writer, command: str, role: str) -> BoundCall:
        if writer.tool.freeform:
            bound = self._bound(call, key, writer.tool, {"input": command})
            bound.meant.arguments, script = command, Span(0, 0, command, False)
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
        if role == SHELL and (heredoc := HEREDOC.fullmatch(command)):
            bound.meant.path = shlex.split(heredoc["path"])[0]
            bound.meant.content, bound.meant.appends = heredoc["content"], heredoc["how"] == ">>"
            bound.protected = script.start, script.after(heredoc.start("content"))
        return bound
