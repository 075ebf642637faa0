"""The incident, on a naive loop and on the guarded one."""

from dataclasses import dataclass

from rich.console import Console
from rich.table import Table
from rich.text import Text

from cutproof.conformance.agents import rules
from cutproof.conformance.agents.scripted_agent import AgentCheck
from cutproof.conformance.observed.facts import told
from cutproof.conformance.observed.transcript import Transcript
from cutproof.conformance.reports.rendering.terminal import STYLES
from cutproof.conformance.reports.report import Result
from cutproof.conformance.running.runner import Runner
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.base import TargetError
from cutproof.conformance.targets.function import FunctionTarget
from cutproof.conformance.wording import clip
from cutproof.scenarios.loader import CONTROL, find_scenario

INCIDENT = "limit/incident"
LOOPS = {"naive loop": "cutproof.conformance.demo.naive", "guarded loop": "cutproof.conformance.demo.reference"}


@dataclass(frozen=True, slots=True)
class Outcome:
    transcript: Transcript
    results: list[Result]

    def figures(self) -> dict[str, str]:
        transcript = self.transcript
        return {
            "turns": str(len(transcript.main)),
            "bytes written": f"{sum(map(len, transcript.files.values())):,}",
            "tokens wasted": f"{sum(exchange.wasted_tokens for exchange in transcript.main):,}",
            "the model is told": clip(told(transcript, transcript.faults[0].next), 400),
        }


def play(module: str) -> Outcome:
    with Runner(FunctionTarget(arguments=[f"{module}:run"], source=module, name="run"), Settings()) as runner:
        agent = AgentCheck(runner, find_scenario(CONTROL))
        if agent.stopped:
            raise TargetError(agent.stopped)
        transcript = agent.play(find_scenario(INCIDENT))
    return Outcome(transcript, rules.judge(transcript))


def show(console: Console) -> None:
    outcomes = [play(module) for module in LOOPS.values()]
    first = outcomes[0].transcript.faults[0]
    console.print(
        f"The model wants to write a file of {len(first.calls[0].content.encode()):,} bytes. Its output limit is "
        f"{first.request.limit:,} tokens, so the tool call is cut off, and the reply still arrives as HTTP 200.\n"
    )
    table = Table("", *LOOPS, box=None, padding=(0, 3, 0, 0), width=min(console.width, 110))
    table.columns[0].no_wrap = True
    table.columns[0].style = "dim"
    figures = [outcome.figures() for outcome in outcomes]
    for label in figures[0]:
        table.add_row(label, *(Text(one[label]) for one in figures))
    table.add_row()
    for results in zip(*(outcome.results for outcome in outcomes), strict=True):
        if any(result.verdict != "skip" for result in results):
            table.add_row(results[0].rule, *(Text(result.verdict, STYLES[result.verdict]) for result in results))
    console.print(table)
    console.print("\nNow your own agent:  cutproof check agent.py:run   or   cutproof check -- my-agent -p '{prompt}'")
