"""Finds the run that would be green only because nothing was tested."""

from collections import Counter

from cutproof.conformance.reports.report import Case, by_subject_name

_MOST_REASONS = 5


def untested_subjects(cases: list[Case]) -> list[str]:
    """A message for each subject that met no fault. Its configurations count together: a filter may suit only one."""
    messages = [no_fault_judged(own, name) for name, own in by_subject_name(cases).items()]
    return list(filter(None, messages))


def no_fault_judged(cases: list[Case], subject: str) -> str | None:
    """A message if faults were planned and none was met. An inconclusive result keeps the run red without one."""
    planned = [case for case in cases if case.fault not in (None, "none")]
    if not planned or any(case.fault != "not met" or case.verdict == "inconclusive" for case in planned):
        return None
    reasons = Counter(case.skipped or "the run ended before the fault" for case in planned)
    lines = [f"No fault was judged for {subject}, so this run proves nothing. Choose scenarios that suit it."]
    lines += [f"  {count} not played: {reason}" for reason, count in reasons.most_common(_MOST_REASONS)]
    return "\n".join(lines)
