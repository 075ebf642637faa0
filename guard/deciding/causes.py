"""Why a reply cannot be used as it is: the evidence, and nothing about what to do."""

from collections.abc import Mapping
from enum import StrEnum

from cutproof.guard.deciding.tool import Tool
from cutproof.guard.reading.jsontext import is_unfinished
from cutproof.guard.reply import Call, Reply, Stop


class Cause(StrEnum):
    OUTPUT_LIMIT = "output_limit"
    POSSIBLY_CUT = "possibly_cut"
    MALFORMED = "malformed"
    DROPPED = "dropped"
    WINDOW_FULL = "window_full"
    FILTERED = "filtered"
    PAUSED = "paused"
    UNKNOWN = "unknown"
    LIMIT_REJECTED = "limit_rejected"
    REJECTED = "rejected"
    WITHHELD = "withheld"
    """Of a call only: it is whole, but shares a reply with one that is not."""


_STATED = {
    Stop.WINDOW_FULL: Cause.WINDOW_FULL,
    Stop.FILTERED: Cause.FILTERED,
    Stop.LIMIT_REJECTED: Cause.LIMIT_REJECTED,
}
_WORTH_REPEATING = (408, 429)


def is_whole(call: Call, reply: Reply, tools: Mapping[str, Tool]) -> bool:
    """Whether the call looks finished. Only the reply's ending can say that it is."""
    if not call.closed or not call.name:
        return False
    if call.freeform:
        return True
    if not call.arguments.strip():
        # Empty arguments are also what a cut straight after the name leaves.
        parameters = tools[call.name].parameters if call.name in tools else "optional"
        return parameters == "none" or (parameters == "optional" and bool(reply.output_tokens))
    try:
        call.parse()
    except ValueError:
        return False
    return True


def find_cause(
    reply: Reply, whole: list[bool], limit: int | None, window: int | None, *, usage_shows_cut: bool
) -> Cause | None:
    stop, tokens = reply.stop, reply.output_tokens or 0
    if stop in _STATED:
        return _STATED[stop]
    if stop is Stop.ERROR and 300 <= reply.status < 500 and reply.status not in _WORTH_REPEATING:
        return Cause.REJECTED
    if stop is Stop.ERROR or not reply.terminal:
        return Cause.DROPPED
    if stop is None or stop is Stop.UNKNOWN:
        return Cause.UNKNOWN
    # With server-run tools the limit holds for each inner call, while usage is their sum.
    comparable = bool(limit and tokens and not reply.server_tools)
    at_limit = comparable and tokens >= (limit or 0)
    if stop is Stop.OUTPUT_LIMIT or (at_limit and usage_shows_cut and stop is not Stop.PAUSED):
        filled = window and (reply.input_tokens or 0) + tokens >= window
        return Cause.WINDOW_FULL if filled else Cause.OUTPUT_LIMIT
    announced_in_vain = stop is Stop.TOOL_CALLS and not (reply.calls or reply.text.strip() or reply.server_tools)
    if stop is Stop.MALFORMED or announced_in_vain:
        return Cause.MALFORMED if comparable and not at_limit else Cause.POSSIBLY_CUT
    if whole and not whole[-1]:
        last = reply.calls[-1]
        # With no limit to compare usage to, only the shape of the arguments tells a cut from a slip.
        doubt = at_limit if comparable else not tokens or is_unfinished(last.arguments)
        return Cause.POSSIBLY_CUT if doubt or not last.closed else Cause.MALFORMED
    if not all(whole):
        return Cause.MALFORMED
    return Cause.PAUSED if stop is Stop.PAUSED else None
