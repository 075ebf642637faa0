"""What the guard reports about each reply."""

from dataclasses import dataclass
from typing import Literal

Action = Literal["passed", "retried", "ended", "failed", "abandoned", "unjudged"]


@dataclass(frozen=True, slots=True, kw_only=True)
class GuardEvent:
    """An event holds counts and labels only: no keys, no text and no arguments."""

    action: Action
    """`ended`: a partial answer went out, flagged as cut. `abandoned`: the client left. `unjudged`: it was not read."""
    cause: str | None = None
    model: str = ""
    finish_reason: str | None = None
    native_finish_reason: str | None = None
    limit: int | None = None
    next_limit: int | None = None
    output_tokens: int | None = None
    tokens_discarded: int = 0
    calls_released: int = 0
    calls_dropped: int = 0
    retries: int = 0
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
