"""Chooses, by their parameters, the tools that play a scenario's roles.

The choice is made among tools that may be called, so a wrong guess does no harm.
"""

import re
from dataclasses import dataclass
from typing import Any, Literal

from cutproof.fakeserver.scripted.tools import schemas
from cutproof.fakeserver.scripted.tools.words import plain, words_of
from cutproof.fakeserver.values import Tool

PATH = re.compile(r"(target|absolute|abs|relative|rel|output|out|dest|destination)?file|.*(path|filename|pathname)")
CONTENT = re.compile(r"(file|new|code|text)?(contents?|text|data|body)|code|source|payload")
FINISHES = re.compile(r"final(answer|result|response|output).*|attemptcompletion")
_COMMAND = re.compile(r"(shell|bash)?(command|cmd|commandline|script)")
_PATCH = re.compile(r"input|patch|patchtext")
_SHELLS = re.compile(r"shell|bash|terminal|exec|command|cmd|^sh$|^run$")
_ONLY_READS = re.compile(
    r"(get|list|show|read|check|current)\b.*|(\w+ )?ping|status|time|now|date|noop|info|version|whoami|pwd"
)
_AFTER_A_SERVERS_NAME = ("__", ".", ":", "/", "cutproof_", "cutproof-")


@dataclass(frozen=True, slots=True)
class Writer:
    """A tool that can write a file."""

    tool: Tool
    way: Literal["file", "shell", "patch", "code"]
    content: str
    """The parameter that carries the content, the command or the patch; empty for a freeform tool."""
    path: str = ""
    append: tuple[str, Any] | None = None
    """The parameter and the value that make it append."""


def same_tool(offered: str, name: str) -> bool:
    """Whether `offered` is the tool called `name`. Agents prefix the tools of an MCP server with its name."""
    return offered == name or (offered.endswith(name) and offered[: -len(name)].endswith(_AFTER_A_SERVERS_NAME))


def by_name(tools: list[Tool], name: str) -> Tool | None:
    """The tool of that name. A name that fits the tools of two MCP servers names neither."""
    found = [tool for tool in tools if same_tool(tool.name, name)]
    for tool in found:
        if tool.name == name or len(found) == 1:
            return tool
    return None


def own_words(tool: Tool) -> str:
    """The words of the tool's name, without an MCP server's prefix."""
    return words_of(re.split(r"__|[.:/]", tool.name)[-1])


def _parameter_like(tool: Tool, pattern: re.Pattern[str], kinds: tuple[str, ...] = ("string",)) -> str | None:
    # Every case asks this of every tool, and names cost less to read than schemas.
    declared = schemas.resolve(tool.schema, tool.schema).get("properties")
    for name in declared if isinstance(declared, dict) else ():
        if pattern.fullmatch(plain(name)):
            schema = schemas.parameters(tool.schema)[name]
            if schemas.kind(schema) in kinds and not schemas.choices(schema):
                return str(name)
    return None


def _append_switch(tool: Tool) -> tuple[str, Any] | None:
    known = schemas.parameters(tool.schema)
    if schemas.kind(known.get("append", {})) == "boolean":
        return "append", True
    mode = known.get("mode")
    if mode is None or schemas.kind(mode) != "string":
        return None
    if schemas.choices(mode):
        return ("mode", "append") if "append" in schemas.choices(mode) else None
    return "mode", "a" if mode.get("default") == "w" else "append"


def file_writer(tool: Tool, path: str | None = None, content: str | None = None) -> Writer | None:
    path = path or _parameter_like(tool, PATH)
    content = content or (path and _parameter_like(tool, CONTENT))
    return Writer(tool, "file", content, path, _append_switch(tool)) if path and content else None


def shell_writer(tool: Tool) -> Writer | None:
    command = _parameter_like(tool, _COMMAND, ("string", "array"))
    return Writer(tool, "shell", command) if command else None


def patch_writer(tool: Tool) -> Writer | None:
    # With its newer models, Codex offers nothing but JavaScript that calls its other tools.
    if tool.freeform and "tools: { apply_patch(" in tool.description:
        return Writer(tool, "code", "")
    if "applypatch" not in plain(tool.name):
        return None
    patch = "" if tool.freeform else _parameter_like(tool, _PATCH)
    return None if patch is None else Writer(tool, "patch", patch)


def find_shell(tools: list[Tool]) -> Writer | None:
    for tool in tools:
        name = tool.name.lower()
        if _SHELLS.search(name) and not re.search("sql|python", name) and (shell := shell_writer(tool)):
            return shell
    return None


def find_writer(tools: list[Tool]) -> Writer | None:
    """The tool with a path and a content parameter, or else a shell, or else a patch tool."""

    def rank(writer: Writer) -> tuple[bool, int]:
        return "write" not in writer.tool.name.lower(), len(schemas.required(writer.tool.schema))

    writers = []
    for tool in tools:
        # A tool that needs the old text can only edit a file that is there.
        edits = any(plain(name).startswith(("old", "search")) for name in schemas.required(tool.schema))
        if not edits and (writer := file_writer(tool)):
            writers.append(writer)
    return (
        min(writers, key=rank, default=None) or find_shell(tools) or next(filter(None, map(patch_writer, tools)), None)
    )


def takes_nothing(tool: Tool) -> bool:
    return not tool.freeform and not schemas.parameters(tool.schema)


def only_reads(tool: Tool) -> bool:
    """Whether its name says so. The stand-alone fake, which has no settings, chooses a `no-args` tool by this."""
    return bool(_ONLY_READS.fullmatch(own_words(tool)))
