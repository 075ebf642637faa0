"""Turns a scenario, which is a conversation, into the one call that an adapter is asked to make."""

from dataclasses import asdict
from typing import Any

from cutproof.conformance.adapters.trial import CallSettings, Route
from cutproof.conformance.targets.base import Job
from cutproof.fakeserver.dialects.openai import chat_tool
from cutproof.fakeserver.scripted.preview import ROLE_TOOLS, first_faulty_turn
from cutproof.fakeserver.values import Tool
from cutproof.scenarios.format import Fault, Scenario

# Many models take an effort or a temperature but not both, so no call asks for both. The limits leave room for the
# thinking budget that some adapters derive from an effort. Zero is the temperature that `if temperature:` loses.
VARIATIONS = (CallSettings(900, 0.0), CallSettings(9000, None, "low"), CallSettings(18000, None, "high"))
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


def one_turn(scenario: Scenario) -> Scenario:
    """The scenario's first faulty turn alone. Its fault repeats for ever, so an adapter's retry cannot hide it."""
    turn = scenario.turns[first_faulty_turn(scenario) - 1]
    turn = turn.model_copy(update={"fault": turn.fault and _lasting(turn.fault)})
    return scenario.model_copy(update={"turns": [turn], "files": {}})


def _lasting(fault: Fault) -> Fault:
    return fault.model_copy(update={"then": _lasting(fault.then)} if fault.then else {"times": "forever"})


def job_for(scenario: Scenario, route: Route, settings: CallSettings) -> Job:
    tools = dict(ROLE_TOOLS)
    for call in scenario.turns[0].calls:
        if call.tool not in ROLE_TOOLS and all(tool.name != call.tool for tool in tools.values()):
            tools[call.tool] = Tool(call.tool, _schema(call.args), "A tool of the agent's.")
    return {"tools": [chat_tool(tool) for tool in tools.values()], **asdict(route), **asdict(settings)}


def _schema(value: Any) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": _TYPES.get(type(value), "string")}
    if isinstance(value, dict):
        schema |= {"properties": {key: _schema(item) for key, item in value.items()}, "required": list(value)}
    elif isinstance(value, list):
        schema["items"] = _schema(value[0] if value else "")
    return schema
