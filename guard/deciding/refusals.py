"""Which calls of a reply may run, and what the model is told about the others."""

from collections.abc import Mapping
from dataclasses import dataclass

from cutproof.guard.deciding import notices
from cutproof.guard.deciding.causes import CUTS, Cause
from cutproof.guard.deciding.steps import ASKS_AGAIN, Step
from cutproof.guard.policy import Policy
from cutproof.guard.reply import Call, Reply
from cutproof.guard.text.think import has_tool_markup, strip_reasoning
from cutproof.guard.tool import Tool

_SPOILS_LAST_CALL = (*CUTS, Cause.WINDOW_FULL)
_SPARES_WHOLE_CALLS = (*_SPOILS_LAST_CALL, Cause.MALFORMED)


@dataclass(frozen=True, slots=True)
class Refusal:
    call: Call
    cause: Cause
    message: str
    """For the model."""


def sort_calls(
    reply: Reply, whole: list[bool], cause: Cause | None, step: Step, policy: Policy, tools: Mapping[str, Tool]
) -> tuple[tuple[Call, ...], tuple[Refusal, ...]]:
    if cause is None or step is Step.PROCEED:
        return reply.calls, ()
    if cause not in _SPARES_WHOLE_CALLS:
        return (), tuple(Refusal(call, cause, notices.abandoned_call(call.name)) for call in reply.calls)
    # A stop value that says "malformed" over calls that all parse does not say which one it means.
    suspect_all = cause is Cause.MALFORMED and all(whole)
    run = []
    refusals = []
    for position, (call, parses) in enumerate(zip(reply.calls, whole, strict=True), start=1):
        if position == len(whole) and cause in _SPOILS_LAST_CALL:
            hint = policy.hints.get(call.name) or (tools[call.name].truncation_hint if call.name in tools else None)
            refusals.append(Refusal(call, cause, _cut_message(cause, call.name, hint)))
        elif suspect_all or not parses:
            refusals.append(Refusal(call, Cause.MALFORMED, notices.malformed_call(call.name)))
        elif policy.siblings == "withhold" or step is Step.FAIL:
            refusals.append(Refusal(call, Cause.WITHHELD, notices.withheld_call(call.name)))
        else:
            run.append(call)
    return tuple(run), tuple(refusals)


def _cut_message(cause: Cause, name: str, hint: str | None) -> str:
    if cause is Cause.WINDOW_FULL:
        return notices.window_full_call(name)
    if cause is Cause.OUTPUT_LIMIT:
        return notices.cut_call(name, hint)
    return notices.possibly_cut_call(name, hint)


def notice_for(
    reply: Reply, cause: Cause | None, step: Step, refusals: tuple[Refusal, ...], *, has_tools: bool, text: str
) -> str | None:
    """What the model is told with the next request. `text` is the cut text that it has to go on from, if any."""
    if step not in ASKS_AGAIN or cause not in (*_SPARES_WHOLE_CALLS, Cause.NOT_CONTINUED):
        return None
    if step is Step.CONTINUE:
        notice = notices.cut_text(tools=has_tools)
    elif cause is Cause.NOT_CONTINUED:
        notice = notices.NOT_CONTINUED
    elif refusals:
        culprits_first = sorted(refusals, key=lambda refusal: refusal.cause is Cause.WITHHELD)
        notice = "\n".join(dict.fromkeys(refusal.message for refusal in culprits_first))
    elif cause is Cause.OUTPUT_LIMIT:
        has_answer = strip_reasoning(reply.text).strip() and not has_tool_markup(reply.text)
        notice = notices.cut_structure(tools=has_tools) if has_answer else notices.cut_reply(tools=has_tools)
    elif not has_tools:
        notice = notices.MALFORMED_REPLY
    else:
        notice = notices.malformed_call("") if cause is Cause.MALFORMED else notices.possibly_cut_call("", None)
    return f"{notice} {notices.go_on_from(text)}" if text else notice
