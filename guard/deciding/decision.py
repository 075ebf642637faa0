"""The pure decision: which calls may run, what the model is told, and what the loop does next."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from cutproof.guard.deciding.causes import CUTS, Cause, find_cause, is_whole
from cutproof.guard.deciding.explanations import as_label, explain
from cutproof.guard.deciding.limits import Limits
from cutproof.guard.deciding.refusals import Refusal, notice_for, sort_calls
from cutproof.guard.deciding.steps import ASKS_AGAIN, Course, Step, acceptable_limit, choose_step, delay_before
from cutproof.guard.event import Action, GuardEvent
from cutproof.guard.policy import DEFAULT_POLICY, Policy
from cutproof.guard.reply import Call, Reply
from cutproof.guard.text.joining import added_text, after_preamble, looks_structured
from cutproof.guard.tool import Tool


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    step: Step
    cause: Cause | None
    run: tuple[Call, ...]
    refusals: tuple[Refusal, ...]
    notice: str | None
    """For the model, with the next request."""
    explanation: str | None
    """For the user. It may quote the provider's error."""
    limit: int | None
    """The output limit for the next request."""
    delay: float
    """Seconds to wait before it."""
    failures: int
    """Cut, dropped or malformed replies in a row, this one included."""
    first_limit: int | None
    ceiling: int | None
    """A limit above which the server has rejected a request."""
    event: GuardEvent
    after_notice: bool = False
    """The request for this reply held a notice, which the stored history does not."""
    text: str = ""
    """The answer so far, with all its parts joined. If the step asks again, the next reply has to go on from it."""


class GaveUp(Exception):
    """For a loop to raise on a decision that ends its run."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision.explanation)
        self.decision = decision

    def __reduce__(self) -> tuple[type["GaveUp"], tuple[Decision]]:
        return type(self), (self.decision,)


_ACTIONS: dict[Step, Action] = {
    Step.PROCEED: "passed",
    Step.RETRY: "retried",
    Step.CONTINUE: "retried",
    Step.END_PARTIAL: "ended",
    Step.SHRINK: "failed",
    Step.FAIL: "failed",
}
_KEEPS_THE_REPLY = (Step.PROCEED, Step.CONTINUE, Step.END_PARTIAL)


def decide(
    reply: Reply,
    policy: Policy = DEFAULT_POLICY,
    *,
    limit: int | None = None,
    previous: Decision | None = None,
    tools: Iterable[Tool] | None = None,
    limits: Limits | None = None,
    model: str = "",
    window: int | None = None,
    structured: bool = False,
) -> Decision:
    """Judge one reply.

    `limit` is the output limit that the request really carried. `previous` is the last decision, which carries the
    count of failures; leave it out after a new user message. `tools` are those that the request offered. `limits`
    bounds a boost, for the model that answered or else for `model`. With `window`, the size of the context window,
    a full window is told from the output limit on wires that spell the two alike. Set `structured` if the request
    constrains the answer's format; text that looks like JSON counts as structured by itself.
    """
    known = {tool.name: tool for tool in tools or ()}
    has_tools = tools is None or bool(known) or bool(reply.calls)
    whole = [is_whole(call, reply, known) for call in reply.calls]
    cause = find_cause(reply, whole, limit, window, policy, has_tools=has_tools)
    before = _course_so_far(previous, limit)
    text = _joined(before.text, reply)
    if text is None and _needs_proof(reply, cause, policy):
        cause = Cause.NOT_CONTINUED
    elif text is None:
        reply = replace(reply, text="")  # Nothing of it can be used.
    # Text that was prose when it was first cut has to be finished, whatever it looks like by now.
    structured = structured or (cause in CUTS and not before.text and looks_structured(reply.text))
    lower = acceptable_limit(reply, cause, before)
    if lower:
        cause = Cause.LIMIT_REJECTED
        step = Step.RETRY
        after = before.lowered(lower)
    else:
        step = choose_step(reply, cause, policy, before, has_tools=has_tools, structured=structured)
        after = before.recovered() if step is Step.PROCEED else before.failed()
    if step in ASKS_AGAIN and cause is Cause.OUTPUT_LIMIT:
        after = after.boosted(policy, (limits.ceiling(reply.model) or limits.ceiling(model)) if limits else None)
    run, refusals = sort_calls(reply, whole, cause, step, policy, known)
    if text is None or step not in _KEEPS_THE_REPLY:
        text = "" if run else before.text
    return Decision(
        step=step,
        cause=cause,
        run=run,
        refusals=refusals,
        notice=notice_for(reply, cause, step, refusals, has_tools=has_tools, text=text),
        explanation=explain(reply, cause, after.failures, len(refusals), gave_up=step is Step.FAIL),
        limit=after.limit,
        delay=delay_before(step, cause, policy, before.failures),
        failures=after.failures,
        first_limit=after.first_limit,
        ceiling=after.ceiling,
        event=_event(reply, cause, step, before, after, model=model, refused=len(refusals)),
        after_notice=before.has_notice,
        text=text,
    )


def abandoned_event(reply: Reply, previous: Decision | None, limit: int | None, model: str) -> GuardEvent:
    """The event for a reply that was never judged, because its reader left."""
    course = _course_so_far(previous, limit)
    event = _event(reply, None, Step.FAIL, course, course, model=model, refused=0)
    return replace(event, action="abandoned", tokens_discarded=0, calls_released=0)


def _joined(before: str, reply: Reply) -> str | None:
    """The cut text and what the reply adds to it. None means that the reply does not go on from it."""
    if not before:
        return reply.text
    added = added_text(before, reply.text)
    if added is not None and (added.strip() or reply.calls) and not (reply.server_tools or reply.media):
        return before + added
    if reply.calls and reply.hides_cut_calls:
        return after_preamble(before, reply.text)  # It was a call that had been cut, and the text was whole.
    return None


def _needs_proof(reply: Reply, cause: Cause | None, policy: Policy) -> bool:
    """Whether a continuation with this cause would end the answer. A cut, a drop or an error is dealt with as such."""
    if cause is Cause.FILTERED:
        return policy.on_filter == "pass"
    if cause is Cause.WINDOW_FULL:
        return policy.on_text_cut == "pass" and reply.error is None
    return cause in (None, Cause.PAUSED)


def _course_so_far(previous: Decision | None, limit: int | None) -> Course:
    if previous is None or previous.step is Step.PROCEED:
        return Course(limit=limit, first_limit=limit)
    return Course(
        limit=limit,
        first_limit=previous.first_limit,
        ceiling=previous.ceiling,
        failures=previous.failures,
        has_notice=bool(previous.notice) or previous.after_notice,
        text=previous.text if previous.step in ASKS_AGAIN else "",
    )


def _event(
    reply: Reply, cause: Cause | None, step: Step, before: Course, after: Course, *, model: str, refused: int
) -> GuardEvent:
    kept = step in _KEEPS_THE_REPLY and not refused
    return GuardEvent(
        action=_ACTIONS[step],
        cause=cause.value if cause else None,
        model=as_label(reply.model or model) or "",
        finish_reason=as_label(reply.raw_stop),
        native_finish_reason=as_label(reply.native_stop),
        limit=before.limit,
        next_limit=after.limit if step in ASKS_AGAIN else None,
        input_tokens=reply.input_tokens,
        cache_read_tokens=reply.cache_read_tokens,
        cache_write_tokens=reply.cache_write_tokens,
        output_tokens=reply.output_tokens,
        tokens_discarded=0 if kept else reply.output_tokens or 0,
        calls_released=len(reply.calls) - refused,
        calls_dropped=refused,
        retries=before.failures,
    )
