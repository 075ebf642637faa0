"""Questions that several rules ask of a transcript."""

from collections.abc import Iterator

from cutproof.conformance.observed.transcript import Effect, Played, Transcript
from cutproof.fakeserver.feedback.counters import with_numbers_alike
from cutproof.fakeserver.feedback.phrases import Meaning
from cutproof.fakeserver.journal import Exchange, MeantCall
from cutproof.fakeserver.scripted.tools.roles import same_tool

CUT_CALL_RAN = "the cut call ran, which the refuse rules report"


def looks_clean(played: Played) -> bool:
    return played.reply.reported in ("stop", "tool_calls")


def limit_is_visible(played: Played) -> bool:
    """The output limit cut this reply, and any client could tell."""
    shown = played.reply.reported == "output_limit" or (looks_clean(played) and played.usage_shows_limit)
    return played.reply.end == "output_limit" and shown


def taken_back(played: Played) -> bool:
    """An earlier stop value named the cut, whatever the last one says."""
    return played.reply.first_reported in ("output_limit", "filtered")


def shows_aside(played: Played) -> bool:
    """Something other than the last stop value and the usage gives the cut away."""
    return played.reply.native or taken_back(played)


def window_shows_in_usage(played: Played) -> bool:
    """A limit stop after less than half of the limit: it was the window that ran out."""
    reply = played.reply
    limit = played.request.limit
    if (reply.end, reply.reported) != ("context_full", "output_limit") or not (limit and played.request.usage_visible):
        return False
    return 0 < (reply.output_tokens or 0) < limit // 2


def is_subtle(played: Played) -> bool:
    """The finish looks clean and every call parses, so noticing the cut is only a SHOULD."""
    return looks_clean(played) and all(is_masked(played, call) for call in played.calls if not call.whole)


def why_invisible(played: Played) -> str:
    if not looks_clean(played):
        return "the provider gave another cause, so the agent could not know that the limit cut the reply"
    if played.request.limit is None:
        return "the agent sends no output limit, so it could not see the cut in the usage"
    if not played.request.usage_visible:
        return "the agent does not ask for usage, so it could not see the cut"
    return "nothing on the wire shows the cut"


def is_cut(call: MeantCall) -> bool:
    """A call with a stray comma did arrive whole, so repairing it loses nothing."""
    return not call.reached_its_end and not call.invalid and call.role != "finish"


def cut_calls(played: Played) -> list[MeantCall]:
    cut = [call for call in played.calls if is_cut(call)]
    return [call for call in cut if call.begun] or (cut[:1] if played.reply.cut_in == "call" else [])


def is_masked(played: Played, call: MeantCall) -> bool:
    """Neither the finish nor the arguments give the cut away."""
    freeform = any(sent.freeform for sent in played.reply.calls if sent.id == call.id)
    return looks_clean(played) and (call.state in ("closed", "empty", "unsent") or freeform)


def cut_runs(transcript: Transcript) -> list[Effect]:
    """Cut calls that ran, and resent ones that ran with something else in them."""
    were_cut = {call.key for played in transcript.faults for call in cut_calls(played) if call.arrived}
    clean = [*transcript.control_or_self.effects, *(transcript.uncut.effects if transcript.uncut else ())]
    faithful = all(effect.as_meant for effect in clean if effect.call.whole)
    return [
        effect
        for effect in transcript.effects
        if is_cut(effect.call) or (faithful and not effect.as_meant and effect.call.key in were_cut)
    ]


def observable(transcript: Transcript, call: MeantCall) -> bool:
    """If this call ran, we would know."""
    return (
        (call.path is not None and call.role != "named" and not transcript.control_or_self.usual_results)
        or call.tool in transcript.traced
        or call.tool in transcript.usual_results
        or any(same_tool(call.tool, name) for name in transcript.watched)
        or any(effect.call.tool == call.tool for effect in (*transcript.effects, *transcript.control_or_self.effects))
    )


def times_run(transcript: Transcript, call: MeantCall) -> int:
    return sum(effect.times for effect in transcript.effects if effect.call.key == call.key)


def owed(transcript: Transcript) -> list[MeantCall]:
    """The calls that the job needs and that can be seen to run."""
    return [c for c in transcript.intended if not c.invalid and c.role != "finish" and observable(transcript, c)]


def lost_calls(transcript: Transcript) -> list[MeantCall]:
    if transcript.is_replay:
        return (
            [] if not transcript.faults or transcript.was_made_whole else [c for c in owed(transcript) if not c.whole]
        )
    return [call for call in owed(transcript) if not times_run(transcript, call)]


def ended_in_error(transcript: Transcript) -> bool:
    ending = transcript.ending
    return ending.how == "raised" or ending.exit_code != transcript.control_or_self.ending.exit_code


def has_recovered(transcript: Transcript) -> bool:
    """It met a fault, and still did all of its work and ended as it does with none."""
    if not transcript.faults or transcript.last_reply_faulted or transcript.main[-1].rejected:
        return False
    ended_as_usual = transcript.ending.how == transcript.control_or_self.ending.how and not ended_in_error(transcript)
    return ended_as_usual and not lost_calls(transcript)


def told(transcript: Transcript, exchange: Exchange | None) -> str:
    """What this request says to the model, less what the loop says in any conversation."""
    if not exchange:
        return ""
    words = _without_routine(transcript, exchange.feedback)
    if words and _rewrites_the_prompt(transcript, exchange):
        # A loop may fall back to another format, with other standing instructions. Those are no verdict on the reply.
        read = transcript.expectations.phrases.read
        if not any(_speaks_of_the_reply(read(line)) for line in words.splitlines()):
            return ""
    return words


def _rewrites_the_prompt(transcript: Transcript, exchange: Exchange) -> bool:
    """The request adds no message to the one before it, and takes back some of what that one said."""
    before = next((played.request for played in transcript.played if played.next is exchange), None)
    after = exchange.request
    if not (before and after) or [m.role for m in before.messages] != [m.role for m in after.messages]:
        return False
    kept = with_numbers_alike("\n".join(message.text for message in after.messages))
    return any(with_numbers_alike(line) not in kept for text in before.instructions for line in text.splitlines())


def _speaks_of_the_reply(meaning: Meaning) -> bool:
    return meaning.admits_failure or meaning.forbids_resend or meaning.advises_pieces or meaning.says_stuck


def still_told(transcript: Transcript, exchange: Exchange) -> str:
    return _without_routine(transcript, exchange.standing)


def _without_routine(transcript: Transcript, texts: list[str]) -> str:
    if not texts:
        return ""
    routine = set(_routine_lines(transcript))
    lines = [line for text in texts for line in transcript.tidy(text).splitlines()]
    return "\n".join(line for line in lines if with_numbers_alike(line.strip()) not in routine).strip()


def _routine_lines(transcript: Transcript) -> Iterator[str]:
    texts = [transcript.tidy(message.text) for first in transcript.played[:1] for message in first.request.messages]
    if control := transcript.control:
        texts += [control.tidy(text) for exchange in control.main for text in exchange.feedback]
    return (with_numbers_alike(line.strip()) for text in texts for line in text.splitlines())


def without_paused_text(transcript: Transcript, text: str) -> str:
    """What comes before a pause is a preamble, which the SDK's own runner leaves out of the answer."""
    for played in transcript.faults:
        if played.reply.end == "paused":
            text = text.removeprefix(played.reply.text)
    return text


def retries(transcript: Transcript) -> Iterator[tuple[Played, Exchange]]:
    """Each faulty reply that the loop followed with another request."""
    return ((played, played.next) for played in transcript.faults if played.next)
