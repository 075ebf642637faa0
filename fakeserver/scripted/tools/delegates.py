"""Finds the tool that passes a task to another agent, and makes up a call of it.

Such a call runs the user's code without their say, so a tool counts only if its name or description plainly tells of
another agent and its parameters are those of a task.
"""

import re
from dataclasses import dataclass
from typing import Any

from cutproof.fakeserver.scripted.agent import AttachedAgent
from cutproof.fakeserver.scripted.tools import roles, schemas
from cutproof.fakeserver.scripted.tools.examples import bland
from cutproof.fakeserver.values import Request, Tool
from cutproof.scenarios.format import DELEGATE, Call

# These read a name as its words with spaces between them, and a description in lower case.
_HANDOFF_NAME = re.compile(r"(transfer|hand ?off|hand over|switch|delegate|route) to \w.*|hand ?off")
_HANDOFF_WORDS = re.compile(r"\bhand(s|ing)?[ -]?(off|over)\b|agent\b|\bassistant\b")
_WHAT_IS_HANDED = re.compile(r"\b(?:transfer|hand|move|route|switch|pass)\w*(?:[ -](?:over|off))? (.{0,40}?)\bto\b")
_A_PIECE_OF_WORK = re.compile(r"\b(conversation|control|chat|task|work|job|question|query|request|user|customer)s?\b")
# At a call centre, "an agent" is a person.
_ANY_AGENT = re.compile(r"\bto (an|(the next |an )?available) agent\b")
_DELEGATE_NAME = re.compile(
    r"((run|call|ask|use|invoke|spawn|launch|dispatch|consult|delegate( \w+)? to) (\w+ ){0,2})?(sub ?)?agent( tool)?"
    r"|(start |create |new )?sub ?agent( task)?|delegate( (sub ?)?task| work)?"
)
_NAMED_FOR_AN_AGENT = re.compile(r"(\w+ ){1,2}(sub ?)?agent")
_ACTS_ON_AN_AGENT = re.compile(
    r"(add|assign|block|book|cancel|check|close|configure|contact|create|delete|deploy|disable|email|enable|escalate"
    r"|find|fire|get|hire|install|invite|kill|list|message|notify|page|parse|pause|pay|ping|rate|register|remove"
    r"|reset|restart|resume|search|send|set|start|stop|text|transfer|update|upgrade|wait"
    r"|alert|approve|connect|forward|invoice|log|remind|reply|report|shutdown|tell|terminate|wake|warn) "
)
# Descriptions often call the tool's own user "the agent", so another one needs a word that tells it apart.
_QUALIFIERS = r"(?:(?!(?:the|to|for|of|in|on|as|that|this|with|by|from|current|calling)\b)[\w'\"`,-]+ ){1,4}"
_ANOTHER_AGENT = rf"(?:the )?(?:(?:{_QUALIFIERS})?(?:sub[ -]?agent|coworker)|{_QUALIFIERS}agent)s?\b(?!'s)"
_SAYS_IT_DELEGATES = re.compile(
    rf"\b(?:launch|spawn|start|run|invoke|call|ask|consult|dispatch|use|using)(?:e?s)? {_ANOTHER_AGENT}"
    rf"|\b(?:delegat|hand|pass|send|forward|give)\w*\b.{{0,50}}\bto (?:one of the \w+ )?{_ANOTHER_AGENT}"
    rf"|^{_ANOTHER_AGENT} (?:that|which|who|for|speciali[sz]\w+)\b"
)
_A_PERSON = re.compile(
    r"\b(human|live|person|people|someone|representative|operator|staff|colleague|employee|team member|on.?call)s?\b"
)
_ANOTHER_SORT_OF_AGENT = re.compile(
    r"\b(tickets?|e-?mails?|sms|phone|payments?|funds|money|hosts?|servers?|devices?"
    r"|(user|support|service|sales|travel|estate|insurance|booking|field|monitoring|build|ssh|backup)[ -]agents?)\b"
)
# From the likeliest to hold the task. Where there is also a `prompt`, a `description` is only a label.
_TASK_PARAMETERS = (
    *("prompt", "task", "subtask", "instructions", "instruction", "taskdescription", "goal", "objective", "brief"),
    *("request", "input", "message", "question", "query", "description", "tasks", "text"),
)
_PICKS_THE_AGENT = re.compile(r"(sub)?agent(type|name|id)?|coworker|worker(name)?|specialist|role|target(agent)?|name")
_HARMLESS_PARAMETER = re.compile(r"context|reason|summary|title|label|notes?|expectedoutput|model|taskname")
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


def find_delegate(tools: list[Tool], agent: AttachedAgent | None) -> Delegate | None:
    if agent and (choice := agent.tools.get(DELEGATE)):
        tool = roles.by_name(tools, choice.name)
        return as_delegate(tool, choice.content) if tool else None
    # A stub's body never runs, so it starts no agent.
    real = [tool for tool in tools if not (agent and any(roles.same_tool(tool.name, name) for name in agent.stubbed))]
    found = [as_delegate(tool) for tool in real if not tool.freeform and (_is_handoff(tool) or _takes_a_task(tool))]
    return min(found, key=_rank, default=None)


def could_take_a_task(tool: Tool) -> bool:
    """As far as its parameters show."""
    return bool(_task_parameter(tool)) and _asks_only_for_a_task(tool)


