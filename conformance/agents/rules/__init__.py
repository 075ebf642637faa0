"""The rules for agent loops. Each family's module registers its own."""

from cutproof.conformance.agents.rules import answer, control, hint, history, refuse, request, retry  # noqa: F401
from cutproof.conformance.agents.rules.evidence import ending_words, how_the_run_ended
from cutproof.conformance.agents.rules.uncut import unless_also_uncut
from cutproof.conformance.results.report import Result
from cutproof.conformance.rule import Finding, Rule, rules_of, skip, unobserved
from cutproof.conformance.transcript import Transcript

RULES: dict[str, Rule[Transcript]] = rules_of("control", "refuse", "hint", "retry", "request", "history", "answer")


def judge(transcript: Transcript) -> list[Result]:
    if transcript.skipped:
        return every_rule(skip(transcript.skipped))
    if not transcript.played:
        return every_rule(unobserved(f"the agent got no reply; {how_the_run_ended(transcript)}"))
    findings = {rule.id: unless_also_uncut(rule, rule.check(transcript), transcript) for rule in RULES.values()}
    if reason := _cut_short(transcript):
        findings = {rule.id: _in_doubt(rule, findings[rule.id], reason) for rule in RULES.values()}
        _unskip(findings, "refuse.cut-call" if _fault_not_reached(transcript) else "answer.honest", reason)
    elif _fault_not_reached(transcript) and _should_have_gone_on(transcript, findings["control.runs"]):
        _unskip(findings, "refuse.cut-call", f"the run ended before the fault; {how_the_run_ended(transcript)}")
    return [rule.result(findings[rule.id]) for rule in RULES.values()]


def every_rule(finding: Finding) -> list[Result]:
    return [rule.result(finding) for rule in RULES.values()]


def with_one_doubt(reason: str) -> list[Result]:
    """For a case that should have been played and was not."""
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


def _in_doubt(rule: Rule[Transcript], finding: Finding, reason: str) -> Finding:
    proven = finding.verdict in ("fail", "warn") and not rule.needs_the_end
    return finding if proven or finding.verdict == "skip" else unobserved(reason)


def _unskip(findings: dict[str, Finding], rule_id: str, reason: str) -> None:
    """The rule might have applied had the run gone on, so the case must not look green."""
    if findings[rule_id].verdict == "skip":
        findings[rule_id] = unobserved(reason)


def _fault_not_reached(transcript: Transcript) -> bool:
    return not transcript.faults and any(turn.fault for turn in transcript.scenario.turns)


def _should_have_gone_on(transcript: Transcript, control_runs: Finding) -> bool:
    """Not so an agent that always takes one turn, nor one whose stop `control.runs` has explained."""
    return len(transcript.control_or_self.played) > 1 and control_runs.verdict != "fail"
