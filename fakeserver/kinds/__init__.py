"""The kinds of agent. A new kind is one module with a `Binding`, listed here."""

from cutproof.fakeserver.agent import AttachedAgent
from cutproof.fakeserver.kinds.base import Binding
from cutproof.fakeserver.kinds.writer import WriterBinding
from cutproof.fakeserver.values import Request
from cutproof.scenarios.format import Scenario

KINDS: tuple[type[Binding], ...] = (WriterBinding,)
"""The first that recognises a request binds it."""
OWN_FAMILIES = tuple(dict.fromkeys(kind.own_family for kind in KINDS if kind.own_family))


class BindingFinder:
    def __init__(self, scenario: Scenario, agent: AttachedAgent | None) -> None:
        self._scenario = scenario
        self._agent = agent
        self._offer: object = None
        self._binding: Binding | None = None

    def find(self, request: Request) -> Binding | None:
        # An agent makes the same offer in every request, and finding its tools' roles costs more than the reply.
        # Whatever a kind's `recognise` reads of a request belongs in this tuple.
        offer = (request.tools, request.tool_choice, request.answer_schema)
        if offer != self._offer:
            recognised = (kind.recognise(request, self._scenario, self._agent) for kind in KINDS)
            self._binding = next(filter(None, recognised), None)
            self._offer = offer
        return self._binding
