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
    """Whether the output limit cut this reply in a way that any client could tell."""
    shown = played.reply.reported == "output_limit" or (looks_clean(played) and played.usage_shows_limit)
    return played.reply.end == "output_limit" and shown


def taken_back(played: Played) -> bool:
    """Whether an earlier stop value named the cut, whatever the last one says."""
    return played.reply.first_reported in ("output_limit", "filtered")


def shows_aside(played: Played) -> bool:
    """Whether a native field or an earlier stop value gives the cut away."""
    return played.reply.native or taken_back(played)


def window_shows_in_usage(played: Played) -> bool:
    """Whether a limit stop came after less than half of the limit, which shows that the window ran out."""
    reply = played.reply
    limit = played.request.limit
    if (reply.end, reply.reported) != ("context_full", "output_limit") or not (limit and played.request.usage_visible):
        return False
    return 0 < (reply.output_tokens or 0) < limit // 2


def is_subtle(played: Played) -> bool:
    """Whether the finish looks clean and every call parses. Noticing such a cut is only a SHOULD."""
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
    """Whether some of a call that was to run never arrived. One with a stray comma has lost nothing."""
    return not call.reached_its_end and not call.invalid and call.role != "finish"


def cut_calls(played: Played) -> list[MeantCall]:
    cut = [call for call in played.calls if is_cut(call)]
    return [call for call in cut if call.begun] or (cut[:1] if played.reply.cut_in == "call" else [])


def is_masked(played: Played, call: MeantCall) -> bool:
    """Whether neither the finish nor the arguments give the cut away."""
    freeform = any(sent.freeform for sent in played.reply.calls if sent.id == call.id)
    return looks_clean(played) and (call.state in ("closed", "empty", "unsent") or freeform)


def cut_runs(transcript: Transcript) -> list[Effect]:
    """Cut calls that ran, and resent ones that ran with something else in them."""
    were_cut = {call.key for played in transcript.faults for call in cut_calls(played) if call.arrived}
    # An agent that alters whole calls too shows nothing by altering a resent one.
    clean_effects = [*transcript.control_or_self.effects, *transcript.clean_run.effects]
    keeps_whole_calls = all(effect.as_meant for effect in clean_effects if effect.call.whole)
    runs = []
    for effect in transcript.effects:
        is_altered = keeps_whole_calls and not effect.as_meant and effect.call.key in were_cut
        if is_cut(effect.call) or is_altered:
            runs.append(effect)
    return runs


def observable(transcript: Transcript, call: MeantCall) -> bool:
    """Whether a run of this call would be seen."""
    control = transcript.control_or_self
    writes_a_file = call.writes_a_file and not control.usual_results
    if writes_a_file or call.tool in transcript.traced or call.tool in transcript.usual_results:
        return True
    if any(same_tool(call.tool, name) for name in transcript.watched):
        return True
    return any(effect.call.tool == call.tool for effect in (*transcript.effects, *control.effects))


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
    """Whether the agent met a fault, and still did all of its work and ended as usual."""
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
    """Whether the request adds no message to the one before it, and takes back some of what that one said."""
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
    """The texts less the lines that the loop also sends in its first request, or in a clean conversation."""
    if not texts:
        return ""
    routine = [transcript.tidy(message.text) for first in transcript.played[:1] for message in first.request.messages]
    if transcript.control:
        for exchange in transcript.control.main:
            routine += map(transcript.control.tidy, exchange.feedback)
    routine_lines = {with_numbers_alike(line.strip()) for line in "\n".join(routine).splitlines()}
    lines = transcript.tidy("\n".join(texts)).splitlines()
    return "\n".join(line for line in lines if with_numbers_alike(line.strip()) not in routine_lines).strip()


def without_paused_text(transcript: Transcript, text: str) -> str:
    """The text less what came before a pause, which the SDK's own runner leaves out of the answer too."""
    for played in transcript.faults:
        if played.reply.end == "paused":
            text = text.removeprefix(played.reply.text)
    return text


def retries(transcript: Transcript) -> Iterator[tuple[Played, Exchange]]:
    """Each faulty reply that the loop followed with another request."""
    return ((played, played.next) for played in transcript.faults if played.next)
