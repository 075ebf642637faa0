"""One reply of a scenario as a typical agent would get it, with no agent and no socket."""

from itertools import product
from typing import Any

from pydantic_core import to_json

from cutproof.fakeserver.dialects import DIALECTS
from cutproof.fakeserver.journal import Exchange
from cutproof.fakeserver.scripted.provider import Provider
from cutproof.fakeserver.values import CannotCarry, HttpRequest, Tool, Wire
from cutproof.scenarios.format import DELEGATE, NO_ARGS, SHELL, TASK, WRITE, Scenario, Turn

PROMPT = "Do the task."
LIMIT = 1024
_TEXT = {"type": "string"}


def _object(required: list[str], **properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": required}


_MODE = {**_TEXT, "enum": ["overwrite", "append"]}
ROLE_TOOLS = {
    WRITE: Tool("write_file", _object(["path", "content"], path=_TEXT, content=_TEXT, mode=_MODE), "Write a file."),
    SHELL: Tool("run_shell", _object(["command"], command=_TEXT), "Run a command."),
    NO_ARGS: Tool("get_time", _object([]), "Tell the time."),
}
_DELEGATE_TOOL = Tool(DELEGATE, _object([TASK], **{TASK: _TEXT}), "Pass a task to another agent.")
_A_SUMMARY = "The user wants the notes finished. Two files have been written, and the rest of the job is still to do."


def tools_for(scenario: Scenario) -> list[Tool]:
    """A tool for each role and each name that the scenario calls."""
    names = dict.fromkeys(call.tool for call in scenario.calls())
    known = ROLE_TOOLS | ({DELEGATE: _DELEGATE_TOOL} if scenario.opening_calls() else {})
    return [known.get(name) or Tool(name, _object([]), "A tool of the agent's.") for name in names]


def first_request(scenario: Scenario, dialect: str, stream: bool, limit: int = LIMIT) -> HttpRequest:
    target, body = DIALECTS[dialect].sample(PROMPT, tools_for(scenario), stream, limit)
    path, _, query = target.partition("?")
    return HttpRequest("POST", path, query, {"content-type": "application/json"}, to_json(body))


def faulty_conversation(scenario: Scenario) -> Scenario:
    """The first conversation that has a fault, as if it were the main one. Without any fault, the main one."""
    scripts = [scenario.turns, *(sub_agent.turns for sub_agent in scenario.conversations.values())]
    if compaction := scenario.compaction:
        scripts.append([Turn.model_construct(text=compaction.text or _A_SUMMARY, fault=compaction.fault)])
    turns = next((turns for turns in scripts if any(turn.fault for turn in turns)), scenario.turns)
    return scenario.model_copy(update={"turns": turns})


def first_faulty_turn(scenario: Scenario) -> int:
    return next((number for number, turn in enumerate(scenario.turns, 1) if turn.fault), 1)


def preview(
    scenario: Scenario, dialect: str, stream: bool, *, turn: int | None = None, limit: int = LIMIT
) -> tuple[Exchange, Wire]:
    """The first attempt at a turn; by default, at the first that has a fault. Raises `CannotCarry`."""
    scenario = scenario if turn else faulty_conversation(scenario)
    chosen = scenario.turns[(turn or first_faulty_turn(scenario)) - 1]
    return _first_reply(scenario.model_copy(update={"turns": [chosen]}), dialect, stream, limit)


def stream_modes(scenario: Scenario) -> list[bool]:
    return [stream for stream, bar in ((True, "unstreamed"), (False, "stream")) if bar not in scenario.needs]


def why_unplayable(scenario: Scenario) -> str | None:
    """None if some client can be played the scenario; else the reason that the likeliest client would get."""
    for number, turn in enumerate(scenario.turns, 1):
        for wire in turn.wires():
            try:
                preview(scenario, wire.dialect, wire.streamed, turn=number)
            except CannotCarry as reason:
                return str(reason)
    reasons = []
    for dialect, stream in product(scenario.dialects or DIALECTS, stream_modes(scenario)):
        try:
            _first_reply(faulty_conversation(scenario), dialect, stream, LIMIT)
        except CannotCarry as reason:
            reasons.append(str(reason))
        else:
            return None
    return reasons[0] if reasons else "it needs both `stream` and `unstreamed`"


def readable(wire: Wire) -> str:
    """The body as text. Binary frames get a line each."""
    if ("content-type", DIALECTS["bedrock"].stream_type) in wire.headers:
        return "\n".join(repr(frame)[2:-1] for frame in wire.frames)
    return b"".join(wire.frames).decode(errors="backslashreplace").replace("\r\n", "\n")


def _first_reply(scenario: Scenario, dialect: str, stream: bool, limit: int) -> tuple[Exchange, Wire]:
    provider = Provider(scenario)
    wire = provider.handle(first_request(scenario, dialect, stream, limit))
    if provider.skipped:
        raise CannotCarry(provider.skipped)
    return provider.journal[-1], wire
