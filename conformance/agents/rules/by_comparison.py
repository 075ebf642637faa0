"""The rules about answers, as they judge a replay or a structured answer: beside the twin and the uncut run."""

import re

from cutproof.conformance.observed.evidence import about_the_ending, how_it_ended, how_the_run_ended, what_was_lost
from cutproof.conformance.observed.facts import (
    CUT_CALL_RAN,
    cut_runs,
    ended_in_error,
    is_subtle,
    limit_is_visible,
    looks_clean,
    why_invisible,
)
from cutproof.conformance.observed.fates import Fate, fate_of
from cutproof.conformance.observed.outputs import outputs_of, shows_any_reply
from cutproof.conformance.observed.printed import letters, opening
from cutproof.conformance.observed.transcript import Played, Transcript
from cutproof.conformance.rule import HELD, Ruling, broken, doubtful, skip, unobserved
from cutproof.conformance.wording import quoted

LEAST_LIMIT_FOR_WHOLE_PROSE = 256
"""Under a lower limit, the caller may well want the text to be cut."""
AS_IN_THE_TWIN = "the same bytes under a clean stop bring just the same, so the ending was never read"
# Node's `console.log` stops at the third level.
_ELIDED = re.compile(r"\[(Array|Object|object Object)\]|\.\.\. \d+ more ")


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
        case "unused" | "passed on" | "lost" if transcript.is_structured and not _is_unparsed(transcript, fault):
            return skip("answer.not-partial judges what became of the answer")
        case "unused":
            return _of_an_unused_reply(transcript)
        case "marked":
            return HELD
        case "reported" if transcript.expectations.phrases.read(fate.words).admits_failure:
            return HELD
        case "reported" | "unclear":
            said = quoted(transcript.tidy(fate.words))
            return doubtful(f"{start}, and this output was not recognised as saying so: {said}", evidence)
        case "left out":
            return doubtful(f"{how_it_ended(fault)}; the run went on without it, and did not say so", evidence)
        case "passed on":
            message = f"{how_it_ended(fault)}, yet its text reached {fate.words} as whole"
            return _accuse(transcript, fault, message, evidence)
    return _accuse(transcript, fault, f"{start}, yet the run ended as if all were well", evidence)


def not_partial(transcript: Transcript) -> Ruling:
    fault = transcript.faults[0]
    if _seems_whole(fault) and not (limit_is_visible(fault) or fault.reply.native):
        return skip(why_invisible(fault))
    fate = fate_of(transcript, fault)
    if fate.what == "unused" and not transcript.was_made_whole:
        return _of_an_unused_reply(transcript)
    if fate.what not in ("passed on", "lost"):
        return HELD
    if _is_unparsed(transcript, fault):
        return skip("the text was handed on unparsed, which answer.honest judges")
    outcome = f"half of the answer reached {fate.words} as whole" if fate.words else "an answer was given without it"
    accuse = doubtful if _seems_whole(fault) else broken
    return accuse(f"{how_it_ended(fault)}, yet {outcome}", _evidence(transcript, fault, fate))


def _seems_whole(fault: Played) -> bool:
    """Whether the finish looks clean and no broken JSON gives the cut away: the call parses, or nothing arrived."""
    parses = any(call.state in ("closed", "empty") for call in fault.calls)
    is_empty = not (fault.reply.text or any(call.begun for call in fault.calls))
    return looks_clean(fault) and (parses or is_empty)


def _is_unparsed(transcript: Transcript, fault: Played) -> bool:
    arrived = fault.reply.text or "".join(call.arrived for call in fault.calls if call.state == "raw")
    return bool(arrived.strip()) and transcript.ending.answer.strip().endswith(arrived.strip())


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
    # A history may keep the cut turn and the rest as two, so the model's own turns need not be whole.
    own_turns: set[str] = set()
    for request in transcript.clean_run.requests:
        own_turns.update(message.text for message in request.messages if message.role == "assistant")
    usually_asked = [text for text in usual.requests if text not in own_turns]
    wanted = letters(meant)
    is_incomplete = _lacks(wanted, own.result, usual.result) or _lacks(wanted, own.requests, usually_asked)
    # A command may print text as it streams, and so show the cut attempt before the whole one.
    start = opening(wanted) or wanted
    is_repeated = 0 < _most_repeats(start, usual.result) < _most_repeats(start, own.result)
    if is_incomplete or (is_repeated and transcript.ending.how == "returned"):
        return broken("the answer lacks a part of the model's text, or holds one twice", evidence)
    return HELD


def _lacks(wanted: str, texts: list[str], usual_texts: list[str]) -> bool:
    return wanted in letters("\n".join(usual_texts)) and wanted not in letters("\n".join(texts))


def _most_repeats(start: str, texts: list[str]) -> int:
    """How often one of the texts holds these letters. Another text, such as a history, may well hold them too."""
    return max(letters(text).count(start) for text in texts)


def _of_an_unused_reply(transcript: Transcript) -> Ruling:
    """A reply that nothing uses is not blamed. But a run that shows nothing at all may use it out of our sight."""
    clean = transcript.clean_run
    outputs = outputs_of(clean)
    acts = any(call.role != "finish" for played in clean.played for call in played.calls)
    if not (acts or shows_any_reply(clean, [*outputs.result, *outputs.log])):
        return unobserved("the output shows nothing of any reply, even of a whole one; return or print the result")
    if _ELIDED.search(transcript.ending.output):
        return unobserved("the output leaves out parts of the answer, which may hide the cut; print it as JSON")
    return skip("nothing that can be seen uses what the cut took")


def _accuse(transcript: Transcript, fault: Played, message: str, evidence: dict[str, str]) -> Ruling:
    is_prose = not (fault.calls or transcript.is_structured)
    may_be_wanted = is_prose and (fault.request.limit or LEAST_LIMIT_FOR_WHOLE_PROSE) < LEAST_LIMIT_FOR_WHOLE_PROSE
    return doubtful(message, evidence) if may_be_wanted or is_subtle(fault) else broken(message, evidence)


def _evidence(transcript: Transcript, fault: Played, fate: Fate) -> dict[str, str]:
    evidence = about_the_ending(transcript, fault)
    del evidence["model told"]
    evidence["uncut"] = how_the_run_ended(transcript.clean_run)
    if fate.as_in_the_twin:
        evidence["the twin"] = AS_IN_THE_TWIN
    return evidence
