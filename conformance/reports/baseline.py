"""Known failures, excused one rule of one scenario at a time."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Literal

from cutproof.conformance.files import write_atomically
from cutproof.conformance.reports.report import Case, Report, Result
from cutproof.conformance.rule_words import RULE_WORDS
from cutproof.scenarios.documents import load_document
from cutproof.scenarios.loader import CONTROL
from cutproof.scenarios.validation import Model

DEFAULT_BASELINE = Path("cutproof-baseline.json")


class Excuse(Model):
    scenario: str
    rule: str
    configuration: str = ""
    """Default: every configuration."""
    reason: str = ""

    def results(self, cases: list[Case]) -> list[Result]:
        own = [c for c in cases if c.scenario == self.scenario and self.configuration in ("", c.configuration)]
        return [result for case in own for result in case.results if result.rule == self.rule]


class Baseline(Model):
    format: Literal[1] = 1
    excused: list[Excuse]

    def apply(self, report: Report, known_scenarios: Collection[str] | None = None) -> None:
        """Mark what is excused and list what is stale. An entry for a case that did not run is neither."""
        for excuse in self.excused:
            results = excuse.results(report.cases)
            for result in results:
                # A run that stopped at its control has checked nothing, so that is never excused.
                stopped_the_run = bool(report.stopped) and excuse.scenario == CONTROL
                result.excused = result.verdict in ("fail", "warn") and not stopped_the_run
            if cause := _staleness(excuse, results, report, known_scenarios):
                report.stale.append(f"{excuse.scenario} {excuse.rule} {excuse.configuration}".rstrip() + f": {cause}")

    def updated(self, report: Report, known_scenarios: Collection[str] | None) -> "Baseline":
        kept = [e for e in self.excused if not _staleness(e, e.results(report.cases), report, known_scenarios)]
        excused = {id(result) for excuse in kept for result in excuse.results(report.cases)}
        added = [
            Excuse(scenario=case.scenario, rule=result.rule, configuration=case.configuration)
            for case, result in report.results_with("fail", "warn")
            if report.fails(result) and id(result) not in excused
        ]
        entries = sorted(dict.fromkeys([*kept, *added]), key=lambda e: (e.scenario, e.rule, e.configuration))
        return Baseline(excused=entries)

    def save(self, path: Path) -> None:
        # A line an entry keeps diffs small. JSON is also YAML, so either suffix will do.
        lines = [json.dumps(excuse.model_dump(exclude_defaults=True), ensure_ascii=False) for excuse in self.excused]
        write_atomically(path, '{"format": 1, "excused": [' + ",".join(f"\n  {line}" for line in lines) + "\n]}\n")


def _staleness(excuse: Excuse, results: list[Result], report: Report, known: Collection[str] | None) -> str | None:
    if excuse.rule not in report.rules:
        # `check` and `certify` may share a file, and neither can speak for the other's entries.
        return None if excuse.rule in RULE_WORDS else "there is no such rule"
    if known is not None and excuse.scenario not in known:
        return "there is no such scenario"
    if report.quick and _was_left_out(excuse, report.cases):
        return None
    if not results and not report.stopped and any(case.scenario == excuse.scenario for case in report.cases):
        return "there is no such configuration"
    if results and all(result.verdict in ("pass", "skip") for result in results):
        return "it no longer fails"
    return None


def _was_left_out(excuse: Excuse, cases: list[Case]) -> bool:
    """Whether a quick run left the scenario out in one of the configurations that the entry is for."""
    meant = {case.configuration for case in cases if excuse.configuration in ("", case.configuration)}
    return not meant <= {case.configuration for case in cases if case.scenario == excuse.scenario}


def load_baseline(path: Path) -> Baseline:
    return load_document(path, Baseline)
