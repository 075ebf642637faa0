"""A chain asks a model several things in a row. Each scenario is played at each step, and gives one case."""

from cutproof.conformance.agents import diagnosis
from cutproof.conformance.results.report import WORST_FIRST, Case, Result
from cutproof.conformance.transcript import Transcript


def playable(controls: list[Transcript]) -> list[Transcript]:
    """The controls of the steps that work. If none does, the one that will explain why."""
    return [control for control in controls if not diagnosis.unusable(control)] or controls[:1]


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
    worst.results = [min(results, key=_gravity) for results in zip(*(case.results for case in cases), strict=True)]
    worst.retried = any(case.retried for case in cases)
    return worst


def _gravity(judged: Case | Result) -> int:
    return WORST_FIRST.index(judged.verdict)
