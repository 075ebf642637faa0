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
    subjects = list(dict.fromkeys(case.subject for report in reports for case in report.cases))
    for case in (case for report in reports for case in report.cases):
        # Every shard runs the control. The worst of its results stands.
        key = case.subject, case.scenario != CONTROL, case.scenario, case.configuration
        cases[key] = min(cases.get(key, case), case, key=lambda one: WORST_FIRST.index(one.verdict))
    digests = {report.scenarios_digest for report in reports}
    # A shard may rightly get no fault that suits its subject, so that question waits until they are all here.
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
    """A lost shard must not make a run look clean."""
    runs: dict[tuple[str, int, str], set[int]] = {}
    for report in reports:
        if report.shard and report.cases:
            runs.setdefault((report.cases[0].subject, report.shard[1], report.scenarios_digest), set()).add(
                report.shard[0]
            )
    return [
        f"Shard {number}/{count} of {subject} is missing, or ran other scenarios. Give its report too."
        for (subject, count, _), found in runs.items()
        for number in range(1, count + 1)
        if number not in found
    ]
