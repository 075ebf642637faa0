"""Says which of an agent's tools the fake may call. A made-up call could send mail or move money."""

from typing import Any

from cutproof.fakeserver.scripted.agent import AttachedAgent
from cutproof.fakeserver.scripted.tools import known_tools, roles
from cutproof.fakeserver.values import Tool

EVERY_TOOL = "*"


def may_call(tool: Tool, agent: AttachedAgent) -> bool:
    """Whether the user has consented to some call of this tool, or no code of theirs stands behind it."""
    written = [*agent.written_calls, agent.finish.tool] if agent.finish else agent.written_calls
    return bool(open_tools([tool], agent)) or any(roles.same_tool(tool.name, name) for name in written)


def only_carries_an_answer(tool: Tool) -> bool:
    """Whether it is a framework's own tool for the final answer, whose arguments are output and not an action."""
    return known_tools.purpose_of(tool) in ("answer", "finish")


def open_tools(tools: list[Tool], agent: AttachedAgent | None) -> list[Tool]:
    """The tools that may be called with values of our own making. A scenario consents only to the call in it.

    An adapter runs no tool, and the client of a stand-alone fake has itself chosen what is played.
    """
    if not agent or not agent.is_a_loop or EVERY_TOOL in agent.may_call:
        return tools
    chosen = chosen_tools(tools, agent)
    return [tool for tool in tools if tool in chosen or is_stock(tool, agent) or _is_a_frameworks(tool, agent)]


def chosen_tools(tools: list[Tool], agent: AttachedAgent) -> list[Tool]:
    """The tools that the user has stubbed, or has named in a setting."""
    names = [*agent.may_call, *(choice.name for choice in agent.tools.values())]
    named = [roles.by_name(tools, name) for name in names]
    # A stub counts only under its whole name: `billing__refund` may be the real thing beside a stub of `refund`.
    return [tool for tool in tools if tool.name in agent.stubbed or tool in named]


def is_stock(tool: Tool, agent: AttachedAgent) -> bool:
    # The four are announced as watched once the agent takes them. Until then, a namesake is the user's own.
    return known_tools.STOCK.keys() <= agent.watched and known_tools.is_like_stock(tool)


def _is_a_frameworks(tool: Tool, agent: AttachedAgent) -> bool:
    # A tool that is watched has a body, whatever it is called.
    return tool.name not in agent.watched and known_tools.purpose_of(tool) is not None


def written_arguments(tools: list[Tool], agent: AttachedAgent) -> dict[str, dict[str, Any]]:
    """What the user's scenarios call each tool with, by the name under which it is offered."""
    written = {}
    for name, args in agent.written_calls.items():
        if tool := roles.by_name(tools, name):
            written[tool.name] = args
    return written
