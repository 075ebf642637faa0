"""Tells a transcript as a list of events, short enough for a report."""

from collections.abc import Iterator
from os.path import commonprefix

from cutproof.conformance.observed.conversations import (
    each_conversation,
    name_of_conversation,
    summary_replies,
)
from cutproof.conformance.observed.endings import ending_words
from cutproof.conformance.observed.evidence import how_it_ended, name_of, what_ran
from cutproof.conformance.observed.facts import is_cut, told
from cutproof.conformance.observed.transcript import Played, Transcript
from cutproof.conformance.reports.report import Event
from cutproof.conformance.wording import clip

_LONGEST_TEXT = 500
_FIRST, _LAST = 8, 2


def timeline(transcript: Transcript, has_a_finding: bool) -> list[Event]:
    placed = [event for conversation in each_conversation(transcript) for event in _requests(conversation)]
    placed.sort(key=lambda pair: pair[0])
    ending = transcript.ending
    output = "\n".join(filter(None, (ending.error, ending.answer.strip(), ending.log.strip())))
    last = Event(kind="ending", title=ending_words(ending), text=clip(transcript.tidy(output), 4 * _LONGEST_TEXT))
    if not transcript.is_replay:
        return [*(event for _, event in placed), last]
    # A recording is the user's data, so only what a finding needs is quoted: the attempts at the cut, and the ending.
    turns = {played.exchange.turn for played in transcript.faults}
    needed = {None, *(one.number for one in transcript.main if one.turn in turns)} if has_a_finding else set()
    return [
        event if number in needed else event.model_copy(update={"text": "", "lost": ""})
        for number, event in (*placed, (None, last))
    ]


def _requests(transcript: Transcript) -> Iterator[tuple[int, Event]]:
    """The events of one conversation, each with its exchange's number, by which conversations are merged."""
    played = {one.exchange.number: one for one in transcript.played}
    name = name_of_conversation(transcript)
    # A recording may be cut late in a long run.
    first = _FIRST + (transcript.faults[0].number - 1 if transcript.is_replay and transcript.faults else 0)
    for number, exchange in enumerate(transcript.main, 1):
        if first < number <= len(transcript.main) - _LAST:
            if number == first + 1:
                left_out = len(transcript.main) - first - _LAST
                yield exchange.number, Event(kind="request", title=f"{left_out} more requests")
            continue
        limit = exchange.request and exchange.request.limit
        title = f"request {number}{f' of {name}' if name else ''}, limit {limit or 'not sent'}"
        if transcript.conversation and transcript.conversation.follow_up_at == exchange.number:
            title += ", the follow-up"
        if exchange.transport_retry:
            title += ", the SDK's own retry"
        events = [Event(kind="request", title=title)]
        if words := told(transcript, exchange):
            events.append(Event(kind="told", title="the model is told", text=clip(words, _LONGEST_TEXT)))
        if exchange.number in played:
            events += _reply(transcript, played[exchange.number])
        else:
            error = clip(transcript.tidy(exchange.error), _LONGEST_TEXT)
            events.append(Event(kind="rejected", title=f"HTTP {exchange.status}", text=error, bad=True))
        yield from ((exchange.number, event) for event in events)
    for summary in summary_replies(transcript)[:_FIRST]:
        events = [Event(kind="request", title="a request for a summary"), *_reply(transcript, summary)]
        yield from ((summary.exchange.number, event) for event in events)
    if transcript.reported_to_parent:
        shown = clip(transcript.tidy(transcript.ending.error or transcript.ending.answer), _LONGEST_TEXT)
        yield transcript.main[-1].number, Event(kind="told", title=f"the parent of {name} is shown", text=shown)


def _reply(transcript: Transcript, played: Played) -> Iterator[Event]:
    def split(meant: str, arrived: str) -> dict[str, str]:
        meant, arrived = transcript.tidy(meant), transcript.tidy(arrived)
        lost = "" if meant == arrived else meant[len(commonprefix([meant, arrived])) :]  # noqa: RUF071
        return {"text": clip(arrived, _LONGEST_TEXT), "lost": clip(lost, _LONGEST_TEXT)}

    yield Event(kind="reply", title=how_it_ended(played), bad=played.exchange.faulted)
    if meant := played.exchange.meant_text:
        yield Event.model_validate(
            {"kind": "text", "title": "text", **split(meant, played.reply.text + played.reply.text_after)}
        )
    for call in played.calls:
        meant = call.arrived if call.state == "broken" else call.arguments
        yield Event.model_validate({"kind": "call", "title": call.tool, **split(meant, call.arrived)})
    for effect in transcript.effects_of(played):
        title = f"{name_of(effect.call)} ran" + (f" {effect.times} times" if effect.times > 1 else "")
        bad = is_cut(effect.call) or effect.times > 1 or not effect.as_meant
        yield Event(kind="ran", title=title, text=what_ran(transcript, effect), bad=bad)
