"""Which model calls and tools a run cut, and which it did not. A run that left one out unasked is not green."""

from fnmatch import fnmatchcase

from cutproof.conformance.reports.report import Case, Report, Seen

_MOST_NAMED = 30


def reach(cases: list[Case]) -> tuple[list[str], list[Seen]]:
    """The names of what was cut, and what was not."""
    cut = {name for case in cases for name in case.cut}
    seen = {one.name: one for case in cases for one in case.seen}
    return [name for name in seen if name in cut], [one for one in seen.values() if one.name not in cut]


def reach_in_words(report: Report, cases: list[Case]) -> list[str]:
    cut, not_cut = reach(cases)
    lines = [f"Cut: {_listed(cut)}."] if cut else []
    by_reason: dict[str, list[str]] = {}
    for one in not_cut:
        by_reason.setdefault(_reason(report, one), []).append(one.name)
    return lines + [f"Not cut: {_listed(names)} ({reason})." for reason, names in by_reason.items()]


def never_cut(report: Report) -> list[str]:
    """A message for each subject that had to cut something and did not. Its configurations count together."""
    by_name: dict[str, list[Case]] = {}
    for case in report.cases:
        by_name.setdefault(case.subject_name, []).append(case)
    messages = []
    for name, cases in by_name.items():
        missed = [one for one in reach(cases)[1] if one.due and not _narrowed_by(report, one)]
        if missed:
            lines = [f"Something of {name} was never cut, so this run cannot pass."]
            for one in missed[:_MOST_NAMED]:
                lines.append(f"  {one.name}: {_reason(report, one)}. Or leave it out with --exclude '{one.cases}'.")
            messages.append("\n".join(lines))
    return messages


def _narrowed_by(report: Report, one: Seen) -> str:
    """The flag by which the user has left this out. What no case could reach is not left out by a smaller run."""
    if report.filtered:
        return "the filter"
    if any(fnmatchcase(one.cases, glob) for glob in report.excluded) or (report.excluded and not one.why):
        return "--exclude"
    if report.shard and report.shard[1] > 1:
        return "this shard"
    return "--quick" if report.quick and not one.why else ""


def _reason(report: Report, one: Seen) -> str:
    flag = _narrowed_by(report, one) if one.due else ""
    if flag:
        return "; ".join(filter(None, (f"left out by {flag}", one.why)))
    return one.why or "none of its cases could be played; record a run that reaches it (`cutproof record`)"


def _listed(names: list[str]) -> str:
    more = f"; and {len(names) - _MOST_NAMED} more, which --json lists" if len(names) > _MOST_NAMED else ""
    return "; ".join(names[:_MOST_NAMED]) + more
