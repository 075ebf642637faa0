"""Joins reports: the shards of one run, or the runs of several agents."""

from pathlib import Path

from pydantic import ValidationError

from cutproof.conformance.grouping import grouped, unique
from cutproof.conformance.reports.reach import never_cut
from cutproof.conformance.reports.report import WORST_FIRST, Case, Report
from cutproof.conformance.reports.untested import untested_subjects
from cutproof.scenarios.documents import DocumentError
from cutproof.scenarios.loader import CONTROL


def load_report(path: Path) -> Report:
    try:
        return Report.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeError) as error:
        raise DocumentError(f"{path}: {getattr(error, 'strerror', 'it is not UTF-8')}") from None
    except ValidationError as error:
        slip = error.errors()[0]
        where = ".".join(map(str, slip["loc"])) or "the file"
        raise DocumentError(f"{path}: not a cutproof report of format 1; {where}: {slip['msg']}") from None


def merge(reports: list[Report]) -> Report:
    digests = {report.scenarios_digest for report in reports}
    merged = Report(
        suite=reports[0].suite,
        cases=_joined_cases(reports),
        strict=any(report.strict for report in reports),
        guard=all(report.guard for report in reports),
        policy="; or ".join(unique(report.policy for report in reports if report.policy)) or None,
        scenarios_digest=digests.pop() if len(digests) == 1 else "",
        seconds=max(report.seconds for report in reports),
    )
    sharded: set[str] = set()
    for report in reports:
        merged.rules |= report.rules
        merged.tests_named |= report.tests_named
        merged.filtered |= report.filtered
        merged.quick |= report.quick
        merged.excluded = unique(merged.excluded + report.excluded)
        merged.stale = unique(merged.stale + report.stale)
        merged.stopped += report.stopped
        if report.shard:
            sharded.update(case.subject_name for case in report.cases)
    # One shard may get no fault that suits its subject, so only the joined shards must have judged one.
    sharded_cases = [case for case in merged.cases if case.subject_name in sharded]
    gaps = _missing(reports) or untested_subjects(sharded_cases)
    merged.stopped = unique(merged.stopped + gaps)
    if sharded and not merged.stopped:
        merged.stopped = never_cut(merged)
    return merged


def _joined_cases(reports: list[Report]) -> list[Case]:
    """Each case once, subject by subject, with the control first."""
    cases = [case for report in reports for case in report.cases]
    subjects = unique(case.subject for case in cases)

    def position(case: Case) -> tuple[int, bool, str, str]:
        return subjects.index(case.subject), case.scenario != CONTROL, case.scenario, case.configuration

    joined = []
    for copies in grouped(sorted(cases, key=position), position).values():
        # Every shard runs the control. The worst of its results stands.
        joined.append(min(copies, key=lambda case: WORST_FIRST.index(case.verdict)))
    return joined


def _missing(reports: list[Report]) -> list[str]:
    """A message for each shard that is not among the reports. Without it, a run might look clean."""
    runs: dict[tuple[str, int, str], set[int]] = {}
    for report in reports:
        if report.shard and report.cases:
            number, count = report.shard
            runs.setdefault((report.cases[0].subject, count, report.scenarios_digest), set()).add(number)
    messages = []
    for (subject, count, _), found in runs.items():
        for number in sorted(set(range(1, count + 1)) - found):
            messages.append(
                f"Shard {number}/{count} of {subject} is missing, or ran other scenarios. Give its report too."
            )
    return messages
