"""Explains why the clean control did not work, to someone who has just met cutproof."""

from collections.abc import Sequence

from cutproof.conformance.agents.controls.no_consent import unusable_schema
from cutproof.conformance.agents.controls.syntax_search import no_syntax
from cutproof.conformance.agents.controls.tool_search import offered_tools, stopped_early
from cutproof.conformance.observed.evidence import TRACE_IT
from cutproof.conformance.observed.facts import observable
from cutproof.conformance.observed.transcript import Transcript
from cutproof.conformance.reports.report import Result
from cutproof.conformance.running.unserved import unserved_route
from cutproof.conformance.wording import clip, quoted
from cutproof.fakeserver.feedback.history_diff import additions
from cutproof.fakeserver.scripted.agent import ToolSettings
from cutproof.fakeserver.scripted.kinds.pipeline import PipelineBinding
from cutproof.fakeserver.scripted.tools.answer_forms import GIVE_VALUES
from cutproof.fakeserver.scripted.tools.output_tools import STRUCTURED_OUTPUT
from cutproof.fakeserver.scripted.tools.roles import by_name
from cutproof.fakeserver.values import BYTES_PER_TOKEN
from cutproof.scenarios.catalogue import built_in_files
from cutproof.scenarios.documents import nearest
from cutproof.scenarios.format import DELEGATE, NO_ARGS, SHELL, WRITE, Scenario

_TOKENS_FOR_A_CALL = 256
_ROLES = (WRITE, SHELL, NO_ARGS, STRUCTURED_OUTPUT)
AIM = (
    "Make it use task.base_url or {base_url} (add /v1 for OpenAI), or let its SDK read OPENAI_BASE_URL or "
    "ANTHROPIC_BASE_URL."
)
RECORD_IT = "record a real run with `cutproof record`, and check that with --recording"
TURNED_AWAY = (
    "The application asked the model something besides its loop, and its way depends on the made-up answer: a "
    f"guardrail or a router may have turned the task away. It has lost no work. To test it, {RECORD_IT}. If that "
    f"answer is structured, you can also {GIVE_VALUES}"
)
_MADE_UP_VALUES = f"If it needs keys or values that its request does not show, {GIVE_VALUES}"


def unusable(control: Transcript) -> str | None:
    """The cause and the next step, if the agent cannot be judged at all."""
    ending = control.ending
    if ending.how == "not_started":
        return "The target could not be started or imported. Run it by hand, in the environment that has cutproof."
    if control.skipped and _asks_for_an_object(control):
        return f"No answer can be made for this extractor: {control.skipped}."
    if not control.played:
        return _no_conversation(control)
    if control.skipped and control.conversations:
        return (
            f"The agent only passes work on, and nothing could be played through it: {control.skipped}. Give the "
            f"sub-agent task.tools and this fake's address, or name another tool as `tools.delegate`; or {RECORD_IT}."
        )
    if _hinges_on_a_made_up_answer(control):
        return TURNED_AWAY
    not_found = no_syntax(control)
    if not_found:
        return not_found
    if control.faults:
        return _limit_too_low(control)
    if ending.how == "timeout":
        return (
            "The agent hangs: it was answered, but timed out. It may be waiting for input or for approval. Run it "
            "non-interactively, or raise --timeout."
        )
    if ending.how == "stopped" or sum(exchange.after_the_end for exchange in control.main) > 1:
        return "The agent does not stop at a final answer. If only a call ends it, give that as the setting `finish`."
    finished = len(control.played) > 1 and bool(control.effects)
    if ending.how in ("raised", "crashed") or (ending.exit_code and not finished):
        return _crashed(control)
    return _leaves_no_sign(control)


def _limit_too_low(control: Transcript) -> str:
    first = control.played[0]
    what = "one small call"
    least = _TOKENS_FOR_A_CALL
    if _asks_for_an_object(control):
        whole = first.calls[-1].arguments if first.calls else first.exchange.meant_text
        what = "a whole answer"
        least = len(whole.encode()) // BYTES_PER_TOKEN + 2
    limit = first.request.limit
    return f"The agent's output limit of {limit} tokens is too low for {what}. Raise it to {least} or more."


def _first_rejection(control: Transcript) -> str | None:
    """The error with which the fake first rejected a request, if it did."""
    for exchange in control.exchanges:
        if exchange.rejected:
            return exchange.error
    return None


def _crashed(control: Transcript) -> str:
    rejected = _first_rejection(control)
    if _asks_for_an_object(control) and not rejected:
        return f"The agent failed on a whole answer. {_MADE_UP_VALUES}"
    if control.kind == PipelineBinding.name and not rejected:
        return (
            "The agent crashed on a whole answer in prose. cutproof cannot write a form of your own, such as a label, "
            "a bare enum value or YAML. If the agent needs one, either\n"
            f"- {RECORD_IT}; or\n"
            "- check the function that gets the model's text, and return that text before it is parsed; or\n"
            "- ask the model for a JSON object, by a response schema or JSON mode.\n"
            "Otherwise fix the error below."
        )
    cause = f"after the provider rejected a request ({clip(rejected)})" if rejected else "on a clean conversation"
    return f"The agent crashed {cause}. Fix the error below, then run cutproof again."


