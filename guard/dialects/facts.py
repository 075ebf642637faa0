"""What the guard learns from a request."""

from dataclasses import dataclass

from cutproof.guard.jsontext import Json, mapping
from cutproof.guard.tool import Tool


class CannotJudge(Exception):
    """The request has to pass through as it is. The message says why, and holds nothing from the request."""


class NotForAModel(CannotJudge):
    """The request is for another service, whose path only looks like a model's."""

    def __init__(self) -> None:
        super().__init__("its body is not that of a model request")


def has_turns(body: Json) -> bool:
    turns = mapping(body).get("messages")
    return type(turns) is list and all("role" in mapping(turn) for turn in turns)


@dataclass(frozen=True, slots=True, kw_only=True)
class RequestFacts:
    """What the guard needs to know about a request."""

    model: str
    stream: bool
    limit: int | None
    tools: list[Tool] | None
    """Those that the model may call. None where the server may hold tools that the request does not show."""
    choices: int = 1
    repeatable: bool = True
    """The guard understands all of it, and knows that sending it again does nothing twice on the server."""
    spliceable: bool = True
    """A stream of it may go on in another attempt, since no later request will name the id that it began with."""
    background: bool = False
    """It goes on without its client, who needs the reply's id at once to cancel it or to come back to it."""
