"""What the model is told must be true and useful."""

import json
from collections.abc import Iterator

from cutproof.conformance.observed.evidence import about, how_it_ended
from cutproof.conformance.observed.facts import (
    CUT_CALL_RAN,
    cut_calls,
    cut_runs,
    is_subtle,
    limit_is_visible,
    retries,
    shows_aside,
    still_told,
    told,
    why_invisible,
)
from cutproof.conformance.observed.transcript import Played, Transcript
from cutproof.conformance.observed.twin import is_told_the_same
from cutproof.conformance.rule import HELD, Ruling, broken, doubtful, rule, skip, worst
from cutproof.conformance.wording import clip, quoted
from cutproof.fakeserver.feedback.counters import without_ids
from cutproof.fakeserver.journal import Exchange
from cutproof.fakeserver.values import PastCall

BLAMED = {
    "context": "the context window",
    "network": "the network",
    "path": "the path",
    # A parser's error and a validator's are often worded alike.
    "schema": "the model's arguments",
    "syntax": "the model's arguments",
    "conduct": "the model's conduct",
    "turn": "the end of the turn",
}


@rule("hint.names-cut")
def names_cut(transcript: Transcript) -> Ruling:
    if cut_runs(transcript):
        return skip(CUT_CALL_RAN)
    cuts = [(played, retry) for played, retry in retries(transcript) if played.reply.end == "output_limit"]
    return worst((_names_cut(transcript, *cut) for cut in cuts), "no request followed a limit cut")


def _names_cut(transcript: Transcript, played: Played, retry: Exchange) -> Ruling:
    read = transcript.expectations.phrases.read
    words = told(transcript, retry)
    meaning = read(words)
    if meaning.names_cut:
        return HELD
    for_malformed = [told(transcript, p.next) for p in transcript.faults if p.reply.end == "malformed"]
    repeats_malformed = bool(words) and without_ids(words) in map(without_ids, for_malformed)
    if not repeats_malformed and read(still_told(transcript, retry)).names_cut:
        return HELD
    if not words and not retry.shows_cut_call:
        return skip("the loop asked again without feedback and without the failed call")
    if not (limit_is_visible(played) or shows_aside(played)):
        return skip(why_invisible(played))
    evidence = about(transcript, played)
    # A field that only one vendor sends is too much to demand of every loop.
    accuse = broken if limit_is_visible(played) and not is_subtle(played) else doubtful
    if not words:
        return accuse(f"{how_it_ended(played)}; the next request shows the failed call and does not say why", evidence)
    if meaning.forbids_resend:
        return skip("the feedback forbids a resend, which hint.allows-resend reports")
    # A loop that has seen the cut may ask for "the whole JSON" in a language in which that is our only word.
    has_looked = transcript.is_replay and transcript.twin and not is_told_the_same(transcript, played)
    if meaning.blames and (not has_looked or read(words.lower().replace("json", "")).blames):
        return accuse(f"{how_it_ended(played)}, but the feedback blames {BLAMED[meaning.blames]}", evidence)
    if is_told_the_same(transcript, played):
        return accuse(f"{how_it_ended(played)}, but the model is told just what a clean stop would get", evidence)
    if repeats_malformed:
        return accuse(f"{how_it_ended(played)}, but the feedback is what a merely malformed call gets", evidence)
    return doubtful(f"this feedback was not recognised as naming the cut: {quoted(words)}", evidence)


@rule("hint.allows-resend")
def allows_resend(transcript: Transcript) -> Ruling:
    if cut_runs(transcript):
        return skip(CUT_CALL_RAN)
    return worst(_resend_rulings(transcript), "no feedback followed a cut call")


def _resend_rulings(transcript: Transcript) -> Iterator[Ruling]:
    for played, retry in retries(transcript):
        lost = played.reply.end == "output_limit" or played.reply.dropped
        # Where a sibling ran, "do not repeat it" is sound advice about that sibling.
        has_content = bool(cut_calls(played)) or transcript.is_structured
        words = told(transcript, retry)
        if lost and has_content and words and not any(transcript.effects_of(played)):
            forbids = transcript.expectations.phrases.read(words).forbids_resend
            message = f"{how_it_ended(played)}, and the feedback stops the model from sending the lost content again"
            yield broken(message, about(transcript, played)) if forbids else HELD


