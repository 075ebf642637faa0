"""How a draft ends: where it stops, what the provider claims about that, and the usage that it reports."""

from math import ceil
from typing import cast

from cutproof.fakeserver.scripted.model import cutting
from cutproof.fakeserver.scripted.model.cutting import Draft
from cutproof.fakeserver.scripted.model.script import DEFAULT_CEILING
from cutproof.fakeserver.values import BYTES_PER_TOKEN, Reply, Request
from cutproof.scenarios.format import DROPS, Fault, Reported, Turn, VendorName

_AT_THE_LIMIT = Fault()
_LIMITS_OF_REASONING = 3


def end_draft(draft: Draft, fault: Fault | None, request: Request, vendor: VendorName | None) -> Reply:
    limit = request.limit or DEFAULT_CEILING
    reply = cutting.cut_by_fault(draft, fault) if fault else cutting.whole(draft)
    room = limit * BYTES_PER_TOKEN
    # An oversized write with no place of its own for the cut is cut where the limit really falls.
    is_oversized = fault and not fault.cut and any(call.written.oversize for call in draft.calls.values())
    overflows = is_oversized and cutting.size(cutting.whole(draft)) > room
    if overflows or (request.limit and cutting.size(reply) > room):
        fault = fault if fault and fault.end == "output_limit" else _AT_THE_LIMIT
        reply = cutting.cut_at_limit(draft, room, fault.arguments)
    counted = max(ceil(cutting.size(reply) / BYTES_PER_TOKEN), 1)
    reply.output_tokens = min(counted, limit - 1) if request.limit else counted
    reply.reasoning_tokens = min(len(reply.reasoning.encode()) // BYTES_PER_TOKEN, reply.output_tokens)
    reply.vendor = vendor
    if fault:
        _report(reply, fault, limit)
    return reply


def add_quirks(reply: Reply, turn: Turn, request: Request) -> None:
    reply.chunk_chars = turn.chunk_chars
    reply.quirks = frozenset(turn.quirks)
    if reply.end != "complete":
        return
    # An agent that ends with a call has its closing text put into one, for which the events have no slot.
    if len(reply.calls) == len(turn.calls):
        reply.wire = turn.wire
    if "stop_with_call" in turn.quirks:
        reply.reported = "stop"
    if "one_under_limit" in turn.quirks and request.limit:
        reply.output_tokens = request.limit - 1
    if "usage_over_limit" in turn.quirks and request.limit:
        # xAI counts reasoning in the output, and not against the limit.
        unlimited = _LIMITS_OF_REASONING * request.limit
        reply.reasoning_tokens += unlimited
        reply.output_tokens = (reply.output_tokens or 0) + unlimited


def _report(reply: Reply, fault: Fault, limit: int) -> None:
    claim = "filtered" if fault.end == "refused" else fault.reported or fault.end
    reply.end = fault.end
    reply.reported = None if claim in DROPS else cast(Reported, claim)
    reply.first_reported = fault.first_reported
    reply.native = fault.native
    reply.wire = fault.wire
    reply.status = fault.status
    reply.pings = fault.pings
    if fault.cut and fault.cut.tear != "escape":
        reply.tear = fault.cut.tear
    usage = fault.usage or ("at_limit" if fault.end == "output_limit" else "counted")
    reply.output_tokens = {"at_limit": limit, "counted": reply.output_tokens, "zero": 0, "absent": None}[usage]
    if reply.cut_in == "reasoning" or not reply.output_tokens:
        reply.reasoning_tokens = reply.output_tokens or 0
