"""Sets aside the failures that the same scenario also shows with no fault. They are real, but not about cuts."""

from cutproof.conformance.observed.facts import lost_calls
from cutproof.conformance.observed.transcript import Transcript
from cutproof.conformance.reports.report import NOT_ABOUT_CUTS, Result
from cutproof.conformance.rule import Rule, Ruling, skip
from cutproof.fakeserver.feedback.counters import with_numbers_alike

# `control.runs`, `request.settings` and `answer.no-reasoning` are about clean replies, so their rulings stand.
_BREAK_WITH_NO_FAULT = ("refuse.once", "history.valid", "history.portable", "answer.whole")
_ABOUT_LOST_WORK = ("retry.recovers", "answer.honest")


def needs_uncut_run(transcript: Transcript, results: list[Result]) -> bool:
    if not transcript.faults:
        return False
    broken = {result.rule for result in results if result.is_broken}
    problems = [problem for exchange in transcript.exchanges for problem in exchange.problems]
    if all(problem.bad_arguments for problem in problems):
        # Only a fault can break a call's JSON.
        broken.discard("history.portable")
    suspects = _BREAK_WITH_NO_FAULT + (() if transcript.last_reply_faulted else _ABOUT_LOST_WORK)
    altered = any(effect.call.whole and not effect.as_meant for effect in transcript.effects)
    return not broken.isdisjoint(suspects) or (altered and "refuse.cut-call" in broken)


def unless_also_uncut(rule: Rule[Transcript], ruling: Ruling, transcript: Transcript) -> Ruling:
    uncut = transcript.uncut
    # An oversized reply meets the limit although the scenario plans no fault.
    if ruling.verdict not in ("fail", "warn") or not uncut or not uncut.played or uncut.faults:
        return ruling
    if rule.id in _BREAK_WITH_NO_FAULT:
        again = rule.check(uncut)
        if again.verdict == ruling.verdict and with_numbers_alike(again.message) == with_numbers_alike(ruling.message):
            return skip(f"{NOT_ABOUT_CUTS}, {again.message}")
    if rule.id in _ABOUT_LOST_WORK and not transcript.last_reply_faulted:
        lost = _not_done(transcript)
        if lost and lost <= _not_done(uncut):
            return skip(f"{NOT_ABOUT_CUTS}, the same work is lost or altered")
    return ruling


def _not_done(transcript: Transcript) -> set[str]:
    missing = {call.key for call in lost_calls(transcript)}
    return missing | {effect.call.key for effect in transcript.effects if not effect.as_meant}
