"""One self-contained page, with no script: the findings, then a grid of cases whose cells open their timelines."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from cutproof.conformance.reports.findings import ranking
from cutproof.conformance.reports.findings.ranking import Finding
from cutproof.conformance.reports.grades import grades
from cutproof.conformance.reports.reach import reach_in_words
from cutproof.conformance.reports.rendering import escaping, text
from cutproof.conformance.reports.report import WORST_FIRST, Case, Report

_CELLS_WORST_FIRST = (*WORST_FIRST[:3], "excused", *WORST_FIRST[3:])


@dataclass(frozen=True, slots=True)
class Family:
    """The scenarios of one folder: a section of the grid."""

    name: str
    rows: dict[str, list[Case]]
    counts: dict[str, int]
    """Of its cells, by what they show, the worst first."""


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
        cell=_cell,
        grades=grades,
        text=text,
        reach_in_words=reach_in_words,
    )


def _cell(case: Case) -> str:
    return "excused" if text.is_excused(case) else case.verdict


def _families(report: Report, findings: list[Finding]) -> list[Family]:
    """Families, and the scenarios in each, come in the order of their findings, each one's worst case first."""
    ranked = dict.fromkeys(id(case) for finding in findings for case in finding.cases)
    ranks = {key: rank for rank, key in enumerate(ranked)}

    def gravity(case: Case) -> tuple[int, int, str]:
        return _CELLS_WORST_FIRST.index(_cell(case)), ranks.get(id(case), 0), case.scenario

    rows: dict[str, dict[str, list[Case]]] = {}
    for case in sorted(report.cases, key=gravity):
        family, is_in_a_folder, _ = case.scenario.partition("/")
        rows.setdefault(family if is_in_a_folder else "", {}).setdefault(case.scenario, []).append(case)
    families = []
    for name, own in rows.items():
        counts = Counter(_cell(case) for cases in own.values() for case in cases)
        families.append(Family(name, own, {word: counts[word] for word in _CELLS_WORST_FIRST if counts[word]}))
    return families
