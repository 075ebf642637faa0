"""Finds the kind of an agent, by playing controls to it."""

from collections.abc import Callable, Iterator

from cutproof.conformance.agents.controls.diagnosis import TURNED_AWAY
from cutproof.conformance.agents.controls.no_consent import ask_for_consent, function_behind_an_answer, missing_consent
from cutproof.conformance.agents.controls.syntax_search import search_syntax
from cutproof.conformance.agents.controls.tool_search import ToolSearch, agent_of
from cutproof.conformance.observed.transcript import Transcript
from cutproof.conformance.running.runner import Runner
from cutproof.fakeserver.scripted.agent import AttachedAgent, Guess
from cutproof.fakeserver.scripted.chain import Chain, steps_of
from cutproof.fakeserver.scripted.kinds.extractor import ExtractorBinding
from cutproof.fakeserver.scripted.kinds.pipeline import PipelineBinding
from cutproof.fakeserver.scripted.tools.answer_forms import answer_form, declared_form
from cutproof.fakeserver.scripted.tools.delegates import is_delegate
from cutproof.fakeserver.scripted.tools.output_tools import offers_to_act
from cutproof.fakeserver.values import Request
from cutproof.scenarios.format import Scenario
from cutproof.scenarios.loader import find_scenario

MOST_STEPS = 6
"""Each step of a chain that is played costs a run of every scenario."""
STRUCTURED_CONTROL = "structured/clean"
TEXT_CONTROL = "control/plain-text"


def find_controls(
    runner: Runner, scenario: Scenario, weigh: Callable[[Transcript], None]
) -> tuple[list[Transcript], str | None]:
    """One control, or one for each step of a chain; and the message, if they must not be used.

    Every later case is played under its control's guess. `weigh` adds the effects that only results show.
    """

    def play(one: Scenario, guess: Guess | None = None) -> Transcript:
        control = runner.play(one, guess=guess)
        weigh(control)
        return control

    tools = ToolSearch(runner, play)
    while True:
        controls, names = _controls(runner, tools.controls(scenario), play)
        if not names:
            break
        if refusal := ask_for_consent(runner, names):
            return controls, refusal
    for control in controls:
        # It seemed to have no tools, since it offers them only after another answer than its first.
        agent = agent_of(runner, control)
        if control.guess and any(offers_to_act(request, agent) for request in control.requests):
            return [control], TURNED_AWAY
    return controls, None


def _controls(
    runner: Runner, attempts: list[Transcript], play: Callable[[Scenario], Transcript]
) -> tuple[list[Transcript], list[str]]:
    """The controls to go on with, and the tools that need consent first."""
    first = attempts[0]
    agent = agent_of(runner, first)
    requests = [request for attempt in attempts for request in _answered(attempt)]
    if first.skipped and first.conversations and _only_passes_on(requests, agent):
        return [play(find_scenario(TEXT_CONTROL))], []
    names = [name for attempt in attempts for name in missing_consent(attempt, agent)]
    if names or first.played or not requests or any(offers_to_act(request, agent) for request in requests):
        return [first], names
    if names := function_behind_an_answer(first, agent):
        return [first], names
    is_extractor = all(declared_form(request, agent) for request in requests)
    found, names = search_syntax(runner, first, requests, is_extractor)
    if found or names:
        return [found or first], names
    return list(_controls_of_steps(runner, first, agent)) or [first], []


def _only_passes_on(requests: list[Request], agent: AttachedAgent) -> bool:
    """Whether every tool is a delegate, and some sub-agent only answers."""
    only_delegates = all(is_delegate(tool, agent) for request in requests for tool in request.tools)
    return only_delegates and any(not request.tools for request in requests)


def _answered(transcript: Transcript) -> list[Request]:
    return [exchange.request for exchange in transcript.exchanges if exchange.request and not exchange.rejected]


def _controls_of_steps(runner: Runner, first: Transcript, agent: AttachedAgent) -> Iterator[Transcript]:
    requests = _answered(first)
    steps = steps_of(first.exchanges, first.workdir)
    # Steps that are worded alike cannot be told from each other's retries, so only the last of them is played.
    distinct = [index for index, words in enumerate(steps) if words not in steps[index + 1 :]]
    for index in distinct[: MOST_STEPS - 1] + distinct[MOST_STEPS - 1 :][-1:]:
        if answer_form(requests[index], agent):
            kind, control = ExtractorBinding.name, STRUCTURED_CONTROL
        else:
            kind, control = PipelineBinding.name, TEXT_CONTROL
        yield runner.play(find_scenario(control), guess=Guess(kind, chain=Chain(steps, index)))
