"""The pure decision: which calls may run, what the model is told, and what the loop does next."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum

from cutproof.guard.deciding import notices
from cutproof.guard.deciding.causes import Cause, find_cause, is_whole
from cutproof.guard.deciding.limits import Limits
from cutproof.guard.deciding.tool import Tool
from cutproof.guard.helpers.think import has_tool_markup, strip_reasoning
from cutproof.guard.policy import DEFAULT_POLICY, Policy
from cutproof.guard.reading.provider_errors import allowed_limit
from cutproof.guard.reply import Call, Reply
from cutproof.guard.telemetry import Action, GuardEvent

LONGEST_BACKOFF = 8.0


class Step(StrEnum):
    """What the loop does once it has run `Decision.run`."""

    PROCEED = "proceed"
    """Nothing is wrong: carry on as without a guard."""
    RETRY = "retry"
    """Ask again, with the notice if there is one."""
    CONTINUE = "continue"
    """Keep the text, and ask for the rest with the notice."""
    END_PARTIAL = "end_partial"
    """End on the text so far, and say that it is cut."""
    SHRINK = "shrink"
    """Make the input smaller, or stop."""
    FAIL = "fail"


@dataclass(frozen=True, slots=True)
class Refusal:
    call: Call
    cause: Cause
    message: str
    """For the model."""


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


class GaveUp(Exception):
    """For a loop to raise on a decision that ends its run."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision.explanation)
        self.decision = decision

    def __reduce__(self) -> tuple[type["GaveUp"], tuple[Decision]]:
        return type(self), (self.decision,)


_EXPLANATIONS = {
    Cause.OUTPUT_LIMIT: "The model's reply was cut off at the output limit (max_tokens)",
    Cause.POSSIBLY_CUT: "The model's tool call was either cut off at the output limit or malformed",
    Cause.MALFORMED: "The model's tool call was malformed",
    Cause.DROPPED: "The reply was dropped before its end",
    Cause.WINDOW_FULL: "The context window is full",
    Cause.FILTERED: "The provider filtered or refused the reply",
    Cause.UNKNOWN: "The reply ended for an unknown reason",
    Cause.LIMIT_REJECTED: "The provider rejected the output limit",
    Cause.REJECTED: "The provider rejected the request",
}
_ACTIONS: dict[Step, Action] = {
    Step.PROCEED: "passed",
    Step.RETRY: "retried",
    Step.CONTINUE: "retried",
    Step.END_PARTIAL: "ended",
    Step.SHRINK: "failed",
    Step.FAIL: "failed",
}
_FIXED_STEPS = {
    None: Step.PROCEED,
    Cause.PAUSED: Step.PROCEED,
    Cause.MALFORMED: Step.RETRY,
    Cause.DROPPED: Step.RETRY,
    Cause.WINDOW_FULL: Step.SHRINK,
}
_ON_CUT = {"continue": Step.RETRY, "fail": Step.FAIL, "off": Step.END_PARTIAL}
_ON_TEXT_CUT = {"continue": Step.CONTINUE, "fail": Step.FAIL, "off": Step.END_PARTIAL, "pass": Step.END_PARTIAL}
_CUTS = (Cause.OUTPUT_LIMIT, Cause.POSSIBLY_CUT)
_SPOILS_LAST_CALL = (*_CUTS, Cause.WINDOW_FULL)
_SPARES_WHOLE_CALLS = (*_SPOILS_LAST_CALL, Cause.MALFORMED)
_ASKS_AGAIN = (Step.RETRY, Step.CONTINUE)
_NOT_A_LABEL = re.compile(r"[^\w.:/@-]")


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
) -> Decision:
    """Judge one reply.

    `limit` is the output limit that the request really carried. `previous` is the last decision, which carries the
    count of failures; leave it out after a new user message. `tools` are those that the request offered. `limits`
    bounds a boost, for the model that answered or else for `model`. With `window`, the size of the context window,
    a full window is told from the output limit on wires that spell the two alike.
    """
    known = {tool.name: tool for tool in tools or ()}
    has_tools = tools is None or bool(known) or bool(reply.calls)
    whole = [is_whole(call, reply, known) for call in reply.calls]
    cause = find_cause(reply, whole, limit, window, usage_shows_cut=policy.usage_shows_cut)
    if previous and previous.step is Step.PROCEED:
        previous = None
    retries = failures = previous.failures if previous else 0
    first_limit = previous.first_limit if previous else limit
    ceiling = previous.ceiling if previous else None
    next_limit = limit

    if lower := _acceptable_limit(reply, cause, limit, first_limit):
        # Nothing was generated, so this is no failure; and the limit only falls, so it cannot go on for ever.
        cause, step, next_limit, ceiling = Cause.LIMIT_REJECTED, Step.RETRY, lower, lower
        first_limit = min(first_limit or lower, lower)
    elif (step := _step(reply, cause, policy, has_tools)) is Step.PROCEED:
        failures, next_limit = 0, first_limit
    else:
        failures += 1
        if failures > policy.max_retries and step in _ASKS_AGAIN:
            step = Step.FAIL
        elif step in _ASKS_AGAIN and any("mcp" in kind for kind in reply.server_tools):
            step = Step.FAIL  # The provider has already called a remote tool, and would call it again.
        elif step in _ASKS_AGAIN and cause is Cause.OUTPUT_LIMIT and limit and policy.boost:
            known_ceiling = limits and (limits.ceiling(reply.model) or limits.ceiling(model))
            caps = [cap for cap in (ceiling, known_ceiling, policy.max_limit) if cap]
            next_limit = max(limit, min([math.ceil(limit * policy.boost), *caps]))

    run, refusals = _sort_calls(reply, whole, cause, step, policy, known)
    kept = step in (Step.PROCEED, Step.CONTINUE, Step.END_PARTIAL) and not refusals
    event = GuardEvent(
        action=_ACTIONS[step],
        cause=cause.value if cause else None,
        model=_label(reply.model or model) or "",
        finish_reason=_label(reply.raw_stop),
        native_finish_reason=_label(reply.native_stop),
        limit=limit,
        next_limit=next_limit if step in _ASKS_AGAIN else None,
        output_tokens=reply.output_tokens,
        tokens_discarded=0 if kept else reply.output_tokens or 0,
        calls_released=len(run),
        calls_dropped=len(refusals),
        retries=retries,
    )
    backs_off = step is Step.RETRY and cause is Cause.DROPPED
    return Decision(
        step=step,
        cause=cause,
        run=run,
        refusals=refusals,
        notice=_notice(cause, step, refusals, has_tools),
        explanation=_explanation(reply, cause, failures, len(refusals)),
        limit=next_limit,
        delay=min(policy.backoff * 2**retries, max(LONGEST_BACKOFF, policy.backoff)) if backs_off else 0.0,
        failures=failures,
        first_limit=first_limit,
        ceiling=ceiling,
        event=event,
    )


