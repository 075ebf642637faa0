"""The report in a terminal. Everything is drawn from `Text` objects, so nothing that an agent wrote is markup."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil
from textwrap import wrap

from rich.console import Console
from rich.live import Live
from rich.text import Text

from cutproof.conformance.grouping import unique
from cutproof.conformance.reports.findings import ranking
from cutproof.conformance.reports.findings.ranking import Finding
from cutproof.conformance.reports.grades import HEADLINE, grades
from cutproof.conformance.reports.reach import reach_in_words
from cutproof.conformance.reports.rendering import text
from cutproof.conformance.reports.rendering.escaping import one_line
from cutproof.conformance.reports.report import Case, Progress, Report
from cutproof.conformance.wording import counted
from cutproof.scenarios.loader import CONTROL, UNCUT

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
_SCREEN_ROWS = 24
_SHORT_LABELS = {"worst case": "worst"}
_SHORT_INDENT = 10
_WHOLE = ("worst case", "fix", "guard", "rerun")
# The last screen shows its first finding whole. For the others it takes the first of these that fits.
_LEVELS_OF_DETAIL = (_WHOLE, _WHOLE[:3], _WHOLE[:2], ("fix",))


def new_console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _WIDTH_IN_A_LOG
    return console


@contextmanager
def live_progress(console: Console) -> Iterator[Progress]:
    marks = Text()
    with Live(Text("starting the target...", "dim"), console=console, transient=True, auto_refresh=False) as live:
        # It is drawn only when a case ends, so that it never paints over a question about consent.
        live.refresh()

        def advance(case: Case, total: int) -> None:
            marks.append(MARKS[case.verdict], STYLES[case.verdict])
            live.update(
                Text.assemble(marks, (f"\n{len(marks)}/{total} {one_line(case.scenario)}", "dim")), refresh=True
            )

        yield advance


def show(console: Console, report: Report) -> None:
    """Prints the findings in full, each subject's grades, and last the few to fix first, which stay on the screen."""
    findings = ranking.find(report)
    subjects = report.subjects()
    for number, finding in enumerate(findings, 1):
        if not finding.excused:
            show_finding(console, finding, number)
    for finding in ranking.unjudged(report):
        # A run that stopped at its control prints a diagnosis instead.
        if not _stopped(report, subjects[finding.case.subject]):
            show_finding(console, finding)
    for subject, cases in subjects.items():
        if not _stopped(report, cases):
            show_summary(console, report, subject, cases)
    for finding in findings:
        if finding.excused:
            console.print(Text(one_line(f"Excused: {finding.words.defect} ({text.aside(finding)})"), "dim"))
    show_last_screen(console, report, findings)
    if not report.stopped:
        console.print(Text(f"Finished in {report.seconds:.1f} s with exit code {report.exit_code}.", "dim"))


def show_last_screen(console: Console, report: Report, findings: list[Finding]) -> None:
    notes = [Text(one_line(note)) for note in text.conditions(report)]
    doubts = {id(case) for case, _ in report.results_with("inconclusive")}
    if doubts and not report.stopped:
        notes.append(Text(f"{counted(len(doubts), 'case')} could not be judged.", STYLES["inconclusive"]))
    for entry in report.stale:
        notes.append(Text.assemble(("STALE ", STYLES["fail"]), f"baseline entry {one_line(entry)}"))
    if report.stale:
        notes.append(Text("Remove stale entries, or run with --update-baseline."))
    if text.first_helped(ranking.top(findings)):
        notes[:0] = map(Text, wrap(text.HOW_TO_GUARD, console.width, break_on_hyphens=False))
    # Two rows go to the line that ends the run, and to the shell's prompt.
    room = max(console.height if console.is_terminal else 0, _SCREEN_ROWS) - 2
    for labels in _LEVELS_OF_DETAIL:
        lines = [*_fix_first(console, findings, labels), *notes]
        # Blank lines are the first to go.
        if _height(console, lines) > room:
            lines = [line for line in lines if line.plain]
        if _height(console, lines) <= room:
            break
    for line in lines:
        console.print(line, soft_wrap=True)


def _height(console: Console, lines: list[Text]) -> int:
    return sum(max(1, ceil(line.cell_len / console.width)) for line in lines)


