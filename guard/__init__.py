"""The fix: refuse a cut call, say why, and ask again."""

from cutproof.guard.causes import Cause
from cutproof.guard.decision import Decision, GaveUp, Refusal, Step, decide
from cutproof.guard.history import turn_messages, with_notice
from cutproof.guard.joining import join_text
from cutproof.guard.limits import Limits
from cutproof.guard.policy import Policy
from cutproof.guard.reading import read_reply
from cutproof.guard.reply import Call, Reply, Stop
from cutproof.guard.streak import Failure, FailureStreak
from cutproof.guard.telemetry import GuardEvent, report
from cutproof.guard.think import ThinkFilter, strip_reasoning
from cutproof.guard.tools import Tool, write_file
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
    "join_text",
    "read_reply",
    "report",
    "strip_reasoning",
    "turn_messages",
    "with_notice",
    "write_file",
]
