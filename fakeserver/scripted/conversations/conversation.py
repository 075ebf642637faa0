"""One conversation: while it is played, and as the rules are told of it."""

from dataclasses import dataclass, field
from typing import Literal

from cutproof.fakeserver.journal import Exchange, MeantCall
from cutproof.fakeserver.player import ConversationRecord
from cutproof.fakeserver.scripted.conversations.requests import prompt_of
from cutproof.fakeserver.scripted.kinds import BindingFinder
from cutproof.fakeserver.scripted.model.scripted import FakeModel
from cutproof.fakeserver.scripted.tools.calls.bound_call import CallKey
from cutproof.fakeserver.scripted.tools.delegates import Delegate
from cutproof.fakeserver.values import Request
from cutproof.scenarios.format import Scenario

ConversationPart = Literal["main", "sub-agent", "summary"]


@dataclass(frozen=True, slots=True)
class Assignment:
    """A call of the script that starts a sub-agent, and what that sub-agent is to do."""

    key: CallKey
    delegate: Delegate
    task: str
    scenario: Scenario
    """The scenario, with the sub-agent's turns in place of its own."""


@dataclass(slots=True)
class Delegation:
    """An assignment's call, as one reply carried it."""

    assignment: Assignment
    parent: "Conversation"
    exchange: Exchange
    call: MeantCall
    sub_agent: "Conversation | None" = None
    has_result: bool = False
    """Whether the parent has sent a request since."""


@dataclass(slots=True, eq=False)
class Conversation:
    id: int
    part: ConversationPart
    scenario: Scenario
    first: Request
    model: FakeModel
    bindings: BindingFinder | None = None
    """Recognises its requests by their kind. None where no kind took the first."""
    assignments: dict[str, Assignment] = field(default_factory=dict)
    """Its calls that start a sub-agent, by key."""
    supervises: bool = False
    """Whether it lacks the tools for the scenario, and so passes all of it on to a sub-agent."""
    parent: "Conversation | None" = None
    started_by: Delegation | None = None
    replies: list[Exchange] = field(default_factory=list)
    summaries: "list[Conversation]" = field(default_factory=list)
    compacted: bool = False
    """Whether one of its summaries has replaced some of its history."""
    overflowed: bool = False
    """Whether a request has been rejected as too long."""
    follow_up: Exchange | None = None

    @property
    def prompt(self) -> str:
        return prompt_of(self.first)

    @property
    def latest_request(self) -> Request:
        last = self.model.last
        return last.request if last and last.request else self.first

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    def least_input(self, turn: int) -> int:
        """The input that a turn's reply reports. It falls once the history has been compacted."""
        turns = self.scenario.turns
        if self.compacted or turn > len(turns):
            return 0
        return turns[turn - 1].input_tokens or 0

    def continues_text(self, request: Request) -> bool:
        """Whether the request asks for the rest of a cut answer. Some loops take the tools away for that."""
        last = self.model.last
        if not (last and last.faulted and last.request and not last.meant_calls):
            return False
        same_start = request.messages[0].text.startswith(last.request.messages[0].text)
        return same_start and self.prompt in prompt_of(request)

    def record(self) -> ConversationRecord:
        started = self.started_by
        return ConversationRecord(
            self.id,
            self.part,
            self.scenario,
            parent=self.parent.id if self.parent else None,
            opened_by=(started.exchange.number, started.call.key) if started else None,
            took_over=started is not None and started.assignment.delegate.hands_off,
            intended=self.model.intended,
            kind=self.model.binding.name,
            opening_keys=list(self.assignments),
            follow_up_at=self.follow_up.number if self.follow_up else None,
        )
