"""What a rule is: one sentence, its remedy, and a pure function of what was recorded."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from cutproof.conformance.reports.report import WORST_FIRST, Result, RuleText, Verdict
from cutproof.conformance.rule_words import RULE_WORDS

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Ruling:
    """What one rule says of one case, before its level is applied."""

    verdict: Verdict
    """`fail` stands for "broken"; the rule's level decides whether that is a failure or a warning."""
    message: str = ""
    evidence: dict[str, str] = field(default_factory=dict)


HELD = Ruling("pass")


def broken(message: str, evidence: dict[str, str] | None = None) -> Ruling:
    return Ruling("fail", message, evidence or {})


def doubtful(message: str, evidence: dict[str, str] | None = None) -> Ruling:
    return Ruling("warn", message, evidence or {})


def skip(reason: str) -> Ruling:
    return Ruling("skip", reason)


def unobserved(reason: str) -> Ruling:
    return Ruling("inconclusive", reason)


def worst(rulings: Iterable[Ruling], otherwise: str) -> Ruling:
    """The first of the gravest rulings, or a skip where the rule had nothing to judge."""
    return min(rulings, key=lambda ruling: WORST_FIRST.index(ruling.verdict), default=None) or skip(otherwise)


@dataclass(frozen=True, slots=True)
class Rule(Generic[T]):
    id: str
    text: RuleText
    check: Callable[[T], Ruling]
    needs_the_end: bool = False
    """Whether only a run that came to its own end can break the rule."""

    def result(self, ruling: Ruling) -> Result:
        verdict = "warn" if ruling.verdict == "fail" and self.text.level == "SHOULD" else ruling.verdict
        return Result(rule=self.id, verdict=verdict, message=ruling.message, evidence=ruling.evidence)


_REGISTRY: dict[str, Rule[Any]] = {}
"""The rules for loops, which judge a transcript, and those for adapters, which judge a trial."""
Check = Callable[[T], Ruling]


def rule(rule_id: str, *, needs_the_end: bool = False) -> Callable[[Check[T]], Check[T]]:
    """Registers the check of a rule whose words are in `rule_words.toml`."""

    def register(check: Check[T]) -> Check[T]:
        words = RULE_WORDS[rule_id]
        text = RuleText(level=words.level, sentence=words.sentence, remedy=words.remedy)
        _REGISTRY[rule_id] = Rule(rule_id, text, check, needs_the_end)
        return check

    return register


def rules_of(*families: str) -> dict[str, Rule[Any]]:
    """The rules whose ids begin with these words, family by family, each family in the order of its source."""
    rules: dict[str, Rule[Any]] = {}
    for family in families:
        rules |= {rule_id: one for rule_id, one in _REGISTRY.items() if rule_id.startswith(f"{family}.")}
    return rules


def texts_of(rules: dict[str, Rule[Any]]) -> dict[str, RuleText]:
    return {one.id: one.text for one in rules.values()}
