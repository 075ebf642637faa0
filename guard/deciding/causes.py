"""Why a reply cannot be used as it is: the evidence, and nothing about what to do."""

from collections.abc import Mapping
from enum import StrEnum

from cutproof.guard.deciding.usage import UsageLevel, usage_level
from cutproof.guard.jsontext import is_unfinished
from cutproof.guard.policy import Policy
from cutproof.guard.reply import NO_ARGUMENTS, Call, Reply, Stop
from cutproof.guard.text.joining import ends_inside_json
from cutproof.guard.tool import Tool


class Cause(StrEnum):
    OUTPUT_LIMIT = "output_limit"
    POSSIBLY_CUT = "possibly_cut"
    MALFORMED = "malformed"
    DROPPED = "dropped"
    WINDOW_FULL = "window_full"
    FILTERED = "filtered"
    NOT_CONTINUED = "not_continued"
    """It was to go on from cut text, and does not hold that text's last words, or adds nothing to them."""
    PAUSED = "paused"
    UNKNOWN = "unknown"
    LIMIT_REJECTED = "limit_rejected"
    REJECTED = "rejected"
    WITHHELD = "withheld"
    """Of a call only: it is whole, but shares a reply with one that is not."""


CUTS = (Cause.OUTPUT_LIMIT, Cause.POSSIBLY_CUT)
_STATED = {
    Stop.WINDOW_FULL: Cause.WINDOW_FULL,
    Stop.FILTERED: Cause.FILTERED,
    Stop.LIMIT_REJECTED: Cause.LIMIT_REJECTED,
}
_WORTH_REPEATING = (408, 429)
_UNFINISHED = ("incomplete", "cancelled", "max_messages", "reasoning_deadline_exceeded", "OTHER")
"""Stop values that give no cause which the guard could act on, but do say that the answer is not whole."""


def is_whole(call: Call, reply: Reply, tools: Mapping[str, Tool]) -> bool:
    """Whether the call looks finished. Only the reply's ending can say that it is."""
    if not call.closed or not call.name:
        return False
    if call.freeform:
        return True
    parameters = tools[call.name].parameters if call.name in tools else "optional"
    if call.arguments.strip() in NO_ARGUMENTS:
        return parameters != "required"
    if not call.arguments.strip():
        # Empty arguments are also what a cut straight after the name leaves.
        return parameters == "none" or (parameters == "optional" and bool(reply.output_tokens))
    try:
        call.parse()
    except ValueError:
        return False
    return True


def find_cause(
    reply: Reply, whole: list[bool], limit: int | None, window: int | None, policy: Policy, *, has_tools: bool
) -> Cause | None:
    """The gravest thing that is wrong with the reply. `whole` is `is_whole` for each of its calls."""
    cause = _abnormal_ending(reply, has_tools)
    if cause:
        return cause
    if _breaks_off_unannounced(reply) and policy.on_text_cut != "pass":
        return Cause.DROPPED
    usage = usage_level(reply, limit)
    shown_by_usage = policy.usage_shows_cut and usage is UsageLevel.AT_LIMIT and reply.stop is not Stop.PAUSED
    if reply.stop is Stop.OUTPUT_LIMIT or shown_by_usage:
        window_full = _fills(window, reply) if window else has_tools and _is_a_sliver(reply, limit)
        return Cause.WINDOW_FULL if window_full else Cause.OUTPUT_LIMIT
    if reply.stop is Stop.UNKNOWN and reply.raw_stop not in policy.accept_stops:
        return Cause.UNKNOWN
    if reply.stop is Stop.MALFORMED or _announced_calls_in_vain(reply):
        return Cause.MALFORMED if usage is UsageLevel.UNDER_LIMIT else Cause.POSSIBLY_CUT
    if not all(whole):
        last_may_be_cut = not whole[-1] and _may_be_cut(reply.calls[-1], reply, usage)
        return Cause.POSSIBLY_CUT if last_may_be_cut else Cause.MALFORMED
    return Cause.PAUSED if reply.stop is Stop.PAUSED else None


def is_an_answer(reply: Reply, cause: Cause | None, *, has_tools: bool) -> bool:
    """Whether the reply is whole in spite of its cause, so that the client gets it."""
    if reply.calls or not _arrived(reply, has_tools):
        return False
    if reply.refusal:
        return True
    if has_tools or (reply.error is not None and reply.terminal):
        return False
    if cause is Cause.UNKNOWN and reply.raw_stop not in _UNFINISHED:
        return not ends_inside_json(reply.text)  # Most vendors' own stop values mean a finished reply.
    return cause in (Cause.FILTERED, Cause.UNKNOWN) and not reply.text.strip()


def _arrived(reply: Reply, has_tools: bool) -> bool:
    if reply.terminal:
        return True
    if not reply.seems_ended or reply.calls:
        return False
    # With tools and no stop value, a call may have been on its way.
    return reply.stop is not None or not (has_tools or ends_inside_json(reply.text))


def _breaks_off_unannounced(reply: Reply) -> bool:
    """Whether text stops in the middle of a sentence, with a closing marker but no stop value and no usage.

    A gateway ends a dropped stream so, and a few servers end every stream so. Only the text tells them apart.
    """
    if reply.terminal or reply.stop is not None or reply.media:
        return False
    text = reply.text.rstrip()
    return bool(text) and (text[-1].isalnum() or text[-1] in ",;:-")


def _abnormal_ending(reply: Reply, has_tools: bool) -> Cause | None:
    """The cause, if the way in which the reply ended gives one whatever the reply holds."""
    if reply.stop in _STATED:
        return _STATED[reply.stop]
    if reply.stop is Stop.ERROR:
        is_final = 300 <= reply.status < 500 and reply.status not in _WORTH_REPEATING
        return Cause.REJECTED if is_final else Cause.DROPPED
    return None if _arrived(reply, has_tools) else Cause.DROPPED


def _fills(window: int, reply: Reply) -> bool:
    return (reply.input_tokens or 0) + (reply.output_tokens or 0) >= window


def _is_a_sliver(reply: Reply, limit: int | None) -> bool:
    """Whether the output is far under the limit and tiny beside the input, as when it met a full window."""
    written = reply.output_tokens or 0
    return 0 < written < min((limit or 0) / 2, (reply.input_tokens or 0) / 100)


def _announced_calls_in_vain(reply: Reply) -> bool:
    return reply.stop is Stop.TOOL_CALLS and not (reply.calls or reply.text.strip() or reply.server_tools)


def _may_be_cut(broken: Call, reply: Reply, usage: UsageLevel) -> bool:
    if not broken.closed or not reply.output_tokens:
        return True
    if usage is UsageLevel.UNKNOWN:
        # With no limit to compare usage to, only the shape of the arguments tells a cut from a slip.
        return is_unfinished(broken.arguments)
    return usage is not UsageLevel.UNDER_LIMIT
