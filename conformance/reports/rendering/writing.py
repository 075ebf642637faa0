"""Writes the report files that the settings ask for."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cutproof.conformance.files import check_writable, write_atomically
from cutproof.conformance.reports.findings import ranking
from cutproof.conformance.reports.findings.ranking import Finding
from cutproof.conformance.reports.grades import basis, grades
from cutproof.conformance.reports.rendering import junit, markdown
from cutproof.conformance.reports.report import Report
from cutproof.conformance.settings import Settings
from cutproof.scenarios.documents import DocumentError


def _json(report: Report) -> str:
    graded = {subject: grades(cases) for subject, cases in report.subjects().items()}
    bases = {subject: asdict(basis(cases)) for subject, cases in report.subjects().items()}
    summary = {
        "format": report.format,
        "exit_code": report.exit_code,
        "findings": [_as_json(finding) for finding in ranking.find(report)],
        "grades": graded,
        "grades_rest_on": bases,
    }
    return json.dumps(summary | report.model_dump(), indent=1, ensure_ascii=False) + "\n"


def _as_json(finding: Finding) -> dict[str, Any]:
    cases: list[dict[str, Any]] = []
    for case in finding.cases:
        cases.append({"scenario": case.scenario, "subject": case.subject, "guard": "untried", "policy": {}})
    trial = finding.result.guard_trial
    if trial:
        cases[0] |= {"guard": trial.outcome, "policy": trial.policy}
    return {
        "harm": finding.words.harm,
        "sentence": finding.words.defect,
        "evidence": finding.evidence,
        "fix": finding.words.fix,
        "guard": finding.advice,
        "policy": cases[0]["policy"],
        "count": len(finding.cases),
        "rerun": finding.case.rerun,
        "subject": finding.subject,
        "verdict": finding.result.verdict,
        "excused": finding.excused,
        "rules": finding.rules,
        "cases": cases,
    }


def _html(report: Report) -> str:
    from cutproof.conformance.reports.rendering import html

    return html.render(report)


def _wanted(settings: Settings) -> list[tuple[Path | None, Callable[[Report], str]]]:
    """Each format's file, which is None unless the user asked for it, and the function that draws it."""
    return [
        (settings.json_file, _json),
        (settings.junit, junit.render),
        (settings.markdown, markdown.render),
        (settings.html, _html),
    ]


def check_outputs(settings: Settings) -> None:
    """Raises DocumentError if a file cannot be written, or would replace another, the baseline or the target."""
    taken = [Path(word.partition(":")[0]).resolve() for word in settings.target[:1]]
    if settings.baseline:
        taken.append(settings.baseline.resolve())
    paths = [path for path, _ in _wanted(settings)]
    for path in filter(None, [*paths, settings.certificate]):
        check_writable(path)
        if path.resolve() in taken and (path.is_file() or not path.exists()):
            raise DocumentError(f"{path}: it is named twice, so one file would replace the other")
        taken.append(path.resolve())


def write_reports(report: Report, settings: Settings) -> None:
    """Writes each file, even if an earlier one cannot be written."""
    errors = []
    for path, render in _wanted(settings):
        try:
            if path:
                write_atomically(path, render(report))
        except DocumentError as error:
            errors.append(str(error))
    if errors:
        raise DocumentError("\n".join(errors))
