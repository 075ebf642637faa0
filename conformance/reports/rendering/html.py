"""One self-contained page, with no script: the findings, then a grid of cases whose cells open their timelines."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from cutproof.conformance.grouping import grouped
from cutproof.conformance.reports.findings import ranking
from cutproof.conformance.reports.findings.ranking import Finding
from cutproof.conformance.reports.grades import grades
from cutproof.conformance.reports.rendering import escaping, text
from cutproof.conformance.reports.report import WORST_FIRST, Case, Report

_CELLS_WORST_FIRST = (*WORST_FIRST[:3], "excused", *WORST_FIRST[3:])


@dataclass(frozen=True, slots=True)
class Family:
    """The scenarios of one folder: a section of the grid."""

    name: str
    rows: dict[str, list[Case]]
    counts: dict[str, int]
    """The number of its cases with each outcome, the worst first."""


def render(report: Report) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_without_control_characters,
    )
    findings = ranking.find(report)
    places = {id(case): place for place, case in enumerate(report.cases)}
    numbers: dict[int, list[int]] = {}
    for number, finding in enumerate(findings, 1):
        for case in finding.cases:
            numbers.setdefault(id(case), []).append(number)
    return environment.get_template("report.html").render(
        report=report,
        findings=findings,
        top=ranking.top(findings),
        first_helped=text.first_helped(findings),
        unjudged=ranking.unjudged(report),
        subjects=report.subjects(),
        families=_families(report, findings),
        place_of=lambda case: places[id(case)],
        findings_of=lambda case: numbers.get(id(case), []),
        cell=text.outcome,
        grades=grades,
        text=text,
    )


def _without_control_characters(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return escaping.plain(value)
    return value


def _families(report: Report, findings: list[Finding]) -> list[Family]:
    """The sections of the grid. They and their rows come in the order of their findings, the worst case first."""
    ranks: dict[int, int] = {}
    for finding in findings:
        for case in finding.cases:
            ranks.setdefault(id(case), len(ranks))

    def gravity(case: Case) -> tuple[int, int, str]:
        return _CELLS_WORST_FIRST.index(text.outcome(case)), ranks.get(id(case), 0), case.scenario

    # The scenarios that are in no folder share a section with no name.
    sections = grouped(sorted(report.cases, key=gravity), lambda case: case.family if "/" in case.scenario else "")
    families = []
    for name, cases in sections.items():
        rows = grouped(cases, lambda case: case.scenario)
        families.append(Family(name, rows, Counter(map(text.outcome, cases))))
    return families
