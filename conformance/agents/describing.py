"""Turns what an agent did into a case of its report, and lists the tools that the run has to cut."""

from cutproof.conformance.observed.damage import worst_damage
from cutproof.conformance.observed.facts import cut_runs, ended_in_error, limit_is_visible, retries
from cutproof.conformance.observed.transcript import Transcript
from cutproof.conformance.reports.report import Case, Result, Seen
from cutproof.conformance.running.describing import Subject, describe_case
from cutproof.fakeserver.scripted.tools.consent import EVERY_TOOL
from cutproof.fakeserver.scripted.tools.delegates import waits_for_an_agent
from cutproof.fakeserver.scripted.tools.output_tools import is_finish
from cutproof.fakeserver.scripted.tools.roles import same_tool

_RECORD_IT = "record a run that calls it (`cutproof record`), and check that with --recording"


def describe_agent_case(runner: Subject, transcript: Transcript, results: list[Result], control: Transcript) -> Case:
    case = describe_case(runner, transcript, results, "check")
    case.kind = control.kind
    if control.guess and control.effects:
        case.found_syntax = control.guess.syntax
    case.ended_in_error = ended_in_error(transcript)
    case.consent = runner.settings.call
    case.damage = worst_damage(transcript)
    case.weak_evidence = sorted(transcript.usual_results)
    if not case.dialect and control.played:
        case.dialect = control.played[0].request.dialect
        case.stream = control.played[0].request.stream
    case.retried = not cut_runs(transcript) and any(
        limit_is_visible(played) and played.reply.reported == "output_limit" for played, _ in retries(transcript)
    )
    if not transcript.skipped:
        cut = {call.tool for played in transcript.faults for call in played.calls if not call.whole}
        due = _named_tools(runner, transcript)
        case.cut = [f"tool {name}" for name in due if any(same_tool(tool, name) for tool in cut)]
    return case


def seen_tools(runner: Subject, controls: list[Transcript], with_cases: set[str]) -> list[Seen]:
    """The stubbed and named tools, each of which a full run must cut. `with_cases` are those that a case calls."""
    offered = {tool.name: tool for control in controls for request in control.requests for tool in request.tools}
    entered = {name for control in controls for name, _ in control.watched_runs}
    agent = runner.target.attached("", set())
    seen = []
    for name in dict.fromkeys(name for control in controls for name in _named_tools(runner, control)):
        one = Seen(name=f"tool {name}", cases=f"tools/{name}/*")
        tool = next((tool for tool in offered.values() if same_tool(tool.name, name)), None)
        if tool is None and name in entered:
            one.why = "it is offered to no model under this name"
            one.due = False
        elif tool is not None and not (tool.freeform or tool.schema.get("properties")):
            one.why = "it has no parameters to cut"
            one.due = False
        elif tool is not None and (is_finish(tool, agent) or waits_for_an_agent(tool)):
            one.why = "it only ends the run, or waits for a sub-agent"
            one.due = False
        elif not any(same_tool(other, name) for other in with_cases):
            one.why = f"{'no case calls it' if tool else 'no request offered it'}; {_RECORD_IT}"
        seen.append(one)
    return seen


def _named_tools(runner: Subject, transcript: Transcript) -> list[str]:
    tools = runner.target.tools
    names = [*sorted(transcript.stubbed), *tools.call, *([tools.write.name] if tools.write else [])]
    return [name for name in dict.fromkeys(names) if name != EVERY_TOOL]
