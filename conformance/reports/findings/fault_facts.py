"""Records what a case's faults look like on the wire, which decides what the guard could do about them."""

import re

from cutproof.conformance.observed.facts import is_subtle, limit_is_visible, shows_aside
from cutproof.conformance.observed.transcript import Played, Transcript
from cutproof.conformance.reports.report import FaultFacts
from cutproof.scenarios.format import Fault, Turn

_JSON_OBJECT = re.compile(r'\{\s*"')


def fault_facts(transcript: Transcript) -> FaultFacts | None:
    exchange = next((exchange for exchange in transcript.exchanges if exchange.faulted), None)
    if not (exchange and exchange.request and exchange.reply):
        return None
    request, reply = exchange.request, exchange.reply
    played = Played(exchange, request, reply, 0, None)
    # The scenario says what was still to come: a loop that is mended meets faults that the broken one never reached.
    turns = transcript.scenario.all_turns()
    ends = [_as_it_looks(fault) for turn in turns for fault in turn.faults()] or [reply.end]
    # A reply that stops at an event still lists content that was never sent.
    may_be_empty = reply.stop_at_event is not None or not (reply.text or reply.calls or reply.reasoning)
    if reply.end == "error_event" and may_be_empty:
        ends = ["error_first" if end == "error_event" else end for end in ends]
    if any(call.invalid for turn in turns for call in turn.calls):
        ends.append("invalid_call")
    offers_tools = bool(request.tools) and request.tool_choice != "none"
    # With no tools, calls are written in the text.
    text = reply.text + ("" if offers_tools else "".join(call.arrived for call in exchange.meant_calls[-1:]))
    after_reasoning_item = (
        request.dialect == "openai-responses" and bool(reply.reasoning) and not (offers_tools and reply.calls)
    )
    after_prefill = bool(request.messages) and request.messages[-1].role == "assistant"
    endless = any(fault.times == "forever" for turn in turns for fault in turn.faults())
    return FaultFacts(
        ends=list(dict.fromkeys(ends)),
        in_a_row=None if endless else max(map(_in_a_row, turns)),
        offers_tools=offers_tools,
        hidden=is_subtle(played) and reply.end == "output_limit" and not _shows(played),
        streams_text=request.stream and bool(text),
        structured=bool(text) and (request.answer_schema is not None or _holds_json(text)),
        anchored=bool(text) and (after_reasoning_item or after_prefill),
    )


def _as_it_looks(fault: Fault) -> str:
    is_believed = fault.reported in ("output_limit", "context_full", "filtered", "paused", "unknown")
    return str(fault.reported) if is_believed and fault.end != "context_full" else fault.end


def _in_a_row(turn: Turn) -> int:
    return sum(fault.times if isinstance(fault.times, int) else 1 for fault in turn.faults())


def _shows(played: Played) -> bool:
    return limit_is_visible(played) or shows_aside(played)


def _holds_json(text: str) -> bool:
    return text.lstrip().startswith(("{", "[")) or bool(_JSON_OBJECT.search(text))
