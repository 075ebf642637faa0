"""The fix: refuse a cut call, say why, and ask again."""

from cutproof.guard.deciding.causes import Cause
from cutproof.guard.deciding.decision import Decision, GaveUp, decide
from cutproof.guard.deciding.limits import Limits
from cutproof.guard.deciding.refusals import Refusal
from cutproof.guard.deciding.steps import Step
from cutproof.guard.deciding.tool import Tool
from cutproof.guard.helpers.history import turn_messages, with_notice
from cutproof.guard.helpers.joining import join_text
from cutproof.guard.helpers.streak import Failure, FailureStreak
from cutproof.guard.helpers.think import ThinkFilter, strip_reasoning
from cutproof.guard.helpers.write_file import write_file
from cutproof.guard.policy import Policy
from cutproof.guard.reading.incoming import read_reply
from cutproof.guard.reply import Call, Reply, Stop
from cutproof.guard.telemetry import GuardEvent, report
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
