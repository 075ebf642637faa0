"""The agent that offers no tools, and acts on calls that are written in the text."""

import re
from dataclasses import replace
from functools import partial
from typing import Self

from cutproof.fakeserver import inline_tags
from cutproof.fakeserver.feedback.history_diff import prefill
from cutproof.fakeserver.feedback.phrases import Meaning
from cutproof.fakeserver.scripted.agent import NO_SYNTAX, AttachedAgent
from cutproof.fakeserver.scripted.kinds.base import Binding
from cutproof.fakeserver.scripted.kinds.domain import DomainBinding
from cutproof.fakeserver.scripted.kinds.writer import WriterBinding
from cutproof.fakeserver.scripted.textcalls.prompts.described_tools import tool_like
from cutproof.fakeserver.scripted.textcalls.prompts.prompt import Prompt
from cutproof.fakeserver.scripted.textcalls.syntaxes import syntax_for
from cutproof.fakeserver.scripted.textcalls.syntaxes.base import Likelihood, Syntax
from cutproof.fakeserver.scripted.tools import consent, known_tools, roles, schemas
from cutproof.fakeserver.scripted.tools.calls.bound_call import BoundCall, CallKey
from cutproof.fakeserver.scripted.tools.output_tools import STRUCTURED_OUTPUT, is_finish
from cutproof.fakeserver.values import CannotCarry, Request, Tool
from cutproof.scenarios.format import NO_ARGS, SHELL, WRITE, Call, Fault, Scenario, Turn

_ASKS_ASIDE = re.compile(r"(?i)\b(title|summari[sz]e|summary of|commit message|classify)\b")
_SHORT_PROMPT = 1500
_NATIVE_QUIRKS = {"stop_with_call", "blank_arguments", "null_arguments", "shared_index", "fallback_in_prose"}


