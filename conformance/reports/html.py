"""One self-contained page, with no script: a grid of scenarios by subjects, each cell opening its timeline."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from cutproof.conformance.reports import escaping, text
from cutproof.conformance.results.grades import grades
from cutproof.conformance.results.report import WORST_FIRST, Report


def render(report: Report) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: (
            escaping.plain(value) if isinstance(value, str) and not isinstance(value, Markup) else value
        ),
    )
    subjects = report.subjects()
    rows: dict[str, dict[str, list[int]]] = {}
    for index, case in enumerate(report.cases):
        rows.setdefault(case.scenario, {subject: [] for subject in subjects})[case.subject].append(index)

    def gravest(scenario: str) -> tuple[int, str]:
        cases = [report.cases[index] for cell in rows[scenario].values() for index in cell]
        return min(WORST_FIRST.index(case.verdict) for case in cases), scenario

    return environment.get_template("report.html").render(
        report=report,
        subjects=subjects,
        rows={scenario: rows[scenario] for scenario in sorted(rows, key=gravest)},
        grades=grades,
        text=text,
    )
