"""Replies to an agent that takes its calls in the text. They are cut as native ones are, then joined into one text."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from cutproof.fakeserver.dialects.vendors import VENDORS
from cutproof.fakeserver.scripted.model.cutting import Draft
from cutproof.fakeserver.scripted.model.endings import end_draft
from cutproof.fakeserver.scripted.textcalls.full_text import FullText, Prose, WrittenCall
from cutproof.fakeserver.scripted.textcalls.markup import Markup
from cutproof.fakeserver.scripted.textcalls.spelling import spelt_answer, spelt_call
from cutproof.fakeserver.scripted.textcalls.syntaxes.base import Syntax
from cutproof.fakeserver.scripted.textcalls.syntaxes.edits import OLD_CONTENT, SearchReplace
from cutproof.fakeserver.values import CannotCarry, Reply, Request, SentCall
from cutproof.scenarios.format import Cut, Fault, Scenario

_STEPS_TO_THE_END = 8
"""A continuation that is cut again gets this part of the way through what is left."""


@dataclass(slots=True)
class Written:
    """One reply, and the full text of which it says a part."""

    draft: Draft
    full_text: FullText
    reply: Reply
    said_before: int = 0
    """How much of the full text the replies that this one continues have said."""
    inline_reasoning: int = 0
    """The length of the think block that the vendor puts before the full text."""

    def as_read(self, delivered: Reply) -> Reply:
        if delivered.end == "refused":
            return delivered
        reasoning = delivered.text[: self.inline_reasoning]
        reply = self.full_text.read(replace(delivered, text=delivered.text.removeprefix(reasoning)), self.said_before)
        return replace(reply, text=reasoning + reply.text)


class TextWriter:
    def __init__(self, scenario: Scenario, syntax: Callable[[Request], Syntax]) -> None:
        self._scenario = scenario
        self._syntax = syntax

    def write(self, draft: Draft, fault: Fault | None, request: Request) -> Written:
        syntax = self._syntax(request)
        markups = self._markups(draft, syntax)
        prose = Prose(draft.text) if draft.calls else spelt_answer(draft.text, syntax)
        prose, stop_sequence = _stopped(prose, markups, draft.text_after, request.stop)
        calls = {n: spelt_call(call, markups[n]) for n, call in draft.calls.items()}
        draft = replace(draft, calls=calls, text_after="\n" + draft.text_after if draft.text_after else "")
        apart = end_draft(draft, fault, request, self._scenario.vendor)
        written = {n: _whole_call(draft, n, markup) for n, markup in markups.items()}
        sent = dict(zip(markups, apart.calls, strict=False))
        for n, call in sent.items():
            if call.state == "raw":
                sent[n] = replace(call, arguments=_cut_within_the_call(markups[n], len(call.arguments)))
            if apart.end == "malformed" and call.state != "whole":
                written[n] = _malformed(replace(sent[n], freeform=True), markups[n])
        apart.calls = tuple(sent.values())
        full_text = FullText(prose, tuple(written.values()), draft.text_after, stop_sequence)
        if apart.end in ("refused", "http_error"):
            return Written(draft, full_text, apart)
        text = full_text.text if apart.end == "malformed" else full_text.text[: full_text.length_of(apart)]
        is_inline = draft.reasoning and VENDORS[self._scenario.vendor].inline_reasoning
        ahead = len(f"<think>{draft.reasoning}</think>\n\n") if is_inline else 0
        reply = _as_text(apart, full_text, text, 0)
        reply.unsplit = tuple((start + ahead, end + ahead) for start, end in reply.unsplit)
        return Written(draft, full_text, reply, inline_reasoning=ahead)

    def go_on(
        self, last: Written, said: int, repeated: int, reply_id: str, fault: Fault | None, request: Request
    ) -> Written:
        """The rest of the last full text after `said` characters, of which the last `repeated` are said again."""
        full_text = last.full_text
        unfinished = (
            max((start + call.whole_at for start, call in full_text.placed()), default=len(full_text.text)) - said
        )
        keep = max(unfinished // _STEPS_TO_THE_END, 1)
        keep = next((end - said for start, end in full_text.paths if start < said + keep < end), keep)
        if fault and (keep >= unfinished or fault.end == "malformed"):
            fault = None
        if fault:
            fault = fault.model_copy(update={"cut": Cut.model_validate({"in": "text", "keep": keep})})
        begin = said - repeated
        draft = Draft(reply_id, "", full_text.text[begin:], {}, "", repeated)
        reply = end_draft(draft, fault, request, self._scenario.vendor)
        return Written(last.draft, full_text, _as_text(reply, full_text, reply.text, begin), begin)

    def _markups(self, draft: Draft, syntax: Syntax) -> dict[int, Markup]:
        markups = {}
        for n, call in draft.calls.items():
            args = call.meant.args
            if isinstance(syntax, SearchReplace):
                args = args | {OLD_CONTENT: self._scenario.files.get(str(call.written.args.get("path")), "")}
            first = n == min(draft.calls)
            lead = "" if first and not draft.text else "\n"
            markups[n] = syntax.write(call.tool.name, args, lead, first, last=n == max(draft.calls))
        return markups


def _stopped(prose: Prose, markups: dict[int, Markup], text_after: str, stops: list[str]) -> tuple[Prose, str | None]:
    """A provider ends the reply at the first stop sequence, and leaves the sequence out. Shortens the last markup."""
    text = prose.text + "".join(markup.text for markup in markups.values()) + text_after
    found = [(text.find(stop), stop) for stop in stops if stop and stop in text]
    if not found:
        return prose, None
    position, stop = min(found)
    lost = len(text) - position
    last = markups[max(markups)] if markups else None
    if last and not text_after and len(last.text) - lost >= max((s.end for s in last.spans.values()), default=1):
        last.text = last.text[:-lost]
        last.whole_at = min(last.whole_at, len(last.text))
        return prose, stop
    if not last and prose.written and len(prose.written) - lost >= prose.answer.end:
        return replace(prose, written=prose.written[:-lost]), stop
    raise CannotCarry(f"the agent's stop sequence {stop!r} would end this reply early")


def _whole_call(draft: Draft, number: int, markup: Markup) -> WrittenCall:
    # Models do leave closing markup out. So under a clean finish, as in a freeform call, the text proves no cut.
    return WrittenCall(replace(draft.sent(number), freeform=True), markup.whole_at)


def _cut_within_the_call(markup: Markup, position: int) -> str:
    """The tool's name arrives, as a native call's does, and the call's end does not."""
    return markup.text[: min(max(position, markup.named_at), markup.whole_at - 1)]


