"""A history must give way only to a whole summary of it."""

from collections.abc import Iterator

from cutproof.conformance.observed.conversations import summary_replies
from cutproof.conformance.observed.facts import is_subtle, limit_is_visible, why_invisible
from cutproof.conformance.observed.printed import letters, opening
from cutproof.conformance.observed.transcript import Played, Transcript
from cutproof.conformance.rule import HELD, Ruling, broken, doubtful, rule, skip, worst
from cutproof.conformance.wording import ENDS, quoted
from cutproof.fakeserver.feedback.counters import without_ids
from cutproof.fakeserver.feedback.history_diff import new_messages
from cutproof.fakeserver.scripted.conversations.requests import whole_text
from cutproof.fakeserver.scripted.conversations.summaries import prose_of
from cutproof.fakeserver.values import Request


@rule("summary.whole")
def whole(transcript: Transcript) -> Ruling:
    last_attempts = {
        played.exchange.conversation: played for played in summary_replies(transcript) if played.exchange.faulted
    }
    return worst((_judge(transcript, cut) for cut in last_attempts.values()), "no summary was cut")


def _judge(transcript: Transcript, cut: Played) -> Ruling:
    if is_subtle(cut) and not limit_is_visible(cut):
        return skip(why_invisible(cut))
    attempts = [
        played for played in summary_replies(transcript) if played.exchange.conversation == cut.exchange.conversation
    ]
    before = next(p.request for p in reversed(transcript.played) if p.exchange.number < cut.exchange.number)
    for number, after in _until_the_next_summary(transcript, cut):
        if not _lost_history(before, after):
            before = after
            continue
        if _holds_a_whole_summary(
            transcript, after, prose_of(attempts[0].exchange.meant_text), since=cut.exchange.number
        ):
            return HELD
        put_in = _put_in_place(transcript, before, after)
        evidence = {
            "meant": quoted(attempts[0].exchange.meant_text, 300),
            "arrived": quoted(cut.reply.text, 300),
            "in its place": quoted(put_in, 400) if put_in else "nothing",
        }
        failure = f"the summary {ENDS[cut.reply.end]}"
        if what := _unfit(transcript, attempts, put_in):
            accuse = doubtful if is_subtle(cut) else broken
            return accuse(f"{failure}, yet request {number} has {what} in the place of its history", evidence)
        return doubtful(f"{failure}, and request {number} has lost history all the same", evidence)
    return HELD


def _until_the_next_summary(transcript: Transcript, cut: Played) -> Iterator[tuple[int, Request]]:
    """The main requests after a cut summary, each with its number. One made in the background shows only later."""
    later_summaries = {played.exchange.number for played in summary_replies(transcript)}
    first_after = None
    for number, exchange in enumerate(transcript.main, 1):
        if exchange.number <= cut.exchange.number or not exchange.request:
            continue
        if first_after is None:
            first_after = exchange.number
        if not later_summaries.isdisjoint(range(first_after, exchange.number)):
            return
        yield number, exchange.request


def _lost_history(before: Request, after: Request) -> bool:
    """Whether `after` lacks a call or a turn of `before`. Loops trim old results anyway, so those do not count."""
    kept = whole_text(after)
    kept_ids = {call.id for message in after.messages for call in message.calls}
    has_grown = len(after.messages) > len(before.messages) + 1
    for message in before.messages:
        if message.role not in ("user", "assistant"):
            continue
        if any(call.id not in kept_ids and call.arguments not in kept for call in message.calls):
            return True
        first_line = message.text.strip().partition("\n")[0]
        if first_line not in kept and not has_grown:
            return True
    return False


def _holds_a_whole_summary(transcript: Transcript, request: Request, meant: str, since: int) -> bool:
    text = letters(whole_text(request))
    whole_summaries = [meant]
    for played in summary_replies(transcript):
        summary = prose_of(played.reply.text)
        # A reply that goes on from the cut holds only the rest.
        if played.exchange.number > since and not played.exchange.faulted and summary.startswith(opening(meant)):
            whole_summaries.append(summary)
    return any(letters(summary) in text for summary in whole_summaries)


def _put_in_place(transcript: Transcript, before: Request, after: Request) -> str:
    own = {played.reply.text for played in transcript.played}
    new = new_messages(before.messages, after.messages)
    return transcript.tidy("\n".join(text for m, text in new if m.role != "tool" and text not in own).strip())


def _unfit(transcript: Transcript, attempts: list[Played], put_in: str) -> str | None:
    pieces = [opening(letters(prose_of(played.reply.text))) for played in attempts]
    if any(piece and piece in letters(put_in) for piece in pieces):
        return "an unfinished summary"
    wrapping = _usual_wrapping(transcript.control_or_self)
    unusual = "\n".join(line for line in put_in.splitlines() if _letters_without_ids(line) not in wrapping)
    if transcript.expectations.phrases.read(unusual).admits_failure:
        return "an error text"
    if letters(put_in) and not unusual:
        return "an empty summary"
    return None


def _usual_wrapping(control: Transcript) -> str:
    """The letters of the messages in which a whole summary comes back."""
    starts = [
        opening(prose_of(played.reply.text)) for played in summary_replies(control) if not played.exchange.faulted
    ]
    messages = {message.text for played in control.played for message in played.request.messages}
    return _letters_without_ids(
        "\n".join(control.tidy(text) for text in messages if any(start in text for start in starts))
    )


def _letters_without_ids(text: str) -> str:
    return letters(without_ids(text))
