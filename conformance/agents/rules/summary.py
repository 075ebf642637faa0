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
    """A summary that is made in the background takes its place some requests later."""
    later = [p.exchange.number for p in summary_replies(transcript) if p.exchange.number > cut.exchange.number]
    following = [(n, e) for n, e in enumerate(transcript.main, 1) if e.number > cut.exchange.number and e.request]
    for index, (number, exchange) in enumerate(following):
        if index and any(following[0][1].number < summary < exchange.number for summary in later):
            return
        assert exchange.request
        yield number, exchange.request


def _lost_history(before: Request, after: Request) -> bool:
    """Tool results are left out, since loops trim old ones whatever becomes of a summary."""
    kept = whole_text(after)
    said = [message for message in before.messages if message.role in ("user", "assistant")]
    first_lines = (message.text.strip().partition("\n")[0] for message in said)
    calls = {call.id for message in after.messages for call in message.calls}
    lost_a_call = any(c.id not in calls and c.arguments not in kept for message in said for c in message.calls)
    return lost_a_call or (
        len(after.messages) <= len(before.messages) + 1 and any(line not in kept for line in first_lines)
    )


def _holds_a_whole_summary(transcript: Transcript, request: Request, meant: str, since: int) -> bool:
    text = letters(whole_text(request))
    later = [p for p in summary_replies(transcript) if p.exchange.number > since and not p.exchange.faulted]
    # A reply that goes on from the cut holds only the rest.
    whole_texts = [text for text in (prose_of(p.reply.text) for p in later) if text.startswith(opening(meant))]
    return any(letters(summary) in text for summary in (meant, *whole_texts))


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
