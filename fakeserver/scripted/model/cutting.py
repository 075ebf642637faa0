"""Cuts what the model means to send, as a fault says or as the output limit forces."""

from dataclasses import dataclass, replace

from pydantic_core import from_json

from cutproof.fakeserver.scripted.tools.calls.bound_call import BoundCall, Span, spans_of
from cutproof.fakeserver.values import REFUSAL, CannotCarry, Part, Reply, SentCall
from cutproof.scenarios.format import Cut, Fault
from cutproof.scenarios.jsontext import compact_json


@dataclass(slots=True)
class Draft:
    """One attempt at a turn, before anything goes wrong."""

    id: str
    reasoning: str
    text: str
    calls: dict[int, BoundCall]
    """The calls by their number in the turn. A later attempt lacks those that have run."""
    text_after: str
    repeated: int = 0
    """How many characters at the start of `text` an earlier reply has said already. A fault falls after them."""

    def parts(self) -> list[tuple[Part, int, str]]:
        calls: list[tuple[Part, int, str]] = [("call", n, call.meant.arguments) for n, call in self.calls.items()]
        before: list[tuple[Part, int, str]] = [("reasoning", 0, self.reasoning), ("text", 0, self.text)]
        return [part for part in [*before, *calls, ("text_after", 0, self.text_after)] if part[2]]

    def sent(self, number: int) -> SentCall:
        call = self.calls[number]
        return SentCall(
            f"{self.id}{number:02d}",
            call.tool.name,
            call.meant.arguments,
            unsplit=call.protected,
            freeform=call.tool.freeform,
            namespace=call.tool.namespace,
        )


def size(reply: Reply) -> int:
    texts = [reply.reasoning, reply.text, reply.text_after] + [call.arguments for call in reply.calls]
    return len("".join(texts).encode())


def whole(draft: Draft) -> Reply:
    calls = tuple(map(draft.sent, draft.calls))
    return Reply(
        draft.id, draft.reasoning, draft.text, calls, draft.text_after, reported="tool_calls" if calls else "stop"
    )


def cut_at_limit(draft: Draft, room: int, arguments: str = "raw") -> Reply:
    """The reply that stops after `room` bytes."""
    for kind, number, text in draft.parts():
        encoded = text.encode()
        if room < len(encoded):
            kept = len(encoded[:room].decode(errors="ignore"))
            return _cut_call(draft, number, kept, arguments) if kind == "call" else _cut_prose(draft, kind, kept)
        room -= len(encoded)
    return whole(draft)


def cut_by_fault(draft: Draft, fault: Fault) -> Reply:
    cut = fault.cut
    parts = draft.parts()
    if fault.end == "refused":
        return Reply(draft.id, text=REFUSAL)
    if not parts or fault.end == "http_error":
        return Reply(draft.id)
    if cut and cut.on_the_wire:
        return replace(whole(draft), stop_at_event=cut.event, stop_at_byte=cut.byte)
    if cut and cut.after_call in draft.calls:
        return replace(whole(draft), calls=_calls_before(draft, cut.after_call + 1), text_after="")
    if cut and cut.in_ == "signature":
        return Reply(draft.id, draft.reasoning, cut_in="signature")
    if cut and cut.in_ and (text := getattr(draft, cut.in_)):
        return _cut_new_prose(draft, cut.in_, text, cut)
    kind, number, text = parts[-1]
    if cut and cut.in_arguments and draft.calls:
        kind = "call"
        number = cut.call if cut.call in draft.calls else max(draft.calls)
    if kind != "call":
        return _cut_new_prose(draft, kind, text, None)
    if fault.end in ("malformed", "fallback"):
        return _with_a_bad_call(draft, number, cut)
    return _cut_call(draft, number, _position(draft.calls[number], cut), fault.arguments)


