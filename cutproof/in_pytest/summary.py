"""Ends a session: one report of all that it checked, its files, its summary and its exit status."""

import io

import pytest
from rich.console import Console

from cutproof.conformance.agents.rules import RULES
from cutproof.conformance.reports.findings import ranking
from cutproof.conformance.reports.merging import merge
from cutproof.conformance.reports.rendering import terminal, text
from cutproof.conformance.reports.rendering.escaping import one_line, plain
from cutproof.conformance.reports.rendering.writing import write_reports
from cutproof.conformance.reports.report import Report
from cutproof.conformance.reports.untested import no_fault_judged
from cutproof.conformance.running.describing import new_report
from cutproof.conformance.wording import counted
from cutproof.in_pytest.cutting import Outcome
from cutproof.in_pytest.options import baseline_of, baseline_to_write, settings_of
from cutproof.in_pytest.session import CutSession
from cutproof.scenarios.documents import DocumentError

_MOST_NAMED = 30
_NO_REQUEST = (
    "No test made a model request over HTTP, so nothing was cut. Most likely the SDK is mocked above HTTP, as with "
    "unittest.mock or a fake model class. Answer its requests with a cassette, respx, pytest-httpx or a provider."
)


def conclude(session: pytest.Session, made: list[str], cuts: CutSession | None) -> str:
    """Write the report files, and return the summary. `made` are the reports of `cutproof_case`, as JSON."""
    console = Console(file=(out := io.StringIO()), markup=False, highlight=False, emoji=False, width=120)
    reports = [Report.model_validate_json(one) for one in made]
    # Workers finish in any order.
    reports.sort(key=lambda one: [(case.subject, case.scenario) for case in one.cases])
    errors: list[str] = []
    try:
        if reports:
            reports = [merge(reports)]
            for subject, cases in reports[0].subjects().items():
                terminal.show_summary(console, reports[0], subject, cases)
            # One skipped test is plain to see. A session in which every fault was skipped would look like a pass.
            errors += filter(None, [no_fault_judged(reports[0].cases, "any agent or adapter")])
            reports[0].stopped += errors
        if cuts and cuts.outcomes:
            reports.append(_of_reruns(session.config, cuts, console))
            errors += reports[-1].stopped
        if not reports:
            return "" if session.config.option.collectonly else "The session ended early, so no reply was judged.\n"
        report = merge(reports)
        terminal.show_last_screen(console, report, ranking.find(report))
        session.exitstatus = session.exitstatus or report.exit_code
        write_reports(report, settings_of(session.config))
    except DocumentError as error:
        session.exitstatus = pytest.ExitCode.USAGE_ERROR
        errors.append(str(error))
    return out.getvalue() + "".join(f"error: {plain(error)}\n" for error in errors)


def _of_reruns(config: pytest.Config, cuts: CutSession, console: Console) -> Report:
    outcomes = [Outcome.model_validate_json(one) for one in cuts.outcomes]
    report = new_report(settings_of(config), RULES)
    report.cases = sorted((case for one in outcomes for case in one.cases), key=lambda c: (c.subject, c.scenario))
    report.tests_named = dict(sorted(entry for one in outcomes for entry in one.named.items()))
    report.stopped = _gaps(outcomes) + [f"The worker {name} was lost, with its cases." for name in cuts.lost_workers]
    baseline = baseline_of(config)
    if (path := baseline_to_write(config)) and not report.stopped:
        baseline = baseline.updated(report, None)
        baseline.save(path)
        console.print(f"{one_line(str(path))} now excuses {counted(len(baseline.excused), 'result')}.\n")
    baseline.apply(report)
    for number, finding in enumerate(ranking.find(report), 1):
        if finding.fails:
            terminal.show_finding(console, finding, number)
    for finding in ranking.unjudged(report):
        terminal.show_finding(console, finding)
    lines = [f"{subject}: {text.tally(cases)}" for subject, cases in report.subjects().items()]
    lines += text.tests_named(report, _MOST_NAMED)
    if any(report.fails(result) and not case.guarded for case, result in report.results_with("fail")):
        lines.append("To put the guard in front of these calls, have the application call `cutproof.guard.install()`.")
    tests = counted(sum(one.tests for one in outcomes), "test")
    verdict = "The session fails." if report.exit_code else "No failures."
    for line in [*lines, f"{tests} asked a model. {text.tally(report.cases).removesuffix(': ')}. {verdict}"]:
        console.print(one_line(line), soft_wrap=True)
    console.print()
    return report


def _gaps(outcomes: list[Outcome]) -> list[str]:
    """Why the session would prove less than it seems to."""
    if not any(one.tests for one in outcomes):
        return [_NO_REQUEST]
    cut = {place for one in outcomes for place in one.cut}
    missed = {place: glob for one in outcomes for place, glob in one.due.items() if place not in cut}
    gaps = [
        f"The model call at {place} was never cut, as each test that reaches it is named above. Mend one of them, or "
        f"pass --cutproof-exclude '{glob}'."
        for place, glob in sorted(missed.items())
    ]
    return gaps or ([] if cut else ["No reply was cut: each test was left out, or no case matches the filters."])
