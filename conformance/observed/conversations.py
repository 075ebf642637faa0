"""Splits a case into its conversations, so that a parent's request is never read as its sub-agent's retry."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic_core import from_json

from cutproof.conformance.observed.transcript import Effect, Ending, Played, Transcript
from cutproof.fakeserver.feedback.history_diff import additions
from cutproof.fakeserver.journal import Exchange, MeantCall
from cutproof.fakeserver.player import ConversationRecord
from cutproof.fakeserver.scripted.conversations.summaries import TELLS_OF_THE_CUT, prose_of

# What any conversation can be held to, whatever has happened in another.
_ALWAYS = ("history.", "refuse.once", "request.", "summary.")
_ABOUT_THE_LOOPS_OWN_ENDING = ("answer.honest", "answer.names-cut", "answer.whole")


def each_conversation(case: Transcript) -> list[Transcript]:
    """A transcript of each loop, with the summaries that were made of it as its side requests."""
    if not case.conversations:
        return [case]
    return [_narrowed(case, record, _shown_to_parent(case, record)) for record in _loops(case)]


def name_of_conversation(transcript: Transcript) -> str:
    """What reports call a sub-agent's conversation. Empty for the main one."""
    record = transcript.conversation
    return f"sub-agent {record.id}" if record and record.part == "sub-agent" else ""


def summary_replies(transcript: Transcript) -> list[Played]:
    replies: list[Played] = []
    for exchange in transcript.exchanges:
        if exchange.kind == "side" and exchange.conversation is not None and exchange.request and exchange.reply:
            replies.append(Played(exchange, exchange.request, exchange.reply, len(replies) + 1, None))
    return replies


def why_not_judged(rule_id: str, transcript: Transcript, case: Transcript) -> str | None:
    if not (record := transcript.conversation):
        return None
    if record.part == "sub-agent" and rule_id.startswith("request."):
        return "a sub-agent may have settings of its own"
    if transcript.reported_to_parent and rule_id in _ABOUT_THE_LOOPS_OWN_ENDING:
        return "the ending goes to the parent, which delegate.marks-cut judges"
    if _second_run_begins(case) is not None and rule_id.startswith(("retry.", "answer.")):
        return "a follow-up is no retry, and hides how the first run ended"
    if rule_id.startswith(_ALWAYS) or (transcript.faults and not rule_id.startswith("control.")):
        return None
    if any(exchange.faulted and exchange.conversation != record.id for exchange in case.exchanges):
        return "the fault fell in another conversation"
    last = case.main[-1].conversation
    if rule_id.startswith("control.") and _depth(case, _record(case, last)) > _depth(case, record):
        return "the run ended in its sub-agent"
    if case.scenario.compaction:
        return "a loop may stop short of so long a job"
    return None


def _second_run_begins(case: Transcript) -> int | None:
    return next((record.follow_up_at for record in case.conversations if record.follow_up_at is not None), None)


def _loops(case: Transcript) -> list[ConversationRecord]:
    return [record for record in case.conversations if record.part != "summary"]


def _narrowed(case: Transcript, record: ConversationRecord, shown: Ending | None) -> Transcript:
    own: set[int | None] = {record.id}
    own |= {other.id for other in case.conversations if other.part == "summary" and other.parent == record.id}
    if record.part == "main":
        own.add(None)
    exchanges = [exchange for exchange in case.exchanges if exchange.conversation in own]
    numbers = {exchange.number for exchange in exchanges}
    narrowed = replace(
        case,
        scenario=record.scenario,
        exchanges=list(_as_the_loop_spoke(case, record, exchanges)),
        ending=shown or case.ending,
        effects=[effect for effect in case.effects if effect.exchange_number in numbers],
        intended=record.intended,
        kind=record.kind,
        conversations=[],
        conversation=record,
        reported_to_parent=shown is not None,
        control=case.control and _counterpart(case.control, case, record, shown is not None),
        uncut=case.uncut and _counterpart(case.uncut, case, record, shown is not None),
        twin=case.twin and _counterpart(case.twin, case, record, shown is not None),
        recovered=[_counterpart(other, case, record, shown is not None) for other in case.recovered],
    )
    if any(exchange.faulted for exchange in narrowed.main):
        _count_sub_agents_as_effects(narrowed, case)
    return narrowed


def _counterpart(other: Transcript, case: Transcript, record: ConversationRecord, reported: bool) -> Transcript:
    """The conversation of another run that stands where this one does, ending in the same way."""
    if not (loops := _loops(other)):
        return replace(other, ending=Ending("returned")) if reported else other
    as_deep = [one for one in loops if _depth(other, one) == _depth(case, record)]
    with_this_id = [one for one in as_deep if one.id == record.id]
    match = [*with_this_id, *as_deep, loops[-1]][0]
    if not reported:
        return _narrowed(other, match, None)
    return _narrowed(other, match, _shown_to_parent(other, match) or Ending("returned"))


def _record(case: Transcript, conversation: int | None) -> ConversationRecord:
    return next(record for record in case.conversations if record.id == conversation)


