"""What the requests of one transport or proxy have in common. Nothing in it is learnt from a request."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from opentelemetry import trace

from cutproof.guard.deciding.limits import Limits
from cutproof.guard.event import GuardEvent
from cutproof.guard.log import warn
from cutproof.guard.policy import Policy
from cutproof.guard.telemetry import report


@dataclass(frozen=True, slots=True)
class Shared:
    policy: Policy
    limits: Limits
    on_event: Callable[[GuardEvent], object] | None
    """The owner's callback, which leaves `Policy.on_event` to the user."""
    warnings: set[str] = field(default_factory=set)
    """Those that have been given. Their words are all the guard's own, so there are few."""

    def report(self, event: GuardEvent, span: trace.Span | None = None) -> None:
        if self.policy.observe:
            event = replace(event, observed=True)
        if self.on_event:
            self.on_event(event)
        report(event, self.policy.on_event, span)

    def note_unjudged(self, route: str, reason: str) -> None:
        """Report a model call that passes unread, and warn of the first of its kind."""
        warning = f"a request to {route} passes through unguarded: {reason}"
        if warning not in self.warnings:
            self.warnings.add(warning)
            warn(warning)
        self.report(GuardEvent(action="unjudged"))
