"""What the user is told about a reply. What the model is told is in `notices`."""

import re

from cutproof.guard.deciding.causes import CUTS, Cause
from cutproof.guard.reply import Reply

_EXPLANATIONS = {
    Cause.OUTPUT_LIMIT: "The model's reply was cut off at the output limit (max_tokens)",
    Cause.NOT_CONTINUED: "The model's reply met the output limit or dropped, and no retry went on from its last words",
    Cause.POSSIBLY_CUT: "The model's tool call was either cut off at the output limit or malformed",
    Cause.MALFORMED: "The model's tool call was malformed",
    Cause.DROPPED: "The reply was dropped before its end",
    Cause.WINDOW_FULL: "The context window is full",
    Cause.FILTERED: "The provider filtered or refused the reply",
    Cause.UNKNOWN: "The reply ended for an unknown reason",
    Cause.LIMIT_REJECTED: "The provider rejected the output limit",
    Cause.REJECTED: "The provider rejected the request",
}
_NOT_A_LABEL = re.compile(r"[^\w.:/@-]")


def explain(reply: Reply, cause: Cause | None, failures: int, refused: int, *, gave_up: bool) -> str | None:
    if cause not in _EXPLANATIONS:
        return None
    text = _EXPLANATIONS[cause]
    if cause in (Cause.UNKNOWN, Cause.FILTERED):
        text += f" (stop value {as_label(reply.raw_stop)!r})"
    if failures > 1:
        text += f"; {failures} attempts in a row have failed"
    if refused:
        text += f". {refused} tool call{'s' if refused > 1 else ''} did not run"
    if gave_up and cause is Cause.UNKNOWN:
        value = as_label(reply.raw_stop)
        text += f". If that means a finished reply, set accept_stops=[{value!r}] (--accept-stops {value})"
    if gave_up and cause is Cause.FILTERED:
        text += ". To get such replies without their calls, set on_filter='pass' (--on-filter pass)"
    if gave_up and cause in (*CUTS, Cause.NOT_CONTINUED):
        text += ". Raise the limit, or set the guard's boost (such as boost=2), which raises it on each retry"
    return f"{text}. Detail: {reply.error}" if reply.error else f"{text}."


def as_label(value: str | None) -> str | None:
    """A peer's value, made fit for a log line."""
    return _NOT_A_LABEL.sub("?", value[:128]) if value else None
