"""Finds the tools that a control needs and may not call, and asks the user about them."""

import json
import shlex
import sys

from rich.prompt import Confirm
from rich.text import Text

from cutproof.conformance.agents.controls.tool_search import finishes_to_try, offered_tools, stopped_early
from cutproof.conformance.grouping import unique
from cutproof.conformance.observed.transcript import Transcript
from cutproof.conformance.reports.rendering.escaping import one_line
from cutproof.conformance.running.runner import Runner
from cutproof.fakeserver.scripted.agent import NO_SYNTAX, AttachedAgent
from cutproof.fakeserver.scripted.tools import consent, roles, schemas
from cutproof.fakeserver.scripted.tools.calls.arguments import arguments_for
from cutproof.fakeserver.scripted.tools.examples import UnusableSchema
from cutproof.fakeserver.scripted.tools.output_tools import forced_tool, is_finish, output_tools
from cutproof.fakeserver.scripted.tools.tool_menus import chosen_without_consent
from cutproof.fakeserver.values import Tool
from cutproof.scenarios.format import Call

_MOST_NAMES = 60


def ask_for_consent(runner: Runner, names: list[str]) -> str | None:
    """Asks at a terminal whether these tools may run. Returns None if they may, and else the message for exit 2."""
    names = unique(names)[:_MOST_NAMES]
    listed = "any tool or code that a reply names" if names == [consent.EVERY_TOOL] else ", ".join(names)
    needs = f"To test this agent, cutproof must call {listed}, and it calls no tool of yours unasked."
    risk = "A tool that may be called really runs, up to a few hundred times, also on calls that were cut."
    if _at_a_terminal() and _says_yes(f"{needs} {risk} Allow it?"):
        runner.target.tools = runner.target.tools.calling(names)
        runner.settings = runner.settings.model_copy(update={"call": [*runner.settings.call, *names]})
        return None
    keep = "Leave out any that must not run, and run" if len(names) > 1 else "If that does no harm, run"
    lines = [
        needs,
        f"{risk} {keep}:",
        f"    {runner.redact(_command_with(runner, names))}",
        "To keep that, add this under [tool.cutproof] in pyproject.toml, or the same keys to your recipe:",
        f"    tools = {{call = {json.dumps([*runner.target.tools.call, *names], ensure_ascii=False)}}}",
        "Or give your framework task.stub(fn) in place of a Python tool, whose body then never runs. A stub counts "
        "only under the name that its tool is offered by, and task.watch is no consent.",
    ]
    if names == [consent.EVERY_TOOL]:
        lines[-1] = f'If the agent acts on no calls in its replies, set syntax = "{NO_SYNTAX}" instead.'
    return "\n".join(lines)


def _at_a_terminal() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))


def _says_yes(question: str) -> bool:
    try:
        return Confirm.ask(Text(f"\n{one_line(question)}"), default=False)
    except EOFError:
        return False


def _command_with(runner: Runner, names: list[str]) -> str:
    words = list(runner.settings.typed)
    if words[0] == "pytest":
        return shlex.join(words + [f"--cutproof-call={name}" for name in names])
    for name in names:
        words += ["--call", name]
    return shlex.join([*words, *runner.target.arguments])


def missing_consent(control: Transcript, agent: AttachedAgent) -> list[str]:
    """The tools that the control needed, in order to start or to end, and was not allowed to call."""
    offered = offered_tools(control)
    open_tools = consent.open_tools(offered, agent)
    barred = [tool for tool in offered if tool not in open_tools]
    if not control.played or (control.skipped and control.conversations):
        in_answers: list[str] = []
        for request in control.requests:
            in_answers += chosen_without_consent(request, agent)
        return in_answers or [tool.name for tool in enough_of(barred)]
    needed = finishes_to_try(control, barred)
    if stopped_early(control) or control.ending.error:
        # A forced tool that is not called leaves the agent with no answer that it can read.
        needed += [tool for tool in map(forced_tool, control.requests) if tool and tool in barred]
    return [tool.name for tool in needed]


def enough_of(tools: list[Tool]) -> list[Tool]:
    """The tools to ask for: a writer and those that end a loop, which can play every scenario, or else all of them."""
    writer = roles.find_writer(tools)
    if not writer:
        return tools
    return [writer.tool] + [tool for tool in tools if is_finish(tool, None)]


def function_behind_an_answer(control: Transcript, agent: AttachedAgent) -> list[str]:
    """The output tool, if any, through which a framework passed made-up values to a watched function unasked."""
    for request in control.requests:
        for tool in output_tools(request, agent):
            is_unasked = tool not in consent.chosen_tools([tool], agent)
            for name, arguments in control.watched_runs:
                fits = arguments and arguments.keys() <= schemas.parameters(tool.schema).keys()
                if is_unasked and fits and not consent.may_call(Tool(name, {}), agent):
                    return [tool.name]
    return []


def unusable_schema(tool: Tool, call: Call) -> str | None:
    """Why the arguments that a scenario leaves to us cannot be made."""
    if call.args or call.invalid:
        return None
    try:
        arguments_for(tool)
    except UnusableSchema as cause:
        return f"{cause}; or withdraw the consent to call it"
    return None
