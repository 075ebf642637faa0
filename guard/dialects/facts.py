"""What the guard learns from a request."""

from dataclasses import dataclass

from cutproof.guard.deciding.tool import Tool


class CannotJudge(Exception):
    """The request has to pass through as it is. The message says why, and holds nothing from the request."""


@dataclass(frozen=True, slots=True, kw_only=True)
class RequestFacts:
    """What the guard needs to know about a request."""

    model: str
    stream: bool
    limit: int | None
    tools: list[Tool] | None
    """None where the server may hold tools that the request does not show."""
    repeatable: bool = True
    """Sending it again does not add its input to server-side state a second time."""
