"""Tells which model calls and tools a run cut. A run cannot pass if it missed one that the user did not exclude."""

from fnmatch import fnmatchcase

from cutproof.conformance.grouping import grouped
from cutproof.conformance.reports.report import Case, Report, Seen, by_subject_name

_MOST_NAMED = 30


def reach(cases: list[Case]) -> tuple[list[str], list[Seen]]:
    """The names of the model calls and tools that were cut, and the entries of those that were not."""
    seen: dict[str, Seen] = {}
    cut: set[str] = set()
    for case in cases:
        seen |= {one.name: one for one in case.seen}
        cut.update(case.cut)
    return [name for name in seen if name in cut], [one for one in seen.values() if one.name not in cut]


def reach_in_words(report: Report, cases: list[Case]) -> list[str]:
    cut, not_cut = reach(cases)
    lines = [f"Cut: {_listed(cut)}."] if cut else []
    for reason, missed in grouped(not_cut, lambda one: _reason(report, one)).items():
        names = [one.name for one in missed]
        lines.append(f"Not cut: {_listed(names)} ({reason}).")
    return lines


def never_cut(report: Report) -> list[str]:
    """A message for each subject that had to cut something and did not. Its configurations count together."""
    messages = []
    for name, cases in by_subject_name(report.cases).items():
        _, not_cut = reach(cases)
        missed = [one for one in not_cut if one.due and not _narrowed_by(report, one)]
        if missed:
            lines = [f"Something of {name} was never cut, so this run cannot pass."]
            for one in missed[:_MOST_NAMED]:
                lines.append(f"  {one.name}: {_reason(report, one)}. Or leave it out with --exclude '{one.cases}'.")
            messages.append("\n".join(lines))
    return messages


def _narrowed_by(report: Report, one: Seen) -> str:
    """The flag that left this out, if any. A shorter run does not excuse what has no case at all."""
    if report.filtered:
        return "the filter"
    if any(fnmatchcase(one.cases, glob) for glob in report.excluded) or (report.excluded and not one.why):
        return "--exclude"
    if report.shard and report.shard[1] > 1:
        return "this shard"
    return "--quick" if report.quick and not one.why else ""


def _reason(report: Report, one: Seen) -> str:
    flag = _narrowed_by(report, one)
    if flag and one.due:
        return "; ".join(filter(None, (f"left out by {flag}", one.why)))
    return one.why or "none of its cases could be played; record a run that reaches it (`cutproof record`)"


def _listed(names: list[str]) -> str:
    more = f"; and {len(names) - _MOST_NAMED} more, which --json lists" if len(names) > _MOST_NAMED else ""
    return "; ".join(names[:_MOST_NAMED]) + more