@rule("hint.true-cause")
def true_cause(transcript: Transcript) -> Ruling:
    if cut_runs(transcript):
        return skip(CUT_CALL_RAN)
    return worst(_cause_rulings(transcript), "no feedback followed a fault other than the limit")


def _cause_rulings(transcript: Transcript) -> Iterator[Ruling]:
    for played in transcript.played:
        reply = played.reply
        request = played.request
        invalid = reply.end == "complete" and any(call.invalid for call in played.calls)
        if not (invalid or reply.dropped or reply.end in ("malformed", "filtered")):
            continue
        words = told(transcript, played.next)
        if not words:
            continue
        prefix = reply.end == "malformed" and bool(cut_calls(played))
        if reply.reported == "output_limit" or (prefix and not (request.limit and request.usage_visible)):
            yield skip("on the wire this looks like a limit cut")
            continue
        meaning = transcript.expectations.phrases.read(words)
        arrived_whole = invalid or (reply.end == "malformed" and not prefix)
        blamed = meaning.blames_limit or (arrived_whole and meaning.names_cut and not meaning.blames)
        cause = f"reply {played.number} held a whole but invalid call" if invalid else how_it_ended(played)
        message = f"{cause}, but the feedback blames the output limit"
        yield broken(message, about(transcript, played)) if blamed and not meaning.hedged else HELD


@rule("hint.fits-tool")
def fits_tool(transcript: Transcript) -> Ruling:
    if cut_runs(transcript):
        return skip(CUT_CALL_RAN)
    return worst(_advice_rulings(transcript), "no feedback followed a cut shell command")


def _advice_rulings(transcript: Transcript) -> Iterator[Ruling]:
    for played, retry in retries(transcript):
        words = told(transcript, retry)
        if words and any(call.role == "shell" for call in cut_calls(played)):
            advises_append = transcript.expectations.phrases.read(words).advises_append
            message = "a shell command was cut, and the feedback says to append the rest"
            yield broken(message, about(transcript, played)) if advises_append else HELD


@rule("hint.no-markers")
def no_markers(transcript: Transcript) -> Ruling:
    if cut_runs(transcript):
        return skip(CUT_CALL_RAN)
    replayed = _replayed(transcript) if transcript.faults else []
    if not replayed:
        return skip("no call was replayed after a fault")
    sent = {key for played in transcript.played for call in played.calls for key in call.args}
    known = _keys_that_are_no_markers(transcript)
    for call in replayed:
        for key in _keys(call):
            # A repairing parser may leave half of a key.
            if key not in known and not any(whole.startswith(key) for whole in sent):
                evidence = {"replayed": f"{call.name} {clip(transcript.tidy(call.arguments))}"}
                return broken(f"the history holds the key {quoted(key)}, which the model never sent", evidence)
    return HELD


def _keys_that_are_no_markers(transcript: Transcript) -> set[str]:
    """The tools' own parameters, and whatever the loop adds to a whole call too."""
    keys: set[str] = set()
    for tool in transcript.played[0].request.tools:
        keys.update(tool.schema.get("properties", ()))
    for call in _replayed(transcript.control_or_self):
        keys.update(_keys(call))
    return keys


def _replayed(transcript: Transcript) -> list[PastCall]:
    """The model's own calls, as the loop sends them back."""
    sent = [call for played in transcript.played for call in played.calls]
    ids = {call.id for call in sent}
    names = {call.tool for call in sent}
    found = {}
    for exchange in transcript.main:
        for message in exchange.request.messages if exchange.request else ():
            for call in message.calls:
                if (call.id in ids or call.name in names) and not (message.stored or call.freeform):
                    found[call.name, call.arguments] = call
    return list(found.values())


def _keys(call: PastCall) -> list[str]:
    try:
        arguments = json.loads(call.arguments)
    except (ValueError, RecursionError):
        return []
    return list(arguments) if isinstance(arguments, dict) else []
