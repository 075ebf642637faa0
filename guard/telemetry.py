"""One event for each reply, sent to a callback, to `logging` and to OpenTelemetry."""

import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cache
from typing import Literal

from opentelemetry import metrics, trace

log = logging.getLogger("cutproof.guard")
log.addHandler(logging.NullHandler())

Action = Literal["passed", "retried", "ended", "failed", "abandoned"]
_LEVELS = {
    "passed": logging.DEBUG,
    "abandoned": logging.DEBUG,
    "retried": logging.WARNING,
    "ended": logging.WARNING,
    "failed": logging.ERROR,
}


@dataclass(frozen=True, slots=True, kw_only=True)
class GuardEvent:
    """Counts and labels only: no keys, no text and no arguments."""

    action: Action
    """`ended` means that a partial answer was given out, flagged as cut, and `abandoned` that the client left."""
    cause: str | None
    model: str
    finish_reason: str | None
    native_finish_reason: str | None
    limit: int | None
    next_limit: int | None
    output_tokens: int | None
    tokens_discarded: int
    calls_released: int
    calls_dropped: int
    retries: int
    """How many retries in a row led to this reply."""
    input_tokens: int | None = None
    """The two kinds of cached tokens included."""
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    request_id: str | None = None
    """At the wire: random, and shared by the attempts of one client request."""
    attempt: int | None = None
    """At the wire: which of them this is, from 1."""
    observed: bool = False
    """The reply passed as it was, and the event says what the guard would have done."""


def report(
    event: GuardEvent, callback: Callable[[GuardEvent], object] | None = None, span: trace.Span | None = None
) -> None:
    """Send an event out. Call it while the span is open; by default that is the current span."""
    if log.isEnabledFor(level := _LEVELS[event.action]):
        facts = asdict(event)
        details = " ".join(f"{name}={value}" for name, value in facts.items() if value is not None)
        log.log(level, "would have: %s" if event.observed else "%s", details, extra={"cutproof": facts})
    labels = {"cutproof.action": event.action, "cutproof.cause": event.cause or "none"}
    _counter().add(1, {**labels, "cutproof.observed": True} if event.observed else labels)
    span = span or trace.get_current_span()
    if span.is_recording():
        _annotate(span, event)
    if callback:
        try:
            callback(event)
        except Exception as error:
            # A broken observer must not cost the reply.
            log.error("the on_event callback raised %s", type(error).__name__)


def _annotate(span: trace.Span, event: GuardEvent) -> None:
    attributes = {f"cutproof.{name}": value for name, value in asdict(event).items() if value is not None}
    span.add_event("cutproof.reply", attributes)
    if event.finish_reason:
        span.set_attribute("gen_ai.response.finish_reasons", [event.finish_reason])
    # The clean reply that ends a run of retries must not paint over the cut on the same span.
    recovered = event.retries and not event.cause
    span.set_attributes({"cutproof.retries": event.retries} if recovered else attributes)


@cache
def _counter() -> metrics.Counter:
    meter = metrics.get_meter("cutproof.guard")
    return meter.create_counter("cutproof.guard.replies", "{reply}", "Replies judged, by action and cause")
