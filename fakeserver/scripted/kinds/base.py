"""What every kind of agent provides."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar, Self

from cutproof.fakeserver.feedback.phrases import Meaning
from cutproof.fakeserver.scripted.agent import AttachedAgent
from cutproof.fakeserver.scripted.tools.calls.bound_call import BoundCall, CallKey
from cutproof.fakeserver.values import Request
from cutproof.scenarios.format import Call, Scenario, Turn


class Binding(ABC):
    """How a scenario's calls become calls that one agent acts on. It knows nothing of conversations."""

    name: ClassVar[str]
    """The kind, as reports give it."""
    description: ClassVar[str]
    """Completes "The agent is ..."."""
    own_family: ClassVar[str | None] = None
    """The first word of the ids of `own_scenarios`. Filters and pytest must know it before any agent has run."""

    @classmethod
    @abstractmethod
    def recognise(cls, request: Request, scenario: Scenario, agent: AttachedAgent | None) -> Self | None:
        """A binding, if the request comes from this kind of agent and the scenario is meant for it."""

    @abstractmethod
    def bind(self, call: Call, key: CallKey) -> BoundCall:
        """The call as this agent takes it. Raises `CannotCarry`."""

    def bind_once(self, call: Call, key: CallKey) -> BoundCall:
        """The same as `bind`, remembered. A server opens one conversation after another with the same script."""
        known = self._bound_calls.get(key)
        if known is None or known[0] is not call:
            known = self._bound_calls[key] = call, self.bind(call, key)
        return known[1]

    @cached_property
    def _bound_calls(self) -> dict[CallKey, tuple[Call, BoundCall]]:
        return {}

    def finish(self, answer: str) -> BoundCall | None:
        """The call that ends a loop which does not end on text."""
        return None

    def in_parts(self, call: BoundCall, limit: int) -> list[BoundCall]:
        """One `write` as several calls that each fit in `limit` tokens."""
        return [call]

    def turns_of(self, scenario: Scenario) -> list[Turn]:
        """The turns that are played to this kind of agent."""
        return scenario.turns

    def fit_turn(self, turn: Turn) -> Turn:
        """A turn of the scenario as this agent needs it, before its calls are bound. Raises `CannotCarry`."""
        return turn

    def starts_again(self, meaning: Meaning, request: Request) -> bool:
        """Whether the model says its cut text again from the start, although the history holds it."""
        return meaning.asks_restart

    def takes(self, request: Request) -> bool:
        """Whether a later request belongs to the same loop. For most kinds, its tools have shown that already."""
        return True

    def is_too_long(self, call: BoundCall) -> bool:
        """Whether the tool could not take this call, however high the output limit."""
        return False

    def own_scenarios(self) -> list[Scenario]:
        """Cases made for this very agent. It is asked of the control's binding, and gives the same in every run."""
        return []