def _cut_new_prose(draft: Draft, kind: Part, text: str, cut: Cut | None) -> Reply:
    repeated = draft.repeated if kind == "text" and draft.repeated < len(text) else 0
    new = text[repeated:]
    return _cut_prose(draft, kind, repeated + (_kept(new, cut) if cut else len(new) // 2))


def _kept(text: str, cut: Cut) -> int:
    kept = len(text) // 2 if cut.keep is None else min(cut.keep, len(text) - 1)
    if cut.tear == "character":
        # The character must be in the last frame to be torn.
        return next((index + 1 for index in range(kept, len(text) - 1) if not text[index].isascii()), kept)
    return kept


def _position(call: BoundCall, cut: Cut | None) -> int:
    """How many characters of the call's arguments arrive."""
    text = call.meant.arguments
    if cut and cut.at is not None:
        return _mapped(call, cut.at)
    key = cut and (cut.before_key or cut.inside)
    if not cut or not key:
        # By default the cut halves the longest value after the path.
        spans = sorted(call.spans.values(), key=lambda span: (span.start <= call.protected[0], -len(span.value)))
        return spans[0].after(len(spans[0].value) // 2) if spans else len(text) // 2
    span = call.spans.get(key)
    if span is None:
        raise CannotCarry(f"{call.tool.name} has no parameter for `{key}`")
    if cut.before_key:
        return span.before
    position = span.after(_kept(span.value, cut))
    if cut.tear == "escape":
        backslash = text.find("\\", position, span.end)
        if backslash < 0:
            raise CannotCarry("no escape follows the cut in this tool's arguments")
        return backslash + 1
    return position


def _mapped(call: BoundCall, at: int) -> int:
    """The position in the bound arguments that matches `at` in the scenario's, whose keys and path may differ."""
    if compact_json(call.written.args) == call.meant.arguments or call.written.oversize:
        return at
    position = 0
    for key, written in spans_of(call.written.args).items():
        span = call.spans.get(key)
        if at < written.before or span is None:
            break
        if at < written.start:
            position = min(span.before + at - written.before, span.start)
        elif at <= written.end and written.value == span.value:
            position = span.start + at - written.start
        else:
            position = _proportional(written, span, at)
    return position


def _proportional(written: Span, span: Span, at: int) -> int:
    if at > written.end:
        return span.end + span.escaped
    return span.after(len(span.value) * (at - written.start) // max(written.end - written.start, 1))


def _calls_before(draft: Draft, number: int) -> tuple[SentCall, ...]:
    return tuple(draft.sent(earlier) for earlier in draft.calls if earlier < number)


def _cut_prose(draft: Draft, kind: Part, kept: int) -> Reply:
    if kind == "reasoning":
        return Reply(draft.id, draft.reasoning[:kept], cut_in=kind)
    if kind == "text":
        return Reply(draft.id, draft.reasoning, draft.text[:kept], cut_in=kind)
    return replace(whole(draft), text_after=draft.text_after[:kept], cut_in=kind)


def _prefix(draft: Draft, number: int, position: int) -> SentCall:
    call = draft.calls[number]
    if call.protected[0] < position < call.protected[1]:
        position = call.protected[1]
    prefix = call.meant.arguments[: min(position, len(call.meant.arguments) - 1)]
    return replace(draft.sent(number), arguments=prefix, state="raw", finished=_finished(call, len(prefix)))


def _finished(call: BoundCall, position: int) -> str:
    """The JSON object of the arguments whose values end before `position`."""
    if call.tool.freeform:
        return "{}"
    args = call.meant.args
    spans = spans_of(call.meant.args)
    return compact_json({key: args[key] for key, span in spans.items() if span.end + span.escaped <= position})


def _cut_call(draft: Draft, number: int, position: int, arguments: str) -> Reply:
    sent = _prefix(draft, number, position)
    if arguments == "closed" and not sent.freeform:
        closed = from_json(sent.arguments or "{", allow_partial="trailing-strings")
        sent = replace(sent, arguments=compact_json(closed), state="closed")
    elif arguments == "empty":
        sent = replace(sent, arguments="" if sent.freeform else "{}", state="empty", unsplit=(0, 0))
    calls = _calls_before(draft, number) + (() if arguments == "dropped" else (sent,))
    return Reply(draft.id, draft.reasoning, draft.text, calls, cut_in="call")


def _with_a_bad_call(draft: Draft, number: int, cut: Cut | None) -> Reply:
    """The turn goes on to its end, but one of its calls is no JSON."""
    call = draft.calls[number]
    if call.tool.freeform:
        raise CannotCarry(f"{call.tool.name} takes raw text, which cannot be malformed JSON")
    if cut:
        broken = _prefix(draft, number, _position(call, cut))
    else:
        broken = replace(draft.sent(number), arguments=call.meant.arguments[:-1] + ",}", state="broken")
    return replace(whole(draft), calls=tuple(broken if n == number else draft.sent(n) for n in draft.calls))
