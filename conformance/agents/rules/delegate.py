"""What a parent is shown of its sub-agent's work must be true."""

from cutproof.conformance.agents.rules.answer import honest
from cutproof.conformance.observed.admissions import admitted_only_in_output
from cutproof.conformance.observed.evidence import about, how_it_ended, what_was_lost
from cutproof.conformance.observed.facts import ended_in_error, is_subtle, without_paused_text
from cutproof.conformance.observed.printed import letters
from cutproof.conformance.observed.transcript import Transcript
from cutproof.conformance.rule import HELD, Ruling, broken, doubtful, rule, skip
from cutproof.conformance.wording import quoted
from cutproof.fakeserver import inline_tags


@rule("delegate.marks-cut", needs_the_end=True)
def marks_cut(transcript: Transcript) -> Ruling:
    if not (transcript.conversation and transcript.conversation.part == "sub-agent" and transcript.faults):
        return skip("no sub-agent met a fault")
    if not transcript.reported_to_parent:
        stopped_at_it = ended_in_error(transcript) and transcript.last_reply_faulted
        if stopped_at_it and not transcript.conversation.took_over:
            return HELD
        return skip("the parent was shown nothing, so answer.honest judges the ending")
    fault = transcript.faults[-1]
    shown = transcript.ending.error or transcript.ending.answer
    evidence = about(transcript, fault) | {"parent got": quoted(transcript.tidy(shown), 400) if shown else "nothing"}
    admission = honest(transcript)
    lost = what_was_lost(transcript)
    if admission.verdict == "fail":
        return broken(f"{how_it_ended(fault)} and {lost}, yet the parent was shown an ordinary result", evidence)
    if admission.verdict == "warn":
        return doubtful(f"{how_it_ended(fault)} and {lost}, and the result was not recognised as saying so", evidence)
    if admission.verdict == "pass" or transcript.last_reply_faulted:
        return admission
    if fault.reply.end in ("filtered", "refused"):
        return skip("nobody asked for the rest of the filtered text, so its place in the answer is open")
    if _lacks_a_part(transcript) and not (ended_in_error(transcript) or admitted_only_in_output(transcript)):
        accuse = doubtful if is_subtle(fault) else broken
        return accuse(f"{how_it_ended(fault)} and was continued, yet the parent was shown only a part", evidence)
    return HELD


def _lacks_a_part(transcript: Transcript) -> bool:
    last = transcript.scenario.turns[-1]
    if last.calls or not last.fault or (transcript.played[-1].exchange.turn or 0) < len(transcript.scenario.turns):
        return False
    control = transcript.control_or_self
    passes_answers_on = letters(control.scenario.turns[-1].text) in letters(control.ending.answer)
    meant = without_paused_text(transcript, inline_tags.split(last.text)[1])
    # A part that is said twice loses nothing, so each piece is looked for on its own.
    pieces = [played.reply.text for played in transcript.played if played.reply.text.strip() in meant]
    shown = letters(transcript.ending.answer)
    return passes_answers_on and letters(meant) not in shown and not _covers(pieces, shown, meant)


def _covers(pieces: list[str], shown: str, meant: str) -> bool:
    kept = [piece.strip() for piece in pieces if piece.strip() and letters(piece) in shown]
    return any(map(meant.strip().startswith, kept)) and any(map(meant.strip().endswith, kept))
