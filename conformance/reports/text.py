"""The wording that the reports share."""

from collections import Counter
from dataclasses import dataclass
from fnmatch import fnmatchcase

from cutproof.conformance.results.grades import HEADLINE, basis
from cutproof.conformance.results.report import (
    NOT_ABOUT_CUTS,
    WORST_FIRST,
    Case,
    Report,
    Result,
    RuleText,
    Verdict,
    families_not_played,
)
from cutproof.fakeserver.kinds import KINDS
from cutproof.fakeserver.kinds.extractor import ExtractorBinding
from cutproof.fakeserver.kinds.pipeline import PipelineBinding
from cutproof.fakeserver.kinds.text_call import TextCallBinding

_KINDS_WITHOUT_TOOLS = (ExtractorBinding.name, PipelineBinding.name, TextCallBinding.name)
NOUNS = {"fail": "failed", "inconclusive": "inconclusive", "warn": "warned", "pass": "passed", "skip": "skipped"}


@dataclass(frozen=True, slots=True)
class Group:
    """Like findings: one rule, one verdict, one subject."""

    rule: str
    text: RuleText
    verdict: Verdict
    found: list[tuple[Case, Result]]

    @property
    def others(self) -> list[str]:
        return list(dict.fromkeys(case.scenario for case, _ in self.found))[1:]


# The clearest example of a defect leads its group.
_CLEAREST = (
    "tools/*/before-*",
    "tools/*",
    "limit/append-loses-mode",
    "limit/mid-string",
    "limit/closed-arguments",
    "limit/forever",
    "limit/text",
)


def _clearest_first(case: Case) -> int:
    return next((rank for rank, glob in enumerate(_CLEAREST) if fnmatchcase(case.scenario, glob)), len(_CLEAREST))


def groups(report: Report, cases: list[Case]) -> list[Group]:
    found: dict[tuple[Verdict, str], list[tuple[Case, Result]]] = {}
    for case in sorted(cases, key=_clearest_first):
        doubts: set[str] = set()
        for result in case.results:
            # One cause leaves many rules unjudged, and is told once.
            if (
                result.verdict in ("fail", "warn", "inconclusive")
                and not result.excused
                and result.message not in doubts
            ):
                found.setdefault((result.verdict, result.rule), []).append((case, result))
                doubts |= {result.message} if result.verdict == "inconclusive" else set()
    rules = list(report.rules)
    unknown = RuleText(level="MUST", sentence="", remedy="")
    keys = sorted(found, key=lambda key: (WORST_FIRST.index(key[0]), rules.index(key[1]) if key[1] in rules else 0))
    return [Group(rule, report.rules.get(rule, unknown), verdict, found[verdict, rule]) for verdict, rule in keys]


def tally(cases: list[Case]) -> str:
    counts = Counter("excused" if is_excused(case) else NOUNS[case.verdict] for case in cases)
    parts = [f"{counts[noun]} {noun}" for noun in (*NOUNS.values(), "excused") if counts[noun]]
    noun = "case" if len(cases) == 1 else "cases"
    return f"{len(cases)} {noun}: {', '.join(parts)}"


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
    worst = [result for result in case.results if result.verdict == case.verdict]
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
    words = f"The agent is {next((known.description for known in KINDS if known.name == name), name)}."
    if syntax := next((case.found_syntax for case in cases if case.found_syntax), None):
        words += f' To skip the search for its syntax, set syntax = "{syntax}".'
    if families := families_not_played(cases):
        words += f" Not played: {', '.join(f'{family}/*' for family in families)}."
    if tools := dict.fromkeys(tool for case in cases for tool in case.weak_evidence):
        words += (
            f" Weaker evidence: no run of {', '.join(tools)} leaves a trace, so results were judged. That earns no "
            "certificate."
        )
    return words


def skips(cases: list[Case]) -> list[tuple[str, int]]:
    return Counter(case.skipped for case in cases if case.skipped).most_common()


def guard_would_help(report: Report) -> bool:
    # By default the guard passes on the cut text of a request that has no tools.
    findings = [result for case, result in report.results_with("fail") if case.kind not in _KINDS_WITHOUT_TOOLS]
    failed = {result.rule for result in findings if not result.excused}
    return not report.guard and any(report.rules[rule].guard_helps for rule in failed if rule in report.rules)


GUARD_ADVICE = (
    "The guard fixes failures like these with no change to your loop. Add --guard to see this agent behind it."
)
