"""Finds the tools that a structured answer would choose, in an agent that acts on `{"tool": ..., "args": ...}`."""

import re

from cutproof.fakeserver.scripted.agent import NO_SYNTAX, AttachedAgent
from cutproof.fakeserver.scripted.tools import consent, schemas
from cutproof.fakeserver.scripted.tools.answer_forms import answer_form
from cutproof.fakeserver.scripted.tools.output_tools import OUTPUT, output_tools
from cutproof.fakeserver.scripted.tools.words import plain
from cutproof.fakeserver.values import Request, Tool
from cutproof.scenarios.jsontext import members

_NAMES_A_TOOL = re.compile(r"(next)?tool(name|call|touse)?")
_MAY_NAME_A_TOOL = re.compile(r"(next)?(function|action|command)(name)?|name")
ARGUMENTS_KEY = re.compile(r"(tool|function|action)?(arguments|args|kwargs|parameters|params|inputs?)|with")
_DOES_NOTHING = re.compile(r"none|noop|null|stop|(final|report)?(answer|completion|response)|respond|reply|done|finish")


def chosen_without_consent(request: Request, agent: AttachedAgent | None) -> list[str]:
    """The tools that an answer to this request could make the agent run, and that the user has not allowed."""
    # With `syntax` or `tools.output`, the user has said what becomes of a reply.
    if not agent or not agent.is_a_loop or OUTPUT in agent.tools or agent.syntax == NO_SYNTAX:
        return []
    form = answer_form(request, agent)
    roots = [form.schema if form else {}, *(tool.schema for tool in output_tools(request, agent)[1:])]
    names = []
    for root in roots:
        for _, part in members(root):
            if isinstance(part, dict) and isinstance(part.get("properties"), dict):
                names += _tools_listed(schemas.parameters(part, root))
    return [name for name in dict.fromkeys(names) if not consent.may_call(Tool(name, {}), agent)]


def _tools_listed(fields: dict[str, schemas.Schema]) -> list[str]:
    takes_arguments = any(ARGUMENTS_KEY.fullmatch(plain(name)) for name in fields)
    choices = []
    for name, field in fields.items():
        if _NAMES_A_TOOL.fullmatch(plain(name)) or (takes_arguments and _MAY_NAME_A_TOOL.fullmatch(plain(name))):
            choices += schemas.choices(field)
    return [one for one in choices if isinstance(one, str) and not _DOES_NOTHING.fullmatch(plain(one))]
