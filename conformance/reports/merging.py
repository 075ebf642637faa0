"""Joins reports: the shards of one run, or the runs of several agents."""

from pathlib import Path

from pydantic import ValidationError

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
    cases: dict[tuple[str, bool, str, str], Case] = {}
    all_cases = [case for report in reports for case in report.cases]
    subjects = list(dict.fromkeys(case.subject for case in all_cases))
    for case in all_cases:
        # Every shard runs the control. The worst of its results stands.
        key = case.subject, case.scenario != CONTROL, case.scenario, case.configuration
        cases[key] = min(cases.get(key, case), case, key=lambda one: WORST_FIRST.index(one.verdict))
    digests = {report.scenarios_digest for report in reports}
    # One shard may get no fault that suits its subject, so only the joined shards must have judged one.
    sharded = {case.subject_name for report in reports if report.shard for case in report.cases}
    gaps = _missing(reports) or untested_subjects([case for case in cases.values() if case.subject_name in sharded])
    merged = Report(
        suite=reports[0].suite,
        cases=[cases[key] for key in sorted(cases, key=lambda key: (subjects.index(key[0]), *key[1:]))],
        rules={rule: text for report in reports for rule, text in report.rules.items()},
        strict=any(report.strict for report in reports),
        guard=all(report.guard for report in reports),
        policy="; or ".join(dict.fromkeys(report.policy for report in reports if report.policy)) or None,
        filtered=any(report.filtered for report in reports),
        quick=any(report.quick for report in reports),
        excluded=list(dict.fromkeys(glob for report in reports for glob in report.excluded)),
        scenarios_digest=digests.pop() if len(digests) == 1 else "",
        stopped=list(dict.fromkeys([*(why for report in reports for why in report.stopped), *gaps])),
        tests_named={test: why for report in reports for test, why in report.tests_named.items()},
        stale=list(dict.fromkeys(entry for report in reports for entry in report.stale)),
        seconds=max(report.seconds for report in reports),
    )
    if sharded and not merged.stopped:
        merged.stopped = never_cut(merged)
    return merged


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
