"""A summary for a pull request or a CI job's page."""

import re
from itertools import chain

from cutproof.conformance.grouping import unique
from cutproof.conformance.reports.findings import ranking
from cutproof.conformance.reports.findings.ranking import Finding
from cutproof.conformance.reports.grades import grades
from cutproof.conformance.reports.rendering import escaping, text
from cutproof.conformance.reports.report import Report

_MOST_NAMED = 12
_MARKUP = r"[<>&`*\[\]|\\~#@$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\."


def literal(words: str) -> str:
    """The words with their markup as character references, which make no link, mention or table cell."""
    return re.sub(_MARKUP, lambda c: f"&#{ord(c[0])};", escaping.one_line(words))


def render(report: Report) -> str:
    findings = ranking.find(report)
    lines = [f"## cutproof: {text.OUTCOMES[report.exit_code]}"]
    lines += [f"\n{literal(note)}" for note in text.conditions(report)]
    for why in report.stopped:
        lines += ["", "<br>".join(map(literal, why.splitlines()))]
    lines += [f"\nStale baseline entry: {literal(entry)}" for entry in report.stale]
    first_helped = text.first_helped(findings)
    for number, finding in enumerate(findings, 1):
        if not finding.excused:
            lines += _finding(finding, f"{number}. ", text.HOW_TO_GUARD if finding is first_helped else "")
    for finding in ranking.unjudged(report):
        lines += _finding(finding)
    excused = [finding for finding in findings if finding.excused]
    if excused:
        lines += ["", "### Excused by the baseline", ""]
    for finding in excused:
        lines.append("- " + literal(f"{finding.words.defect} ({text.aside(finding)})"))
    return "\n".join([*lines, *_grades(report)]) + "\n"


def _finding(finding: Finding, number: str = "", how_to_guard: str = "") -> list[str]:
    case, result = finding.breaches[0]
    lines = ["", f"### {number}{literal(text.headline(finding))}", ""]
    for label, value in text.essentials_and_rerun(finding).items():
        more = f" {how_to_guard}" if how_to_guard and label == "guard" else ""
        lines.append(f"- **{label.capitalize()}:** {literal(value)}{more}")
    summary = f"{result.verdict.upper()} {result.rule} in {case.scenario} ({case.wire})"
    lines += ["", f"<details><summary>{literal(summary)}</summary>", ""]
    for label, value in text.particulars(finding, _MOST_NAMED).items():
        lines.append(f"- {literal(label)}: {literal(value)}")
    return [*lines, "", "</details>"]


def _grades(report: Report) -> list[str]:
    subjects = report.subjects()
    graded = {subject: grades(cases) for subject, cases in subjects.items()}
    families = unique(chain(*graded.values()))
    header = ["Subject", *map(literal, families), "Cases"]
    table = ["", "### Grades", "", _row(header), _row(["---"] * len(header))]
    footnotes = []
    for subject, cases in subjects.items():
        cells = [literal(subject)]
        for family in families:
            grade = graded[subject].get(family, "not tested")
            cells.append("**fail**" if grade == "fail" else grade)
        table.append(_row([*cells, text.tally(cases)]))
        notes = [text.coverage(cases), text.rests_on(cases), text.kind(cases), *text.scope(report, cases)]
        footnotes += ["", f"**{literal(subject)}**: {literal(' '.join(filter(None, notes)))}"]
    return table + footnotes


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"
