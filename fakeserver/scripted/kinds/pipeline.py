"""The agent that offers no tools, and hands on the model's text."""

from typing import Self

from cutproof.fakeserver.scripted.agent import AttachedAgent
from cutproof.fakeserver.scripted.kinds.base import Binding
from cutproof.fakeserver.scripted.kinds.callless import turn_that_needs_no_call
from cutproof.fakeserver.scripted.tools.calls.bound_call import BoundCall, CallKey
from cutproof.fakeserver.values import CannotCarry, Request
from cutproof.scenarios.format import Call, Scenario, Turn

_ANSWER = "The beans go in during May, beside the café wall."


class PipelineBinding(Binding):
    name = "pipeline"
    description = "a text pipeline: it has no tools, so no call was tested (set `syntax` if it acts on calls in text)"

    @classmethod
    def recognise(cls, request: Request, scenario: Scenario, agent: AttachedAgent | None) -> Self | None:
        # The titles and summaries of any agent look the same, so a request alone never shows this kind.
        return cls() if agent and agent.guess and not request.tools else None

    def turns_of(self, scenario: Scenario) -> list[Turn]:
        turn = turn_that_needs_no_call(scenario)
        return [turn.model_copy(update={"calls": [], "text": _ANSWER})] if turn else scenario.turns

    def bind(self, call: Call, key: CallKey) -> BoundCall:
        raise CannotCarry("a text pipeline takes no calls and no structured answer")
