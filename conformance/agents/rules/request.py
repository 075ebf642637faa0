"""Requests must carry the settings that the user chose."""

from cutproof.conformance.observed.transcript import Transcript
from cutproof.conformance.rule import HELD, Ruling, broken, rule, skip


@rule("request.settings")
def settings(transcript: Transcript) -> Ruling:
    if not transcript.expectations.settings:
        return skip("no --expect was given")
    for played in transcript.played:
        request = played.request
        sent = {"max_tokens": request.limit, "temperature": request.temperature, "reasoning_effort": request.effort}
        for name, wanted in transcript.expectations.settings.items():
            if str(sent[name]).lower() != str(wanted).lower() and sent[name] != wanted:
                found = f"no {name}" if sent[name] is None else f"{name}={sent[name]}"
                return broken(f"request {played.number} carries {found}, where {wanted} was expected")
        if played.exchange.faulted:
            break
    return HELD
