"""What to tell a user whose agent has tools of its own that cannot be tested yet."""

import json
import shlex
import sys

from rich.prompt import Confirm
from rich.text import Text

from cutproof.conformance.observed.transcript import Transcript
from cutproof.conformance.observed.wording import clip
from cutproof.conformance.reports.rendering.escaping import one_line
from cutproof.conformance.running.runner import Runner
from cutproof.fakeserver.scripted.agent import AttachedAgent
from cutproof.fakeserver.scripted.kinds.text_call import TextCallBinding
from cutproof.fakeserver.scripted.textcalls.prompts.prompt import Prompt
from cutproof.fakeserver.scripted.tools import roles, schemas
from cutproof.fakeserver.scripted.tools.calls.arguments import arguments_for
from cutproof.fakeserver.scripted.tools.delegates import could_take_a_task
from cutproof.fakeserver.scripted.tools.examples import UnusableSchema
from cutproof.fakeserver.scripted.tools.output_tools import OUTPUT, output_tools, tool_with_a_result
from cutproof.fakeserver.scripted.tools.tool_menus import chosen_without_consent
from cutproof.fakeserver.values import Tool
from cutproof.scenarios.format import Call

_MOST_NAMES = 60


def ask_for_consent(runner: Runner, names: list[str]) -> str | None:
    """None once the user has let these tools run, which a terminal asks them. Otherwise the message for exit 2."""
    names = list(dict.fromkeys(names))[:_MOST_NAMES]
    listed = "any tool or code that a reply names" if names == ["*"] else ", ".join(names)
    needs = f"To test this agent, cutproof must call {listed}, and it calls no tool of yours unasked."
    risk = "A tool that may be called really runs, up to a few hundred times, also on calls that were cut."
    if sys.stdin and sys.stdin.isatty() and sys.stderr.isatty() and _says_yes(f"{needs} {risk} Allow it?"):
        runner.target.tools = runner.target.tools.calling(names)
        runner.settings = runner.settings.model_copy(update={"call": [*runner.settings.call, *names]})
        return None
    keep = "Leave out any that must not run" if len(names) > 1 else "If that does no harm"
    lines = [
        needs,
        f"{risk} {keep}, and run:",
        f"    {runner.redact(_command_with(runner, names))}",
        "To keep that, add this under [tool.cutproof] in pyproject.toml, or the same keys to your recipe:",
        f"    tools = {{call = {json.dumps([*runner.target.tools.call, *names], ensure_ascii=False)}}}",
        "Or give your framework task.stub(fn) in place of a Python tool, whose body then never runs.",
    ]
    return "\n".join(lines)


def _says_yes(question: str) -> bool:
    try:
        return Confirm.ask(Text(one_line(question)), default=False)
    except EOFError:
        return False


def _command_with(runner: Runner, names: list[str]) -> str:
    typed = runner.settings.typed
    if typed[0] == "pytest":
        return shlex.join([*typed, *(f"--cutproof-call={name}" for name in names)])
    flags = [word for name in names for word in ("--call", name)]
    return shlex.join([*typed, *flags, *runner.target.arguments])


def offered_tools(control: Transcript) -> list[Tool]:
    tools = [tool for request in control.requests for tool in request.tools]
    if control.kind == TextCallBinding.name and control.played:
        tools = Prompt.of(control.played[0].request).tools
    return list({tool.name: tool for tool in tools}.values())


def consent_advice(control: Transcript) -> str | None:
    names = [tool.name for tool in offered_tools(control) if not roles.find_finish([tool])]
    if not names:
        return None
    listed = json.dumps(names[:_MOST_NAMES], ensure_ascii=False)
    lines = [
        f"The agent has no tool to bind: none of its own may be called ({clip(', '.join(names), 1200)}).",
        "A made-up call could send mail or move money, so it needs your consent, which task.watch is not. Either",
        f"- give your framework task.stub({names[0]}) in place of the function, whose body then never runs; or",
        "- keep in this line the tools that may really run, and add it under [tool.cutproof] in pyproject.toml:",
        f"      tools = {{call = {listed}}}",
        "  In a recipe, that is `tools: {call: [...]}`.",
    ]
    if unmatched := sorted(control.stubbed.difference(names)):
        lines.append(f"A stub counts only under the name that its tool is offered by, unlike {', '.join(unmatched)}.")
    requests = control.requests
    if forced := next((name for name in names for one in requests if one.tool_choice in (name, "required")), None):
        lines.append(f"If it only carries a structured answer, set tools = {{output = {json.dumps(forced)}}}.")
    else:
        lines.append(
            'If one of them writes files, set tools = {write = {name = "...", path = "...", content = "..."}}.'
        )
    if asked := next((tool.name for tool in offered_tools(control) if could_take_a_task(tool)), None):
        lines.append(f"If {asked} asks another agent or a model, set tools = {{delegate = {json.dumps(asked)}}}.")
    return "\n".join(lines)


def acts_on_its_answer(control: Transcript, agent: AttachedAgent) -> str | None:
    """Why an agent that looks like an extractor must not be played as one."""
    requests = control.requests
    if names := list(dict.fromkeys(name for request in requests for name in chosen_without_consent(request, agent))):
        listed = json.dumps(names[:_MOST_NAMES], ensure_ascii=False)
        return (
            f"its structured answer chooses among tools that may not be called ({clip(', '.join(names), 1200)}). "
            f"Use task.stub for each, or let them really run with tools = {{call = {listed}}}. If the answer "
            'runs nothing, set syntax = "none"'
        )
    outputs = [tool for request in requests for tool in output_tools(request, agent)]
    answered = {tool_with_a_result(request, agent) for request in requests}
    for tool in outputs if OUTPUT not in agent.tools else ():
        if function := (tool.name if tool.name in answered else _function_behind(tool, control, agent)):
            return (
                f"{tool.name} seemed only to carry an answer, but {function} ran on made-up values, so nothing more "
                f"was played. Use task.stub({function}), or let it really run with "
                f"tools = {{call = [{json.dumps(function)}]}}. If it does no harm, "
                f"set tools = {{output = {json.dumps(tool.name)}}}"
            )
    return None


def _function_behind(tool: Tool, control: Transcript, agent: AttachedAgent) -> str | None:
    """A watched function that was given the tool's parameters, though it has another name."""
    parameters = schemas.parameters(tool.schema).keys()
    allowed = {*control.stubbed, *agent.may_call}
    runs = ((name, arguments) for name, arguments in control.watched_runs if name not in allowed)
    return next((name for name, arguments in runs if arguments and arguments.keys() <= parameters), None)


def unusable_schema(tool: Tool, call: Call) -> str | None:
    """Why the arguments that a scenario leaves to us cannot be made."""
    if call.args or call.invalid:
        return None
    try:
        arguments_for(tool)
    except UnusableSchema as cause:
        return f"{cause}; or withdraw the consent to call it"
    return None
