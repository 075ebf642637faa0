"""Tells a transcript as a list of events, short enough for a report."""

from collections.abc import Iterator
from os.path import commonprefix

from cutproof.conformance.agents.rules.evidence import clip, ending_words, how_it_ended, name_of, what_ran
from cutproof.conformance.agents.rules.facts import is_cut, told
from cutproof.conformance.results.report import Event
from cutproof.conformance.transcript import Played, Transcript

_LONGEST_TEXT = 500
_FIRST, _LAST = 8, 2


def timeline(transcript: Transcript) -> list[Event]:
    events = []
    played = {one.exchange.number: one for one in transcript.played}
    for number, exchange in enumerate(transcript.main, 1):
        if _FIRST < number <= len(transcript.main) - _LAST:
            if number == _FIRST + 1:
                events.append(Event(kind="request", title=f"{len(transcript.main) - _FIRST - _LAST} more requests"))
            continue
        limit = exchange.request and exchange.request.limit
        by_sdk = ", the SDK's own retry" if exchange.transport_retry else ""
        events.append(Event(kind="request", title=f"request {number}, limit {limit or 'not sent'}{by_sdk}"))
        if words := told(transcript, exchange):
            events.append(Event(kind="told", title="the model is told", text=clip(words, _LONGEST_TEXT)))
        if exchange.number in played:
            events += _reply(transcript, played[exchange.number])
        else:
            error = clip(transcript.tidy(exchange.error), _LONGEST_TEXT)
            events.append(Event(kind="rejected", title=f"HTTP {exchange.status}", text=error, bad=True))
    ending = transcript.ending
    output = "\n".join(filter(None, (ending.error, ending.answer.strip(), ending.log.strip())))
    return [
        *events,
        Event(kind="ending", title=ending_words(ending), text=clip(transcript.tidy(output), 4 * _LONGEST_TEXT)),
    ]


def _reply(transcript: Transcript, played: Played) -> Iterator[Event]:
    def split(meant: str, arrived: str) -> dict[str, str]:
        meant, arrived = transcript.tidy(meant), transcript.tidy(arrived)
        lost = meant[len(commonprefix([meant, arrived])) :]  # noqa: RUF071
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
