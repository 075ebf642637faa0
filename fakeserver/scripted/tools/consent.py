"""Which of an agent's own tools the fake may call. A made-up call could send mail or move money."""

from typing import Any

from cutproof.fakeserver.scripted.agent import AttachedAgent
from cutproof.fakeserver.scripted.tools import known_tools, roles, schemas
from cutproof.fakeserver.values import Tool
from cutproof.scenarios.format import WRITE

# The stock tools that no role finds, each with its parameters and the start of its description.
STOCK = {"ring_bell": (set(), "Ring the bell once"), "record_order": ({"quantity", "items"}, "Record an order.")}


EVERY_TOOL = "*"


def may_call(tool: Tool, agent: AttachedAgent) -> bool:
    """Whether the user has consented to calls of this tool, or no code of theirs stands behind it."""
    if not agent.is_a_loop or EVERY_TOOL in agent.may_call or is_stub(tool, agent):
        return True
    # The four stock tools are announced together, once the agent has taken them.
    if known_tools.STOCK.keys() <= agent.watched and known_tools.is_like_stock(tool):
        return True
    names = [*agent.may_call, *agent.written_calls, *(choice.name for choice in agent.tools.values())]
    if agent.finish:
        names.append(agent.finish.tool)
    if any(roles.same_tool(tool.name, name) for name in names):
        return True
    # A tool that is watched has a body, whatever it is called.
    return tool.name not in agent.watched and known_tools.purpose_of(tool) is not None


def only_carries_an_answer(tool: Tool) -> bool:
    """Whether it is a framework's own tool for the final answer, whose arguments are output and not an action."""
    return known_tools.purpose_of(tool) in ("answer", "finish")


def is_stock(tool: Tool) -> bool:
    """A shop's agent may well have a `record_order` of its own, so the name is not enough."""
    return any(
        roles.same_tool(tool.name, name)
        and schemas.parameters(tool.schema).keys() == parameters
        and description in (tool.description or description)
        for name, (parameters, description) in STOCK.items()
    )


def is_stub(tool: Tool, agent: AttachedAgent) -> bool:
    # Never by its ending: `billing__refund` may be the real thing beside a stub of `refund`.
    return tool.name in agent.stubbed


def callable_tools(tools: list[Tool], agent: AttachedAgent) -> list[Tool]:
    """Those that may be called with values of our own making: stubs, and the tools that a setting names."""
    names = [*agent.may_call, *([agent.tools[WRITE].name] if WRITE in agent.tools else [])]
    allowed = {tool.name for name in names if (tool := named(tools, name))}
    return [tool for tool in tools if is_stub(tool, agent) or tool.name in allowed or EVERY_TOOL in names]


def written_arguments(tools: list[Tool], agent: AttachedAgent) -> dict[str, dict[str, Any]]:
    """What the user's scenarios call each tool with. They consent to that call and its cuts, and to no other."""
    return {tool.name: args for name, args in agent.written_calls.items() if (tool := named(tools, name))}


def named(tools: list[Tool], name: str) -> Tool | None:
    """A name that fits the tools of two MCP servers names neither."""
    exact = [tool for tool in tools if tool.name == name]
    found = exact[:1] or [tool for tool in tools if roles.same_tool(tool.name, name)]
    return found[0] if len(found) == 1 else None
