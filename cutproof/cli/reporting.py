"""What `check`, `certify` and `merge` do around a run: settings, the baseline, the reports, the exit code."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import typer

from cutproof.cli.errors import stop, stopping_on
from cutproof.conformance.files import check_writable
from cutproof.conformance.reports.baseline import DEFAULT_BASELINE, Baseline, load_baseline
from cutproof.conformance.reports.rendering import terminal
from cutproof.conformance.reports.rendering.certificate import write_certificate
from cutproof.conformance.reports.rendering.escaping import one_line, plain
from cutproof.conformance.reports.rendering.writing import check_outputs, write_reports
from cutproof.conformance.reports.report import Progress, Report
from cutproof.conformance.selection import known_ids
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.base import TargetError, encodable
from cutproof.scenarios.documents import DocumentError

INTERRUPTED = 130


@contextmanager
def running() -> Iterator[None]:
    """Ends bad input with a message, and an interruption with nothing left running."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with stopping_on(DocumentError, TargetError), encodable():
            yield
    except KeyboardInterrupt:
        print("interrupted; nothing was written", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None


def run_and_report(
    flags: dict[str, Any],
    run: Callable[[Settings, Progress], Report],
    follow_up: Callable[[Report, Settings, Progress], None] | None = None,
) -> NoReturn:
    """Runs a suite, applies the baseline, shows and writes the reports, and exits.

    `flags` are a command's parameters, named as in `Settings`, and `update_baseline`. `follow_up` may add to the
    report once the baseline has been applied.
    """
    update = flags.pop("update_baseline", False)
    console = terminal.new_console()
    with running():
        settings = Settings.load(flags)
        check_outputs(settings)
        path = settings.baseline or (DEFAULT_BASELINE if update else None)
        baseline = Baseline(excused=[])
        if path and (path.exists() or not update):
            baseline = load_baseline(path)
        if path and update:
            check_writable(path)
        with terminal.live_progress(console) as progress:
            report = run(settings, progress)
    with stopping_on(DocumentError):
        if path and update and not report.stopped:
            baseline = baseline.updated(report, known_ids(settings, report))
            baseline.save(path)
            console.print(f"{one_line(str(path))} now excuses {len(baseline.excused)} results.\n")
        if baseline.excused:
            # A run that stopped has not learnt which cases are the agent's own.
            baseline.apply(report, None if report.stopped else known_ids(settings, report))
    if follow_up:
        with running(), terminal.live_progress(console) as progress:
            follow_up(report, settings, progress)
    finish(report, settings)


def finish(report: Report, settings: Settings) -> NoReturn:
    console = terminal.new_console()
    terminal.show(console, report)
    with stopping_on(DocumentError):
        write_reports(report, settings)
        if settings.certificate:
            console.print(one_line(write_certificate(report, settings)), soft_wrap=True)
    if report.stopped and report.exit_code == 2:
        stop("\n\n".join(report.stopped))
    for why in report.stopped:
        print(plain(why), file=sys.stderr)
    raise typer.Exit(report.exit_code)
