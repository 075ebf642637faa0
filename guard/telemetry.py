"""One event for each reply, sent to a callback, to `logging` and to OpenTelemetry."""

import logging
from collections.abc import Callable
from dataclasses import asdict
from functools import cache

from opentelemetry import metrics, trace

from cutproof.guard.event import GuardEvent
from cutproof.guard.log import log

_LEVELS = {"retried": logging.WARNING, "ended": logging.WARNING, "failed": logging.ERROR}
"""The actions by which the guard steps in. The others are logged at DEBUG, and leave the user's span alone."""


def report(
    event: GuardEvent, callback: Callable[[GuardEvent], object] | None = None, span: trace.Span | None = None
) -> None:
    """Send an event out. Call it while the span is open; by default that is the current span."""
    level = _LEVELS.get(event.action, logging.DEBUG)
    if log.isEnabledFor(level):
        facts = asdict(event)
        details = " ".join(f"{name}={value}" for name, value in facts.items() if value is not None)
        log.log(level, "would have: %s" if event.observed else "%s", details, extra={"cutproof": facts})
    labels = {"cutproof.action": event.action, "cutproof.cause": event.cause or "none"}
    _counter().add(1, {**labels, "cutproof.observed": True} if event.observed else labels)
    if event.action in _LEVELS:
        _annotate(span or trace.get_current_span(), event)
    if callback:
        try:
            callback(event)
        except Exception as error:
            # A broken observer must not cost the reply.
            log.error("the on_event callback raised %s", type(error).__name__)


def _annotate(span: trace.Span, event: GuardEvent) -> None:
    attributes = {f"cutproof.{name}": value for name, value in asdict(event).items() if value is not None}
    span.add_event("cutproof.reply", attributes)
    span.set_attributes(attributes)
    if event.finish_reason:
        span.set_attribute("gen_ai.response.finish_reasons", [event.finish_reason])


@cache
def _counter() -> metrics.Counter:
    meter = metrics.get_meter("cutproof.guard")
    return meter.create_counter("cutproof.guard.replies", "{reply}", "Replies judged, by action and cause")
