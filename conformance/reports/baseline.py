"""Known failures, excused one rule of one scenario at a time."""

import json
from collections.abc import Collection
from operator import attrgetter
from pathlib import Path
from typing import Literal

from cutproof.conformance.files import write_atomically
from cutproof.conformance.grouping import unique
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
    """The one configuration that is excused. If it is empty, they all are."""
    reason: str = ""

    def covers(self, case: Case) -> bool:
        return case.scenario == self.scenario and self.configuration in ("", case.configuration)

    def results(self, cases: list[Case]) -> list[Result]:
        found = []
        for case in filter(self.covers, cases):
            found += [result for result in case.results if result.rule == self.rule]
        return found


class Baseline(Model):
    format: Literal[1] = 1
    excused: list[Excuse]

    def apply(self, report: Report, known_scenarios: Collection[str] | None = None) -> None:
        """Marks the excused results, and lists the stale entries. An entry whose case did not run is left alone."""
        for excuse in self.excused:
            # A run that stopped at its control has checked nothing, so that is never excused.
            stopped_the_run = report.stopped and excuse.scenario == CONTROL
            for result in excuse.results(report.cases):
                result.excused = result.is_broken and not stopped_the_run
            cause = _why_stale(excuse, report, known_scenarios)
            if cause:
                entry = f"{excuse.scenario} {excuse.rule} {excuse.configuration}".rstrip()
                report.stale.append(f"{entry}: {cause}")

    def updated(self, report: Report, known_scenarios: Collection[str] | None) -> "Baseline":
        """This baseline without its stale entries, and with an entry for each new failure."""
        kept = [excuse for excuse in self.excused if not _why_stale(excuse, report, known_scenarios)]
        entries = list(kept)
        for case, result in report.results_with("fail", "warn"):
            is_listed = any(excuse.rule == result.rule and excuse.covers(case) for excuse in kept)
            if report.fails(result) and not is_listed:
                entries.append(Excuse(scenario=case.scenario, rule=result.rule, configuration=case.configuration))
        return Baseline(excused=sorted(unique(entries), key=attrgetter("scenario", "rule", "configuration")))

    def save(self, path: Path) -> None:
        # Each entry gets one line, to keep diffs small. JSON is also YAML, so either suffix will do.
        lines = [json.dumps(excuse.model_dump(exclude_defaults=True), ensure_ascii=False) for excuse in self.excused]
        write_atomically(path, '{"format": 1, "excused": [' + ",".join(f"\n  {line}" for line in lines) + "\n]}\n")


def _why_stale(excuse: Excuse, report: Report, known: Collection[str] | None) -> str | None:
    if excuse.rule not in report.rules:
        # `check` and `certify` may share a file, and neither can speak for the other's entries.
        return None if excuse.rule in RULE_WORDS else "there is no such rule"
    if known is not None and excuse.scenario not in known:
        return "there is no such scenario"
    if report.quick and _was_left_out(excuse, report.cases):
        return None
    results = excuse.results(report.cases)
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
