"""Finds the kind of an agent, by playing controls to it."""

from collections.abc import Callable

from cutproof.conformance.agents.controls.diagnosis import TURNED_AWAY
from cutproof.conformance.agents.controls.no_consent import ask_for_consent, function_behind_an_answer, missing_consent
from cutproof.conformance.agents.controls.syntax_search import search_syntax
from cutproof.conformance.agents.controls.tool_search import ToolSearch, agent_of
from cutproof.conformance.observed.transcript import Transcript
from cutproof.conformance.running.runner import Runner
from cutproof.fakeserver.scripted.agent import AttachedAgent, Guess
from cutproof.fakeserver.scripted.kinds.extractor import ExtractorBinding
from cutproof.fakeserver.scripted.kinds.pipeline import PipelineBinding
from cutproof.fakeserver.scripted.tools.answer_forms import AnswerForm, answer_form, declared_form
from cutproof.fakeserver.scripted.tools.delegates import is_delegate
from cutproof.fakeserver.scripted.tools.output_tools import offers_to_act
from cutproof.fakeserver.values import Request
from cutproof.scenarios.format import Scenario
from cutproof.scenarios.loader import find_scenario

STRUCTURED_CONTROL = "structured/clean"
TEXT_CONTROL = "control/plain-text"


def find_control(
    runner: Runner, scenario: Scenario, weigh: Callable[[Transcript], None]
) -> tuple[Transcript, str | None]:
    """The control, and the message if no case may follow it. Every later case is played under the control's guess.

    `weigh` adds the effects that only results show.
    """

    def play(one: Scenario) -> Transcript:
        control = runner.play(one)
        weigh(control)
        return control

    tools = ToolSearch(runner, play)
    while True:
        control, names = _control(runner, tools.controls(scenario))
        if not names:
            break
        refusal = ask_for_consent(runner, names)
        if refusal:
            return control, refusal
    # An agent may offer its tools only after some answers, and so seem at first to have none.
    agent = agent_of(runner, control)
    has_hidden_tools = control.guess and any(offers_to_act(request, agent) for request in control.requests)
    return control, TURNED_AWAY if has_hidden_tools else None


def _control(runner: Runner, controls: list[Transcript]) -> tuple[Transcript, list[str]]:
    """The control to go on with, and the tools that need consent first."""
    first = controls[0]
    agent = agent_of(runner, first)
    requests = []
    for control in controls:
        requests += [one.request for one in control.exchanges if one.request and not one.rejected]
    if first.skipped and first.conversations and _only_passes_on(requests, agent):
        return runner.play(find_scenario(TEXT_CONTROL)), []
    names = []
    for control in controls:
        names += missing_consent(control, agent)
    if names or first.played or not requests or any(offers_to_act(request, agent) for request in requests):
        return first, names
    names = function_behind_an_answer(first, agent)
    if names:
        return first, names
    is_extractor = all(declared_form(request, agent) for request in requests)
    found, names = search_syntax(runner, first, requests, is_extractor)
    if found or names:
        return found or first, names
    guess = _guess_at_steps([answer_form(request, agent) for request in requests])
    clean = STRUCTURED_CONTROL if guess.kind == ExtractorBinding.name else TEXT_CONTROL
    return runner.play(find_scenario(clean), guess=guess), []


def _guess_at_steps(forms: list[AnswerForm | None]) -> Guess:
    """The guess that plays the last step of an agent with no tools. The control's replay cuts the others."""
    structured = [form for form in forms if form]
    in_prose = [repr(form) for form in forms if not form]
    extractor = Guess(ExtractorBinding.name, other_steps=(*map(repr, structured[:-1]), *in_prose))
    if forms[-1]:
        return extractor
    earlier = tuple(map(repr, forms[:-1]))
    return Guess(PipelineBinding.name, other_steps=earlier, for_structured=extractor if structured else None)


def _only_passes_on(requests: list[Request], agent: AttachedAgent) -> bool:
    """Whether every tool is a delegate, and some sub-agent only answers."""
    for request in requests:
        if not all(is_delegate(tool, agent) for tool in request.tools):
            return False
    return any(not request.tools for request in requests)
