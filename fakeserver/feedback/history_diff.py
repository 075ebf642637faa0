"""Works out what a request adds to the one before it: results for calls, and feedback."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from cutproof.fakeserver import inline_tags
from cutproof.fakeserver.feedback.counters import with_numbers_alike
from cutproof.fakeserver.journal import Exchange, MeantCall
from cutproof.fakeserver.values import Message, PastCall

_SHORTEST_ECHO = 12
_DUMPS_A_RESPONSE = re.compile(r"""\brole["']?[=:] ?["'](model|assistant)\b""")
_STOP_FIELD = re.compile(r"""(finish|stop|done)_?reason["']?[=:] ?(<[^>\n]*>|["']\w+["'])""", re.IGNORECASE)


@dataclass(slots=True)
class Additions:
    results: dict[str, str] = field(default_factory=dict)
    """The text of each new result, by the key of the call that it answers."""
    said: list[str] = field(default_factory=list)
    """Everything else that is new, in any role."""
    shows_cut_call: bool = False


def identity(message: Message) -> tuple[object, ...]:
    """Loops rewrite call ids, so those are no part of what a message says."""
    return message.role, message.text, tuple((call.name, call.arguments) for call in message.calls)


def same_messages(first: list[Message], second: list[Message]) -> bool:
    return len(first) == len(second) and all(identity(a) == identity(b) for a, b in zip(first, second, strict=True))


def new_messages(before: list[Message], after: list[Message]) -> Iterator[tuple[Message, str]]:
    """Each message that is new or edited, with the part of its text that is new."""
    unmatched = Counter(map(identity, before))
    added = []
    for message in after:
        if unmatched[key := identity(message)] > 0:
            unmatched[key] -= 1
        else:
            added.append(message)
    # A clock or a step counter in an edited message is no news.
    old_lines = {
        line for key, left in unmatched.items() if left and key[0] != "tool" for line in str(key[1]).splitlines()
    }
    masked = {with_numbers_alike(line) for line in old_lines}
    for message in added:
        text = message.text
        if old_lines and message.role != "tool":
            text = "\n".join(line for line in text.splitlines() if with_numbers_alike(line) not in masked)
            for line in old_lines:
                if len(line) >= _SHORTEST_ECHO and text:
                    text = text.replace(line, "")
        yield message, text


def additions(last: Exchange, messages: list[Message]) -> Additions:
    assert last.request and last.reply
    found = Additions()
    scrub = scrubber(last)
    waiting: list[tuple[str, MeantCall | None]] = []
    for message, text in new_messages(last.request.messages, messages):
        for past in message.calls:
            call = _identify(past, last.meant_calls)
            waiting.append((past.id, call))
            found.shows_cut_call |= call is not None and not call.whole and not message.stored
        if message.role == "tool" and waiting:
            position = next((n for n, (call_id, _) in enumerate(waiting) if call_id == message.call_id), 0)
            if call := waiting.pop(position)[1]:
                found.results[call.key] = scrub(text)
                continue
        if last.reply.written:
            _note_written_calls(found, last, text, is_prefill=message is prefill(messages))
        if message.role == "assistant":
            text = "" if message.stored else _without_own_words(text, last)
        if text := scrub(text):
            found.said.append(text)
    return found


def prefill(messages: list[Message]) -> Message | None:
    """A last message in the model's own voice, from which it is to go on."""
    last = next((message for message in reversed(messages) if message.role != "system"), None)
    return last if last and last.role == "assistant" and not last.stored else None


def _note_written_calls(found: Additions, last: Exchange, text: str, is_prefill: bool) -> None:
    """Such a call has no id. That the history shows it, or names its file, is all the result that it has."""
    assert last.reply
    if is_prefill and text.strip() in last.reply.written:
        return
    for call in last.meant_calls:
        if call.reached_its_end and call.short_name in text:
            found.results.setdefault(call.key, "")
        elif not call.whole and call.arrived.strip():
            found.shows_cut_call |= call.arrived.strip().splitlines()[-1] in text


def scrubber(last: Exchange) -> Callable[[str], str]:
    """Refusals echo the payload, whose words are the model's and not the loop's."""
    values = []
    for call in last.meant_calls:
        values += [call.arrived, call.content, *(value for value in call.args.values() if isinstance(value, str))]
    if last.reply and last.reply.written:
        # A parser's error quotes the line at which it stopped.
        values += {line.strip() for line in last.reply.written.splitlines()}
    echoes = {form for v in values if len(v) >= _SHORTEST_ECHO for form in (v, json.dumps(v)[1:-1], repr(v)[1:-1])}
    ordered = sorted(echoes, key=len, reverse=True)

    def scrub(text: str) -> str:
        for echo in ordered:
            text = text.replace(echo, "…")
        text = without_buried_stops(text)
        return text.strip() if text.strip("… \n\t") else ""

    return scrub


def without_buried_stops(text: str) -> str:
    """Instructor pastes the whole response into a validation error, where its stop value tells the model nothing."""
    return _STOP_FIELD.sub("…", text) if _DUMPS_A_RESPONSE.search(text) else text


def _without_own_words(text: str, last: Exchange) -> str:
    assert last.reply
    reply = last.reply
    if text.strip() in last.meant_text or text.strip() in reply.written:
        return ""
    for own in (reply.written, reply.text, reply.text_after, reply.reasoning, *inline_tags.split(reply.text)):
        text = text.replace(own.strip(), "") if own.strip() else text
    return text


def _identify(past: PastCall, calls: list[MeantCall]) -> MeantCall | None:
    begun = [call for call in calls if call.begun]
    tests: tuple[Callable[[MeantCall], bool], ...] = (
        lambda call: call.id == past.id,
        lambda call: call.arrived == past.arguments,
        lambda call: bool(call.path) and json.dumps(call.path, ensure_ascii=False)[1:-1] in past.arguments,
        lambda call: not call.whole,
        lambda call: call.tool == past.name,
    )
    return next((call for test in tests for call in begun if test(call)), None)
