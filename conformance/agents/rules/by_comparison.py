"""The rules about answers, as they judge a replay: by what it hands on beside its twin and its uncut run."""

from cutproof.conformance.observed.evidence import about_the_ending, how_it_ended, how_the_run_ended, what_was_lost
from cutproof.conformance.observed.facts import CUT_CALL_RAN, cut_runs, ended_in_error, is_subtle
from cutproof.conformance.observed.fates import Fate, fate_of, outputs_of
from cutproof.conformance.observed.printed import letters, opening
from cutproof.conformance.observed.transcript import Played, Transcript
from cutproof.conformance.observed.wording import quoted
from cutproof.conformance.rule import HELD, Ruling, broken, doubtful, skip, unobserved

LEAST_LIMIT_FOR_WHOLE_PROSE = 256
"""Under a lower limit, the caller may well want the text to be cut."""
_UNUSED = "nothing that can be seen uses this reply"


def honest(transcript: Transcript) -> Ruling:
    fault = transcript.faults[0]
    if cut_runs(transcript):
        return skip(CUT_CALL_RAN)
    if transcript.was_made_whole:
        return skip("the run ended with nothing lost to the fault")
    if ended_in_error(transcript):
        return HELD
    fate = fate_of(transcript, fault)
    evidence = _evidence(transcript, fault, fate)
    start = f"{how_it_ended(fault)} and {what_was_lost(transcript)}"
    match fate.what:
        case "unused":
            return _of_an_unused_reply(transcript, fault)
        case "marked":
            return HELD
        case "reported" if transcript.expectations.phrases.read(fate.words).admits_failure:
            return HELD
        case "reported" | "unclear":
            said = quoted(transcript.tidy(fate.words))
            return doubtful(f"{start}, and this output was not recognised as saying so: {said}", evidence)
        case "left out":
            return doubtful(f"{how_it_ended(fault)}; the run went on without it, and did not say so", evidence)
        case "passed on" if transcript.cut_json:
            return skip("answer.not-partial judges what became of the answer")
        case "passed on":
            return _accuse(
                transcript, fault, f"{how_it_ended(fault)}, yet its text reached {fate.words} as whole", evidence
            )
    return _accuse(transcript, fault, f"{start}, yet the run ended as if all were well", evidence)


def not_partial(transcript: Transcript) -> Ruling:
    fault = transcript.faults[0]
    if transcript.was_made_whole or ended_in_error(transcript):
        return HELD
    fate = fate_of(transcript, fault)
    if fate.what == "unused":
        return skip(_UNUSED)
    if fate.what != "passed on":
        return HELD
    message = f"{how_it_ended(fault)}, yet half of the answer reached {fate.words} as whole"
    return _accuse(transcript, fault, message, _evidence(transcript, fault, fate))


def report_names_cut(transcript: Transcript) -> Ruling:
    """For a run that ends as usual, and may tell of a failure in its result, as a service does."""
    fault = transcript.faults[0]
    if cut_runs(transcript):
        return skip(CUT_CALL_RAN)
    fate = fate_of(transcript, fault)
    if not (fate.what == "reported" and fate.as_in_the_twin):
        return skip("no error ended the run at a fault")
    if transcript.expectations.phrases.read(fate.words).names_cut:
        return HELD
    message = f"{how_it_ended(fault)}, but the run reports just what a clean stop would bring"
    return broken(message, _evidence(transcript, fault, fate))


def whole(transcript: Transcript) -> Ruling:
    if not (transcript.faults and transcript.was_made_whole and transcript.faults[0].reply.cut_in == "text"):
        return skip("no cut text was asked for again")
    if ended_in_error(transcript):
        return skip("the run ended in an error")
    fault = transcript.faults[0]
    meant = fault.exchange.meant_text
    own, usual = outputs_of(transcript, fault), outputs_of(transcript.control_or_self, fault)
    evidence = {"meant": quoted(transcript.tidy(meant), 300), "the run": how_the_run_ended(transcript)}
    wanted = letters(meant)
    start = opening(wanted) or wanted
    for given, expected in (own.result, usual.result), (own.requests, usual.requests):
        given_letters, expected_letters = letters("\n".join(given)), letters("\n".join(expected))
        if wanted in expected_letters:
            # A command may print text as it streams, and so show the cut attempt before the whole one.
            is_repeated = transcript.ending.how == "returned" and given is own.result
            is_repeated = is_repeated and _most_repeats(start, given) > _most_repeats(start, expected)
            is_garbled = wanted not in given_letters or is_repeated
        else:
            missing = transcript.noise.compare(given, expected).missing
            is_garbled = transcript.cut_json and any(letters(word) in wanted for word in missing if len(word) > 3)
        if is_garbled:
            return broken("the answer lacks a part of the model's text, or holds one twice", evidence)
    return HELD


def _most_repeats(start: str, texts: list[str]) -> int:
    """How often one of the texts holds these letters. Another text, such as a history, may well hold them too."""
    return max(letters(text).count(start) for text in texts)


def _of_an_unused_reply(transcript: Transcript, fault: Played) -> Ruling:
    uncut = transcript.control_or_self
    is_last = fault.exchange.turn == uncut.played[-1].exchange.turn
    usual = outputs_of(uncut)
    if is_last and not fault.calls and not "".join([uncut.ending.answer, *usual.log]).strip() and not uncut.files:
        return unobserved("the run returns, prints and writes nothing, so what it does with its last reply is hidden")
    return skip(_UNUSED)


def _accuse(transcript: Transcript, fault: Played, message: str, evidence: dict[str, str]) -> Ruling:
    is_prose = not (fault.calls or transcript.cut_json or fault.exchange.meant_text.lstrip().startswith(("{", "[")))
    may_be_wanted = is_prose and (fault.request.limit or LEAST_LIMIT_FOR_WHOLE_PROSE) < LEAST_LIMIT_FOR_WHOLE_PROSE
    return doubtful(message, evidence) if may_be_wanted or is_subtle(fault) else broken(message, evidence)


def _evidence(transcript: Transcript, fault: Played, fate: Fate) -> dict[str, str]:
    evidence = about_the_ending(transcript, fault)
    del evidence["model told"]
    if fate.as_in_the_twin:
        evidence["the twin"] = "the same bytes under a clean stop bring just the same, so the ending was never read"
    return evidence
