"""Spells a bound call or an answer in a syntax, and carries over the places at which it can be cut."""

from bisect import bisect_right
from dataclasses import replace

from cutproof.fakeserver import inline_tags
from cutproof.fakeserver.scripted.textcalls.full_text import Prose
from cutproof.fakeserver.scripted.textcalls.markup import Markup
from cutproof.fakeserver.scripted.textcalls.syntaxes.base import ANSWER, Syntax
from cutproof.fakeserver.scripted.tools.calls.bound_call import BoundCall, Span, spans_of
from cutproof.fakeserver.values import CannotCarry
from cutproof.scenarios.jsontext import compact_json


def spelt_call(call: BoundCall, markup: Markup) -> BoundCall:
    """The call with `markup` for its arguments, and with each of its places moved from the JSON into the markup."""
    in_json = spans_of(call.meant.args)

    def moved(position: int) -> int:
        for key, old in in_json.items():
            new = markup.spans.get(key)
            # The closing quote of a string still counts as its own.
            if not new or position > old.end + old.escaped:
                continue
            if position < old.start:
                return new.before
            if position > old.end:
                return markup.closed_at[key]
            characters = bisect_right(range(1, len(old.value) + 1), position, key=old.after)
            return new.after(characters)
        return markup.whole_at

    def moved_span(span: Span) -> Span:
        key = next((key for key, old in in_json.items() if span.start <= old.end), "")
        new = markup.spans.get(key)
        if new is None or span == in_json[key]:
            return new or Span(markup.whole_at, markup.whole_at, "", False)
        # A text inside a list or an object is written as in JSON, whatever the syntax.
        escaped = new.escaped if in_json[key].escaped else span.escaped
        return Span(moved(span.before), moved(span.start), span.value, escaped)

    start, end = map(moved, call.protected) if call.protected[1] else (0, 0)
    paths = [markup.spans[key] for key, value in call.meant.args.items() if value == call.meant.path]
    if paths:
        # A path with no closing mark needs the character that follows it, or its end could not be told.
        start, end = paths[0].start - 1, max(end, paths[0].end + 1)
    return replace(
        call,
        meant=replace(call.meant, arguments=markup.text),
        spans={key: moved_span(span) for key, span in call.spans.items()},
        protected=(start, end),
    )


def spelt_answer(text: str, syntax: Syntax) -> Prose:
    """The answer in the markup that ends the agent's run, if it has any. Raises `CannotCarry`."""
    answer = inline_tags.split(text)[1]
    markup = syntax.answer()
    if not markup or not answer:
        return Prose(text)
    holes = [span for span in markup.spans.values() if span.value == ANSWER]
    if not holes:
        raise CannotCarry("the agent's finish tool takes no answer")
    if "```" in answer and "```" in markup.text:
        raise CannotCarry("the answer holds a code fence, which would end the agent's own")
    if not text.endswith(answer):
        answer = text
    hole = holes[0]
    inside = compact_json(answer)[1:-1] if hole.escaped else answer
    written = markup.text.replace(markup.text[hole.start : hole.end], inside)
    before = text.removesuffix(answer)
    # Markup begins on a line of its own.
    gap = "\n" if before and not before.endswith("\n") else ""
    return Prose(text, before, replace(hole, start=len(gap) + hole.start, value=answer), gap + written)
