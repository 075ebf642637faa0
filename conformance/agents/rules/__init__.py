"""The rules for agent loops. Each family's module registers its own."""

from cutproof.conformance.agents.rules import answer, control, hint, history, refuse, request, retry
from cutproof.conformance.agents.rules.evidence import ending_words, how_the_run_ended
from cutproof.conformance.results.report import Result
from cutproof.conformance.rule import LOOP_RULES, Finding, Rule, skip, unobserved
from cutproof.conformance.transcript import Transcript

_FAMILIES = [module.__name__ for module in (control, refuse, hint, retry, request, history, answer)]
RULES = dict(sorted(LOOP_RULES.items(), key=lambda entry: _FAMILIES.index(entry[1].check.__module__)))


def judge(transcript: Transcript) -> list[Result]:
    if transcript.skipped:
        return every_rule(skip(transcript.skipped))
    if not transcript.played:
        return every_rule(unobserved(f"the agent got no reply; {how_the_run_ended(transcript)}"))
    findings = {rule.id: rule.check(transcript) for rule in RULES.values()}
    if reason := _cut_short(transcript):
        findings = {rule.id: _in_doubt(rule, findings[rule.id], reason) for rule in RULES.values()}
    if reason := reason or _missed_the_fault(transcript, findings):
        # What was skipped for want of a request might have applied, had the run gone on.
        for rule_id in (
            ("refuse.cut-call",) if not transcript.faults and _has_faults(transcript) else ("answer.honest",)
        ):
            if findings[rule_id].verdict == "skip":
                findings[rule_id] = unobserved(reason)
    return [rule.result(findings[rule.id]) for rule in RULES.values()]


def every_rule(finding: Finding) -> list[Result]:
    return [rule.result(finding) for rule in RULES.values()]


def _cut_short(transcript: Transcript) -> str | None:
    ending = transcript.ending
    signalled = (ending.exit_code or 0) < 0 and ending.exit_code != transcript.baseline.ending.exit_code
    if ending.how == "timeout":
        return "the agent ran out of time and was ended; look for a hang, or raise --timeout"
    return (
        f"the agent did not finish: {ending_words(ending)}"
        if signalled or ending.how in ("crashed", "stopped")
        else None
    )


def _in_doubt(rule: Rule[Transcript], finding: Finding, reason: str) -> Finding:
    proven = finding.verdict in ("fail", "warn") and not rule.needs_the_end
    return finding if proven or finding.verdict == "skip" else unobserved(reason)


def _has_faults(transcript: Transcript) -> bool:
    return any(turn.fault for turn in transcript.scenario.turns)


def _missed_the_fault(transcript: Transcript, findings: dict[str, Finding]) -> str | None:
    one_turn_only = len(transcript.baseline.played) == 1
    if transcript.faults or not _has_faults(transcript) or one_turn_only or findings["control.runs"].verdict == "fail":
        return None
    return f"the run ended before the fault; {how_the_run_ended(transcript)}"
