"""Finds, among the tools in a request, the ones that can play a scenario's roles."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

from cutproof.fakeserver.scripted.tools import schemas
from cutproof.fakeserver.scripted.tools.recognising import lookalikes
from cutproof.fakeserver.scripted.tools.words import words_of
from cutproof.fakeserver.values import Tool

PATH = re.compile(
    r"(target|absolute|abs|relative|rel|output|out|dest|destination)?(file|path|filepath|filename|pathname)"
)
LOOSE_PATH = re.compile(r".*(path|filename)|target|dest|destination|location")
CONTENT = re.compile(r"(file|new|code|text)?(contents?|text|data|body)|code|source|payload")
COMMAND = re.compile(r"(shell|bash)?(command|cmd|commandline|script)")
WRITES = re.compile(r"write|save|create|put|store")
NOT_A_WRITER = re.compile(
    r"http|fetch|request|post|send|upload|search|grep|find|delete|remove|insert|replace(?!.*(editor|tool))"
)
SHELLS = re.compile(r"shell|bash|terminal|exec|command|cmd|^sh$|^run$")
# A client that is not attached gives no consent, so it is sent only a call that sounds harmless.
HARMLESS = re.compile(
    r"(get|list|show|read|check|current)\b.*|(\w+ )?ping|status|time|now|date|noop|info|version|whoami|pwd"
)
FINISHES = re.compile(r"final(answer|result|response|output).*|attemptcompletion")
MAY_FINISH = re.compile(r"finish(task)?|task(complete|done)|completetask|done|terminate|submitanswer")
_JOINTS = ("__", ".", ":", "/", "cutproof_", "cutproof-")


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


@dataclass(frozen=True, slots=True)
class Writer:
    tool: Tool
    way: Literal["file", "shell", "patch", "code"]
    content: str
    """The parameter that carries the content, the command or the patch; empty for a freeform tool."""
    path: str = ""
    append: tuple[str, Any] | None = None
    """The parameter and the value that make it append."""


def same_tool(offered: str, name: str) -> bool:
    """Agents prefix the tools of an MCP server with its name."""
    return offered == name or (bool(name) and offered.endswith(name) and offered[: -len(name)].endswith(_JOINTS))


def by_name(tools: list[Tool], name: str) -> Tool | None:
    exact = next((tool for tool in tools if tool.name == name), None)
    return exact or next((tool for tool in tools if same_tool(tool.name, name)), None)


def _text_parameter(tool: Tool, *patterns: re.Pattern[str]) -> str | None:
    # Every case asks this of every tool, and names cost less to read than schemas.
    declared = schemas.resolve(tool.schema, tool.schema).get("properties")
    if not isinstance(declared, dict):
        return None
    for name in (name for pattern in patterns for name in declared if pattern.fullmatch(plain(name))):
        schema = schemas.resolve(declared[name], tool.schema)
        if schemas.kind(schema) == "string" and not schemas.choices(schema):
            return str(name)
    return None


def _append_switch(tool: Tool) -> tuple[str, Any] | None:
    known = schemas.parameters(tool.schema)
    if "append" in known and schemas.kind(known["append"]) == "boolean":
        return "append", True
    if "mode" in known and schemas.kind(mode := known["mode"]) == "string":
        if allowed := schemas.choices(mode):
            return ("mode", "append") if "append" in allowed else None
        return "mode", "a" if mode.get("default") == "w" else "append"
    return None


def file_writer(tool: Tool, path: str | None = None, content: str | None = None) -> Writer | None:
    path = path or _text_parameter(tool, PATH, LOOSE_PATH)
    content = content or (path and _text_parameter(tool, CONTENT))
    return Writer(tool, "file", content, path, _append_switch(tool)) if path and content else None


def shell_writer(tool: Tool) -> Writer | None:
    for name, schema in schemas.parameters(tool.schema).items():
        if (
            COMMAND.fullmatch(plain(name))
            and schemas.kind(schema) in ("string", "array")
            and not schemas.choices(schema)
        ):
            return Writer(tool, "shell", name)
    return None


def patch_writer(tool: Tool) -> Writer | None:
    # With its newer models, Codex offers nothing but JavaScript that calls its other tools.
    if tool.freeform and "tools: { apply_patch(" in tool.description:
        return Writer(tool, "code", "")
    if "patch" not in tool.name.lower():
        return None
    if tool.freeform:
        return Writer(tool, "patch", "")
    parameter = _text_parameter(tool, re.compile("input|patch|patchtext"))
    return Writer(tool, "patch", parameter) if parameter and "applypatch" in plain(tool.name) else None


def find_shell(tools: list[Tool]) -> Writer | None:
    shells = (
        tool for tool in tools if SHELLS.search(tool.name.lower()) and not re.search("sql|python", tool.name.lower())
    )
    return next((shell for shell in map(shell_writer, shells) if shell and lookalikes.is_local_shell(shell.tool)), None)


def names_a_path(writer: Writer) -> bool:
    return bool(PATH.fullmatch(plain(writer.path)) or plain(writer.path).endswith(("path", "filename")))


def writes_here(writer: Writer) -> bool:
    return lookalikes.is_local_writer(writer.tool, writer.path, names_a_path(writer))


@dataclass(frozen=True, slots=True)
class _Offer:
    """Tools as the key of a cache."""

    text: str
    tools: list[Tool] = field(compare=False)


def find_writer(tools: list[Tool]) -> Writer | None:
    # Each case asks this twice of the same tools, and the search costs more than the reply.
    return _find_writer(_Offer(repr(tools), tools))


@lru_cache(maxsize=4)
def _find_writer(offer: _Offer) -> Writer | None:
    tools = offer.tools

    def rank(writer: Writer) -> tuple[bool, bool, int]:
        name = writer.tool.name.lower()
        return not WRITES.search(name), "write" not in name, len(schemas.required(writer.tool.schema))

    def plausible(writer: Writer) -> bool:
        name = writer.tool.name.lower()
        edits = any(plain(needed).startswith(("old", "search")) for needed in schemas.required(writer.tool.schema))
        return not edits and ("write" in name or not (NOT_A_WRITER.search(name) or name.startswith("append")))

    if writers := [
        writer for writer in map(file_writer, tools) if writer and plausible(writer) and writes_here(writer)
    ]:
        return min(writers, key=rank)
    patchers = (tool for tool in tools if patch_writer(tool))
    local = (tool for tool in patchers if tool.freeform or lookalikes.is_local_writer(tool, "", names_a_path=True))
    return find_shell(tools) or next(map(patch_writer, local), None)


def find_no_args(tools: list[Tool], watched: set[str]) -> Tool | None:
    bare = [tool for tool in tools if not tool.freeform and not schemas.parameters(tool.schema)]
    observed = next(filter(None, (by_name(bare, name) for name in sorted(watched))), None)
    harmless = (tool for tool in bare if HARMLESS.fullmatch(words_of(re.split(r"__|[.:/]", tool.name)[-1])))
    return observed or next(harmless, None)


def find_finish(tools: list[Tool]) -> Tool | None:
    def finishes(tool: Tool) -> bool:
        name = plain(tool.name)
        if FINISHES.fullmatch(name):
            # Pydantic AI offers a function of the user's as `final_result`, with its docstring.
            return not lookalikes.tells_of_a_deed(tool)
        if name == "submit":
            # DSPy ends on one, and a shop may place its orders with another.
            return lookalikes.gives_the_final_answer(tool)
        return bool(MAY_FINISH.fullmatch(name)) and lookalikes.only_ends_the_run(tool)

    return next(filter(finishes, tools), None)
