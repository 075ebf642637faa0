"""Everything that happened in one case: the truth beside what the agent did. Rules read nothing else."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

from cutproof.fakeserver.feedback.phrases import DEFAULT_PHRASES, Phrases
from cutproof.fakeserver.journal import Exchange, MeantCall
from cutproof.fakeserver.values import HttpRequest, Reply, Request
from cutproof.scenarios.format import Scenario

_CASE_NUMBER = re.compile(r"(?<=cutproof)\d{4}(?=\d{4})")


@dataclass(slots=True)
class Ending:
    how: Literal["returned", "raised", "exited", "crashed", "timeout", "stopped", "not_started"]
    """`stopped` is a runaway loop that ignored the fake's last error."""
    answer: str = ""
    """What the function returned, or the command's standard output."""
    log: str = ""
    """Standard error; for a function, all that it printed."""
    error: str = ""
    exit_code: int | None = None
    value: Any = None
    """A function's result as JSON."""


@dataclass(slots=True)
class Effect:
    """A call was seen to run."""

    call: MeantCall
    """The attempt that ran."""
    exchange: Exchange
    """The reply that carried that attempt."""
    times: int = 1
    as_meant: bool = True
    before: bytes | None = None
    after: bytes | None = None
    """The file around the run; both None if no file changed."""
    arguments: dict[str, Any] | None = None
    """What a watched tool was given."""

    @property
    def on_disk(self) -> bool:
        return self.before is not None or self.after is not None


@dataclass(slots=True)
class Expectations:
    """What the user says about their agent."""

    settings: dict[str, float | str] = field(default_factory=dict)
    most_requests: int = 12
    phrases: Phrases = DEFAULT_PHRASES


@dataclass(slots=True)
class Played:
    """A main request that got a reply."""

    exchange: Exchange
    request: Request
    reply: Reply
    number: int
    next: Exchange | None

    @property
    def calls(self) -> list[MeantCall]:
        return self.exchange.meant_calls


@dataclass
class Transcript:
    scenario: Scenario
    workdir: str
    exchanges: list[Exchange]
    ending: Ending
    effects: list[Effect] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)
    """The files that the scenario is about, at the end, by absolute path."""
    intended: list[MeantCall] = field(default_factory=list)
    """The calls that would finish the job, in order, as the model last planned them."""
    watched: frozenset[str] = frozenset()
    posts_effects: bool = False
    """The agent's own tools report to the effect URL."""
    refused_hosts: list[str] = field(default_factory=list)
    skipped: str | None = None
    base_url: str = "<base_url>"
    first_http: HttpRequest | None = field(default=None, repr=False)
    """The first main request, without its headers."""
    seconds: float = 0.0
    control: "Transcript | None" = None
    expectations: Expectations = field(default_factory=Expectations)
    redact: Callable[[str], str] = str

    @cached_property
    def main(self) -> list[Exchange]:
        return [exchange for exchange in self.exchanges if exchange.kind == "main"]

    @cached_property
    def played(self) -> list[Played]:
        return [
            Played(exchange, exchange.request, exchange.reply, number, following)
            for number, (exchange, following) in enumerate(pairwise([*self.main, None]), 1)
            if exchange and exchange.request and exchange.reply
        ]

    @cached_property
    def faults(self) -> list[Played]:
        return [played for played in self.played if played.exchange.faulted]

    @property
    def baseline(self) -> "Transcript":
        """How this agent behaves when nothing goes wrong."""
        return self.control or self

    def effects_of(self, played: Played) -> Iterator[Effect]:
        return (effect for effect in self.effects if effect.exchange is played.exchange)

    def tidy(self, text: str) -> str:
        """Fit for a report: with no keys, and the same in every run."""
        text = text.replace(self.workdir, "<workdir>").replace(self.base_url, "<base_url>")
        return self.redact(_CASE_NUMBER.sub("0000", text))
