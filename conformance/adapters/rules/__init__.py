"""The rules for adapters and gateways: pure functions of a trial, each judged on its own."""

from cutproof.conformance.adapters.rules import adapter  # noqa: F401
from cutproof.conformance.adapters.trial import Trial
from cutproof.conformance.reports.report import Result
from cutproof.conformance.rule import Rule, Ruling, rules_of, skip, unobserved

RULES: dict[str, Rule[Trial]] = rules_of("adapter")


def judge(trial: Trial) -> list[Result]:
    if trial.transcript.skipped:
        return every_rule(skip(trial.transcript.skipped))
    if trial.doubt:
        return every_rule(unobserved(trial.doubt))
    return [one.result(one.check(trial)) for one in RULES.values()]


def every_rule(ruling: Ruling) -> list[Result]:
    return [one.result(ruling) for one in RULES.values()]
