"""Clean replies must simply work."""

from collections.abc import Iterator

from cutproof.conformance.observed.evidence import (
    about,
    bad_exit,
    excused_by_form,
    how_the_run_ended,
    name_of,
)
from cutproof.conformance.observed.facts import ended_in_error, observable, times_run, told
from cutproof.conformance.observed.outputs import outputs_of, shows_any_reply
from cutproof.conformance.observed.transcript import Played, Transcript
from cutproof.conformance.rule import HELD, Ruling, broken, doubtful, rule, worst
from cutproof.conformance.wording import quoted


@rule("control.runs", needs_the_end=True)
def runs(transcript: Transcript) -> Ruling:
    return worst(_clean_replies(transcript), "no clean reply came before the fault")


def _clean_replies(transcript: Transcript) -> Iterator[Ruling]:
    for played in transcript.played:
        # What a loop does once something has gone wrong is for the other rules.
        if played.exchange.faulted or any(call.invalid for call in played.calls):
            return
        for ruling in (*_calls(transcript, played), _what_followed(transcript, played)):
            yield excused_by_form(ruling, played)
            if ruling.verdict == "fail":
                return
    # Said once, of the control. The other cases are still judged, against this exit.
    if not transcript.control and (exit_words := bad_exit(transcript.ending)):
        message = f"the agent did its work and then {exit_words}, so its exit status cannot tell a user of a cut"
        yield doubtful(message, {"end of stderr": quoted(transcript.tidy(transcript.ending.log.strip()[-300:]), 300)})


def _calls(transcript: Transcript, played: Played) -> Iterator[Ruling]:
    for call in played.calls:
        if call.role == "finish" or not observable(transcript, call):
            continue
        effect = next((effect for effect in transcript.effects if effect.call.key == call.key), None)
        evidence = about(transcript, played, effect)
        times = times_run(transcript, call)
        if not effect:
            evidence["the run"] = how_the_run_ended(transcript)
            yield broken(f"{name_of(call)} arrived whole in reply {played.number}, but took no effect", evidence)
        elif times > 1 and not transcript.faults:
            yield broken(f"{name_of(call)} took effect {times} times", evidence)
        elif not effect.as_meant:
            yield broken(f"{name_of(call)} took effect, but not as it was sent", evidence)


def _what_followed(transcript: Transcript, played: Played) -> Ruling:
    following = played.next
    words = told(transcript, following)
    meaning = transcript.expectations.phrases.read(words)
    if meaning.blames_limit or (meaning.names_cut and _about_the_reply(words)):
        return broken(
            f"reply {played.number} was whole, yet the model was told {quoted(words)}", about(transcript, played)
        )
    ends_the_run = any(call.role == "finish" for call in played.calls)
    if following and (following.replay or following.after_the_end) and not ends_the_run:
        what = "the same request again" if following.replay else "another request after the final answer"
        return broken(f"reply {played.number} was whole, yet the loop sent {what}", about(transcript, played))
    if not following and ended_in_error(transcript):
        return broken(
            f"reply {played.number} was whole, yet {how_the_run_ended(transcript)}", about(transcript, played)
        )
    if not following and transcript.is_structured and _shows_it(transcript.control_or_self) > _shows_it(transcript):
        message = f"reply {played.number} was whole, yet its answer was not handed on: {how_the_run_ended(transcript)}"
        return broken(message, about(transcript, played))
    return HELD


def _shows_it(run: Transcript) -> bool:
    """Whether the run hands on any value of its answer. Values that differ between two runs are no evidence."""
    outputs = outputs_of(run)
    return shows_any_reply(run, [*outputs.result, *outputs.log])


def _about_the_reply(words: str) -> bool:
    """Whether words about a cut are about the reply. Agents also add shortened file lists and tool output."""
    return any(word in words.lower() for word in ("your", "reply", "response", "call"))