def as_delegate(tool: Tool, task: str | None = None) -> Delegate:
    texts = [name for name, schema in schemas.parameters(tool.schema).items() if _is_free_text(schema)]
    hands_off = bool(_HANDOFF_NAME.fullmatch(_name(tool)))
    task = task or _task_parameter(tool) or (None if hands_off else next(iter(texts), None))
    # `delegate_to_writer` is a handoff only if it has nowhere to put a task.
    return Delegate(tool, task, task is None or (hands_off and not _name(tool).startswith("delegate")))


def arguments_with_task(delegate: Delegate, task: str, request: Request) -> dict[str, Any]:
    """The task comes last, so that a cut in it leaves the other arguments whole."""
    root = delegate.tool.schema
    args: dict[str, Any] = {}
    for name, schema in schemas.parameters(root).items():
        if _IN_THE_BACKGROUND.fullmatch(roles.plain(name)) and schemas.kind(schema) == "boolean":
            args[name] = False
        elif name != delegate.task and name in schemas.required(root) and _picks_the_agent(name):
            args[name] = _agent_to_ask(schema, delegate.tool, request)
    if delegate.task:
        schema = schemas.parameters(root).get(delegate.task, {})
        as_list = schemas.kind(schema) == "array"
        args[delegate.task] = [bland(schema.get("items", {}), root, task)] if as_list else task
    return args


def call_that_waits(tools: list[Tool], result: str) -> Call | None:
    """For a delegate whose result is only the id of the agent that it has started."""
    if not (found := _ID_OF_AN_AGENT.search(result)):
        return None
    for tool in (tool for tool in tools if _WAITS_FOR_AN_AGENT.fullmatch(_name(tool))):
        for name, schema in schemas.parameters(tool.schema).items():
            if _TAKES_AN_ID.fullmatch(roles.plain(name)):
                return Call(tool=tool.name, args={name: [found[1]] if schemas.kind(schema) == "array" else found[1]})
    return None


def _rank(delegate: Delegate) -> tuple[bool, bool]:
    return not _LIKELY_TO_WRITE.search(f"{delegate.tool.name} {delegate.tool.description}"), delegate.hands_off


def _name(tool: Tool) -> str:
    own = re.split(r"__|[.:/]", tool.name)[-1]
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", own).lower()))


def _first_sentence(tool: Tool) -> str:
    return re.split(r"[.!?]\s|\n\n", tool.description.strip().lower().replace("_", " "), maxsplit=1)[0][:300]


def _is_handoff(tool: Tool) -> bool:
    name = _name(tool)
    if not _HANDOFF_NAME.fullmatch(name) or name.startswith("transfer back"):
        return False
    sentence = _first_sentence(tool)
    handed = _WHAT_IS_HANDED.search(sentence)
    if (handed and handed[1] and not _A_PIECE_OF_WORK.search(handed[1])) or _ANY_AGENT.search(sentence):
        return False
    words = f"{name}. {sentence}"
    return bool(_HANDOFF_WORDS.search(words)) and not _A_PERSON.search(words) and _asks_only_for_a_task(tool)


def _takes_a_task(tool: Tool) -> bool:
    if not could_take_a_task(tool):
        return False
    name = _name(tool)
    sentence = _first_sentence(tool)
    if _A_PERSON.search(f"{name}. {sentence}") or _ANOTHER_SORT_OF_AGENT.search(f"{name}. {sentence}"):
        return False
    if _DELEGATE_NAME.fullmatch(name):
        return True
    if _ACTS_ON_AN_AGENT.match(name):
        return bool(_SAYS_IT_DELEGATES.search(sentence) and re.search(r"sub[ -]?agent|another agent", sentence))
    # Frameworks that make a tool of an agent may say so only in the title of its schema.
    titled = "agent" in str(tool.schema.get("title", "")).lower() and "agent" not in name
    return bool(titled or _NAMED_FOR_AN_AGENT.fullmatch(name) or _SAYS_IT_DELEGATES.search(sentence))


def _asks_only_for_a_task(tool: Tool) -> bool:
    """An amount, an account or a ticket's number shows a tool that does something else."""
    known = schemas.parameters(tool.schema)
    return all(
        roles.plain(name) in _TASK_PARAMETERS
        or _picks_the_agent(name)
        or _HARMLESS_PARAMETER.fullmatch(roles.plain(name))
        or schemas.kind(known.get(name, {})) == "boolean"
        for name in schemas.required(tool.schema)
    )


def _is_free_text(schema: schemas.Schema) -> bool:
    return schemas.kind(schema) == "string" and not schemas.choices(schema)


def _task_parameter(tool: Tool) -> str | None:
    known = schemas.parameters(tool.schema)
    usable = {
        roles.plain(name): name
        for name, schema in known.items()
        if _is_free_text(schema) or (name == "tasks" and schemas.kind(schema) == "array")
    }
    return next((usable[name] for name in _TASK_PARAMETERS if name in usable), None)


def _picks_the_agent(parameter: str) -> bool:
    return bool(_PICKS_THE_AGENT.fullmatch(roles.plain(parameter)))


def _agent_to_ask(schema: schemas.Schema, tool: Tool, request: Request) -> Any:
    """Many tools take any text here, and list the names that work in prose."""
    names = schemas.choices(schema) or [name for name in [schema.get("default")] if name]
    told = [message.text for role in ("system", "user") for message in request.messages if message.role == role]
    for prose in (str(schema.get("description", "")), tool.description, *told):
        names = names or [(bullet or inline).strip() for bullet, inline in _LISTED_NAME.findall(prose)]
    likely = (name for name in names if _LIKELY_TO_WRITE.search(str(name)))
    return next(likely, names[0] if names else "general-purpose")
