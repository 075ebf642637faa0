"""Finds the kind of an agent, by playing controls to it."""

from collections.abc import Iterator
from dataclasses import replace

from cutproof.conformance.agents.controls.no_consent import acts_on_its_answer
from cutproof.conformance.agents.controls.syntax_search import search_syntax
from cutproof.conformance.observed.transcript import Transcript
from cutproof.conformance.running.runner import Runner
from cutproof.fakeserver.scripted.agent import AttachedAgent, Guess
from cutproof.fakeserver.scripted.chain import Chain, steps_of
from cutproof.fakeserver.scripted.kinds.extractor import ExtractorBinding
from cutproof.fakeserver.scripted.kinds.pipeline import PipelineBinding
from cutproof.fakeserver.scripted.tools.answer_forms import answer_form, declared_form
from cutproof.fakeserver.scripted.tools.delegates import find_delegate
from cutproof.fakeserver.scripted.tools.output_tools import offers_to_act
from cutproof.fakeserver.values import Request
from cutproof.scenarios.format import Scenario
from cutproof.scenarios.loader import find_scenario

MOST_STEPS = 6
"""Each step of a chain that is played costs a run of every scenario."""
STRUCTURED_CONTROL = "structured/clean"
TEXT_CONTROL = "control/plain-text"


def find_controls(runner: Runner, control: Scenario) -> list[Transcript]:
    """One control, or one for each step of a chain. Every later case is played under its control's guess.

    An agent that shows its kind by its tools costs one case, whatever else it asks of a model on the side.
    """
    first = runner.play(control)
    agent = runner.target.attached(first.workdir, set(first.watched), stubbed=set(first.stubbed))
    requests = _answered(first)
    if first.skipped and first.conversations and _only_passes_on(requests, agent):
        return [runner.play(find_scenario(TEXT_CONTROL))]
    if first.played or not requests:
        return [first]
    if cause := acts_on_its_answer(first, agent):
        return [replace(first, skipped=cause)]
    if any(offers_to_act(request, agent) for request in requests):
        return [first]
    is_extractor = all(declared_form(request, agent) for request in requests)
    if found := search_syntax(runner, first, requests, is_extractor):
        return [found]
    controls = []
    for step in _controls_of_steps(runner, first, agent):
        # Bland values may have been turned away before they reached any code.
        if cause := acts_on_its_answer(step, agent):
            return [replace(first, skipped=cause)]
        controls.append(step)
    return controls or [first]


def _only_passes_on(requests: list[Request], agent: AttachedAgent) -> bool:
    """A supervisor's sub-agent only answers, and nobody has a tool that waits for consent."""
    tools = [tool for request in requests for tool in request.tools]
    only_delegates = all(find_delegate([tool], None) or find_delegate([tool], agent) for tool in tools)
    return only_delegates and any(not request.tools for request in requests)


def _answered(transcript: Transcript) -> list[Request]:
    return [exchange.request for exchange in transcript.exchanges if exchange.request and not exchange.rejected]


def _controls_of_steps(runner: Runner, first: Transcript, agent: AttachedAgent) -> Iterator[Transcript]:
    survey = first
    if any(answer_form(request, agent) for request in _answered(first)):
        # A bland answer may not have passed the agent's checks, and so have hidden steps or brought retries.
        survey = runner.play(first.scenario, guess=Guess(ExtractorBinding.name, chain=Chain()))
    requests = _answered(survey)
    steps = steps_of(survey.exchanges, survey.workdir)
    # Steps that are worded alike cannot be told from each other's retries, so only the last of them is played.
    distinct = [index for index, words in enumerate(steps) if words not in steps[index + 1 :]]
    for index in distinct[: MOST_STEPS - 1] + distinct[MOST_STEPS - 1 :][-1:]:
        if answer_form(requests[index], agent):
            kind, control = ExtractorBinding.name, STRUCTURED_CONTROL
        else:
            kind, control = PipelineBinding.name, TEXT_CONTROL
        yield runner.play(find_scenario(control), guess=Guess(kind, chain=Chain(steps, index)))
