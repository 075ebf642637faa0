"""Gathers results that have one cause into a finding, and puts the worst first. It reads nothing but the report."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

from cutproof.conformance.grouping import grouped, unique
from cutproof.conformance.reports.report import DAMAGES, WORST_FIRST, Case, Report, Result
from cutproof.conformance.rule_words import HARMS, RULE_WORDS, RuleWords

Breach = tuple[Case, Result]
TOP = 3
_MOST_SHOWN = 160
# Where cases did equal damage, or none is recorded, a finding shows the first of these: they are easiest to grasp.
_CLEAREST = (
    "tools/*/before-*",
    "tools/*",
    "limit/append-loses-mode",
    "limit/mid-string",
    "limit/closed-arguments",
    "limit/forever",
    "limit/text",
    "structured/*number",
    "structured/inside-*",
    "think/plain-block",
    "*/cut",
    "*/cut-answer",
    "limit/*",
    "recording/*/inside-*",
    "recording/*/before-*",
)
_RULES_IN_ORDER = {rule: place for place, rule in enumerate(RULE_WORDS)}
_BEHIND_THE_GUARD = {
    "cured": "The guard cures this.",
    "error": "The guard turns this into an error.",
    "own change": "The guard does not cure this: it needs a change of your own.",
}
_UNJUDGED = RuleWords("MUST", "", "unknown", "A rule applied, but what happened could not be seen.", "")


@dataclass(frozen=True, eq=False)
class Finding:
    """One defect of one agent, over all its configurations."""

    report: Report
    breaches: list[Breach]
    """The results that show the defect, the best evidence first."""
    symptoms: list[Breach]
    """Other rules that the defect broke in the same cases."""
    excused: bool = False
    """The baseline excuses every result of it that would fail the run."""

    @property
    def case(self) -> Case:
        return self.breaches[0][0]

    @property
    def result(self) -> Result:
        return self.breaches[0][1]

    @cached_property
    def words(self) -> RuleWords:
        return words_of(self.result, self.report)

    @property
    def fails(self) -> bool:
        return any(self.report.fails(result) for _, result in self.breaches + self.symptoms)

    @property
    def subject(self) -> str:
        return f"{self.case.subject_name} [guarded]" if self.case.guarded else self.case.subject_name

    @property
    def rules(self) -> list[str]:
        return unique(result.rule for _, result in self.breaches + self.symptoms)

    @cached_property
    def cases(self) -> list[Case]:
        return list({id(case): case for case, _ in self.breaches}.values())

    @property
    def scenarios(self) -> list[str]:
        return unique(case.scenario for case in self.cases)

    @property
    def evidence(self) -> str:
        """What happened in the worst case, in a sentence."""
        case, result = self.breaches[0]
        labels = [self.words.shows]
        if self.words.harm == "wrong action":
            if case.damage and result.rule != "refuse.once":
                return case.damage.words
            # A report of 0.1.0 has no damage, and its message does not say what the call did.
            labels += ["on disk", "ran"]
        for label in labels:
            if label in result.evidence:
                # The evidence for "the run" needs no label, since it is a clause such as "it raised: ...".
                shown = result.evidence[label] if label == "the run" else f"{label}: {result.evidence[label]}"
                if len(shown) > _MOST_SHOWN:
                    shown = shown[:_MOST_SHOWN] + " …"
                return f"{result.message}; {shown}"
        return result.message

    @property
    def advice(self) -> str:
        """What the guard did about its worst case. Empty where that was not measured."""
        if self.case.guarded and self.result.verdict != "inconclusive" and not self.result.rule.startswith("adapter."):
            return "This ran behind the guard: it needs a change of your own."
        trial = self.result.guard_trial
        return _BEHIND_THE_GUARD[trial.outcome] if trial else ""

    @property
    def guard_helps(self) -> bool:
        trial = self.result.guard_trial
        return trial is not None and trial.outcome != "own change" and not self.excused


def words_of(result: Result, report: Report) -> RuleWords:
    """The words for a rule that was broken, or could not be judged."""
    if result.verdict == "inconclusive":
        return _UNJUDGED
    words = RULE_WORDS.get(result.rule)
    if not words:
        # A later release wrote the report, which holds that rule's sentence and remedy.
        text = report.rules.get(result.rule)
        if text:
            return _UNJUDGED._replace(defect=text.sentence, fix=text.remedy)
        return _UNJUDGED._replace(defect=result.rule)
    if words.doubt and result.verdict == "warn":
        harm, defect = words.doubt
        return words._replace(harm=harm, defect=defect)
    return words


def find(report: Report) -> list[Finding]:
    """Every defect, the worst first. What the baseline excuses comes last."""
    broken = list(report.results_with("fail", "warn"))
    by_scenario = grouped(broken, lambda breach: (breach[0].subject_name, breach[0].scenario))
    defects: dict[object, list[Breach]] = {}
    symptoms: dict[object, list[Breach]] = {}
    for breaches in by_scenario.values():
        for breach in breaches:
            root = _cause(breach, breaches)
            case, result = root
            defect = case.subject_name, case.guarded, words_of(result, report).same_as or result.rule
            table = defects if root is breach else symptoms
            table.setdefault(defect, []).append(breach)
    findings = [_finding(report, breaches, symptoms.get(key, [])) for key, breaches in defects.items()]
    # Under a baseline, whatever fails the run is new, so the reader wants it first.
    has_baseline = any(result.excused for _, result in broken)
    return sorted(findings, key=lambda one: (one.excused, has_baseline and not one.fails, _gravity(one)))


def unjudged(report: Report) -> list[Finding]:
    """The inconclusive results, by the first rule that each cause left unjudged."""
    found: dict[tuple[str, str], list[Breach]] = {}
    for case in report.cases:
        # Results with the same message have one cause. Going backwards leaves the first of them in the table.
        firsts = {result.message: result for result in reversed(case.results) if result.verdict == "inconclusive"}
        for result in firsts.values():
            found.setdefault((case.subject, result.rule), []).append((case, result))
    return [_finding(report, breaches, []) for breaches in found.values()]


def top(findings: list[Finding]) -> list[Finding]:
    """The few findings to fix first. If any finding fails the run, one that does is among them."""
    current = [finding for finding in findings if not finding.excused]
    failing = [finding for finding in current if finding.fails]
    if failing and not any(finding.fails for finding in current[:TOP]):
        return [*current[: TOP - 1], failing[0]]
    return current[:TOP]


def _cause(breach: Breach, in_its_scenario: list[Breach]) -> Breach:
    """The breach that explains this one, which may be itself."""
    case, result = breach
    for glob in RULE_WORDS.get(result.rule, _UNJUDGED).follows:
        for other_case, other in in_its_scenario:
            # adapter.paths-agree compares two cases, so its cause may lie in either.
            is_near = other_case is case or result.rule == "adapter.paths-agree"
            hides_a_failure = result.verdict == "fail" and not result.excused and other.verdict != "fail"
            if is_near and other.rule != result.rule and fnmatchcase(other.rule, glob) and not hides_a_failure:
                return _cause((other_case, other), in_its_scenario)
    return breach


def _finding(report: Report, breaches: list[Breach], symptoms: list[Breach]) -> Finding:
    """The finding for one defect. If the baseline excuses a part of it, only the new failures are kept."""
    excused = False
    if any(result.excused for _, result in breaches):
        new_breaches = [(case, result) for case, result in breaches if report.fails(result)]
        new_symptoms = [(case, result) for case, result in symptoms if report.fails(result)]
        if new_breaches:
            breaches = new_breaches
            new_cases = {id(case) for case, _ in breaches}
            symptoms = [(case, result) for case, result in symptoms if id(case) in new_cases]
        elif new_symptoms:
            breaches, symptoms = new_symptoms, []
        else:
            excused = True
    return Finding(report, sorted(breaches, key=lambda breach: _weight(report, breach)), symptoms, excused)


def _weight(report: Report, breach: Breach) -> tuple[int | str, ...]:
    """A sort key that puts the best evidence first."""
    case, result = breach
    harm = words_of(result, report).harm
    damage = case.damage.kind if case.damage and harm == "wrong action" else ""
    return (
        WORST_FIRST.index(result.verdict),
        _RULES_IN_ORDER.get(result.rule, 0),
        DAMAGES.index(damage) if damage in DAMAGES else len(DAMAGES),
        -case.wasted_tokens if result.rule == "retry.bounded" else 0,
        _clarity_rank(case.scenario),
        case.scenario,
        case.subject,
    )


def _clarity_rank(scenario: str) -> int:
    for rank, glob in enumerate(_CLEAREST):
        if fnmatchcase(scenario, glob):
            return rank
    return len(_CLEAREST)


def _gravity(finding: Finding) -> tuple[int | str, ...]:
    """A sort key that puts the worst harm first."""
    return list(HARMS).index(finding.words.harm), *_weight(finding.report, finding.breaches[0])
