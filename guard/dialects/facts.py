"""What the guard learns from a request."""

from dataclasses import dataclass

from cutproof.guard.jsontext import Json, mapping
from cutproof.guard.tool import Tool


class CannotJudge(Exception):
    """The request has to pass through as it is. The message says why, and holds nothing from the request."""


class NotForAModel(CannotJudge):
    """Another service has a path like a model's. Sending its request twice could do anything twice."""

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
    """Sending it again does not add its input to server-side state a second time."""
