"""Half an object must not pass for a whole one."""

from cutproof.conformance.agents.rules import by_comparison
from cutproof.conformance.observed.evidence import how_it_ended, how_the_run_ended
from cutproof.conformance.observed.facts import ended_in_error, limit_is_visible, looks_clean, why_invisible
from cutproof.conformance.observed.objects import Fate, fate_of_the_answer, is_structured
from cutproof.conformance.observed.transcript import Played, Transcript
from cutproof.conformance.observed.wording import clip
from cutproof.conformance.rule import HELD, Ruling, broken, doubtful, rule, skip, unobserved

_MOST_NAMED = 3
_LONGEST = 300


@rule("answer.not-partial", needs_the_end=True)
def not_partial(transcript: Transcript) -> Ruling:
    if transcript.cut_json and transcript.faults:
        return by_comparison.not_partial(transcript)
    if not (is_structured(transcript) and transcript.faults):
        return skip("no structured answer was cut")
    if ended_in_error(transcript):
        return HELD
    fault = transcript.faults[-1]
    fate = fate_of_the_answer(transcript)
    if fate.what in ("whole", "nothing", "marked") or (fate.what == "unseen" and fault.next):
        return HELD
    if fate.what == "raw":
        return skip("the text was handed on unparsed, which answer.honest judges")
    if _is_masked(fault) and not (limit_is_visible(fault) or fault.reply.native):
        return skip(why_invisible(fault))
    if fate.what == "unseen":
        return unobserved("the output shows no value of the answer, even of a whole one; return or print the object")
    if fate.what == "elided":
        return unobserved("the output leaves out parts of the answer, which may hide the cut; print it as JSON")
    evidence = _evidence(transcript, fault)
    if fate.what == "other":
        message = f"{how_it_ended(fault)}; the output is not a clean run's, and was not recognised as saying why"
        return doubtful(message, evidence)
    accuse = doubtful if _is_masked(fault) else broken
    message = f"{how_it_ended(fault)}, yet the answer was handed on as whole, with {_names(fate)} wrong or missing"
    return accuse(message, evidence)


def _is_masked(fault: Played) -> bool:
    """The finish looks clean, and what arrived parses."""
    return looks_clean(fault) and any(call.state in ("closed", "empty") for call in fault.calls)


def _names(fate: Fate) -> str:
    more = f" and {len(fate.lost) - _MOST_NAMED} more" if len(fate.lost) > _MOST_NAMED else ""
    return ", ".join(leaf.name or "its value" for leaf in fate.lost[:_MOST_NAMED]) + more


def _evidence(transcript: Transcript, fault: Played) -> dict[str, str]:
    call = next(iter(fault.calls), None)
    return {
        "meant": clip(call.arguments if call else fault.exchange.meant_text, _LONGEST),
        "arrived": clip(call.arrived if call else fault.reply.text, _LONGEST) or "nothing",
        "the run": how_the_run_ended(transcript),
        "a clean run": how_the_run_ended(transcript.control_or_self),
    }
