"""A summary for a pull request or a CI job's page."""

import re

from cutproof.conformance.reports.findings import ranking
from cutproof.conformance.reports.findings.ranking import Finding
from cutproof.conformance.reports.grades import grades
from cutproof.conformance.reports.reach import reach_in_words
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
    if excused := [finding for finding in findings if finding.excused]:
        lines += ["", "### Excused by the baseline", ""]
        lines += [f"- {literal(f'{one.words.defect} ({text.aside(one)})')}" for one in excused]
    return "\n".join([*lines, *_grades(report)]) + "\n"


def _finding(finding: Finding, number: str = "", how_to_guard: str = "") -> list[str]:
    case, result = finding.breaches[0]
    rows = text.essentials(finding) | {"rerun": case.rerun}
    lines = ["", f"### {number}{literal(f'{text.title(finding)} ({text.aside(finding)})')}", ""]
    for label, value in rows.items():
        more = f" {how_to_guard}" if how_to_guard and label == "guard" else ""
        lines.append(f"- **{label.capitalize()}:** {literal(value)}{more}")
    summary = f"{result.verdict.upper()} {result.rule} in {case.scenario} ({case.wire})"
    lines += ["", f"<details><summary>{literal(summary)}</summary>", ""]
    lines += [
        f"- {literal(label)}: {literal(value)}" for label, value in text.particulars(finding, _MOST_NAMED).items()
    ]
    return [*lines, "", "</details>"]


def _grades(report: Report) -> list[str]:
    subjects = report.subjects()
    graded = {subject: grades(cases) for subject, cases in subjects.items()}
    families = list(dict.fromkeys(family for one in graded.values() for family in one))
    lines = ["", "### Grades", ""]
    lines += [_row(["Subject", *map(literal, families), "Cases"]), _row(["---"] * (len(families) + 2))]
    for subject, cases in subjects.items():
        cells = [graded[subject].get(family, "not tested") for family in families]
        lines.append(_row([literal(subject), *(f"**{c}**" if c == "fail" else c for c in cells), text.tally(cases)]))
    for subject, cases in subjects.items():
        notes = (
            text.coverage(cases),
            text.rests_on(cases),
            text.kind(cases),
            *text.not_about_cuts(cases),
            *reach_in_words(report, cases),
        )
        lines += ["", f"**{literal(subject)}**: {literal(' '.join(filter(None, notes)))}"]
    return lines


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"
