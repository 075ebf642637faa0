"""Words for what went into an adapter and what came out."""

from cutproof.conformance.adapters.rules.facts import KEEPS
from cutproof.conformance.adapters.trial import Trial
from cutproof.conformance.adapters.values import Observed, ObservedCall
from cutproof.conformance.wording import ENDS, clip, quoted


def what_was_sent(trial: Trial) -> str:
    reply = trial.played.reply
    return f"the provider's reply {ENDS[str(reply.reported) if reply.reported in KEEPS else reply.end]}"


def brief_call(trial: Trial, name: str, arguments: object) -> str:
    return clip(trial.transcript.tidy(f"{name} {arguments}"))


def observed_call(trial: Trial, call: ObservedCall) -> str:
    return brief_call(trial, call.name, call.arguments) + (" (flagged)" if call.flagged else "")


def in_and_out(trial: Trial) -> dict[str, str]:
    played = trial.played
    outcome = trial.outcome
    arrived = [brief_call(trial, call.tool, call.arrived) for call in played.calls if call.begun]
    evidence = {"arrived": "; ".join(arrived) or quoted(played.reply.text)}
    if isinstance(outcome, Observed):
        calls = "; ".join(observed_call(trial, call) for call in outcome.calls[:4])
        evidence["came out"] = calls or quoted(trial.transcript.tidy(outcome.text or ""))
    return evidence
