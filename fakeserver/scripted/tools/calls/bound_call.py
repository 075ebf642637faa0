"""A scenario's call as a call of the agent's own tool, with the place where each value lands."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cutproof.fakeserver.journal import MeantCall
from cutproof.fakeserver.values import Tool
from cutproof.scenarios.format import Call
from cutproof.scenarios.jsontext import Member, Steps, compact_json, walk


class CallKey(NamedTuple):
    """Where a call stands in the script. As text, it names the call wherever that is observed."""

    turn: int
    number: int
    prefix: str = ""
    """It tells one sub-agent's turns from another's."""
    part: int | None = None
    """Its place among the smaller calls that stand for a large one."""

    def __str__(self) -> str:
        whole = f"{self.prefix}{self.turn}.{self.number}"
        return whole if self.part is None else f"{whole}.{self.part}"


FINISH_KEY = CallKey(0, 0)
"""The key of the call that ends the run, which stands in no turn."""


@dataclass(frozen=True, slots=True)
class Span:
    """Where one value lies in the text that is sent."""

    before: int
    """Where the text stops if it is cut before the value's key."""
    start: int
    value: str
    escaped: bool

    def after(self, characters: int) -> int:
        """Where the text stops once so many characters of the value have been sent."""
        kept = self.value[:characters]
        return self.start + (len(compact_json(kept)) - 2 if self.escaped else len(kept))

    @property
    def end(self) -> int:
        return self.after(len(self.value))


@dataclass(slots=True)
class BoundCall:
    key: CallKey
    meant: MeantCall
    written: Call
    tool: Tool
    spans: dict[str, Span] = field(default_factory=dict)
    """The span of each argument, by the scenario's name for it."""
    protected: tuple[int, int] = (0, 0)
    """The path, which is never cut. Half of it would name another file, perhaps outside the work folder."""

    def protect(self, first: Span, last: Span) -> None:
        """Keep cuts out of these strings, their quotes and all that lies between them."""
        self.protected = first.start - 1, last.end + 1


def spans_of(args: dict[str, Any]) -> dict[str, Span]:
    """The span of each argument in the compact JSON of them all."""
    return {str(member.steps[0]): _span(member) for member in walk(args, deepest=1) if member.steps}


def span_at(args: dict[str, Any], steps: Steps) -> Span:
    """The span of a value at any depth."""
    return next(_span(member) for member in walk(args) if member.steps == steps)


def _span(member: Member) -> Span:
    if isinstance(member.value, str):
        return Span(member.before, member.start + 1, member.value, escaped=True)
    return Span(member.before, member.start, compact_json(member.value), escaped=False)