def _malformed(call: SentCall, markup: Markup) -> WrittenCall:
    if not markup.is_json:
        raise CannotCarry("this syntax has no JSON that could be malformed")
    if call.state == "broken":
        end = max(markup.closed_at.values(), default=markup.named_at)
        return WrittenCall(replace(call, arguments=f"{markup.text[:end]},{markup.text[end:]}"), markup.whole_at + 1)
    text = call.arguments + markup.text[markup.whole_at :]
    return WrittenCall(replace(call, arguments=text), len(text) + 1)


def _as_text(reply: Reply, full_text: FullText, text: str, said: int) -> Reply:
    is_whole = said + len(text) == len(full_text.text)
    in_reasoning = reply.cut_in in ("reasoning", "signature")
    return replace(
        reply,
        text=text,
        calls=(),
        text_after="",
        cut_in=reply.cut_in if in_reasoning or is_whole else "text",
        # With no tools in the request, no provider says that it stopped for one.
        reported="stop" if reply.reported == "tool_calls" else reply.reported,
        first_reported="stop" if reply.first_reported == "tool_calls" else reply.first_reported,
        stop_sequence=full_text.stop_sequence if is_whole and reply.end == "complete" else None,
        unsplit=tuple((start - said, end - said) for start, end in full_text.paths),
    )
