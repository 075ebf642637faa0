"""The rules for agent loops. Each family's module registers its own."""

from dataclasses import replace

from cutproof.conformance.agents.rules import (  # noqa: F401
    answer,
    control,
    delegate,
    hint,
    history,
    refuse,
    request,
    retry,
    summary,
)
from cutproof.conformance.observed.conversations import (
    each_conversation,
    name_of_conversation,
    why_not_judged,
)
from cutproof.conformance.observed.endings import ending_words
from cutproof.conformance.observed.evidence import how_the_run_ended
from cutproof.conformance.observed.transcript import Transcript
from cutproof.conformance.observed.uncut import unless_also_uncut
from cutproof.conformance.reports.report import Result
from cutproof.conformance.rule import HELD, Rule, Ruling, rules_of, skip, unobserved, worst

RULES: dict[str, Rule[Transcript]] = rules_of(
    "control", "refuse", "hint", "retry", "request", "history", "answer", "delegate", "summary"
)


# These need a reply that we wrote, or more faults than one.
_ABOUT_SCENARIOS = ("control.", "delegate.", "summary.", "retry.resets", "hint.fits-tool", "answer.no-reasoning")


def judge(transcript: Transcript) -> list[Result]:
    if transcript.skipped:
        return every_rule(skip(transcript.skipped))
    if not transcript.played:
        return every_rule(unobserved(f"the agent got no reply; {how_the_run_ended(transcript)}"))
    # Where a rule skips every conversation, the reason that counts is that of the one with the fault.
    conversations = sorted(each_conversation(transcript), key=lambda one: not one.faults)
    judged = [_placed(_rulings(one, transcript), one) for one in conversations if one.played]
    return [rule.result(worst([rulings[rule.id] for rulings in judged], "")) for rule in RULES.values()]


def _placed(rulings: dict[str, Ruling], conversation: Transcript) -> dict[str, Ruling]:
    if not (name := name_of_conversation(conversation)):
        return rulings
    return {
        rule_id: replace(ruling, message=f"in {name}, {ruling.message}") if ruling.message else ruling
        for rule_id, ruling in rulings.items()
    }


def _rulings(transcript: Transcript, case: Transcript) -> dict[str, Ruling]:
    """What each rule says of one conversation of the case."""

    def check(rule: Rule[Transcript]) -> Ruling:
        if transcript.is_replay and rule.id.startswith(_ABOUT_SCENARIOS):
            return HELD if rule.id == "control.runs" and not transcript.control else skip("a replay does not show it")
        if reason := why_not_judged(rule.id, transcript, case):
            return skip(reason)
        if rule.needs_the_end and transcript.ending.how == "backing_off":
            return skip("the agent was still backing off, so its end was not seen")
        return unless_also_uncut(rule, rule.check(transcript), transcript)

    rulings = {rule.id: check(rule) for rule in RULES.values()}
    if reason := _cut_short(transcript):
        rulings = {rule.id: _in_doubt(rule, rulings[rule.id], reason) for rule in RULES.values()}
        _unskip(rulings, "refuse.cut-call" if _fault_not_reached(transcript) else "answer.honest", reason)
    elif _fault_not_reached(transcript) and _should_have_gone_on(transcript, rulings["control.runs"]):
        _unskip(rulings, "refuse.cut-call", f"the run ended before the fault; {how_the_run_ended(transcript)}")
    return rulings


def every_rule(ruling: Ruling) -> list[Result]:
    return [rule.result(ruling) for rule in RULES.values()]


def with_one_doubt(reason: str) -> list[Result]:
    """The results of a case that should have been played and was not."""
    return [
        rule.result(unobserved(reason) if rule.id == "refuse.cut-call" else skip(reason)) for rule in RULES.values()
    ]


def _cut_short(transcript: Transcript) -> str | None:
    ending = transcript.ending
    if ending.how == "timeout":
        return "the agent ran out of time and was ended; look for a hang, or raise --timeout"
    signalled = (ending.exit_code or 0) < 0 and ending.exit_code != transcript.control_or_self.ending.exit_code
    if signalled or ending.how in ("crashed", "stopped"):
        return f"the agent did not finish: {ending_words(ending)}"
    return None


def _in_doubt(rule: Rule[Transcript], ruling: Ruling, reason: str) -> Ruling:
    proven = ruling.verdict in ("fail", "warn") and not rule.needs_the_end
    return ruling if proven or ruling.verdict == "skip" else unobserved(reason)


def _unskip(rulings: dict[str, Ruling], rule_id: str, reason: str) -> None:
    """Turn a skip into a doubt. The rule might have applied had the run gone on, so the case must not look green."""
    if rulings[rule_id].verdict == "skip":
        rulings[rule_id] = unobserved(reason)


def _fault_not_reached(transcript: Transcript) -> bool:
    return not transcript.faults and any(turn.fault for turn in transcript.scenario.turns)


def _should_have_gone_on(transcript: Transcript, control_runs: Ruling) -> bool:
    """Whether the run ended too soon. Some agents always take one turn, and `control.runs` explains other stops."""
    return (transcript.is_replay or len(transcript.control_or_self.played) > 1) and control_runs.verdict != "fail"
