"""Finds how an agent takes calls in text, by playing the control in one syntax after another."""

import re

from cutproof.conformance.agents.controls.no_consent import consent_advice, offered_tools
from cutproof.conformance.observed.transcript import Transcript
from cutproof.conformance.observed.wording import quoted
from cutproof.conformance.running.runner import Runner
from cutproof.fakeserver.scripted.agent import NO_SYNTAX, Guess
from cutproof.fakeserver.scripted.kinds.text_call import TextCallBinding
from cutproof.fakeserver.scripted.model.side_replies import SIDE_ANSWER
from cutproof.fakeserver.scripted.textcalls.prompts.prompt import Prompt
from cutproof.fakeserver.scripted.textcalls.syntaxes import BUILT_IN
from cutproof.fakeserver.scripted.textcalls.syntaxes.base import Likelihood
from cutproof.fakeserver.scripted.textcalls.syntaxes.template import EXAMPLE
from cutproof.fakeserver.scripted.tools import roles, schemas
from cutproof.fakeserver.values import Request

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


def search_syntax(runner: Runner, first: Transcript, requests: list[Request], is_extractor: bool) -> Transcript | None:
    """The control under the syntax in which a write takes effect.

    If there is none although the prompt tells of calls, it is the control under the likeliest, which then fails:
    as a text pipeline, such an agent would pass with none of its calls tested.
    Where it `is_extractor` by its requests, only what its prompt shows is tried.
    """
    if runner.target.syntax:
        return None if runner.target.syntax == NO_SYNTAX else first
    prompts = [_without_reasks(request) for request in requests[:_PROMPTS_READ]]
    likelihoods = {name: max(syntax(prompt).likelihood for prompt in prompts) for name, syntax in BUILT_IN.items()}
    least = Likelihood.SHOWN if is_extractor else Likelihood.POSSIBLE
    names = sorted((name for name in BUILT_IN if likelihoods[name] >= least), key=lambda name: -likelihoods[name])
    tried = []
    for name in names:
        control = runner.play(first.scenario, guess=Guess(TextCallBinding.name, name))
        if any(effect.as_meant for effect in control.effects):
            return control
        tried.append(control)
        if control.ending.how == "timeout":
            break
    garbled = next((control for control in tried if control.effects), None)
    if garbled or is_extractor:
        return garbled
    tells_of_calls = likelihoods[names[0]] >= Likelihood.SHOWN or any(_PROMISES_TO_ACT.search(p.text) for p in prompts)
    return tried[0] if tells_of_calls else None


def _without_reasks(request: Request) -> Prompt:
    """A validator's complaint about the fake's bland answer may be JSON that looks like a call."""
    said = [message.text for message in request.messages]
    replies = [n for n, message in enumerate(request.messages) if message.role == "assistant"]
    first_bland = next((n for n in replies if said[n] in (SIDE_ANSWER, "{}")), len(said))
    return Prompt("\n\n".join(said[:first_bland]))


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
    tools = [tool for tool in offered_tools(control) if schemas.parameters(tool.schema)]
    if tools and not roles.find_writer(tools) and (consent := consent_advice(control)):
        # It is the likelier cause, since the only call that could be tried was of a tool that the agent lacks.
        lines = [consent, "If consent is not what is missing:", *lines]
    return "\n".join(lines)