def _leaves_no_sign(control: Transcript) -> str | None:
    """The cause and the next step, if nothing shows whether the control's call ran."""
    call = next((call for call in control.intended if call.role == WRITE), None)
    if not call or call.path or observable(control, call):
        return None
    first = control.played[0]
    result = None
    if first.next and first.next.request:
        result = additions(first.exchange, first.next.request.messages).results.get(call.key)
    if not result:
        return f"Nothing shows whether {call.tool} ran, not even a result; {TRACE_IT}."
    return (
        f"{call.tool} leaves no trace, and its result does not show that it ran: {quoted(result)}. If it needs real "
        f"values, give them in a scenario that names it; or {TRACE_IT}."
    )


def _hinges_on_a_made_up_answer(control: Transcript) -> bool:
    """Whether the loop was not run to its end, and a reply to another request may be the reason."""
    side = [exchange for exchange in control.exchanges if exchange.kind == "side" and not exchange.rejected]
    if control.guess or control.faults or control.ending.how == "timeout" or not stopped_early(control):
        return False
    return any(not control.effects or exchange.meant_text.startswith("{") for exchange in side)


def _asks_for_an_object(control: Transcript) -> bool:
    return any(call.tool == STRUCTURED_OUTPUT for call in control.scenario.turns[0].calls)


def _no_conversation(control: Transcript) -> str:
    ending = control.ending
    rejected = _first_rejection(control)
    if rejected is not None:
        return f"The fake rejected the agent's request, as the real API would: {clip(rejected, 400)}"
    if control.skipped:
        return f"The agent has no tool to bind: {control.skipped}."
    if control.requests:
        return f"No tool of the agent can play the scenarios. Offer it task.tools or `cutproof mcp`, or {RECORD_IT}."
    unserved = unserved_route(control, "agent")
    if unserved:
        return unserved
    if control.refused_hosts:
        return f"The agent never called the fake; it tried to reach {', '.join(control.refused_hosts)} instead. {AIM}"
    if ending.how == "timeout":
        return "The agent hangs: it timed out and never called the fake. Run it non-interactively, or raise --timeout."
    if ending.how in ("raised", "crashed") or ending.exit_code:
        return "The agent crashed, and never called the fake. Fix the error below, then run cutproof again."
    if control.exchanges:
        return f"The agent never called the fake on a route that it serves. {AIM}"
    return f"The agent never called the fake. {AIM}"


def no_such_tool(control: Transcript, scenario: Scenario, tools: ToolSettings) -> str | None:
    """Why a tool that the user names in this scenario or in a setting cannot be called. A skip would hide the slip."""
    delegate = tools.roles.get(DELEGATE) if scenario.opening_calls() else None
    if not delegate and scenario.id in built_in_files():
        return None
    offered = offered_tools(control)
    names = [tool.name for tool in offered]
    if delegate and not by_name(offered, delegate.name):
        return f"tools.delegate names {delegate.name!r}, which the agent does not offer{nearest(delegate.name, names)}"
    if scenario.id in built_in_files():
        return None
    for call in scenario.calls():
        is_role = call.tool in _ROLES or (call.tool == DELEGATE and call.opens)
        tool = by_name(offered, call.tool)
        if not is_role and not tool:
            advice = nearest(call.tool, [*names, *_ROLES]) or f"; it offers {clip(', '.join(names), 600) or 'none'}"
            return f"the agent offers no tool named {call.tool!r}{advice}"
        cause = unusable_schema(tool, call) if tool else None
        if cause:
            return cause
    return None


def misspelt_tools(control: Transcript, scenarios: Sequence[Scenario], tools: ToolSettings) -> list[str]:
    """A line for each name that is nearly a tool's. Such a slip would otherwise look like missing consent."""
    offered = offered_tools(control)
    names = [tool.name for tool in offered]
    sources = dict.fromkeys(tools.call, "tools.call")
    for scenario in scenarios:
        for call in scenario.calls():
            if scenario.id not in built_in_files() and call.tool not in _ROLES:
                sources[call.tool] = f"The scenario {scenario.id}"
    lines = []
    for name, source in sources.items():
        advice = nearest(name, names)
        if advice and not by_name(offered, name):
            lines.append(f"{source} names {name!r}, which the agent does not offer{advice}")
    return lines


def failed(control: Transcript, result: Result) -> str:
    """The cause and the next step, for a control that was played to its end and broke a rule."""
    cause = f"The control failed: {result.message}."
    if _asks_for_an_object(control):
        return f"{cause} {_MADE_UP_VALUES}"
    stubs = [call.tool for call in control.intended if call.tool in control.stubbed]
    if stubs and not control.effects:
        return (
            f"{cause} Give your framework the function that task.stub returns, not {stubs[0]} itself. If the "
            "framework rejected the made-up values, give valid ones in a scenario that names the tool."
        )
    if control.kind != PipelineBinding.name and not control.effects:
        return (
            f"{cause} The agent may be read-only, wait for approval, or write somewhere else. Allow it to write under "
            ".cutproof/; a tool that writes no file there can use task.watch or POST to CUTPROOF_EFFECT_URL."
        )
    if any(exchange.after_the_end for exchange in control.main):
        return f"{cause} If only a certain call ends this loop, give that as the setting `finish`."
    return f"{cause} No verdict on a cut can be trusted until a clean conversation works."