def _acceptable_limit(reply: Reply, cause: Cause | None, limit: int | None, first_limit: int | None) -> int | None:
    """A lower limit to try, if it was the limit that the server objected to."""
    if not limit or reply.error is None or reply.calls or reply.text:
        return None
    allowed = allowed_limit(reply.error)
    if allowed and allowed < limit:
        return allowed
    objected = cause in (Cause.LIMIT_REJECTED, Cause.WINDOW_FULL) or reply.status in (400, 422)
    return first_limit if objected and cause not in _CUTS and first_limit and first_limit < limit else None


def _step(reply: Reply, cause: Cause | None, policy: Policy, has_tools: bool) -> Step:
    if cause not in _CUTS:
        return _FIXED_STEPS.get(cause, Step.FAIL)
    on_text_cut = _ON_TEXT_CUT[policy.on_text_cut or (policy.on_cut if has_tools else "pass")]
    if reply.calls or cause is Cause.POSSIBLY_CUT:
        return _ON_CUT[policy.on_cut]
    answer = strip_reasoning(reply.text)
    if answer.strip() and not (has_tools and has_tool_markup(answer)):
        return on_text_cut
    # Nothing usable came. Gemini and Ollama drop a cut call without a trace, so with tools this may have been one.
    if has_tools:
        return _ON_CUT[policy.on_cut]
    return Step.RETRY if on_text_cut is Step.CONTINUE else on_text_cut


def _sort_calls(
    reply: Reply, whole: list[bool], cause: Cause | None, step: Step, policy: Policy, tools: Mapping[str, Tool]
) -> tuple[tuple[Call, ...], tuple[Refusal, ...]]:
    if cause is None or step is Step.PROCEED:
        return reply.calls, ()
    if cause not in _SPARES_WHOLE_CALLS:
        return (), tuple(Refusal(call, cause, notices.abandoned_call(call.name)) for call in reply.calls)
    # A stop value that says "malformed" over calls that all parse does not say which one it means.
    suspect_all = cause is Cause.MALFORMED and all(whole)
    run, refusals = [], []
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
        return notices.window_call(name)
    return (notices.cut_call if cause is Cause.OUTPUT_LIMIT else notices.possibly_cut_call)(name, hint)


def _notice(cause: Cause | None, step: Step, refusals: tuple[Refusal, ...], has_tools: bool) -> str | None:
    if step is Step.CONTINUE:
        return notices.cut_text(tools=has_tools)
    if step is not Step.RETRY or cause not in _SPARES_WHOLE_CALLS:
        return None
    if refusals:
        culprits_first = sorted(refusals, key=lambda refusal: refusal.cause is Cause.WITHHELD)
        return "\n".join(dict.fromkeys(refusal.message for refusal in culprits_first))
    if cause is Cause.OUTPUT_LIMIT:
        return notices.cut_reply(tools=has_tools)
    return notices.malformed_call("") if cause is Cause.MALFORMED else notices.possibly_cut_call("", None)


def _explanation(reply: Reply, cause: Cause | None, failures: int, refused: int) -> str | None:
    if cause not in _EXPLANATIONS:
        return None
    text = _EXPLANATIONS[cause]
    if cause in (Cause.UNKNOWN, Cause.FILTERED):
        text += f" (stop value {_label(reply.raw_stop)!r})"
    if failures > 1:
        text += f"; {failures} attempts in a row have failed"
    if refused:
        text += f". {refused} tool call{'s' if refused > 1 else ''} did not run"
    return f"{text}. Detail: {reply.error}" if reply.error else f"{text}."


def _label(value: str | None) -> str | None:
    """A peer's value, made fit for a log line."""
    return _NOT_A_LABEL.sub("?", value[:128]) if value else None
