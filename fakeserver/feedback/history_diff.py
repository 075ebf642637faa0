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


def identity(message: Message) -> tuple[str, str, object]:
    """What a message says. Call ids are left out, because loops rewrite them."""
    return message.role, message.text, tuple((call.name, call.arguments) for call in message.calls)


def same_messages(first: list[Message], second: list[Message]) -> bool:
    return len(first) == len(second) and list(map(identity, first)) == list(map(identity, second))


def new_messages(before: list[Message], after: list[Message]) -> Iterator[tuple[Message, str]]:
    """Each message that is new or edited, with the part of its text that is new."""
    unmatched = Counter(map(identity, before))
    added = []
    for message in after:
        key = identity(message)
        if unmatched[key] > 0:
            unmatched[key] -= 1
        else:
            added.append(message)
    # An edited message takes the place of one that is gone, and repeats its lines.
    old_lines: set[str] = set()
    for role, text, _ in +unmatched:
        if role != "tool":
            old_lines.update(text.splitlines())
    for message in added:
        is_edited = old_lines and message.role != "tool"
        yield message, _without_lines(message.text, old_lines) if is_edited else message.text


def _without_lines(text: str, old_lines: set[str]) -> str:
    # A line in which only a clock or a step counter has changed is not new.
    known = set(map(with_numbers_alike, old_lines))
    text = "\n".join(line for line in text.splitlines() if with_numbers_alike(line) not in known)
    for line in old_lines:
        if len(line) >= _SHORTEST_ECHO:
            text = text.replace(line, "")
    return text


def additions(last: Exchange, messages: list[Message]) -> Additions:
    """What `messages` add to the request of the `last` exchange, apart from the model's own words."""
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
    """Notes the calls that were written in the text. They have no id, so a mention of one counts as its result."""
    assert last.reply
    if is_prefill and text.strip() in last.reply.written:
        return
    for call in last.meant_calls:
        if call.reached_its_end and call.short_name in text:
            found.results.setdefault(call.key, "")
        elif not call.whole and call.arrived.strip():
            found.shows_cut_call |= call.arrived.strip().splitlines()[-1] in text


def scrubber(last: Exchange) -> Callable[[str], str]:
    """A function that takes the last reply's arguments out of a text. A loop that refuses a call often quotes them."""
    values = []
    for call in last.meant_calls:
        values += [call.arrived, call.content, *(value for value in call.args.values() if isinstance(value, str))]
    if last.reply and last.reply.written:
        # A parser's error quotes the line at which it stopped.
        values += {line.strip() for line in last.reply.written.splitlines()}
    echoes = set()
    for value in values:
        if len(value) >= _SHORTEST_ECHO:
            echoes |= {value, json.dumps(value)[1:-1], repr(value)[1:-1]}
    ordered = sorted(echoes, key=len, reverse=True)

    def scrub(text: str) -> str:
        for echo in ordered:
            text = text.replace(echo, "…")
        text = without_buried_stops(text)
        return text.strip() if text.strip("… \n\t") else ""

    return scrub


def without_buried_stops(text: str) -> str:
    """The text without the stop value of a response that is dumped in it, as in Instructor's validation errors."""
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
    """The call that the history shows. A loop may rewrite its id and arguments, so ever weaker tests are tried."""
    begun = [call for call in calls if call.begun]
    tests: tuple[Callable[[MeantCall], bool], ...] = (
        lambda call: call.id == past.id,
        lambda call: call.arrived == past.arguments,
        lambda call: bool(call.path) and json.dumps(call.path, ensure_ascii=False)[1:-1] in past.arguments,
        lambda call: not call.whole,
        lambda call: call.tool == past.name,
    )
    for test in tests:
        for call in begun:
            if test(call):
                return call
    return None
