"""What the fake saw and sent, with the truth beside it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from cutproof.fakeserver.values import HistoryProblem, Reply, Request


@dataclass(slots=True)
class MeantCall:
    """A call as the model meant it, bound to the agent's own tool."""

    key: str
    """The same in every attempt at this call."""
    role: str
    """`write`, `shell`, `no-args`, `finish`, or `named`."""
    tool: str
    args: dict[str, Any]
    arguments: str
    """The whole text of the arguments."""
    path: str | None = None
    """The file that it writes."""
    content: str = ""
    appends: bool = False
    through_shell: bool = False
    invalid: bool = False
    id: str = ""
    """Its id on the wire; empty if the call was never begun."""
    whole: bool = False
    """All of its arguments arrived."""


@dataclass(slots=True)
class Exchange:
    """One HTTP request and its answer."""

    kind: Literal["main", "side", "other"]
    """`main` plays the scenario, `side` is a title or a summary, `other` is no readable model request."""
    method: str
    path: str
    status: int = 200
    request: Request | None = None
    transport_retry: bool = False
    """The SDK repeated the request by itself."""
    problems: list[HistoryProblem] = field(default_factory=list)
    rejected: str | None = None
    """Why the request got an error: `history`, or the kind of a `Rejection`."""
    error: str = ""
    reply: Reply | None = None
    """As delivered."""
    turn: int | None = None
    meant_calls: list[MeantCall] = field(default_factory=list)
    meant_text: str = ""
    feedback: list[str] = field(default_factory=list)
    """What the request says that is new since the last attempt, when that attempt failed."""
    wasted_tokens: int = 0
