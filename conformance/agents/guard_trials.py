"""Measures what the guard does about the top findings, by playing each one's worst case again behind it."""

import glob
import time
from contextlib import suppress

from cutproof.conformance.agents.check import check
from cutproof.conformance.reports.findings import ranking
from cutproof.conformance.reports.findings.ranking import Finding
from cutproof.conformance.reports.report import Case, GuardOutcome, GuardTrial, Progress, Report
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.base import Target, TargetError
from cutproof.scenarios.documents import DocumentError


def try_the_guard(report: Report, targets: list[Target], settings: Settings, progress: Progress) -> None:
    """Notes the outcome on each finding's worst result. Where the trial proves nothing, nothing is noted."""
    began = time.monotonic()
    findings = [finding for finding in ranking.top(ranking.find(report)) if finding.case.met_its_fault]
    for target in targets:
        own = [finding for finding in findings if finding.case.configuration == target.configuration]
        # A service is started once for each worker, and the trial would need another copy.
        if own and not (settings.guard or target.has_service):
            # A trial that cannot run must not cost the user the report.
            with suppress(DocumentError, TargetError):
                _try_on_one_target(own, target, settings, progress)
    report.seconds = round(report.seconds + time.monotonic() - began, 2)


def _try_on_one_target(findings: list[Finding], target: Target, settings: Settings, progress: Progress) -> None:
    behind_the_guard = {
        "guard": True,
        # Waiting between retries would only slow the trial down.
        "policy": settings.policy | {"backoff": 0},
        "scenario": [glob.escape(finding.case.scenario) for finding in findings],
        "call": findings[0].case.consent,
        # A second worker would take longer to start than these few cases take to play.
        "jobs": 1,
        "quick": False,
        "exclude": [],
        "shard": None,
    }
    guarded = check([target], settings.model_copy(update=behind_the_guard), progress)
    cases = {case.scenario: case for case in guarded.cases if case.met_its_fault}
    for finding in findings:
        case = cases.get(finding.case.scenario)
        outcome = _outcome(finding, case) if case else None
        if outcome:
            finding.result.guard_trial = GuardTrial(outcome=outcome, policy=settings.policy)


def _outcome(finding: Finding, guarded: Case) -> GuardOutcome | None:
    failed_before = {result.rule for result in finding.case.results if result.verdict == "fail"}
    for result in guarded.results:
        is_still_broken = result.rule == finding.result.rule and result.is_broken
        # An agent that swallows the guard's error trades one defect for another.
        is_newly_broken = result.verdict == "fail" and result.rule not in failed_before
        if is_still_broken or is_newly_broken:
            return "own change"
    if any(result.verdict == "inconclusive" for result in guarded.results):
        return None
    return "error" if guarded.ended_in_error else "cured"
