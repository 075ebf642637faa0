"""The kinds of agent. A new kind is one module with a `Binding`, listed here."""

from cutproof.fakeserver.scripted.agent import AttachedAgent
from cutproof.fakeserver.scripted.kinds.base import Binding
from cutproof.fakeserver.scripted.kinds.domain import DomainBinding
from cutproof.fakeserver.scripted.kinds.extractor import ExtractorBinding
from cutproof.fakeserver.scripted.kinds.pipeline import PipelineBinding
from cutproof.fakeserver.scripted.kinds.text_call import TextCallBinding
from cutproof.fakeserver.scripted.kinds.writer import WriterBinding
from cutproof.fakeserver.scripted.tools.output_tools import acting_tools
from cutproof.fakeserver.values import Request
from cutproof.scenarios.format import Scenario

KINDS: tuple[type[Binding], ...] = (TextCallBinding, ExtractorBinding, DomainBinding, WriterBinding, PipelineBinding)
"""The first that recognises a request binds it."""
OWN_FAMILIES = tuple(dict.fromkeys(kind.own_family for kind in KINDS if kind.own_family))


class BindingFinder:
    def __init__(self, scenario: Scenario, agent: AttachedAgent | None) -> None:
        self._scenario = scenario
        self._agent = agent
        guess = agent.guess if agent else None
        self._kinds = [kind for kind in KINDS if not guess or kind.name == guess.kind]
        self._offer: object = None
        self._binding: Binding | None = None

    def find(self, request: Request) -> Binding | None:
        if TextCallBinding.is_chosen_for(self._agent):
            # Its offer is in its prompt, which grows with every request.
            self._binding = self._binding or TextCallBinding.recognise(request, self._scenario, self._agent)
            return self._binding if self._binding and self._binding.takes(request) else None
        # An agent makes the same offer in every request, and finding its tools' roles costs more than the reply.
        # Whatever a kind's `recognise` reads of a request belongs in this tuple.
        offer = (request.tools, request.tool_choice, request.answer_schema)
        if offer != self._offer:
            self._binding = self._recognise(request)
            self._offer = offer
        return self._binding

    def _recognise(self, request: Request) -> Binding | None:
        agent = self._agent
        # A class with a `path` and a `content` is no writer, and a router's choice is no main loop.
        if agent and agent.is_a_loop and not agent.guess and request.tools and not acting_tools(request, agent):
            return None
        return next(filter(None, (kind.recognise(request, self._scenario, agent) for kind in self._kinds)), None)
