"""The fix: refuse a cut call, say why, and ask again."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cutproof.guard.clients.installation import install
    from cutproof.guard.deciding.causes import Cause
    from cutproof.guard.deciding.decision import Decision, GaveUp, decide
    from cutproof.guard.deciding.limits import Limits
    from cutproof.guard.deciding.refusals import Refusal
    from cutproof.guard.deciding.steps import Step
    from cutproof.guard.dialects.incoming import read_reply
    from cutproof.guard.event import GuardEvent
    from cutproof.guard.helpers.history import turn_messages, with_notice
    from cutproof.guard.helpers.streak import Failure, FailureStreak
    from cutproof.guard.helpers.write_file import write_file
    from cutproof.guard.policy import Policy
    from cutproof.guard.reply import Call, Reply, Stop
    from cutproof.guard.telemetry import report
    from cutproof.guard.text.joining import join_text
    from cutproof.guard.text.think import ThinkFilter, strip_reasoning
    from cutproof.guard.tool import Tool
    from cutproof.guard.transport import AsyncGuardTransport, GuardTransport

__all__ = [
    "AsyncGuardTransport",
    "Call",
    "Cause",
    "Decision",
    "Failure",
    "FailureStreak",
    "GaveUp",
    "GuardEvent",
    "GuardTransport",
    "Limits",
    "Policy",
    "Refusal",
    "Reply",
    "Step",
    "Stop",
    "ThinkFilter",
    "Tool",
    "decide",
    "install",
    "join_text",
    "read_reply",
    "report",
    "strip_reasoning",
    "turn_messages",
    "with_notice",
    "write_file",
]

# Each is loaded on first use, so that a program which only calls `install` starts quickly.
_HOMES = {
    "clients.installation": "install",
    "deciding.causes": "Cause",
    "deciding.decision": "Decision GaveUp decide",
    "deciding.limits": "Limits",
    "deciding.refusals": "Refusal",
    "deciding.steps": "Step",
    "dialects.incoming": "read_reply",
    "helpers.history": "turn_messages with_notice",
    "helpers.streak": "Failure FailureStreak",
    "helpers.write_file": "write_file",
    "policy": "Policy",
    "reply": "Call Reply Stop",
    "event": "GuardEvent",
    "telemetry": "report",
    "text.joining": "join_text",
    "text.think": "ThinkFilter strip_reasoning",
    "tool": "Tool",
    "transport": "AsyncGuardTransport GuardTransport",
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names.split():
            globals()[name] = getattr(import_module(f"cutproof.guard.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module 'cutproof.guard' has no attribute {name!r}")
