"""Sums a subject's results up: a grade for each family of rules, and what that grade rests on."""

from dataclasses import dataclass
from typing import Literal

from cutproof.conformance.reports.report import Case, Result
from cutproof.fakeserver.scripted.kinds.extractor import ExtractorBinding
from cutproof.fakeserver.scripted.kinds.pipeline import PipelineBinding

Grade = Literal["pass", "fail", "warn", "inconclusive", "not attempted", "not tested"]
HEADLINE = ("refuse", "hint", "retry")
_HOLD_BY_THE_WAY = ("refuse.once", "hint.no-markers")
"""These pass wherever a call runs or is replayed, so their passing says nothing of how a cut was handled."""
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
    stopped = [case for case in cases if case.fault == "stopped"]
    return Basis(
        judged={family: sum(bool(_counted(family, case)) for case in cases) for family in _families(cases)},
        stopped=len(stopped),
        stopped_silently=sum(map(_is_silent, stopped)),
    )


def grades(cases: list[Case]) -> dict[str, Grade]:
    return {family: _grade(family, cases) for family in _families(cases)}


def _families(cases: list[Case]) -> list[str]:
    families = dict.fromkeys(result.rule.partition(".")[0] for case in cases for result in case.results)
    return [name for name in HEADLINE if name in families] + [name for name in families if name not in HEADLINE]


def _counted(family: str, case: Case) -> list[Result]:
    prefix = f"{family}."
    judged = [result for result in case.results if result.verdict != "skip" and result.rule.startswith(prefix)]
    return [result for result in judged if not (result.verdict == "pass" and result.rule in _HOLD_BY_THE_WAY)]


def _is_silent(case: Case) -> bool:
    return any(result.rule in _BROKEN_BY_SILENCE and result.verdict in ("fail", "warn") for result in case.results)


def _met_a_cut(case: Case) -> bool:
    if case.kind in (ExtractorBinding.name, PipelineBinding.name):
        return case.met_its_fault
    return any(result.rule == "refuse.cut-call" and result.verdict != "skip" for result in case.results)


def _grade(family: str, cases: list[Case]) -> Grade:
    found = {(result.rule, result.verdict) for case in cases for result in _counted(family, case)}
    verdicts = {verdict for _, verdict in found}
    if "fail" in verdicts:
        return "fail"
    if "inconclusive" in verdicts:
        return "inconclusive"
    met_a_cut = any(map(_met_a_cut, cases))
    if family == "retry" and met_a_cut and not any(case.retried for case in cases):
        return "not attempted"
    if family == "hint" and met_a_cut and "warn" not in verdicts and ("hint.names-cut", "pass") not in found:
        return "not attempted"
    if "warn" in verdicts:
        return "warn"
    return "pass" if "pass" in verdicts else "not tested"
