"""Tells when nothing that an agent may still do can change a verdict, so that its case need not be played out.

A loop that has broken `retry.bounded` is not yet settled: it may have a bound of 20, and then give up in silence. It
is settled once it repeats the very round that it kept up, in another case, until the fake's last request.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from cutproof.conformance.observed.transcript import Transcript
from cutproof.fakeserver.feedback.counters import without_ids
from cutproof.fakeserver.journal import Exchange

Round = tuple[object, ...]
"""A faulty reply and what the loop made of it, without what differs from one request or case to the next."""


@dataclass(frozen=True, slots=True)
class Settling:
    """Given to each case that follows the control. A control is always played out, since its output explains it."""

    endless_round: Round | None = None

    def goes_round(self, exchanges: Sequence[Exchange], workdir: str, most_requests: int) -> bool:
        """`exchanges` are those of one conversation."""
        if not self.endless_round or len(exchanges) <= most_requests:
            return False
        return _only_round(exchanges[-most_requests - 1 :], workdir) == self.endless_round


def endless_round(transcript: Transcript) -> Round | None:
    """The round that the agent repeated, after any first few of another sort, until the fake ended the conversation."""
    ended = next((exchange for exchange in transcript.main if exchange.rejected == "runaway"), None)
    if not ended:
        return None
    own = [one for one in transcript.main if one.conversation == ended.conversation and one.number < ended.number]
    return _only_round(own[len(own) // 4 :], transcript.workdir)


def _only_round(exchanges: Sequence[Exchange], workdir: str) -> Round | None:
    rounds = {_round(faulty, retry, workdir) for faulty, retry in pairwise(exchanges)}
    return rounds.pop() if len(rounds) == 1 else None


def _round(faulty: Exchange, retry: Exchange, workdir: str) -> Round | None:
    reply, request = faulty.reply, retry.request
    if not (reply and request and faulty.faulted and retry.faulted) or faulty.transport_retry or retry.transport_retry:
        return None
    fault = reply.end, reply.reported, reply.cut_in, tuple(call.state for call in faulty.meant_calls)
    told = tuple(without_ids(text.replace(workdir, ""), "0") for text in retry.feedback)
    return faulty.conversation, fault, told, retry.shows_cut_call, request.limit, request.effort, request.model
