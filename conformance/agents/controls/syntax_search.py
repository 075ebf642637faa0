"""Finds how an agent takes calls in text, by playing the control in one syntax after another."""

import re
from dataclasses import replace
from functools import partial
from itertools import takewhile
from operator import attrgetter

from cutproof.conformance.agents.controls.no_consent import enough_of, missing_consent
from cutproof.conformance.agents.controls.tool_search import ToolSearch, agent_of
from cutproof.conformance.observed.transcript import Transcript
from cutproof.conformance.running.runner import Runner
from cutproof.conformance.wording import quoted
from cutproof.fakeserver.scripted.agent import NO_SYNTAX, AttachedAgent, Guess
from cutproof.fakeserver.scripted.kinds.text_call import TextCallBinding
from cutproof.fakeserver.scripted.textcalls.prompts.prompt import Prompt
from cutproof.fakeserver.scripted.textcalls.syntaxes import BUILT_IN
from cutproof.fakeserver.scripted.textcalls.syntaxes.base import Likelihood, Syntax
from cutproof.fakeserver.scripted.textcalls.syntaxes.template import EXAMPLE
from cutproof.fakeserver.scripted.tools import consent, schemas
from cutproof.fakeserver.scripted.tools.calls.bound_call import CallKey
from cutproof.fakeserver.values import CannotCarry, Request
from cutproof.scenarios.format import Scenario

_PROMPTS_READ = 4
_WRITES = "(write|save|create|edit|store)"
_PATH = "(path|file_?(name|path))"
_MARKER = r"(@@|%%|::|\[\[|<<|!!|===) ?"
_PROMISES_TO_ACT = re.compile(
    r"\bto (write|save|create|edit|call|use|invoke|run) (a|an|the|any) (\w+ )?(file|tool|function|command)\b"
    r"|\b(access to|use|call) (only )?(these|the following) (tools|functions|actions)\b"
    r"|\bavailable (tools|actions)\b|^\W*tools:"
    r"|\b(write|save|create|edit) files?\b[^.\n]{0,30}\b(with|by|using|like|as)\b"
    r"|(?-i:\bPATH\b(?s:.{0,60})\b(CONTENTS?|TEXT|BODY)\b)"
    # A placeholder for a file's name, or a marker that closes a block, is part of a syntax.
    rf"|\b{_WRITES}\b(?s:.{{0,80}})((?-i:\b{_PATH.upper()}\b)|[<{{\[]{_PATH}[>}}\]])"
    rf"|{_MARKER}({_WRITES}|file)\b(?s:.{{0,120}}){_MARKER}(end|/)",
    re.IGNORECASE | re.MULTILINE,
)


def search_syntax(
    runner: Runner, first: Transcript, requests: list[Request], is_extractor: bool
) -> tuple[Transcript | None, list[str]]:
    """The control under the syntax in which a write takes effect, and the tools that need consent first.

    Where the prompt tells of calls and none took effect, that control has failed: as a text pipeline, such an agent
    would pass with none of its calls tested. For an extractor, only what its prompt shows is tried.
    """
    if runner.target.syntax:
        return (None if runner.target.syntax == NO_SYNTAX else first), []
    agent = agent_of(runner, first)
    prompts = [_before_our_replies(request, first) for request in requests[:_PROMPTS_READ]]
    syntaxes = _likeliest_first(prompts, Likelihood.SHOWN if is_extractor else Likelihood.POSSIBLE)
    tried = []
    for syntax in syntaxes:
        guess = Guess(TextCallBinding.name, syntax.name)
        guessed = replace(agent, syntax=syntax.name, guess=guess)
        if not any(_may_write(request, first.scenario, guessed) for request in requests[:_PROMPTS_READ]):
            continue
        control = ToolSearch(runner, partial(runner.play, guess=guess)).controls(first.scenario)[0]
        if any(effect.as_meant for effect in control.effects):
            return control, missing_consent(control, agent)
        tried.append(control)
        if control.ending.how == "timeout":
            break
    for control in tried:
        # A call that ran with other values than were meant still shows the syntax.
        if control.effects:
            return control, []
    shows_calls = syntaxes and syntaxes[0].likelihood >= Likelihood.SHOWN
    if not shows_calls and (is_extractor or not any(_PROMISES_TO_ACT.search(prompt.text) for prompt in prompts)):
        return None, []
    needed = _needs_consent(syntaxes[0], agent)
    if needed or is_extractor:
        return None, needed
    return (tried[0] if tried else first), []


def _likeliest_first(prompts: list[Prompt], least: Likelihood) -> list[Syntax]:
    """The built-in syntaxes that are at least this likely, each with the prompt that shows it best."""
    likelihood = attrgetter("likelihood")
    syntaxes = [max(map(syntax, prompts), key=likelihood) for syntax in BUILT_IN.values()]
    return sorted([one for one in syntaxes if one.likelihood >= least], key=likelihood, reverse=True)


def _may_write(request: Request, control: Scenario, agent: AttachedAgent) -> bool:
    binding = TextCallBinding.recognise(request, control, agent)
    try:
        return bool(binding and binding.bind(control.calls()[0], CallKey(1, 1)))
    except CannotCarry:
        return False


def _needs_consent(syntax: Syntax, agent: AttachedAgent) -> list[str]:
    """The tools that the prompt describes, if none may be called. Where calls name no tool, only `*` allows them."""
    described = [tool for tool in syntax.tools if tool in syntax.prompt.tools and schemas.parameters(tool.schema)]
    if consent.EVERY_TOOL in agent.may_call or consent.open_tools(described, agent):
        return []
    return [tool.name for tool in enough_of(described)] or [consent.EVERY_TOOL]


def _before_our_replies(request: Request, first: Transcript) -> Prompt:
    """The request up to the fake's first reply. A validator's complaint about that may look like a call."""
    replies = {exchange.meant_text for exchange in first.exchanges}
    earlier = takewhile(lambda message: message.role != "assistant" or message.text not in replies, request.messages)
    return Prompt("\n\n".join(message.text for message in earlier))


def no_syntax(control: Transcript) -> str | None:
    """The cause and the next step, if no call that was written in the text took effect."""
    if control.kind != TextCallBinding.name or not control.played or control.effects or control.faults:
        return None
    if control.guess:
        failure = "No syntax was found: the agent's prompt tells of calls, but none took effect in any built-in syntax."
    else:
        failure = "The agent did not act on a call in the syntax that is set."
    lines = [
        failure,
        f"  sent: {quoted(control.tidy(control.played[0].reply.written), 400)}",
        "Under [tool.cutproof] in pyproject.toml, or in a recipe, either",
        f"- give one call as a template, such as syntax = {EXAMPLE}; or",
        f'- set syntax = "{NO_SYNTAX}" if the agent takes no calls, to check it as a text pipeline.',
        "An agent that waits for approval, or may not write under .cutproof/, looks the same.",
    ]
    return "\n".join(lines)
