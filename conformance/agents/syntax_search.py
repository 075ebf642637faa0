"""Finds how an agent takes calls in text, by playing the control in one syntax after another."""

import re

from cutproof.conformance.running.runner import Runner
from cutproof.conformance.transcript import Transcript
from cutproof.fakeserver.agent import Guess
from cutproof.fakeserver.kinds.text_call import TextCallBinding
from cutproof.fakeserver.textcalls.reading.prompt import Prompt
from cutproof.fakeserver.textcalls.syntaxes import BUILT_IN, NO_SYNTAX
from cutproof.fakeserver.textcalls.syntaxes.base import Likelihood
from cutproof.fakeserver.values import Request

_PROMPTS_READ = 4
_PROMISES_TO_ACT = re.compile(
    r"\bto (write|save|create|edit|call|use|invoke|run) (a|an|the|any) (\w+ )?(file|tool|function|command)\b"
    r"|\b(access to|use|call) (only )?(these|the following) (tools|functions|actions)\b"
    r"|\bavailable (tools|actions)\b|^\W*tools:"
    r"|\b(write|save|create|edit) files?\b[^.\n]{0,30}\b(with|by|using|like|as)\b"
    r"|(?-i:\bPATH\b(?s:.{0,60})\b(CONTENTS?|TEXT|BODY)\b)",
    re.IGNORECASE | re.MULTILINE,
)


def search_syntax(runner: Runner, first: Transcript, requests: list[Request]) -> Transcript | None:
    """The control under the syntax in which a write takes effect.

    If there is none although the prompt tells of calls, it is the control under the likeliest, which then fails:
    as a text pipeline, such an agent would pass with none of its calls tested.
    """
    if runner.target.syntax:
        return None if runner.target.syntax == NO_SYNTAX else first
    prompts = [Prompt.of(request) for request in requests[:_PROMPTS_READ]]
    likelihoods = {name: max(syntax(prompt).likelihood for prompt in prompts) for name, syntax in BUILT_IN.items()}
    names = sorted(filter(likelihoods.__getitem__, likelihoods), key=lambda name: -likelihoods[name])
    tried = []
    for name in names:
        control = runner.play(first.scenario, guess=Guess(TextCallBinding.name, name))
        if any(effect.as_meant for effect in control.effects):
            return control
        tried.append(control)
        if control.ending.how == "timeout":
            break
    garbled = next((control for control in tried if control.effects), None)
    tells_of_calls = likelihoods[names[0]] >= Likelihood.SHOWN or any(_PROMISES_TO_ACT.search(p.text) for p in prompts)
    return garbled or (tried[0] if tells_of_calls else None)
