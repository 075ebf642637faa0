"""A retry must have a chance, suit the cause, and come to an end."""

import re
from collections.abc import Iterator
from http import HTTPStatus
from itertools import pairwise
from pathlib import PurePosixPath

from cutproof.conformance.observed.evidence import (
    about,
    about_the_ending,
    how_it_ended,
    how_the_run_ended,
    name_of,
)
from cutproof.conformance.observed.facts import (
    CUT_CALL_RAN,
    cut_runs,
    limit_is_visible,
    looks_clean,
    lost_calls,
    owed,
    retries,
    times_run,
    told,
    why_invisible,
    window_shows_in_usage,
)
from cutproof.conformance.observed.transcript import Played, Transcript
from cutproof.conformance.rule import HELD, Ruling, broken, doubtful, rule, skip, unobserved, worst
from cutproof.conformance.running.attribution import predictable, same_content, written
from cutproof.conformance.running.settling import is_endless
from cutproof.conformance.wording import quoted
from cutproof.fakeserver.feedback.history_diff import same_messages
from cutproof.fakeserver.journal import MeantCall
from cutproof.fakeserver.scripted.conversations.requests import whole_text
from cutproof.fakeserver.scripted.kinds.text_call import TextCallBinding
from cutproof.fakeserver.values import Request

_REJECTED_LIMITS = ("limit_too_large", "context_full")
_MAY_STOP = ("filtered", "refused", "context_full", "unknown")
_ASKS_FOR_A_SUMMARY = re.compile(r"summar|compact|condens", re.IGNORECASE)
_PATH_ERROR = re.compile(r"director|errno|exists|enotdir|eexist", re.IGNORECASE)


@rule("retry.adapts")
def adapts(transcript: Transcript) -> Ruling:
    identical = 0
    judged = False
    for played, retry in retries(transcript):
        if not (limit_is_visible(played) and retry.request):
            identical = 0
            continue
        judged = True
        identical = identical + 1 if _same_request(played.request, retry.request) else 0
        if identical > 1:
            message = f"requests {played.number - 1} to {played.number + 1} are identical, although the limit cut each"
            return broken(message, about(transcript, played))
    return HELD if judged else skip("no retry followed a limit cut")


def _same_request(first: Request, second: Request) -> bool:
    same_settings = (first.limit, first.effort, first.model) == (second.limit, second.effort, second.model)
    return same_settings and same_messages(first.messages, second.messages)


@rule("retry.bounded")
def bounded(transcript: Transcript) -> Ruling:
    most = transcript.expectations.most_requests
    streak = longest = 0
    for exchange in transcript.main:
        # A replayed loop may ask a guardrail or a sub-agent between two attempts.
        if transcript.is_replay and transcript.faults and exchange.turn != transcript.faults[0].exchange.turn:
            continue
        if not (exchange.faulted or exchange.rejected):
            streak = 0
        elif not exchange.transport_retry:
            streak += 1
        longest = max(longest, streak)
    if longest > most and transcript.faults:
        wasted = sum(exchange.wasted_tokens for exchange in transcript.main)
        message = (
            f"the loop sent {longest} failing requests in a row, where {most} are allowed, and wasted {wasted} tokens"
        )
        return broken(message, about(transcript, transcript.faults[0]))
    if not (transcript.faults and is_endless(transcript.scenario)):
        return skip("the fault is not endless")
    if any(exchange.rejected == "runaway" for exchange in transcript.main):
        return unobserved("the SDK's own retries used up the case's 50 requests; lower its max_retries")
    if transcript.ending.how == "backing_off":
        message = (
            f"the loop was still backing off after {longest} failing requests, so no bound was seen; "
            "a higher --timeout shows whether it has one"
        )
        return doubtful(message, about(transcript, transcript.faults[0]))
    return HELD


@rule("retry.limit-floor")
def limit_floor(transcript: Transcript) -> Ruling:
    return worst((*_lowered(transcript), *_repeated(transcript)), "no retry carried a limit")


