"""Tells a tool that only carries a structured answer from one that does something."""

import re

from cutproof.fakeserver.agent import AttachedAgent
from cutproof.fakeserver.tools import roles
from cutproof.fakeserver.values import Request, Tool

OUTPUT = "output"
"""The role under which a user names it."""
STRUCTURED_OUTPUT = "structured-output"
"""What a scenario calls to give a structured answer, be that a call or text."""

# What pydantic-ai, Claude Code, LiteLLM and the AI SDK call theirs, and how Instructor and Strands describe theirs.
_NAMED_SO = re.compile(r"finalresult.*|structured(output|response)|json(toolcall)?|responseformat")
_DESCRIBED_SO = re.compile(r"Correctly extracted `|StructuredOutputTool")
_REPORTS = re.compile(
    r"extract\w*|parse[dr]?|classif\w+|categori[sz]\w+|summar\w+|analy[sz]\w+|output|response|result|json|schema"
    r"|entities|sentiment|record|title|router?|intent"
)
_ACTS = re.compile(
    r"add|append|apply|approve|bash|buy|call|cancel|charge|close|commit|create|delete|deploy|do|drop|edit|exec\w*|grant"
    r"|insert|install|kill|launch|make|merge|move|notify|pay\w*|place|publish|purchase|push|put|reboot|refund|remove"
    r"|reset|restart|revoke|run|save|schedule|sell|send|set|shell|sql|start|stop|store|submit|transfer|update|upload"
    r"|wipe|write"
)
# `Book` and `Order` are things, while `BookFlight` and `order_parts` are deeds.
_ACTS_IF_FIRST = re.compile(r"book|email|issue|mail|open|order|post|reply|ship|wire")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def output_tools(request: Request, agent: AttachedAgent | None) -> list[Tool]:
    """The tools that may be called without consent, since no code stands behind them."""
    if choice := agent.tools.get(OUTPUT) if agent else None:
        return [tool] if (tool := roles.by_name(request.tools, choice.name)) else []
    have_a_body = {*agent.watched, *agent.stubbed, *agent.may_call} if agent else set()
    return [
        tool
        for tool in request.tools
        if not tool.freeform
        and (_says_so(tool) or (_is_forced(tool, request) and _sounds_like_data(tool, request)))
        and not any(roles.same_tool(tool.name, name) for name in have_a_body)
    ]


def acting_tools(request: Request, agent: AttachedAgent | None) -> list[Tool]:
    outputs = {tool.name for tool in output_tools(request, agent)}
    return [tool for tool in request.tools if tool.name not in outputs]


def offers_to_act(request: Request, agent: AttachedAgent | None) -> bool:
    """The model could call a tool that does something."""
    forced = any(tool.name == request.tool_choice for tool in output_tools(request, agent))
    return not forced and bool(acting_tools(request, agent))


def _says_so(tool: Tool) -> bool:
    return bool(_NAMED_SO.fullmatch(roles.plain(tool.name)) or _DESCRIBED_SO.search(tool.description))


def _is_forced(tool: Tool, request: Request) -> bool:
    return request.tool_choice == tool.name or (request.tool_choice == "required" and len(request.tools) == 1)


def _sounds_like_data(tool: Tool, request: Request) -> bool:
    """The name of a class, or of a way to report. In doubt it is a real tool, which one setting overrules."""
    words = [word.lower() for word in _WORD.findall(tool.name)]
    if any(map(_ACTS.fullmatch, words)) or (len(words) > 1 and _ACTS_IF_FIRST.fullmatch(words[0])):
        return False
    # Some agents spell all their tools like classes.
    is_class = len(request.tools) == 1 and tool.name[:1].isupper() and tool.name.isalnum()
    return is_class or words in (["answer"], ["respond"]) or any(map(_REPORTS.fullmatch, words))
