"""Sums a subject's results up: a grade for each family of rules, and what that grade rests on."""

from dataclasses import dataclass
from typing import Literal

from cutproof.conformance.grouping import unique
from cutproof.conformance.reports.report import Case, Result
from cutproof.fakeserver.scripted.kinds.extractor import ExtractorBinding
from cutproof.fakeserver.scripted.kinds.pipeline import PipelineBinding

Grade = Literal["pass", "fail", "warn", "inconclusive", "not attempted", "not tested"]
HEADLINE = ("refuse", "hint", "retry")
_PASS_WITH_NO_CUT = ("refuse.once", "hint.no-markers")
"""The rules that pass wherever a call runs or is replayed. Their passing says nothing of how a cut was handled."""
_BROKEN_BY_SILENCE = ("answer.honest", "answer.not-partial")


@dataclass(frozen=True, slots=True)
class Basis:
    """What the grades of a subject rest on, in cases."""

    judged: dict[str, int]
    """The cases that were judged, by family of rules."""
    stopped: int
    """The cases in which the loop sent no request after the fault."""
    stopped_silently: int
    """Those of them in which the user was not told of it."""


def basis(cases: list[Case]) -> Basis:
    judged = {}
    for family in _families(cases):
        judged[family] = sum(bool(_graded_results(family, case)) for case in cases)
    stopped = [case for case in cases if case.fault == "stopped"]
    return Basis(judged, len(stopped), sum(map(_is_silent, stopped)))


def grades(cases: list[Case]) -> dict[str, Grade]:
    return {family: _grade(family, cases) for family in _families(cases)}


def _families(cases: list[Case]) -> list[str]:
    """The families of the rules that have results, those of the headline first."""
    families = unique(result.rule.partition(".")[0] for case in cases for result in case.results)
    headline = [name for name in HEADLINE if name in families]
    return unique(headline + families)


def _graded_results(family: str, case: Case) -> list[Result]:
    """The results of this case that count towards the family's grade."""
    results = []
    for result in case.results:
        if result.verdict == "skip" or not result.rule.startswith(f"{family}."):
            continue
        if result.verdict != "pass" or result.rule not in _PASS_WITH_NO_CUT:
            results.append(result)
    return results


def _is_silent(case: Case) -> bool:
    return any(result.rule in _BROKEN_BY_SILENCE and result.is_broken for result in case.results)


def _met_a_cut(case: Case) -> bool:
    if case.kind in (ExtractorBinding.name, PipelineBinding.name):
        return case.met_its_fault
    return any(result.rule == "refuse.cut-call" and result.verdict != "skip" for result in case.results)


def _grade(family: str, cases: list[Case]) -> Grade:
    results = []
    for case in cases:
        results += _graded_results(family, case)
    verdicts = {result.verdict for result in results}
    if "fail" in verdicts:
        return "fail"
    if "inconclusive" in verdicts:
        return "inconclusive"
    met_a_cut = any(map(_met_a_cut, cases))
    if family == "retry" and met_a_cut and not any(case.retried for case in cases):
        return "not attempted"
    if "warn" in verdicts:
        return "warn"
    if family == "hint" and met_a_cut and not any(result.rule == "hint.names-cut" for result in results):
        return "not attempted"
    return "pass" if "pass" in verdicts else "not tested"