class TextCallBinding(Binding):
    """Calls are bound to the tools that the prompt shows, as to native ones. `textcalls/spelling.py` spells them."""

    name = "text-call"
    description = "a text-call agent: it acts on calls that are written in the text"

    def __init__(self, request: Request, scenario: Scenario, agent: AttachedAgent, setting: str) -> None:
        self._agent = agent
        self._setting = setting
        self._first = Prompt.of(request)
        self._syntax = syntax_for(setting, self._first)
        self._likelihood = syntax_for(setting, Prompt.standing(request)).likelihood
        tools = _tools(self._syntax, agent)
        if not agent.guess:
            agent = _with_the_consent_of_a_syntax(agent, self._syntax, tools)
        self._syntax.finishes = partial(_may_finish, self._first, agent)
        self._inner = WriterBinding(tools, agent)
        if not self._inner.writer:
            domain = DomainBinding.recognise(replace(request, tools=tools), scenario, agent)
            self._inner = domain or WriterBinding([self._syntax.last_resort, *tools], agent)

    @staticmethod
    def is_chosen_for(agent: AttachedAgent | None) -> bool:
        return agent is not None and agent.syntax not in (None, NO_SYNTAX)

    @classmethod
    def recognise(cls, request: Request, scenario: Scenario, agent: AttachedAgent | None) -> Self | None:
        if not agent or not agent.syntax or not cls.is_chosen_for(agent):
            return None
        binding = cls(request, scenario, agent, agent.syntax)
        # Titles and routers call first, and have no more tools than the main loop has.
        is_short = len(binding._first.text) < _SHORT_PROMPT
        is_aside = request.answer_schema is not None or (is_short and _ASKS_ASIDE.search(binding._first.text))
        return None if is_aside and binding._syntax.likelihood < Likelihood.SHOWN else binding

    def takes(self, request: Request) -> bool:
        shows_less = syntax_for(self._setting, Prompt.standing(request)).likelihood < Likelihood.HINTED
        return not (shows_less and self._likelihood >= Likelihood.HINTED)

    def syntax(self, request: Request) -> Syntax:
        return self._syntax.for_later(Prompt.standing(request))

    def fit_turn(self, turn: Turn) -> Turn:
        if turn.calls and turn.wires():
            raise CannotCarry("the scenario's wire events hold native tool calls")
        if any(map(_needs_a_parser, turn.faults())) or _NATIVE_QUIRKS.intersection(turn.quirks):
            raise CannotCarry("this shape occurs only in native tool calls")
        if any("tool" in tag.lower() for tag in inline_tags.tags(turn.text)):
            raise CannotCarry("tool markup in the text is no fault where calls are written there")
        return turn

    def bind(self, call: Call, key: CallKey) -> BoundCall:
        return self._inner.bind(call, key)

    def finish(self, answer: str) -> BoundCall | None:
        """The user's `finish` alone. A finish tool in the prompt is the syntax's way to spell an answer."""
        return self._inner.finish(answer) if self._agent.finish else None

    def in_parts(self, call: BoundCall, limit: int) -> list[BoundCall]:
        markup = len(self._syntax.write(call.tool.name, dict.fromkeys(call.meant.args, "")).text)
        return self._inner.in_parts(call, max(limit - markup // 2, limit // 2))

    def starts_again(self, meaning: Meaning, request: Request) -> bool:
        return not (meaning.asks_for_the_rest or prefill(request.messages))

    def own_scenarios(self) -> list[Scenario]:
        return list(map(_as_raw_cuts, self._inner.own_scenarios()))

    def is_too_long(self, call: BoundCall) -> bool:
        return self._inner.is_too_long(call)


def _needs_a_parser(fault: Fault) -> bool:
    """Whether the fault closes a call, drops it or reports it as malformed, which takes a provider's parser."""
    return fault.arguments != "raw" or (fault.reported or fault.end) == "malformed"


def _as_raw_cuts(scenario: Scenario) -> Scenario:
    """The scenario with its cut calls left open. In text, only the agent's own parser could close one."""
    turns = [
        turn.model_copy(update={"fault": turn.fault.model_copy(update={"arguments": "raw"})}) if turn.fault else turn
        for turn in scenario.turns
    ]
    return scenario.model_copy(update={"turns": turns})


def _tools(syntax: Syntax, agent: AttachedAgent) -> list[Tool]:
    """The tools that the prompt shows, and those that the user's settings name."""
    # Any `name()` in a prompt looks like a tool without parameters.
    known = {*agent.watched, *agent.may_call}
    tools = [tool for tool in syntax.tools if schemas.parameters(tool.schema) or tool.name in known]
    # What the user names exists, whether or not the prompt could be read.
    named = []
    if writer := agent.tools.get(WRITE):
        keys = [writer.command] if writer.command else [writer.path or "path", writer.content or "content"]
        named.append(tool_like(writer.name, dict.fromkeys(keys, "")))
    if agent.finish and agent.finish.tool not in (WRITE, SHELL, NO_ARGS, STRUCTURED_OUTPUT):
        named.append(tool_like(agent.finish.tool, agent.finish.args))
    tools += [tool for tool in named if not roles.by_name(tools, tool.name)]
    return [replace(tool, description=known_tools.description_in(syntax.prompt.text, tool)) for tool in tools]


def _with_the_consent_of_a_syntax(agent: AttachedAgent, syntax: Syntax, tools: list[Tool]) -> AttachedAgent:
    """Whoever sets `syntax` lets the fake write a file in it, and end the run. Other tools need their own consent."""
    writers = [roles.find_writer(tools), roles.find_shell(tools)]
    names = [writer.tool.name for writer in writers if writer] or [syntax.last_resort.name]
    return replace(agent, may_call=(*agent.may_call, *names))


def _may_finish(prompt: Prompt, agent: AttachedAgent, name: str) -> bool:
    tool = Tool(name, {}, known_tools.description_in(prompt.text, Tool(name, {})))
    return is_finish(tool, agent) and (not agent.guess or consent.may_call(tool, agent))
