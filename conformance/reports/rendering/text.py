"""The wording that the reports share."""

import shlex
from collections import Counter

from cutproof.conformance.grouping import unique
from cutproof.conformance.reports.findings.ranking import Finding
from cutproof.conformance.reports.grades import HEADLINE, basis
from cutproof.conformance.reports.reach import reach_in_words
from cutproof.conformance.reports.report import NOT_ABOUT_CUTS, Case, Report, Result, families_not_played
from cutproof.conformance.rule_words import HARMS
from cutproof.conformance.wording import counted
from cutproof.fakeserver.player import RECORDED
from cutproof.fakeserver.scripted.kinds import KINDS

NOUNS = {
    "fail": "failed",
    "inconclusive": "inconclusive",
    "warn": "warned",
    "pass": "passed",
    "skip": "skipped",
    "excused": "excused",
}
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


def headline(finding: Finding) -> str:
    return f"{title(finding)} ({aside(finding)})"


def aside(finding: Finding) -> str:
    """The number of the finding's cases, and its subject if the report has several."""
    if names_subjects(finding.report):
        return f"{extent(finding)}, in {finding.subject}"
    return extent(finding)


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


def essentials_and_rerun(finding: Finding) -> dict[str, str]:
    return essentials(finding) | {"rerun": finding.case.rerun}


def particulars(finding: Finding, most_named: int) -> dict[str, str]:
    """The worst case in full, and the rule that it breaks."""
    result = finding.result
    rows = {"found": result.message, **result.evidence}
    if finding.case.test:
        rows = {"at": finding.case.place, "test": finding.case.test, **rows}
    rule = finding.report.rules.get(result.rule)
    if rule and result.verdict != "inconclusive":
        rows |= {"rule": rule.sentence, "remedy": rule.remedy}
    if len(finding.rules) > 1:
        rows["also breaks"] = ", ".join(finding.rules[1:])
    others = finding.scenarios[1:]
    if others:
        more = f", and {len(others) - most_named} more" if len(others) > most_named else ""
        rows["also in"] = ", ".join(others[:most_named]) + more
    return rows


def first_helped(findings: list[Finding]) -> Finding | None:
    """The first finding that the guard helps with. A page says there how to add the guard."""
    for finding in findings:
        if finding.guard_helps:
            return finding
    return None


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
    counts = Counter(map(outcome, cases))
    parts = [f"{counts[word]} {noun}" for word, noun in NOUNS.items() if counts[word]]
    return f"{counted(len(cases), 'case')}: {', '.join(parts)}"


def rests_on(cases: list[Case]) -> str:
    found = basis(cases)
    shown = [f"{family} {count}" for family, count in found.judged.items() if count or family in HEADLINE]
    words = f"Cases judged: {', '.join(shown) or 'none'}."
    if found.stopped and "hint" in found.judged:
        words += f" The loop stopped at the fault in {found.stopped}, silently in {found.stopped_silently}."
    return words


def scope(report: Report, cases: list[Case]) -> list[str]:
    """The notes on what a subject's run left out: the rules that were set aside, and what was and was not cut."""
    return not_about_cuts(cases) + reach_in_words(report, cases)


def not_about_cuts(cases: list[Case]) -> list[str]:
    """A line for each rule that was skipped because the subject breaks it with no fault too."""
    found: dict[str, list[tuple[Case, Result]]] = {}
    for case in cases:
        for result in case.results:
            if result.message.startswith(NOT_ABOUT_CUTS):
                found.setdefault(result.rule, []).append((case, result))
    lines = []
    for rule, skipped in found.items():
        case, result = skipped[0]
        more = f" and {len(skipped) - 1} more" if len(skipped) > 1 else ""
        lines.append(f"{rule} is skipped in {case.scenario}{more}, as {result.message}")
    return lines


def outcome(case: Case) -> str:
    """The case's verdict, or "excused" if the baseline lists every result that has that verdict."""
    verdict = case.verdict
    worst = [result for result in case.results if result.verdict == verdict]
    if worst and all(result.excused for result in worst):
        return "excused"
    return verdict


def coverage(cases: list[Case]) -> str:
    wires = unique(case.wire for case in cases if case.requests)
    if not wires:
        return "No model request was seen."
    return f"Tested on {'; '.join(wires)}. Other dialects and stream modes are untested, and often behave differently."


def kind(cases: list[Case]) -> str:
    """The kind of agent, what could not be played to it, and what could not be seen. Empty for an adapter."""
    names = [case.kind for case in cases if case.kind]
    if not names:
        return ""
    name = names[0]
    if name == RECORDED:
        return _weaker_evidence(cases).strip()
    descriptions = {known.name: known.description for known in KINDS}
    words = f"The agent is {descriptions.get(name, name)}."
    syntaxes = [case.found_syntax for case in cases if case.found_syntax]
    if syntaxes:
        words += f' To skip the search for its syntax, set syntax = "{syntaxes[0]}".'
    globs = [f"{family}/*" for family in families_not_played(cases)]
    if globs:
        words += f" Not played: {', '.join(globs)}."
    return words + _weaker_evidence(cases)


def _weaker_evidence(cases: list[Case]) -> str:
    tools = ", ".join(unique(tool for case in cases for tool in case.weak_evidence))
    if not tools:
        return ""
    return f" Weaker evidence: no run of {tools} leaves a trace, so results were judged. That earns no certificate."


def skips(cases: list[Case]) -> list[tuple[str, int]]:
    return Counter(case.skipped for case in cases if case.skipped).most_common()