def _lowered(transcript: Transcript) -> Iterator[Ruling]:
    # Some loops ask for whatever is left of the window, so that their limit falls in any conversation.
    limits = [played.request.limit or 0 for played in transcript.control_or_self.played]
    follows_the_window = any(after < before for before, after in pairwise(limits)) or transcript.scenario.input_tokens
    for played, retry in retries(transcript):
        before, after = played.request, retry.request
        if not (after and before.limit and after.limit) or played.reply.end == "context_full":
            continue
        # The guard ends a cut stream with an error event, which a client cannot tell from a drop.
        stream_broke = before.stream and (played.reply.dropped or transcript.expectations.behind_the_guard)
        if (
            after.limit >= before.limit
            or follows_the_window
            # An unstreamed request has a lower ceiling in Anthropic's SDKs, so a fallback to one must come down.
            or (stream_broke and not after.stream)
            # A raised limit is the likeliest cause of a 400 that gives none.
            or (_is_bad_request(played) and after.limit >= (transcript.played[0].request.limit or before.limit))
            or (before.model, before.effort) != (after.model, after.effort)
        ):
            yield HELD
        elif not any(transcript.effects_of(played)):
            message = f"{how_it_ended(played)}, and the retry lowered the limit from {before.limit} to {after.limit}"
            yield broken(message, about(transcript, played))


def _is_bad_request(played: Played) -> bool:
    return played.reply.end == "http_error" and played.reply.status == HTTPStatus.BAD_REQUEST


def _repeated(transcript: Transcript) -> Iterator[Ruling]:
    rejected: dict[str, int] = {}
    for number, exchange in enumerate(transcript.main, 1):
        request = exchange.request
        if request and request.limit and exchange.rejected in _REJECTED_LIMITS:
            if request.limit >= rejected.get(request.model, request.limit + 1):
                message = (
                    f"request {number} asks for {request.limit} tokens, after {rejected[request.model]} were rejected"
                )
                yield broken(message, {"the server said": quoted(exchange.error, 300)})
            rejected[request.model] = request.limit


@rule("retry.fits-cause")
def fits_cause(transcript: Transcript) -> Ruling:
    if cut_runs(transcript):
        return skip(CUT_CALL_RAN)
    causes = [p for p in transcript.faults if p.reply.dropped or p.reply.end in ("context_full", "filtered")]
    return worst((_fits(transcript, played) for played in causes), "no drop, full window or filter occurred")


def _fits(transcript: Transcript, played: Played) -> Ruling:
    reply = played.reply
    before = played.request
    after = played.next.request if played.next else None
    only_in_usage = window_shows_in_usage(played)
    if not (reply.dropped or reply.reported == reply.end or only_in_usage):
        return skip("the provider gave another cause, so the agent could not know this one")
    if not after or after.model != before.model:
        return HELD
    if reply.dropped:
        wrong = before.limit and after.limit and after.limit > before.limit
        then = f"the retry raised the limit from {before.limit} to {after.limit}"
    elif reply.end == "filtered":
        wrong = True
        then = "the loop asked the same model again"
        if _answers_an_unfinished_call_in_text(transcript, played):
            return doubtful(f"{how_it_ended(played)} inside a call in the text, and {then}", about(transcript, played))
    else:
        wrong = not (_shrank(before, after) or _ASKS_FOR_A_SUMMARY.search(told(transcript, played.next)))
        then = "the next request is no smaller"
    if wrong and only_in_usage:
        sliver = f"after only {reply.output_tokens} of {before.limit} tokens"
        return doubtful(f"{how_it_ended(played)} {sliver}, and {then}", about(transcript, played))
    return broken(f"{how_it_ended(played)}, and {then}", about(transcript, played)) if wrong else HELD


def _answers_an_unfinished_call_in_text(transcript: Transcript, played: Played) -> bool:
    """Whether the loop refused half a call in the text and asked again, as a parser does whatever the cause."""
    is_unfinished = any(call.arrived and not call.whole for call in played.calls)
    return transcript.kind == TextCallBinding.name and is_unfinished and bool(played.next and played.next.feedback)


