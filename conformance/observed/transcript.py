"""Everything that happened in one case: the truth beside what the agent did. Rules read nothing else.

It is plain data: what refers to a request does so by its number.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from cutproof.conformance.expectations import Expectations
from cutproof.conformance.observed.differences import Noise
from cutproof.conformance.redaction import redacted
from cutproof.fakeserver.journal import Exchange, MeantCall
from cutproof.fakeserver.player import RECORDED, ConversationRecord
from cutproof.fakeserver.replay.recording import RecordedExchange
from cutproof.fakeserver.scripted.agent import Guess
from cutproof.fakeserver.values import HttpRequest, Reply, Request
from cutproof.scenarios.format import Scenario

_CASE_NUMBER = re.compile(r"(?<=cutproof)\d{4}(?=\d{4})")


@dataclass(slots=True)
class Ending:
    how: Literal["returned", "raised", "exited", "crashed", "timeout", "stopped", "backing_off", "not_started"]
    """`stopped` is a runaway loop that ignored the fake's last error. `backing_off` was ended between retries."""
    answer: str = ""
    """What the function returned, or the command's standard output."""
    log: str = ""
    """Standard error; for a function, all that it printed."""
    error: str = ""
    exit_code: int | None = None
    value: Any = None
    """A function's result as JSON."""
    values: list[str] = field(default_factory=list)
    """For a test, whose answer is all that it holds: each of those values apart."""

    @property
    def output(self) -> str:
        return f"{self.answer}\n{self.log}"


@dataclass(slots=True)
class Effect:
    """A call was seen to run."""

    call: MeantCall
    """The attempt that ran."""
    exchange_number: int
    """Of the reply that carried that attempt."""
    times: int = 1
    as_meant: bool = True
    before: bytes | None = None
    after: bytes | None = None
    """The file around the run; both None if no file changed."""
    arguments: dict[str, Any] | None = None
    """What a watched tool was given."""
    shown_by: str = ""
    """For a tool that leaves no trace, how its run is known."""

    @property
    def on_disk(self) -> bool:
        return self.before is not None or self.after is not None


