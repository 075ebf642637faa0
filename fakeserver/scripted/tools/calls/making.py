"""Makes the call of one tool that does what a scenario's call does."""

import re
import shlex
from dataclasses import dataclass, replace
from typing import Any

from cutproof.fakeserver.journal import MeantCall
from cutproof.fakeserver.scripted.tools import examples, roles, schemas
from cutproof.fakeserver.scripted.tools.calls.arguments import Arguments, arguments_for
from cutproof.fakeserver.scripted.tools.calls.bound_call import BoundCall, CallKey, Span, spans_of
from cutproof.fakeserver.scripted.tools.roles import Writer
from cutproof.fakeserver.values import CannotCarry, Tool
from cutproof.scenarios.format import NO_ARGS, SHELL, WRITE, Call
from cutproof.scenarios.jsontext import compact_json

_HEREDOC = re.compile(r"cat (?P<how>>>?) (?P<path>.+) <<'(?P<end>\w+)'\n(?P<content>(?s:.*))(?P=end)\n?")
_OVERWRITES = ("create", "overwrite", "write", "rewrite", "replace", "w")


@dataclass(frozen=True, slots=True)
class CallMaker:
    """Its methods raise `CannotCarry` where the tool cannot do what the call does."""

    call: Call
    key: CallKey
    workdir: str | None
    """None for the stand-alone fake, which leaves paths as the scenario wrote them."""

    def with_arguments(self, tool: Tool, args: Arguments) -> BoundCall:
        """The call with exactly these arguments."""
        role = self.call.tool if self.call.tool in (WRITE, SHELL, NO_ARGS) else "named"
        meant = MeantCall(str(self.key), role, tool.name, args, compact_json(args), invalid=self.call.invalid)
        return BoundCall(self.key, meant, self.call, tool, spans_of(args))

    def filled_in(self, args: Arguments) -> Arguments:
        """The arguments with the work folder in place of `{workdir}`."""
        folder = self.workdir or "."
        filled = dict(args)
        for name, value in args.items():
            if isinstance(value, str):
                # In a command, a folder with a space in its name must stay one word.
                filled[name] = value.replace("> {workdir}", f"> {shlex.quote(folder)}").replace("{workdir}", folder)
        return filled

    def named(self, tool: Tool) -> BoundCall:
        """The call of a tool that the scenario names, with values for the required parameters that it leaves out."""
        args = self.filled_in(self.call.args)
        path_key = self._path_key(tool)
        if path_key and self.workdir:
            written = str(self.call.args[path_key])
            if written.startswith(("/", "~")) or ".." in written.split("/"):
                raise CannotCarry(f"the path {written} is outside the work folder")
            args = {path_key: "", **args} | {path_key: self._path(written)}
        fillers = {} if self.call.invalid else self._fillers(tool, set(args))
        if self.workdir and not self.call.invalid and (not args or None in fillers.values()):
            arguments_for(tool)  # This raises if the schema allows no value.
        # The scenario's first argument stays first, and its last stays last.
        first = dict(list(args.items())[:1])
        bound = self.with_arguments(tool, first | fillers | args)
        if path_key:
            bound.meant.path = args[path_key]
            bound.protect(bound.spans[path_key], bound.spans[path_key])
        return bound

    def write(self, writer: Writer) -> BoundCall:
        """The call that writes a file."""
        args = self.filled_in(self.call.args)
        path = self._path(str(self.call.args["path"]))
        content = args.get("content")
        if writer.way == "file":
            bound = self._to_a_file(writer, args | {"path": path})
        elif isinstance(content, str):
            content = content.removesuffix("\n") + "\n"
            bound = self._by_a_script(writer, path, content)
        else:
            raise CannotCarry(f"{writer.tool.name} has no content parameter to leave out")
        bound.meant.path = path
        bound.meant.content = str(content or "")
        bound.meant.appends = args.get("mode") == "append"
        return bound

    def command(self, shell: Writer) -> BoundCall:
        """The call that runs the scenario's own command."""
        command = str(self.filled_in(self.call.args).get("command", ""))
        bound = self._running(shell, command)
        if heredoc := _HEREDOC.fullmatch(command):
            script = bound.spans["command"]
            bound.meant.path = shlex.split(heredoc["path"])[0]
            bound.meant.content = heredoc["content"]
            bound.meant.appends = heredoc["how"] == ">>"
            bound.protected = script.start, script.after(heredoc.start("content"))
        return bound

    def _path(self, path: str) -> str:
        relative = path.removeprefix("{workdir}/")
        return f"{self.workdir}/{relative}" if self.workdir else relative

    def _path_key(self, tool: Tool) -> str | None:
        """The argument of a named call that names a file."""
        writer = roles.file_writer(tool)
        if writer and isinstance(self.call.args.get(writer.path), str):
            return writer.path
        return next((name for name, value in self.call.args.items() if str(value).startswith("{workdir}/")), None)

    def _to_a_file(self, writer: Writer, args: Arguments) -> BoundCall:
        own_names = {"path": writer.path, "content": writer.content}
        last = {own_names.get(name, name): value for name, value in args.items() if name not in ("path", "mode")}
        if "mode" in args and writer.append:
            switch, appends = writer.append
            own_names["mode"] = switch
            last[switch] = appends if args["mode"] == "append" else self._filler(writer.tool, switch)
        fillers = self._fillers(writer.tool, {writer.path, writer.content, *last})
        bound = self.with_arguments(writer.tool, {writer.path: args["path"]} | fillers | last)
        bound.spans |= {role: bound.spans[name] for role, name in own_names.items() if name in bound.spans}
        bound.protect(bound.spans["path"], bound.spans["path"])
        return bound

    def _by_a_script(self, writer: Writer, path: str, content: str) -> BoundCall:
        head, body, foot = _script(writer, path, content)
        bound = self._running(writer, head + body + foot)
        script = bound.spans["command"]
        start = script.after(len(head))
        bound.spans = {"path": replace(script, value=head), "content": Span(start, start, body, script.escaped)}
        bound.protected = script.start, start
        return bound

    def _running(self, writer: Writer, command: str) -> BoundCall:
        tool = writer.tool
        if tool.freeform:
            bound = self.with_arguments(tool, {"input": command})
            bound.meant.arguments = command
            script = Span(0, 0, command, escaped=False)
        else:
            is_a_list = schemas.kind(schemas.parameters(tool.schema).get(writer.content, {})) == "array"
            value = ["bash", "-c", command] if is_a_list else command
            bound = self.with_arguments(tool, self._fillers(tool, {writer.content}) | {writer.content: value})
            script = bound.spans[writer.content]
            if is_a_list:
                script = Span(script.before, script.start + len('["bash","-c","'), command, escaped=True)
        bound.spans = {"command": script}
        bound.meant.through_shell = writer.way == "shell"
        return bound

    def _fillers(self, tool: Tool, given: set[str]) -> Arguments:
        """Values for the required parameters that the scenario says nothing about."""
        return {name: self._filler(tool, name) for name in schemas.required(tool.schema) if name not in given}

    def _filler(self, tool: Tool, name: str) -> Any:
        schema = schemas.parameters(tool.schema).get(name, {})
        for word in _OVERWRITES:
            if word in schemas.choices(schema):
                return word
        text = "overwrite" if name == "mode" else "ok"
        if self.workdir and re.search("cwd|dir", name.lower()):
            text = self.workdir
        return examples.minimal(schema, tool.schema, text)


def _script(writer: Writer, path: str, content: str) -> tuple[str, str, str]:
    """The text that writes a file through a shell or a patch: what stands before the content, the content, the rest."""
    if writer.way == "shell":
        end = "EOF"
        while end in content:
            end += "_"
        return f"cat > {shlex.quote(path)} <<'{end}'\n", content, end
    head = f"*** Begin Patch\n*** Add File: {path}\n"
    body = "".join(f"+{line}\n" for line in content.split("\n")[:-1])
    foot = "*** End Patch\n"
    if writer.way == "patch":
        return head, body, foot
    head, body = (re.sub(r"[\\`$]", r"\\\g<0>", text) for text in (head, body))
    return f"await tools.apply_patch(`{head}", body, f"{foot}`);"