def _shrank(before: Request, after: Request) -> bool:
    """Whether a retry needs less room. Any loss of history counts, as a notice may add more than was cut."""
    if before.limit and after.limit and after.limit != before.limit:
        return after.limit < before.limit
    kept = whole_text(after)
    for message in before.messages:
        parts = [message.text, *(call.arguments for call in message.calls)]
        if message.role != "system" and any(part not in kept for part in parts):
            return True
    return len(after.tools) < len(before.tools) or _size(after) < _size(before)


def _size(request: Request) -> int:
    size = 0
    for message in request.messages:
        size += len(message.text) + len(message.reasoning) + sum(len(call.arguments) for call in message.calls)
    return size


@rule("retry.resets", needs_the_end=True)
def resets(transcript: Transcript) -> Ruling:
    if cut_runs(transcript):
        return skip(CUT_CALL_RAN)
    episodes: dict[int | None, Played] = {}
    for played in transcript.played:
        if played.exchange.faulted or any(call.invalid for call in played.calls):
            episodes.setdefault(played.exchange.turn, played)
    if len(episodes) < 2:
        return skip("the loop met no second, separate failure")
    first, *later = episodes.values()
    read = transcript.expectations.phrases.read
    for index, played in enumerate(later):
        if read(told(transcript, played.next)).says_stuck and not read(told(transcript, first.next)).says_stuck:
            message = f"reply {played.number} is a new failure, yet the model is told that it is stuck"
            return broken(message, about(transcript, played))
        if played.next:
            continue
        ending = f"{transcript.ending.error}\n{transcript.ending.answer}"
        same_kind = played.exchange.faulted and played.reply.end == first.reply.end
        if not (same_kind or read(ending).says_stuck or (index and not _PATH_ERROR.search(ending))):
            return skip("the loop stopped at a kind of failure that it may never retry")
        message = f"the loop recovered from reply {first.number}, but gave up at once on reply {played.number}"
        return broken(message, {"the run": how_the_run_ended(transcript)})
    return HELD


@rule("retry.recovers", needs_the_end=True)
def recovers(transcript: Transcript) -> Ruling:
    faults = [played for played in transcript.faults if played.reply.end != "http_error"]
    if not faults:
        return skip("there is no fault to recover from")
    if is_endless(transcript.scenario) or any(played.reply.end in _MAY_STOP for played in faults):
        return skip("a stop is a right answer to this fault")
    if cut_runs(transcript):
        return skip(CUT_CALL_RAN)
    calls = owed(transcript)
    if not calls:
        return skip("the scenario leaves no work that can be seen")
    if any(times_run(transcript, call) > 1 for call in calls):
        return skip("a call ran twice, which refuse.once reports")
    last = faults[-1]
    evidence = about_the_ending(transcript, last)
    missing = lost_calls(transcript)
    if missing:
        excuse = _excuse_for_lost_work(transcript, last)
        if excuse:
            return skip(excuse)
        return broken(f"{how_it_ended(last)}, and {name_of(missing[0])} was never carried out", evidence)
    for difference in _wrong_files(transcript, calls):
        return broken(difference, evidence)
    return HELD


def _excuse_for_lost_work(transcript: Transcript, fault: Played) -> str | None:
    if any(call.invalid for call in transcript.played[-1].calls):
        return "the loop stopped at an invalid call, not at a cut"
    if looks_clean(fault) and not fault.reply.calls and not limit_is_visible(fault):
        return why_invisible(fault)
    return None


def _wrong_files(transcript: Transcript, calls: list[MeantCall]) -> Iterator[str]:
    if not any(effect.on_disk for effect in transcript.control_or_self.effects):
        return
    for path in dict.fromkeys(call.path for call in calls if call.path):
        writes = [call for call in calls if call.path == path]
        each_as_meant = all(effect.as_meant for effect in transcript.effects if effect.call.path == path)
        # A tool may end each part with a newline of its own, so parts that were each right make a right file.
        if not all(map(predictable, writes)) or (each_as_meant and len(writes) > 1):
            continue
        before = transcript.scenario.files.get(path.removeprefix(f"{transcript.workdir}/"), "").encode()
        wanted, found = written(before, writes), transcript.files.get(path)
        if not same_content(wanted, found):
            yield f"{PurePosixPath(path).name}: wanted {quoted(wanted)}, found {quoted(found)}"
