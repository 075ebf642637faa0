"""Plays the control until it works, and learns on the way what each tool that may be called is good for."""

import re
from collections.abc import Callable

from cutproof.conformance.observed.transcript import Transcript
from cutproof.conformance.running.runner import Runner
from cutproof.fakeserver.journal import MeantCall
from cutproof.fakeserver.scripted.agent import AttachedAgent
from cutproof.fakeserver.scripted.conversations.requests import tools_called
from cutproof.fakeserver.scripted.kinds.text_call import TextCallBinding
from cutproof.fakeserver.scripted.textcalls.prompts.prompt import Prompt
from cutproof.fakeserver.scripted.tools import consent, delegates, roles
from cutproof.fakeserver.scripted.tools.output_tools import forced_tool, is_finish
from cutproof.fakeserver.scripted.tools.words import plain
from cutproof.fakeserver.values import Tool
from cutproof.scenarios.format import DELEGATE, WRITE, Scenario
from cutproof.scenarios.loader import find_scenario

CLEAN_DELEGATION = "delegate/clean-answer"
_MAY_FINISH = re.compile(r"finish(task)?|task(complete|done)|completetask|done|terminate|submit(answer)?")


def agent_of(runner: Runner, control: Transcript) -> AttachedAgent:
    """What the fake knew of the agent by the end of this run."""
    return runner.target.attached(control.workdir, set(control.watched), stubbed=set(control.stubbed))


def offered_tools(control: Transcript) -> list[Tool]:
    """The tools in the control's requests, or those that its prompt describes if the calls are in the text."""
    tools = [tool for request in control.requests for tool in request.tools]
    if control.kind == TextCallBinding.name and control.played:
        tools = Prompt.of(control.played[0].request).tools
    return list({tool.name: tool for tool in tools}.values())


def stopped_early(control: Transcript) -> bool:
    """Whether the agent ended before it had asked for every turn."""
    return len(control.played) < len(control.scenario.turns)


def finishes_to_try(control: Transcript, tools: list[Tool]) -> list[Tool]:
    """The tools that may end a loop which went on after the final answer."""
    if not any(exchange.after_the_end for exchange in control.main):
        return []
    return [tool for tool in tools if is_finish(tool, None) or _MAY_FINISH.fullmatch(plain(tool.name))]


class ToolSearch:
    def __init__(self, runner: Runner, play: Callable[[Scenario], Transcript]) -> None:
        self._runner = runner
        self._play = play
        self._seen = runner.target.seen
        self._tried_as_delegates: set[str] = set()

    def controls(self, scenario: Scenario) -> list[Transcript]:
        """A list of the one control that works through some tool, or else of every control that failed."""
        failed: list[Transcript] = []
        while True:
            control = self._play(scenario)
            agent = agent_of(self._runner, control)
            tools = consent.open_tools(offered_tools(control), agent)
            if self._finds_finishes(control, tools):
                continue
            if control.kind == TextCallBinding.name:
                return [control]
            if self._finds_delegates(control, tools, agent):
                continue
            tool = _tool_that_failed(control, tools, agent)
            if not tool and (control.played or not failed):
                return [control]
            if tool and tool.name not in self._seen.answers and _only_took_an_answer(control, tool, agent):
                self._seen.answers.add(tool.name)
                continue
            failed.append(control)
            if not tool or tool.name in self._seen.unfit or len(tools) == 1:
                self._seen.unfit.clear()
                return failed
            self._seen.unfit.add(tool.name)

    def _finds_finishes(self, control: Transcript, tools: list[Tool]) -> bool:
        names = {tool.name for tool in finishes_to_try(control, tools)} - self._seen.finishes
        self._seen.finishes |= names
        return bool(names)

    def _finds_delegates(self, control: Transcript, tools: list[Tool], agent: AttachedAgent) -> bool:
        """Calls each tool that could take a task once, and sees whether another conversation opens."""
        chosen = consent.chosen_tools(tools, agent)
        tools = [tool for tool in tools if not (consent.only_carries_an_answer(tool) or is_finish(tool, agent))]
        found = False
        for tool in sorted(tools, key=lambda tool: not delegates.is_named_like_a_delegate(tool)):
            is_known = tool.name in {*agent.stubbed, *self._tried_as_delegates} or delegates.is_delegate(tool, agent)
            if is_known or not delegates.could_take_a_task(tool) or DELEGATE in agent.tools:
                continue
            # Under `*`, a coding agent has dozens of tools, and each trial costs a run.
            is_likely = delegates.is_named_like_a_delegate(tool) or not roles.takes_nothing(tool)
            was_called = any(call.tool == tool.name for call in _calls(control))
            if was_called or tool in chosen or (is_likely and not self._seen.delegates):
                self._tried_as_delegates.add(tool.name)
                found |= self._opens_a_conversation(tool, control)
        return found

    def _opens_a_conversation(self, tool: Tool, control: Transcript) -> bool:
        self._seen.delegates.insert(0, tool.name)
        # A sub-agent's own tool is reached only by passing the whole control on.
        is_in_main_loop = not control.played or tool in control.played[0].request.tools
        trial = self._runner.play(find_scenario(CLEAN_DELEGATION) if is_in_main_loop else control.scenario)
        self._seen.delegates.remove(tool.name)
        openers = {record.opened_by[1] for record in trial.conversations if record.opened_by}
        if any(call.tool == tool.name and call.key in openers for call in _calls(trial)):
            self._seen.delegates.append(tool.name)
        return tool.name in self._seen.delegates


def _calls(transcript: Transcript) -> list[MeantCall]:
    return [call for played in transcript.played for call in played.calls]


def _tool_that_failed(control: Transcript, tools: list[Tool], agent: AttachedAgent) -> Tool | None:
    """The user's tool that the control last called, if nothing shows that the work was done."""
    calls = [call for call in _calls(control) if call.role in (WRITE, DELEGATE)]
    if not calls or any(effect.call.role == WRITE for effect in control.effects):
        return None
    tool = roles.by_name(tools, calls[-1].tool)
    if not tool or consent.is_stock(tool, agent) or control.ending.how == "timeout":
        return None
    return tool


def _only_took_an_answer(control: Transcript, tool: Tool, agent: AttachedAgent) -> bool:
    """Whether the agent read the call's arguments as data, and so never sent back a result."""
    for played in control.played:
        if any(call.tool == tool.name for call in played.calls):
            break
    if played.next and played.next.request and tool.name in tools_called(played.next.request):
        return False
    is_forced = tool in map(forced_tool, control.requests)
    return tool.name not in agent.watched and (is_forced or control.ending.how != "raised")
