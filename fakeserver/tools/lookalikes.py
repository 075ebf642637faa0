"""Tells a real writer, shell or finish from a domain tool with the same parameters.

The fake calls those three unasked, so `transfer(source, destination)`, `run_command(device_id, command)` and
`terminate(instance_id)` must not pass for one. Where this says no to a real one, a role under `tools` overrules it.
"""

import re

from cutproof.fakeserver.tools import schemas
from cutproof.fakeserver.tools.words import words_of
from cutproof.fakeserver.values import Tool


def _any_of(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b({'|'.join(words.split())})(s|es|ed|d|ing)?\b")


_ELSEWHERE = _any_of(
    "sql database db redis postgres mysql sqlite ssh remote ftp sftp bucket cloud kubectl kubernetes pod cluster "
    "device robot drone vehicle thermostat printer vault secret slack sms mail email webhook api cms wiki website "
    "github gitlab dropbox sharepoint customer ticket production"
)
_SENDS = _any_of("send publish deploy upload post share notify print push commit submit transfer translate sign")
_ADDRESSES = _any_of(
    "id host hostname server bucket repo repository owner url channel recipient to email device database pod account"
)
_OWN_IDS = _any_of("session call shell process terminal")
_FILES = _any_of("file disk filesystem folder directory")
_ON_THIS_MACHINE = _any_of("local disk filesystem workspace")
_JUST_SAVES = _any_of("write save store put persist text content note document output tool to a the it")
_SHELLS = _any_of("shell bash sh zsh terminal powershell pty")
_SHELL_TALK = re.compile(
    r"\b(cli|command line|directory|folder|workspace|stdout|output|exit code|local|locally|sandbox|subprocess|unix"
    r"|linux|(the|operating) system|system commands?|(the|user s) (machine|computer|project))\b"
)
_JUST_RUNS = _any_of("run exec execute command cmd script tool a an the given one it and return its result")
_ANSWERS = _any_of("answer result summary message reason status text response output success content note report")
_ENDS_THE_RUN = _any_of("task conversation interaction answer finish done complete end final loop work request")


def is_local_writer(tool: Tool, path: str, names_a_path: bool) -> bool:
    """`path` is its parameter. Without `names_a_path` that is a `target` or a `location`, which could be anything."""
    name, summary = _name(tool), _summary(tool)
    if _ON_THIS_MACHINE.search(summary):
        return True
    if _ELSEWHERE.search(f"{name} {summary}") or _SENDS.search(name) or _SENDS.match(summary) or _is_addressed(tool):
        return False
    described = words_of(str(schemas.parameters(tool.schema).get(path, {}).get("description", "")))
    just_saves = _has_only(_JUST_SAVES, f"{name} {summary}")
    return names_a_path or just_saves or bool(_FILES.search(f"{name} {summary} {described}"))


def is_local_shell(tool: Tool) -> bool:
    name, summary = _name(tool), _summary(tool)
    if _ELSEWHERE.search(name) or _SENDS.search(name) or _is_addressed(tool):
        return False
    if _ELSEWHERE.search(summary) and not _ON_THIS_MACHINE.search(summary):
        return False
    if _SHELLS.search(f"{name} {words_of(tool.description[:400])}") or _SHELL_TALK.search(f"{name} {summary}"):
        return True
    return _has_only(_JUST_RUNS, f"{name} {summary}")


def only_ends_the_run(tool: Tool) -> bool:
    """Of a tool whose name could also be a deed, such as `complete_task`."""
    takes_an_answer = all(_ANSWERS.search(words_of(name)) for name in schemas.required(tool.schema))
    names_a_thing = any(_ADDRESSES.search(words_of(name)) for name in schemas.parameters(tool.schema))
    return takes_an_answer and not names_a_thing and bool(_ENDS_THE_RUN.search(_summary(tool) or "end"))


def _name(tool: Tool) -> str:
    # An MCP server's prefix says where the tool acts, and the word `mcp` says nothing.
    return re.sub(r"\b(mcp|cutproof|functions|default api)\b", "", words_of(tool.name))


def _summary(tool: Tool) -> str:
    """Its first sentence. The long descriptions of coding agents go on to mention everything."""
    return words_of(re.split(r"[.:]\s|\n", tool.description.strip()[:400])[0])


def _is_addressed(tool: Tool) -> bool:
    # Strict mode makes every parameter required, and an option nullable.
    declared = tool.schema.get("properties")
    needed = [
        words_of(name)
        for name in schemas.required(tool.schema)
        if not (isinstance(declared, dict) and schemas.is_nullable(declared.get(name)))
    ]
    return any(_ADDRESSES.fullmatch(name.rpartition(" ")[2]) and not _OWN_IDS.search(name) for name in needed)


def _has_only(words: re.Pattern[str], text: str) -> bool:
    return all(map(words.fullmatch, text.split()))
