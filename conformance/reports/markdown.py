"""A summary for a pull request or a CI job's page."""

import re

from cutproof.conformance.reports import escaping, text
from cutproof.conformance.results.grades import grades
from cutproof.conformance.results.report import Report

_OUTCOMES = {0: "no failures", 1: "failed", 2: "could not be judged"}
_MOST_NAMED = 12
_MARKUP = r"[<>&`*\[\]|\\~#@$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\."


def literal(words: str) -> str:
    """Character references stay text in every Markdown flavour, in a table too, and make no link or mention."""
    return re.sub(_MARKUP, lambda c: f"&#{ord(c[0])};", escaping.one_line(words))


def render(report: Report) -> str:
    subjects = report.subjects()
    graded = {subject: grades(cases) for subject, cases in subjects.items()}
    families = list(dict.fromkeys(family for one in graded.values() for family in one))
    lines = [f"## cutproof: {_OUTCOMES[report.exit_code]}", ""]
    lines += [_row(["Subject", *map(literal, families), "Cases"]), _row(["---"] * (len(families) + 2))]
    for subject, cases in subjects.items():
        cells = [graded[subject].get(family, "not tested") for family in families]
        lines.append(_row([literal(subject), *(f"**{c}**" if c == "fail" else c for c in cells), text.tally(cases)]))
    if report.policy:
        lines += ["", f"Guard policy: {literal(report.policy)}"]
    for why in report.stopped:
        lines += ["", "<br>".join(map(literal, why.splitlines()))]
    lines += [f"\nStale baseline entry: {literal(entry)}" for entry in report.stale]
    for subject, cases in subjects.items():
        lines += ["", f"### {literal(subject)}", "", literal(text.coverage(cases))]
        lines += [f"\n{literal(note)}" for note in (text.rests_on(cases), *text.not_about_cuts(cases))]
        for group in text.groups(report, cases):
            case, result = group.found[0]
            named = ", ".join([case.scenario, *group.others][:_MOST_NAMED])
            if len(group.found) > _MOST_NAMED:
                named += ", ..."
            rows = {"found": result.message, **result.evidence, "remedy": group.text.remedy}
            rows |= {"scenarios": named, "rerun": case.rerun}
            lines += ["", f"**{group.verdict.upper()} {literal(group.rule)}**: {literal(group.text.sentence)}", ""]
            lines += [f"- {literal(label)}: {literal(value)}" for label, value in rows.items()]
    if text.guard_would_help(report):
        lines += ["", text.GUARD_ADVICE]
    return "\n".join(lines) + "\n"


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"
