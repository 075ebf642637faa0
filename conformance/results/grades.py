"""Sums a subject's results up, a grade for each family of rules."""

from typing import Literal

from cutproof.conformance.results.report import Case

Grade = Literal["pass", "fail", "warn", "inconclusive", "not attempted", "not tested"]
HEADLINE = ("refuse", "hint", "retry")


def grades(cases: list[Case]) -> dict[str, Grade]:
    families = dict.fromkeys(result.rule.partition(".")[0] for case in cases for result in case.results)
    ordered = [name for name in HEADLINE if name in families] + [name for name in families if name not in HEADLINE]
    return {family: _grade(family, cases) for family in ordered}


def _grade(family: str, cases: list[Case]) -> Grade:
    found = {(r.rule, r.verdict) for case in cases for r in case.results if r.rule.startswith(f"{family}.")}
    verdicts = {verdict for _, verdict in found}
    if "fail" in verdicts:
        return "fail"
    if "inconclusive" in verdicts:
        return "inconclusive"
    met_a_cut = any(r.rule == "refuse.cut-call" and r.verdict != "skip" for case in cases for r in case.results)
    if family == "retry" and met_a_cut and not any(case.retried for case in cases):
        return "not attempted"
    if family == "hint" and met_a_cut and "warn" not in verdicts and ("hint.names-cut", "pass") not in found:
        return "not attempted"
    return "warn" if "warn" in verdicts else "pass" if "pass" in verdicts else "not tested"
