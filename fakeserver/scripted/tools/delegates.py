"""Finds the tool that passes a task to another agent, and makes up a call of it."""

import re
from dataclasses import dataclass
from typing import Any

from cutproof.fakeserver.scripted.agent import AttachedAgent
from cutproof.fakeserver.scripted.tools import consent, known_tools, roles, schemas
from cutproof.fakeserver.scripted.tools.examples import minimal
from cutproof.fakeserver.scripted.tools.words import plain
from cutproof.fakeserver.values import Request, Tool
from cutproof.scenarios.format import DELEGATE, Call

_HANDS_OFF = re.compile(r"(transfer|hand ?off|hand over|switch|route) to \w.*|hand ?off")
_NAMED_LIKE_A_DELEGATE = re.compile(r"agent|delegate|^task$|^transfer to|^hand")
# From the likeliest to hold the task. Where there is also a `prompt`, a `description` is only a label.
_TASK_PARAMETERS = (
    "prompt task subtask instructions instruction taskdescription goal objective brief request input message "
    "question query description tasks text"
)
_PICKS_THE_AGENT = re.compile(r"(sub)?agent(type|name|id)?|coworker|worker(name)?|specialist|role|target(agent)?|name")
_IN_THE_BACKGROUND = re.compile(r"(runin)?background|async")
_LISTED_NAME = re.compile(
    r"^\s*[-*] [`\"'*]*([\w -]{2,40}?)[`\"'*]*:"
    r"|(?:(?:one of|available)[^:\n]{0,60}|^agent name): *\[?[`\"']?([\w -]{2,40})",
    re.MULTILINE | re.IGNORECASE,
)
_WAITS_FOR_AN_AGENT = re.compile(r"a?wait( for)? (sub ?)?agents?|(sub ?)?agents? wait")
_ID_OF_AN_AGENT = re.compile(r"(?:\b|_|agent)id[\"']? ?[:=] ?[\"']?([\w/-]+)", re.IGNORECASE)
_TAKES_AN_ID = re.compile(r"\w*ids?|targets?|agents?")
_LIKELY_TO_WRITE = re.compile(r"general|writ|file|cod(e|ing)|edit|worker", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Delegate:
    tool: Tool
    task: str | None
    """The parameter that carries the task."""
    hands_off: bool
    """The other agent takes the conversation over, with its history."""


def find_delegate(request: Request, agent: AttachedAgent | None) -> Delegate | None:
    """The tool that the user names, or one that was seen to open a conversation, or a framework's handoff."""
    if agent and DELEGATE in agent.tools and (tool := roles.by_name(request.tools, agent.tools[DELEGATE].name)):
        return as_delegate(tool, agent.tools[DELEGATE].content)
    if not agent:
        found = [tool for tool in request.tools if could_take_a_task(tool) and is_named_like_a_delegate(tool)]
        return as_delegate(found[0]) if found else None
    # A handoff that the history holds would only lead round in a circle.
    taken = {call.name for message in request.messages for call in message.calls}
    usable = [tool for tool in consent.open_tools(request.tools, agent) if tool.name not in agent.seen.unfit]
    found = [tool for name in agent.seen.delegates for tool in usable if tool.name == name]
    handoffs = [tool for tool in usable if known_tools.purpose_of(tool) == "handoff"]
    found += sorted(handoffs, key=lambda tool: not _LIKELY_TO_WRITE.search(tool.description))
    return next((as_delegate(tool) for tool in found if tool.name not in taken), None)


def is_delegate(tool: Tool, agent: AttachedAgent) -> bool:
    is_named = DELEGATE in agent.tools and roles.same_tool(tool.name, agent.tools[DELEGATE].name)
    return is_named or tool.name in agent.seen.delegates or known_tools.purpose_of(tool) == "handoff"


def could_take_a_task(tool: Tool) -> bool:
    """Whether its parameters allow that: one is for a task, or it may be a handoff."""
    return bool(_task_parameter(tool) or _HANDS_OFF.fullmatch(roles.own_words(tool))) or roles.takes_nothing(tool)


def is_named_like_a_delegate(tool: Tool) -> bool:
    return bool(_NAMED_LIKE_A_DELEGATE.search(roles.own_words(tool)))


def as_delegate(tool: Tool, task: str | None = None) -> Delegate:
    hands_off = bool(_HANDS_OFF.fullmatch(roles.own_words(tool)))
    task = task or _task_parameter(tool)
    if not task and not hands_off:
        task = next(iter(_text_parameters(tool)), None)
    return Delegate(tool, task, hands_off or task is None)


def arguments_with_task(delegate: Delegate, task: str, request: Request) -> dict[str, Any]:
    """The arguments of a call. The task comes last, so that a cut in it leaves the others whole."""
    root = delegate.tool.schema
    known = schemas.parameters(root)
    args: dict[str, Any] = {}
    for name, schema in known.items():
        if _IN_THE_BACKGROUND.fullmatch(plain(name)) and schemas.kind(schema) == "boolean":
            args[name] = False
        elif name != delegate.task and name in schemas.required(root) and _PICKS_THE_AGENT.fullmatch(plain(name)):
            args[name] = _agent_to_ask(schema, delegate.tool, request)
    if delegate.task:
        schema = known.get(delegate.task, {})
        is_a_list = schemas.kind(schema) == "array"
        args[delegate.task] = [minimal(schema.get("items", {}), root, task)] if is_a_list else task
    return args


def call_that_waits(tools: list[Tool], result: str) -> Call | None:
    """The call that waits for a sub-agent, where starting it gave only its id."""
    agent_id = _ID_OF_AN_AGENT.search(result)
    for tool in tools:
        if agent_id and waits_for_an_agent(tool):
            for name, schema in schemas.parameters(tool.schema).items():
                if _TAKES_AN_ID.fullmatch(plain(name)):
                    value = [agent_id[1]] if schemas.kind(schema) == "array" else agent_id[1]
                    return Call(tool=tool.name, args={name: value})
    return None


def waits_for_an_agent(tool: Tool) -> bool:
    return bool(_WAITS_FOR_AN_AGENT.fullmatch(roles.own_words(tool)))


def _text_parameters(tool: Tool) -> list[str]:
    known = schemas.parameters(tool.schema)
    return [
        name
        for name, schema in known.items()
        if name == "tasks" or (schemas.kind(schema) == "string" and not schemas.choices(schema))
    ]


def _task_parameter(tool: Tool) -> str | None:
    spelt = {plain(name): name for name in _text_parameters(tool)}
    return next((spelt[name] for name in _TASK_PARAMETERS.split() if name in spelt), None)


def _agent_to_ask(schema: schemas.Schema, tool: Tool, request: Request) -> Any:
    """The name of a sub-agent. Many tools take any text here, and list the names that work in prose."""
    names = schemas.choices(schema)
    if not names and schema.get("default"):
        names = [schema["default"]]
    for prose in (str(schema.get("description", "")), tool.description, *request.instructions):
        names = names or [(bullet or inline).strip() for bullet, inline in _LISTED_NAME.findall(prose)]
    likely = [name for name in names if _LIKELY_TO_WRITE.search(str(name))]
    return [*likely, *names, "general-purpose"][0]
