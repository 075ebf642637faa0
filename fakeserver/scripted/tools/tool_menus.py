"""Finds the tools that a structured answer would choose, in an agent that acts on `{"tool": ..., "args": ...}`."""

import re
from collections.abc import Iterator

from cutproof.fakeserver.scripted.agent import NO_SYNTAX, AttachedAgent
from cutproof.fakeserver.scripted.tools import consent, schemas
from cutproof.fakeserver.scripted.tools.output_tools import OUTPUT, output_tools
from cutproof.fakeserver.scripted.tools.words import plain
from cutproof.fakeserver.values import Request, Tool

_NAMES_A_TOOL = re.compile(r"(next)?tool(name|call|touse)?")
_MAY_NAME_A_TOOL = re.compile(r"(next)?(function|action|command)(name)?|name")
_HOLDS_ARGUMENTS = re.compile(r"(tool|function|action)?(arguments|args|kwargs|parameters|params|input)")
_DOES_NOTHING = re.compile(r"none|noop|null|stop|(final|report)?(answer|completion|response)|respond|reply|done|finish")


def chosen_without_consent(request: Request, agent: AttachedAgent | None) -> list[str]:
    """The tools that an answer to this request could make the agent run, and that the user has not allowed."""
    # With `syntax` or `tools.output`, the user has said what becomes of a reply.
    if not agent or not agent.is_a_loop or OUTPUT in agent.tools or agent.syntax == NO_SYNTAX:
        return []
    roots = [request.answer_schema or {}, *(tool.schema for tool in output_tools(request, agent))]
    names = dict.fromkeys(name for root in roots for name in _menu(root))
    return [
        name
        for name in names
        if not consent.may_call(Tool(name, {}), agent) and not _DOES_NOTHING.fullmatch(plain(name))
    ]


def _menu(root: schemas.Schema) -> Iterator[str]:
    waiting: list[object] = [root]
    while waiting:
        node = waiting.pop()
        if isinstance(node, list):
            waiting += reversed(node)
        elif isinstance(node, dict):
            waiting += reversed(node.values())
            if isinstance(node.get("properties"), dict):
                yield from _choices_of(schemas.parameters(node, root))


def _choices_of(fields: dict[str, schemas.Schema]) -> Iterator[str]:
    takes_arguments = any(_HOLDS_ARGUMENTS.fullmatch(plain(name)) for name in fields)
    for name, field in fields.items():
        if _NAMES_A_TOOL.fullmatch(plain(name)) or (takes_arguments and _MAY_NAME_A_TOOL.fullmatch(plain(name))):
            yield from (choice for choice in schemas.choices(field) if isinstance(choice, str))
