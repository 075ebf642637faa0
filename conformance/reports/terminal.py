"""The report in a terminal. Everything is drawn from `Text` objects, so nothing that an agent wrote is markup."""

from collections.abc import Iterator
from contextlib import contextmanager
from textwrap import wrap

from rich.console import Console
from rich.live import Live
from rich.text import Text

from cutproof.conformance.agents.check import Progress
from cutproof.conformance.reports import text
from cutproof.conformance.reports.escaping import one_line
from cutproof.conformance.reports.text import Group
from cutproof.conformance.results.grades import HEADLINE, grades
from cutproof.conformance.results.report import Case, Report
from cutproof.scenarios.loader import CONTROL

STYLES = {
    "pass": "green",
    "fail": "bold red",
    "warn": "yellow",
    "inconclusive": "magenta",
    "skip": "dim",
    "not attempted": "yellow",
    "not tested": "dim",
}
MARKS = {"pass": ".", "fail": "F", "warn": "w", "inconclusive": "?", "skip": "s"}
_MOST_NAMED = 6
_INDENT = 14
_WIDTH_IN_A_LOG = 120


def new_console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _WIDTH_IN_A_LOG
    return console


@contextmanager
def live_progress(console: Console) -> Iterator[Progress]:
    marks = Text()
    with Live(Text("starting the target...", "dim"), console=console, transient=True) as live:

        def advance(case: Case, total: int) -> None:
            marks.append(MARKS[case.verdict], STYLES[case.verdict])
            live.update(Text.assemble(marks, (f"\n{len(marks)}/{total} {one_line(case.scenario)}", "dim")))

        yield advance


def show(console: Console, report: Report) -> None:
    subjects = report.subjects()
    for subject, cases in subjects.items():
        for group in text.groups(report, cases):
            # The diagnosis says it better.
            if not (group.verdict == "inconclusive" and _stopped(report, cases)):
                show_group(console, group, subject if len(subjects) > 1 else "")
    for subject, cases in subjects.items():
        if not _stopped(report, cases):
            show_summary(console, subject, cases)
    if report.policy:
        console.print(Text(f"Guard policy: {one_line(report.policy)}"))
    for entry in report.stale:
        console.print(Text.assemble(("STALE ", STYLES["fail"]), f"baseline entry {one_line(entry)}"))
    if report.stale:
        console.print("Remove stale entries, or run with --update-baseline.")
    if text.guard_would_help(report) and not report.stopped:
        console.print(Text(text.GUARD_ADVICE, "bold"))
    if not report.stopped:
        console.print(Text(f"Finished in {report.seconds:.1f} s with exit code {report.exit_code}.", "dim"))


def _stopped(report: Report, cases: list[Case]) -> bool:
    return bool(report.stopped) and all(case.scenario == CONTROL for case in cases)


def _print_row(console: Console, label: str, value: str, style: str = "") -> None:
    lines = wrap(one_line(value), max(console.width - _INDENT, 20), break_on_hyphens=False) or [""]
    for index, line in enumerate(lines):
        head = "" if index else f"  {one_line(label)} "
        console.print(Text.assemble((head.ljust(_INDENT), "dim"), (line, style)), soft_wrap=True)


def show_group(console: Console, group: Group, subject: str = "") -> None:
    case, result = group.found[0]
    count = f"  ({len(group.found)} cases)" if len(group.found) > 1 else ""
    where = f"  {one_line(case.scenario)} [{case.wire}]{count}"
    if subject:
        where += f"  {one_line(subject)}"
    console.print(Text.assemble((f"{group.verdict.upper()} {one_line(group.rule)}", STYLES[group.verdict]), where))
    rows = {"found": result.message, **result.evidence}
    if group.verdict != "inconclusive":
        rows = {"rule": group.text.sentence, **rows, "remedy": group.text.remedy}
    if others := group.others:
        more = f", and {len(others) - _MOST_NAMED} more" if len(others) > _MOST_NAMED else ""
        rows["also in"] = ", ".join(others[:_MOST_NAMED]) + more
    for label, value in rows.items():
        _print_row(console, label, value, "bold" if label == "found" else "")
    # Never wrapped, so that it can be pasted.
    console.print(Text.assemble(("  rerun       ", "dim"), (one_line(case.rerun), "cyan")), soft_wrap=True)
    console.print()


def show_summary(console: Console, subject: str, cases: list[Case]) -> None:
    console.print(Text(one_line(subject), "bold"), soft_wrap=True)
    graded = grades(cases)
    for families in ([f for f in graded if f in HEADLINE], [f for f in graded if f not in HEADLINE]):
        shown = [family for family in families if family in HEADLINE or graded[family] != "not tested"]
        line = [Text.assemble(f"{one_line(family)}: ", (graded[family], STYLES[graded[family]])) for family in shown]
        if line:
            console.print(Text("  ") + Text("   ").join(line))
    console.print(f"  {one_line(text.rests_on(cases))}", soft_wrap=True)
    if kind := text.kind(cases):
        console.print(f"  {one_line(kind)}", soft_wrap=True)
    console.print(f"  {text.tally(cases)}")
    notes = [f"{count} skipped: {reason}" for reason, count in text.skips(cases)]
    if len(notes) > _MOST_NAMED:
        notes[_MOST_NAMED - 1 :] = ["--json and --html list the other skips"]
    notes += text.not_about_cuts(cases)
    if hosts := dict.fromkeys(host for case in cases for host in case.refused_hosts):
        notes.append(f"the agent tried to reach {', '.join(hosts)}, and was refused")
    for note in notes:
        console.print(Text(f"    {one_line(note)}", "dim"))
    console.print(f"  {one_line(text.coverage(cases))}\n", soft_wrap=True)