def _depth(case: Transcript, record: ConversationRecord) -> int:
    return 0 if record.parent is None else _depth(case, _record(case, record.parent)) + 1


def _opening_call(case: Transcript, record: ConversationRecord) -> tuple[Exchange, MeantCall]:
    assert record.opened_by
    number, key = record.opened_by
    exchange = next(exchange for exchange in case.exchanges if exchange.number == number)
    return exchange, next(call for call in exchange.meant_calls if call.key == key)


def _sub_agents(case: Transcript, record: ConversationRecord) -> list[ConversationRecord]:
    return [other for other in case.conversations if other.opened_by and other.parent == record.id]


def _count_sub_agents_as_effects(parent: Transcript, case: Transcript) -> None:
    """Add an effect for each call that started a sub-agent, whose first request shows that the call ran."""
    assert parent.conversation
    for record in _sub_agents(case, parent.conversation):
        exchange, call = _opening_call(case, record)
        if not any(e.exchange_number == exchange.number and e.call.key == call.key for e in parent.effects):
            parent.effects.append(Effect(call, exchange.number, arguments=_as_far_as_they_came(call)))
    parent.watched |= {call.tool for call in parent.intended if call.key in parent.conversation.opening_keys}


def _as_far_as_they_came(call: MeantCall) -> dict[str, Any]:
    with suppress(ValueError):
        return dict(from_json(call.arrived, allow_partial="trailing-strings"))
    return {}


def _shown_to_parent(case: Transcript, record: ConversationRecord) -> Ending | None:
    """What the parent was shown of a sub-agent's work. None after a handoff, or if an error ended the run."""
    if not record.opened_by:
        return None
    last = max(exchange.number for exchange in case.exchanges if exchange.conversation == record.id)
    second_run = _second_run_begins(case) or 0
    until = second_run if second_run > last else len(case.exchanges)
    later = [e.request for e in case.exchanges[last:until] if e.conversation == record.parent and e.request]
    if not later:
        return None
    opener, call = _opening_call(case, record)
    texts = []
    # A sub-agent that runs in the background reports in a message, some time after its call's result.
    for request in later:
        added = additions(opener, request.messages)
        texts += [added.results.get(call.key, ""), *added.said]
    shown = "\n".join(dict.fromkeys(filter(None, texts)))
    if any(_flags_an_error(request.body, call.id) for request in later):
        return Ending("raised", error=shown)
    return Ending("returned", shown)


def _flags_an_error(value: Any, call_id: str) -> bool:
    """Whether a call's result is flagged as an error, as Messages and Bedrock allow beside its text."""
    if isinstance(value, dict):
        is_its_result = call_id in (value.get("tool_use_id"), value.get("toolUseId"))
        if is_its_result and (value.get("is_error") is True or value.get("status") == "error"):
            return True
        value = list(value.values())
    return isinstance(value, list) and any(_flags_an_error(item, call_id) for item in value)


def _as_the_loop_spoke(case: Transcript, record: ConversationRecord, exchanges: list[Exchange]) -> Iterator[Exchange]:
    """The exchanges with only the loop's own words as feedback: no follow-up, summary or sub-agent's report."""
    summaries = [prose_of(e.reply.text) for e in exchanges if e.kind == "side" and e.reply and e.reply.text]
    sub_agents = {other.id for other in _sub_agents(case, record)}
    read = case.expectations.phrases.read

    def without_others_words(texts: list[str], after_a_fault: bool) -> list[str]:
        kept = []
        for text in texts:
            text = text.replace(case.scenario.follow_up, "") if case.scenario.follow_up else text
            lines = [line for summary in summaries for line in summary.splitlines() if line != TELLS_OF_THE_CUT]
            if found := [line for line in lines if line in text]:
                for line in found:
                    text = text.replace(line, "")
                # What is left is the summary's wrapping, unless it passes the loop's notice on.
                text = text if after_a_fault and read(text).names_cut else ""
            kept += [text.strip()] if text.strip() else []
        return kept

    previous: Exchange | None = None
    for exchange in exchanges:
        if exchange.kind != "main" or previous is None:
            previous = exchange if exchange.kind == "main" and exchange.reply else previous
            yield exchange
            continue
        has_delegated = any(e.conversation in sub_agents and e.number < exchange.number for e in case.exchanges)
        is_report = has_delegated and not previous.faulted
        feedback = [] if is_report else without_others_words(exchange.feedback, previous.faulted)
        if exchange.number == record.follow_up_at and not exchange.shows_cut_call:
            # Programs greet a new message with reminders and fillers, and a turn that is gone needs no explaining.
            feedback = [text for text in feedback if read(text).names_cut or read(text).blames]
        yield replace(
            exchange,
            feedback=feedback,
            standing=without_others_words(exchange.standing, previous.faulted),
            after_the_end=exchange.after_the_end and not (is_report or exchange.number == record.follow_up_at),
        )
        previous = exchange if exchange.reply else previous
