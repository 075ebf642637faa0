"""Tells a tool that only carries a structured answer from one that does something."""

import re

from cutproof.fakeserver.scripted.agent import AttachedAgent
from cutproof.fakeserver.scripted.tools import roles, schemas
from cutproof.fakeserver.scripted.tools.recognising import lookalikes
from cutproof.fakeserver.scripted.tools.words import words_of
from cutproof.fakeserver.values import Request, Tool

OUTPUT = "output"
"""The role under which a user names it."""
STRUCTURED_OUTPUT = "structured-output"
"""What a scenario calls to give a structured answer, be that a call or text."""

# What pydantic-ai, Claude Code, LiteLLM and the AI SDK call theirs, and how Instructor and Strands describe theirs.
_NAMED_SO = re.compile(r"finalresult.*|structured(output|response)|json(toolcall)?|responseformat")
_DESCRIBED_SO = re.compile(r"Correctly extracted `|StructuredOutputTool")
# What is said to a call of a real output tool: that the answer was taken, or that it must be sent again.
_FRAMEWORKS_OWN_RESULT = re.compile(
    r"structured|final result|extracted|valid|error|schema|json|pars(e|ing)|required|missing|again|fix|must|should|cut",
    re.IGNORECASE,
)
_REPORTS = re.compile(
    r"extract\w*|parse[dr]?|classif\w+|categori[sz]\w+|summar\w+|analy[sz]\w+|output|response|result|json|schema"
    r"|entities|sentiment|title|router?|intent"
)
_RECORDS_DATA = re.compile(r"\b(json|structured|extract\w*|info|information|details|fields)\b")
# Such a tool is told where to find something. An output tool is given what was found.
_POINTS_AT_SOMETHING = re.compile(r"(.* )?(id|ids|path|url|uri|file|filename)")
_ACTS = re.compile(
    r"add|append|apply|approve|bash|buy|call|cancel|charge|close|commit|create|delete|deploy|do|drop|edit|exec\w*|grant"
    r"|insert|install|kill|launch|make|merge|move|notify|pay\w*|place|publish|purchase|push|put|reboot|refund|remove"
    r"|reset|restart|revoke|run|save|schedule|sell|send|set|shell|sql|start|stop|store|submit|transfer|update|upload"
    r"|wipe|write"
)
# `Book` and `Order` are things, while `BookFlight` and `order_parts` are deeds.
_ACTS_IF_FIRST = re.compile(
    r"activate|allocate|announce|archive|assign|ban|bill|block|book|broadcast|change|clear|confirm|copy|credit"
    r"|deactivate|debit|destroy|disable|dispatch|download|email|enable|enrol+|erase|escalate|export|file|fire|flush"
    r"|forward|freeze|import|invite|issue|lock|log|mail|mark|migrate|mint|modify|open|order|page|pause|post"
    r"|process|promote|provision|purge|register|reject|release|rename|renew|reply|reserve|resolve|restore|resume"
    r"|rollback|rotate|scale|share|ship|shutdown|sign|subscribe|suspend|switch|sync|terminate|toggle|trade|trigger"
    r"|turn|tweet|unlock|unsubscribe|upgrade|void|wire|withdraw"
)
# A function that looks something up, where a class such as `Search` only holds a query.
_LOOKS_UP = re.compile(r"fetch|find|get|list|load|lookup|read|retrieve|scrape|search")
# `BookInfo` and `EmailClassification` are things again.
_NAMES_DATA = re.compile(r"info|information|details?|data|metadata|fields|schema|classification|extraction|analysis")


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
        and not lookalikes.tells_of_a_deed(tool)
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
    words = words_of(tool.name).split()
    if not words or any(map(_ACTS.fullmatch, words)) or tool.name.startswith("mcp_"):
        return False
    # Some agents spell all their tools like classes.
    is_class = len(request.tools) == 1 and tool.name[:1].isupper() and tool.name.isalnum()
    if len(words) > 1 and _ACTS_IF_FIRST.fullmatch(words[0]):
        return is_class and bool(_NAMES_DATA.fullmatch(words[-1]))
    if not is_class and any(map(_LOOKS_UP.fullmatch, words)):
        return False
    needed = [words_of(name) for name in schemas.required(tool.schema)]
    if needed and all(map(_POINTS_AT_SOMETHING.fullmatch, needed)) and not (is_class and len(words) == 1):
        return False
    if any(map(_REPORTS.fullmatch, words)):
        return True
    if words[0] == "record" and len(words) > 1:
        return bool(_RECORDS_DATA.search(words_of(f"{tool.name} {tool.description}")))
    return is_class or words in (["answer"], ["respond"])


def tool_with_a_result(request: Request, agent: AttachedAgent | None) -> str | None:
    """The request ends on what a tool gave. Code stands behind that one, whatever it is called."""
    if (agent and OUTPUT in agent.tools) or not request.messages:
        return None
    last = request.messages[-1]
    if last.role != "tool" or _FRAMEWORKS_OWN_RESULT.search(last.text):
        return None
    return next((message.calls[-1].name for message in reversed(request.messages) if message.calls), None)