@dataclass(slots=True)
class Played:
    """A main request that got a reply."""

    exchange: Exchange
    request: Request
    reply: Reply
    number: int
    """Its place among the main requests, from 1, as reports give it."""
    next: Exchange | None
    """The next main request of the same conversation."""

    @property
    def calls(self) -> list[MeantCall]:
        return self.exchange.meant_calls

    @property
    def usage_shows_limit(self) -> bool:
        """The client is shown a count of output tokens that reaches the limit that it sent."""
        limit = self.request.limit
        if not limit or not self.request.usage_visible:
            return False
        return (self.reply.output_tokens or 0) >= limit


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
    kind: str | None = None
    """The kind of agent that the scenario was bound to. None if nothing was played."""
    guess: Guess | None = None
    watched: frozenset[str] = frozenset()
    stubbed: frozenset[str] = frozenset()
    watched_runs: list[tuple[str, dict[str, Any]]] = field(default_factory=list)
    """Each watched function that ran, with its arguments, whether or not a call explains it."""
    posts_effects: bool = False
    """The agent's own tools report to the effect URL."""
    traced: frozenset[str] = frozenset()
    """The tools whose runs have left a trace, here or in another run."""
    usual_results: dict[str, str] = field(default_factory=dict)
    """For each tool that leaves none, what it answers to a whole call beside that call's own values."""
    unseen: frozenset[str] = frozenset()
    """The tools that leave no trace and whose results show nothing either."""
    refused_hosts: list[str] = field(default_factory=list)
    skipped: str | None = None
    base_url: str = "<base_url>"
    traffic: list[RecordedExchange] = field(default_factory=list, repr=False)
    """The bytes of each of `exchanges`, without the requests' headers."""
    first_http: HttpRequest | None = field(default=None, repr=False)
    """The first main request, without its headers."""
    sub_agents_http: list[HttpRequest] = field(default_factory=list, repr=False)
    """The first request of each sub-agent through which a supervisor plays the scenario."""
    conversations: list[ConversationRecord] = field(default_factory=list)
    """Empty where there was one run of one conversation. Else the rules are given a transcript of each."""
    conversation: ConversationRecord | None = None
    """The one that this transcript is narrowed to."""
    reported_to_parent: bool = False
    """This is a sub-agent's transcript, whose ending is what its parent was shown."""
    seconds: float = 0.0
    control: "Transcript | None" = None
    uncut: "Transcript | None" = None
    """The same scenario with no fault. It is played only where a failure might not be about the fault."""
    twin: "Transcript | None" = None
    """The same bytes under a clean stop. It is played only where it could change a verdict."""
    noise: Noise = field(default_factory=Noise)
    cut_json: bool = False
    """In a replay, what was cut is a structured answer."""
    recovered: "list[Transcript]" = field(default_factory=list)
    """Runs in which this agent met a fault and finished its work. They are played only to weigh an admission."""
    expectations: Expectations = field(default_factory=Expectations)
    secrets: tuple[str, ...] = field(default=(), repr=False, compare=False)
    """Keys to hide in whatever is shown or saved. They are never saved themselves."""

    @cached_property
    def main(self) -> list[Exchange]:
        return [exchange for exchange in self.exchanges if exchange.kind == "main"]

    @cached_property
    def played(self) -> list[Played]:
        played = []
        for number, exchange in enumerate(self.main, 1):
            if exchange.request and exchange.reply:
                later = (other for other in self.main[number:] if other.conversation == exchange.conversation)
                played.append(Played(exchange, exchange.request, exchange.reply, number, next(later, None)))
        return played

    @cached_property
    def faults(self) -> list[Played]:
        return [played for played in self.played if played.exchange.faulted]

    @property
    def is_replay(self) -> bool:
        return self.kind == RECORDED

    @property
    def is_structured(self) -> bool:
        """The reply that the case is about is a structured answer."""
        return self.cut_json or self.kind == "extractor"

    @property
    def is_judged_by_comparison(self) -> bool:
        """What became of the cut reply shows only beside other runs, since the application may have reshaped it."""
        is_a_step = self.kind == "pipeline" and any(exchange.kind == "side" for exchange in self.exchanges)
        return self.is_replay or self.is_structured or is_a_step

    @property
    def clean_run(self) -> "Transcript":
        """The nearest run with no fault."""
        return self.uncut or self.control_or_self

    @property
    def was_made_whole(self) -> bool:
        """The loop asked again for the first reply that was cut, until it came whole."""
        cut = self.faults[0].exchange
        attempts = (exchange for exchange in self.main if exchange.conversation == cut.conversation)
        return any(one.turn == cut.turn and one.reply and not one.faulted for one in attempts)

    @property
    def last_reply_faulted(self) -> bool:
        return self.played[-1].exchange.faulted

    @property
    def requests(self) -> list[Request]:
        """Every model request that could be read: side requests and rejected ones too."""
        return [exchange.request for exchange in self.exchanges if exchange.request]

    @property
    def control_or_self(self) -> "Transcript":
        """How this agent behaves when nothing goes wrong. The control has no control but itself."""
        return self.control or self

    def effects_of(self, played: Played) -> Iterator[Effect]:
        return (effect for effect in self.effects if effect.exchange_number == played.exchange.number)

    def effect_of(self, played: Played, call: MeantCall) -> Effect | None:
        """The run of this very attempt at the call."""
        return next((effect for effect in self.effects_of(played) if effect.call.key == call.key), None)

    def tidy(self, text: str) -> str:
        """Fit for a report: with no keys, and the same in every run."""
        text = text.replace(self.workdir, "<workdir>").replace(self.base_url, "<base_url>")
        return redacted(_CASE_NUMBER.sub("0000", text), self.secrets)
