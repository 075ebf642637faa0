"""What the guard would do about a broken rule. Tests hold each claim against a guarded run."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from cutproof.conformance.observed.wording import counted
from cutproof.conformance.reports.report import Case, FaultFacts, Report, Result

Outcome = Literal["cured", "error", "own change", "untried"]
"""The rule holds; it holds if the agent passes the guard's error on; it stays broken; only a run can tell."""
_BEST_FIRST: tuple[Outcome, ...] = ("cured", "error", "own change", "untried")
HOW_TO_GUARD = (
    "To add the guard, call `cutproof.guard.install()` in Python, or run a program as `cutproof guard -- COMMAND`. "
    "`cutproof check --guard` tries it."
)
WHERE_OPTIONS_GO = "Options go in `[tool.cutproof.policy]`, or in `install(Policy(...))`."

_GUARDS_RETRIES = 2
_HANDED_OVER = ("refused", "paused", "http_error", "invalid_call")
_NEVER_RETRIED = ("filtered", "unknown", "context_full")
_AN_ANSWER_WITHOUT_TOOLS = (*_NEVER_RETRIED, "done_only")
_OUTAGES = ("close", "reset", "stall", "short_body", "error_event")
"""Once its retries are spent, the guard hands these over as they are."""
_ABOUT_A_CUT_CALL = ("refuse.cut-call", "refuse.masked-call")
_CONTINUE: tuple[str, str | bool] = ("on_text_cut", "continue")
_BUFFER: tuple[str, str | bool] = ("buffer", True)


@dataclass(frozen=True, slots=True)
class Cure:
    outcome: Outcome
    options: frozenset[tuple[str, str | bool]] = frozenset()
    """The policy that the outcome needs."""


_OWN_CHANGE = Cure("own change")


def cure_for(report: Report, case: Case, result: Result) -> Cure:
    cure = _behind_the_default_policy(report, case, result)
    # What failed behind the guard is not cured by it, and another policy's effect is not foretold.
    if case.guarded and not (cure.options and report.policy == "the default"):
        return _OWN_CHANGE
    return cure


def _behind_the_default_policy(report: Report, case: Case, result: Result) -> Cure:
    text = report.rules.get(result.rule)
    # Release 0.1.0 claimed adapters' rules for the guard.
    if not (text and text.guard_helps) or result.rule.startswith("adapter."):
        return _OWN_CHANGE
    if not (facts := case.fault_facts):
        # Release 0.1.0 recorded no facts, and played calls only to agents with tools.
        if case.fault is None and result.rule in _ABOUT_A_CUT_CALL:
            return Cure("cured")
        return Cure("untried") if case.fault in (None, "stopped", "went on") else _OWN_CHANGE
    if facts.hidden:
        return _OWN_CHANGE
    if facts.offers_tools and result.rule in _ABOUT_A_CUT_CALL:
        return Cure("cured")
    cures = [_of_one_ending(end, facts) for end in facts.ends]
    # The guard would deal with some of the faults, and the agent may or may not cope with the others.
    if _OWN_CHANGE in cures and set(cures) != {_OWN_CHANGE}:
        return Cure("untried")
    outcome = max((cure.outcome for cure in cures), key=_BEST_FIRST.index)
    if outcome in ("own change", "untried"):
        return Cure(outcome)
    return Cure(outcome, frozenset(option for cure in cures for option in cure.options))


def _of_one_ending(end: str, facts: FaultFacts) -> Cure:
    if end in _HANDED_OVER or (end in _AN_ANSWER_WITHOUT_TOOLS and not facts.offers_tools):
        return _OWN_CHANGE
    # The guard retries such an error unless it reads as an overload, and each provider words it differently.
    if end == "error_first":
        return Cure("untried")
    if end in _NEVER_RETRIED:
        return Cure("error")
    if facts.anchored:
        return _OWN_CHANGE
    # JSON cannot be continued, and can be asked for afresh only while none of it has gone out.
    options = {_BUFFER} if facts.streams_text and facts.structured else set()
    if end in ("output_limit", "malformed") and not facts.offers_tools:
        options.add(_CONTINUE)
    is_outlasted = facts.in_a_row is None or facts.in_a_row > _GUARDS_RETRIES
    if is_outlasted and end in _OUTAGES:
        return _OWN_CHANGE
    return Cure("error" if is_outlasted else "cured", frozenset(options))


def of_one_case(cures: list[Cure]) -> Cure:
    return max(cures, key=lambda cure: (_BEST_FIRST.index(cure.outcome), len(cure.options)))


def policy_for(cures: list[Cure]) -> dict[str, str | bool]:
    return dict(sorted({option for cure in cures for option in cure.options}, reverse=True))


def advice(cures: list[Cure], guarded: bool) -> str:
    """One sentence or two, of a finding whose cases have these cures."""
    outcomes = Counter(cure.outcome for cure in cures)
    if outcomes.keys() == {"untried"}:
        return "Only a run with --guard can tell if the guard cures this."
    if outcomes.keys() == {"own change"}:
        lead = "This ran behind the guard" if guarded else "The guard does not cure this"
        return f"{lead}: it needs a change of your own."
    sentences = []
    if by_default := _deeds([cure for cure in cures if not cure.options], len(cures)):
        sentences.append(f"The guard {by_default}.")
    if with_options := _deeds([cure for cure in cures if cure.options], len(cures)):
        options = " and ".join(f"{name} = {_as_toml(value)}" for name, value in policy_for(cures).items())
        sentences.append(f"With {options}, {'it' if sentences else 'the guard'} {with_options}.")
    if left := outcomes["own change"]:
        sentences.append(f"{left} {'needs' if left == 1 else 'need'} a change of your own.")
    if untried := outcomes["untried"]:
        sentences.append(f"Try {untried} with --guard.")
    return " ".join(sentences)


def _deeds(cures: list[Cure], cases: int) -> str:
    counts = Counter(cure.outcome for cure in cures)

    def some(outcome: Outcome) -> str:
        count = counts[outcome]
        return "this" if count == cases else counted(count, "case")

    deeds = [f"cures {some('cured')}"] if counts["cured"] else []
    if counts["error"]:
        deeds.append(f"turns {some('error')} into an error, which the agent must not swallow")
    return " and ".join(deeds)


def _as_toml(value: str | bool) -> str:
    return f'"{value}"' if isinstance(value, str) else str(value).lower()
