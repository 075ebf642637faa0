"""The pure decision: which calls may run, what the model is told, and what the loop does next."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from cutproof.guard.deciding.causes import CUTS, Cause, find_cause, is_whole
from cutproof.guard.deciding.explanations import as_label, explain
from cutproof.guard.deciding.limits import Limits
from cutproof.guard.deciding.refusals import Refusal, notice_for, sort_calls
from cutproof.guard.deciding.steps import ASKS_AGAIN, Course, Step, acceptable_limit, choose_step, delay_before
from cutproof.guard.policy import DEFAULT_POLICY, Policy
from cutproof.guard.reply import Call, Reply
from cutproof.guard.telemetry import Action, GuardEvent
from cutproof.guard.text.joining import looks_structured
from cutproof.guard.text.think import strip_reasoning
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
    structured = structured or (cause in CUTS and looks_structured(strip_reasoning(reply.text)))
    before = _course_so_far(previous, limit)
    if lower := acceptable_limit(reply, cause, before):
        cause = Cause.LIMIT_REJECTED
        step = Step.RETRY
        after = before.lowered(lower)
    else:
        continues = previous is not None and previous.step is Step.CONTINUE
        step = choose_step(
            reply, cause, policy, before.failures, has_tools=has_tools, structured=structured, continues=continues
        )
        after = before.recovered() if step is Step.PROCEED else before.failed()
    if step in ASKS_AGAIN and cause is Cause.OUTPUT_LIMIT:
        after = after.boosted(policy, _model_ceiling(limits, reply.model, model))
    run, refusals = sort_calls(reply, whole, cause, step, policy, known)
    return Decision(
        step=step,
        cause=cause,
        run=run,
        refusals=refusals,
        notice=notice_for(cause, step, refusals, has_tools, cut_structure=structured and bool(reply.text)),
        explanation=explain(reply, cause, after.failures, len(refusals), gave_up=step is Step.FAIL),
        limit=after.limit,
        delay=delay_before(step, cause, policy, before.failures),
        failures=after.failures,
        first_limit=after.first_limit,
        ceiling=after.ceiling,
        event=_event(reply, cause, step, before, after, model=model, refused=len(refusals)),
        after_notice=_follows_a_notice(previous),
    )


def abandoned_event(reply: Reply, previous: Decision | None, limit: int | None, model: str) -> GuardEvent:
    """The event for a reply that was never judged, because its reader left."""
    course = _course_so_far(previous, limit)
    event = _event(reply, None, Step.FAIL, course, course, model=model, refused=0)
    return replace(event, action="abandoned", tokens_discarded=0, calls_released=0)


def _follows_a_notice(previous: Decision | None) -> bool:
    if previous is None or previous.step is Step.PROCEED:
        return False
    return bool(previous.notice) or previous.after_notice


def _course_so_far(previous: Decision | None, limit: int | None) -> Course:
    if previous is None or previous.step is Step.PROCEED:
        return Course(limit=limit, first_limit=limit)
    return Course(limit=limit, first_limit=previous.first_limit, ceiling=previous.ceiling, failures=previous.failures)


def _model_ceiling(limits: Limits | None, answered: str, requested: str) -> int | None:
    if limits is None:
        return None
    return limits.ceiling(answered) or limits.ceiling(requested)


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
