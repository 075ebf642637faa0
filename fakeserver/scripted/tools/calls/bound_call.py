"""A scenario's call as a call of the agent's own tool, with the place where each value lands."""

from dataclasses import dataclass, field, replace
from typing import Any

from cutproof.fakeserver.journal import MeantCall
from cutproof.fakeserver.scripted.tools.leaves import Steps
from cutproof.fakeserver.values import Tool
from cutproof.scenarios.format import Call
from cutproof.scenarios.jsontext import compact_json


@dataclass(frozen=True, slots=True)
class Span:
    """Where one of the scenario's arguments lies in the text that is sent."""

    before: int
    start: int
    value: str
    escaped: bool

    def after(self, characters: int) -> int:
        kept = self.value[:characters]
        return self.start + (len(compact_json(kept)) - 2 if self.escaped else len(kept))

    @property
    def end(self) -> int:
        return self.after(len(self.value))


@dataclass(slots=True)
class BoundCall:
    meant: MeantCall
    written: Call
    tool: Tool
    spans: dict[str, Span] = field(default_factory=dict)
    """By the scenario's keys."""
    protected: tuple[int, int] = (0, 0)
    """The path. Half of it would name another file, perhaps outside the work folder."""


def spans_of(args: dict[str, Any]) -> dict[str, Span]:
    spans: dict[str, Span] = {}
    position = 1
    for key, value in args.items():
        start = position + len(compact_json(key)) + 1 + bool(spans)
        text = compact_json(value)
        spans[key] = (
            Span(position, start + 1, value, True) if isinstance(value, str) else Span(position, start, text, False)
        )
        position = start + len(text)
    return spans


def span_at(args: dict[str, Any], steps: Steps) -> Span:
    """Of a value at any depth."""
    holder: Any = args
    span = Span(0, 0, compact_json(args), False)
    for step in steps:
        if isinstance(step, str):
            inner = spans_of(holder)[step]
        else:
            is_text = isinstance(holder[step], str)
            before = len(compact_json(holder[:step])) - 1
            value = holder[step] if is_text else compact_json(holder[step])
            inner = Span(before, before + bool(step) + is_text, value, is_text)
        span = replace(inner, before=span.start + inner.before, start=span.start + inner.start)
        holder = holder[step]
    return span
