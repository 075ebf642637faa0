"""A chain asks a model several things in a row. Each scenario is played at each step, and gives one case."""

from cutproof.conformance.agents.controls import diagnosis
from cutproof.conformance.agents.controls.kind_search import MOST_STEPS
from cutproof.conformance.observed.transcript import Transcript
from cutproof.conformance.reports.report import WORST_FIRST, Case, Result


def playable(controls: list[Transcript]) -> list[Transcript]:
    """The controls of the steps that work. If none does, the one that will explain why."""
    return [control for control in controls if not diagnosis.unusable(control)] or controls[:1]


def note_unplayed_steps(control_case: Case, controls: list[Transcript]) -> None:
    """A verdict on some of a chain's steps must not pass for one on all."""
    chains = [control.guess.chain for control in controls if control.guess and control.guess.chain]
    played = [chain.steps[chain.played] for chain in chains if chain.played is not None]
    steps = chains[0].steps if chains else ()
    if numbers := [str(number) for number, words in enumerate(steps, 1) if words not in played]:
        message = (
            f"of the chain's {len(steps)} steps, these were not tested: {', '.join(numbers)}. A step is left out if "
            f"the chain fails on its clean reply, and at most {MOST_STEPS} are played; check it as a target of its own"
        )
        control_case.skipped = None
        control_case.results = [
            Result(rule=result.rule, verdict="warn", message=message) if result.rule == "control.runs" else result
            for result in control_case.results
        ]


def worst_of_steps(steps: list[tuple[Transcript, Case]]) -> Case:
    """The worst result of each rule, with the timeline of the worst step."""
    for transcript, case in steps:
        chain = transcript.guess.chain if transcript.guess else None
        if chain and chain.played is not None and len(chain.steps) > 1:
            for result in case.results:
                if result.verdict not in ("pass", "skip"):
                    result.message = f"at step {chain.played + 1} of {len(chain.steps)}, {result.message}"
    cases = sorted((case for _, case in steps), key=lambda case: (_gravity(case), bool(case.skipped)))
    worst = cases[0]
    if len(cases) == 1:
        return worst
    worst.results = [min(results, key=_gravity) for results in zip(*(case.results for case in cases), strict=True)]
    worst.retried = any(case.retried for case in cases)
    return worst


def _gravity(judged: Case | Result) -> int:
    return WORST_FIRST.index(judged.verdict)