def _fix_first(console: Console, findings: list[Finding], labels: tuple[str, ...]) -> Iterator[Text]:
    """The lines for the top findings. All but the first finding get only the rows with these labels."""
    chosen = ranking.top(findings)
    if not chosen:
        return
    current = sum(not finding.excused for finding in findings)
    count = f"{len(chosen)} of {current} findings" if current > len(chosen) else counted(current, "finding")
    yield Text(f"Fix first ({count})", "bold underline")
    for finding in chosen:
        yield from _heading(console, finding, findings.index(finding) + 1)
        for label, value in text.essentials_and_rerun(finding).items():
            if value and (label in labels or finding is chosen[0]):
                head = f"   {_SHORT_LABELS.get(label, label)}".ljust(_SHORT_INDENT)
                yield from _row(console, head, value, most_lines=2 if label == "worst case" else None)
        yield Text()


def _stopped(report: Report, cases: list[Case]) -> bool:
    """Whether the run stopped when this subject had played only its clean runs: the control, or uncut recordings."""
    return bool(report.stopped) and all(case.scenario == CONTROL or case.scenario.endswith(UNCUT) for case in cases)


def _heading(console: Console, finding: Finding, number: int) -> Iterator[Text]:
    harm = f"{number}. {text.harm(finding)}:"
    words = one_line(f"{number}. {text.headline(finding)}")
    for index, line in enumerate(wrap(words, console.width, subsequent_indent="   ", break_on_hyphens=False)):
        heading = Text(line, "bold")
        if index == 0:
            heading.stylize(STYLES[finding.result.verdict], 0, len(harm))
        yield heading


def _row(console: Console, head: str, value: str, most_lines: int | None = None) -> Iterator[Text]:
    label = head.strip()
    if label == "rerun":
        # Never wrapped, so that it can be pasted.
        yield Text.assemble((head, "dim"), (one_line(value), "cyan"))
        return
    width = max(console.width - len(head), 20)
    lines = wrap(one_line(value), width, break_on_hyphens=False, max_lines=most_lines, placeholder=" …")
    style = "bold" if label == "found" else ""
    for line in lines or [""]:
        yield Text.assemble((head, "dim"), (line, style))
        head = " " * len(head)


def show_finding(console: Console, finding: Finding, number: int | None = None) -> None:
    case, result = finding.breaches[0]
    where = f"  {one_line(case.scenario)} [{one_line(case.wire)}]"
    if not number and len(finding.cases) > 1:
        where += f"  ({text.extent(finding)})"
    if len(finding.report.subjects()) > 1:
        where += f"  {one_line(case.subject)}"
    lines = [*_heading(console, finding, number)] if number else []
    lines.append(Text.assemble((f"{result.verdict.upper()} {one_line(result.rule)}", STYLES[result.verdict]), where))
    rows = text.particulars(finding, _MOST_NAMED) | {"guard": finding.advice, "rerun": case.rerun}
    for label, value in rows.items():
        if value:
            lines += _row(console, f"  {one_line(label)} ".ljust(_INDENT), value)
    for line in lines:
        console.print(line, soft_wrap=True)
    console.print()


def show_summary(console: Console, report: Report, subject: str, cases: list[Case]) -> None:
    console.print(Text(one_line(subject), "bold"), soft_wrap=True)
    headline, others = [], []
    for family, grade in grades(cases).items():
        cell = Text.assemble(f"{one_line(family)}: ", (grade, STYLES[grade]))
        if family in HEADLINE:
            headline.append(cell)
        elif grade != "not tested":
            others.append(cell)
    for cells in (headline, others):
        if cells:
            console.print(Text("  ") + Text("   ").join(cells))
    for words in (text.rests_on(cases), text.kind(cases), *reach_in_words(report, cases)):
        if words:
            console.print(f"  {one_line(words)}", soft_wrap=True)
    console.print(f"  {text.tally(cases)}")
    notes = [f"{count} skipped: {reason}" for reason, count in text.skips(cases)]
    if len(notes) > _MOST_NAMED:
        notes[_MOST_NAMED - 1 :] = ["--json and --html list the other skips"]
    notes += text.not_about_cuts(cases)
    hosts = unique(host for case in cases for host in case.refused_hosts)
    if hosts:
        notes.append(f"the agent tried to reach {', '.join(hosts)}, and was refused")
    for note in notes:
        console.print(Text(f"    {one_line(note)}", "dim"))
    console.print(f"  {one_line(text.coverage(cases))}\n", soft_wrap=True)
