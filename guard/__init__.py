"""The fix: refuse a cut call, say why, and ask again."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cutproof.guard.clients.installation import install
from cutproof.guard.deciding.causes import Cause
from cutproof.guard.deciding.decision import Decision, GaveUp, decide
from cutproof.guard.deciding.limits import Limits
from cutproof.guard.deciding.refusals import Refusal
from cutproof.guard.deciding.steps import Step
from cutproof.guard.dialects.incoming import read_reply
from cutproof.guard.helpers.history import turn_messages, with_notice
from cutproof.guard.helpers.streak import Failure, FailureStreak
from cutproof.guard.helpers.write_file import write_file
from cutproof.guard.policy import Policy
from cutproof.guard.reply import Call, Reply, Stop
from cutproof.guard.telemetry import GuardEvent, report
from cutproof.guard.text.joining import join_text
from cutproof.guard.text.think import ThinkFilter, strip_reasoning
from cutproof.guard.tool import Tool

if TYPE_CHECKING:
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


def __getattr__(name: str) -> Any:
    # The transports are built on httpx2, which a program that only calls `install` may not use.
    if name not in ("AsyncGuardTransport", "GuardTransport"):
        raise AttributeError(f"module 'cutproof.guard' has no attribute {name!r}")
    return getattr(import_module("cutproof.guard.transport"), name)
