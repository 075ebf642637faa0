"""The tools that only carry an answer or end the run, as against those that do something."""

from typing import Any

from cutproof.fakeserver.scripted.agent import AttachedAgent
from cutproof.fakeserver.scripted.tools import consent, examples, known_tools, roles, schemas
from cutproof.fakeserver.scripted.tools.words import plain
from cutproof.fakeserver.values import Request, Tool

OUTPUT = "output"
"""The role under which a user names it."""
STRUCTURED_OUTPUT = "structured-output"
"""What a scenario calls to give a structured answer, be that a call or text."""


def output_tools(request: Request, agent: AttachedAgent | None) -> list[Tool]:
    """The tools that may be called, and whose arguments are the answer."""
    if agent and OUTPUT in agent.tools:
        named = roles.by_name(request.tools, agent.tools[OUTPUT].name)
        return [named] if named else []
    found = []
    for tool in consent.open_tools(request.tools, agent):
        if agent and agent.is_a_loop:
            is_output = tool.name in agent.seen.answers
        else:
            is_output = tool.name == STRUCTURED_OUTPUT or (tool == forced_tool(request) and not tool.freeform)
        # Pydantic AI describes its tool in the words of the user's class, where that has a docstring.
        is_known = known_tools.purpose_of(tool) == "answer" or tool.name.startswith("final_result")
        if is_output or (is_known and not (agent and tool.name in agent.watched)):
            found.append(tool)
    return found


def acting_tools(request: Request, agent: AttachedAgent | None) -> list[Tool]:
    outputs = output_tools(request, agent)
    return [tool for tool in request.tools if tool not in outputs]


def offers_to_act(request: Request, agent: AttachedAgent | None) -> bool:
    """Whether the model could call a tool that does something."""
    return forced_tool(request) not in output_tools(request, agent) and bool(acting_tools(request, agent))


def is_finish(tool: Tool, agent: AttachedAgent | None) -> bool:
    """Whether a call of this tool ends the loop, if it may be called."""
    if agent and agent.finish and agent.finish.tool != STRUCTURED_OUTPUT:
        return roles.same_tool(tool.name, agent.finish.tool)
    was_seen = agent is not None and tool.name in agent.seen.finishes
    return was_seen or known_tools.purpose_of(tool) == "finish" or bool(roles.FINISHES.fullmatch(plain(tool.name)))


def answer_arguments(tool: Tool, answer: str) -> dict[str, Any]:
    """The arguments of a finish tool, with the answer in each text that it requires, or else in its first."""
    known = schemas.parameters(tool.schema)
    names = schemas.required(tool.schema) or [name for name in known if schemas.kind(known[name]) == "string"][:1]
    return {name: examples.minimal(known.get(name, {}), tool.schema, answer) for name in names}


def forced_tool(request: Request) -> Tool | None:
    """The tool that the request leaves the model no choice but to call."""
    if request.tool_choice == "required" and len(request.tools) == 1:
        return request.tools[0]
    return roles.by_name(request.tools, request.tool_choice)
