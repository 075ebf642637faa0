"""The wording that the reports share."""

import shlex
from collections import Counter

from cutproof.conformance.reports.findings.ranking import Finding
from cutproof.conformance.reports.grades import HEADLINE, basis
from cutproof.conformance.reports.report import NOT_ABOUT_CUTS, Case, Report, Result, families_not_played
from cutproof.conformance.rule_words import HARMS
from cutproof.conformance.wording import counted
from cutproof.fakeserver.player import RECORDED
from cutproof.fakeserver.scripted.kinds import KINDS

NOUNS = {"fail": "failed", "inconclusive": "inconclusive", "warn": "warned", "pass": "passed", "skip": "skipped"}
OUTCOMES = {0: "no failures", 1: "failed", 2: "could not be judged"}
HOW_TO_GUARD = (
    "To add the guard, call `cutproof.guard.install()` in Python, or run a program as `cutproof guard -- COMMAND`. "
    "`cutproof check --guard` tries it."
)
_HARMS_ABOVE_AN_ADAPTER = {
    "wrong action": "A wrong action would run",
    "lost work": "Work would be lost silently",
    "burnt tokens": "Tokens would be burnt",
}


def harm(finding: Finding) -> str:
    """The finding's harm in words. An adapter runs nothing itself, so its harm is what would befall a loop above it."""
    if finding.result.rule.startswith("adapter.") and finding.words.harm in _HARMS_ABOVE_AN_ADAPTER:
        return _HARMS_ABOVE_AN_ADAPTER[finding.words.harm]
    return HARMS[finding.words.harm]


def extent(finding: Finding) -> str:
    cases = counted(len(finding.cases), "case")
    return f"{cases}, warning" if finding.result.verdict == "warn" else cases


def title(finding: Finding) -> str:
    return f"{harm(finding)}: {finding.words.defect}"


def aside(finding: Finding) -> str:
    """The number of the finding's cases, and its subject if the report has several."""
    return extent(finding) + (f", in {finding.subject}" if names_subjects(finding.report) else "")


def names_subjects(report: Report) -> bool:
    """Whether a finding has to say whose it is."""
    for case in report.cases:
        first = report.cases[0]
        if case.place or (case.subject_name, case.guarded) != (first.subject_name, first.guarded):
            return True
    return False


def essentials(finding: Finding) -> dict[str, str]:
    """What every report says of a finding, beside its title and the command to run it again."""
    rows = {"worst case": finding.evidence, "fix": finding.words.fix, "guard": finding.advice}
    return {label: words for label, words in rows.items() if words}


def particulars(finding: Finding, most_named: int) -> dict[str, str]:
    """The worst case in full, and the rule that it breaks."""
    result = finding.result
    rows = {"found": result.message, **result.evidence}
    if finding.case.test:
        rows = {"at": finding.case.place, "test": finding.case.test, **rows}
    rule = finding.report.rules.get(result.rule)
    if rule and result.verdict != "inconclusive":
        rows |= {"rule": rule.sentence, "remedy": rule.remedy}
    if rules := finding.rules[1:]:
        rows["also breaks"] = ", ".join(rules)
    if others := finding.scenarios[1:]:
        more = f", and {len(others) - most_named} more" if len(others) > most_named else ""
        rows["also in"] = ", ".join(others[:most_named]) + more
    return rows


def first_helped(findings: list[Finding]) -> Finding | None:
    """The finding at which a page says how to add the guard."""
    return next((finding for finding in findings if finding.guard_helps), None)


def conditions(report: Report) -> list[str]:
    """What sets this run apart from a plain one. Every report says so."""
    notes = [f"Guard policy: {report.policy}"] if report.policy else []
    flags = ["--quick"] if report.quick else []
    flags += [f"--exclude {shlex.quote(glob)}" for glob in report.excluded]
    if flags:
        notes.append(f"A partial run, which earns no certificate: {' '.join(flags)}")
    return notes


def tests_named(report: Report, most: int) -> list[str]:
    lines = [f"Not fully cut: {test} {why}" for test, why in report.tests_named.items()]
    if len(lines) > most:
        lines[most:] = [f"--cutproof-json names {len(lines) - most} more."]
    return lines


def tally(cases: list[Case]) -> str:
    counts = Counter("excused" if is_excused(case) else NOUNS[case.verdict] for case in cases)
    parts = [f"{counts[noun]} {noun}" for noun in (*NOUNS.values(), "excused") if counts[noun]]
    return f"{counted(len(cases), 'case')}: {', '.join(parts)}"


def rests_on(cases: list[Case]) -> str:
    found = basis(cases)
    shown = [family for family, count in found.judged.items() if count or family in HEADLINE]
    words = f"Cases judged: {', '.join(f'{family} {found.judged[family]}' for family in shown) or 'none'}."
    if found.stopped and "hint" in found.judged:
        words += f" The loop stopped at the fault in {found.stopped}, silently in {found.stopped_silently}."
    return words


def not_about_cuts(cases: list[Case]) -> list[str]:
    """A line for each rule that was skipped because the subject breaks it with no fault too."""
    found: dict[str, list[tuple[Case, Result]]] = {}
    for case in cases:
        for result in case.results:
            if result.message.startswith(NOT_ABOUT_CUTS):
                found.setdefault(result.rule, []).append((case, result))
    lines = []
    for rule, ((case, result), *others) in found.items():
        more = f" and {len(others)} more" if others else ""
        lines.append(f"{rule} is skipped in {case.scenario}{more}, as {result.message}")
    return lines


def is_excused(case: Case) -> bool:
    verdict = case.verdict
    worst = [result for result in case.results if result.verdict == verdict]
    return bool(worst) and all(result.excused for result in worst)


def coverage(cases: list[Case]) -> str:
    wires = list(dict.fromkeys(case.wire for case in cases if case.requests))
    if not wires:
        return "No model request was seen."
    return f"Tested on {'; '.join(wires)}. Other dialects and stream modes are untested, and often behave differently."


def kind(cases: list[Case]) -> str:
    """The kind of agent, what could not be played to it, and what could not be seen. Empty for an adapter."""
    name = next((case.kind for case in cases if case.kind), None)
    if not name:
        return ""
    if name == RECORDED:
        return _weaker_evidence(cases).strip()
    words = f"The agent is {next((known.description for known in KINDS if known.name == name), name)}."
    if syntax := next((case.found_syntax for case in cases if case.found_syntax), None):
        words += f' To skip the search for its syntax, set syntax = "{syntax}".'
    if families := families_not_played(cases):
        words += f" Not played: {', '.join(f'{family}/*' for family in families)}."
    return words + _weaker_evidence(cases)


def _weaker_evidence(cases: list[Case]) -> str:
    tools = ", ".join(dict.fromkeys(tool for case in cases for tool in case.weak_evidence))
    if not tools:
        return ""
    return f" Weaker evidence: no run of {tools} leaves a trace, so results were judged. That earns no certificate."


def skips(cases: list[Case]) -> list[tuple[str, int]]:
    return Counter(case.skipped for case in cases if case.skipped).most_common()
