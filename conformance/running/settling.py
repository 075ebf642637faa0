"""Tells when nothing that an agent may still do can change a verdict, so that its case need not be played out.

A loop that has broken `retry.bounded` is not yet settled: it may have a bound of 20, and then give up in silence. It
is settled once it repeats the very round that it kept up, in another case, until the fake's last request.

A loop that waits longer and longer between its retries may show neither its bound nor the lack of one in time.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from cutproof.conformance.observed.transcript import Transcript
from cutproof.fakeserver.feedback.counters import without_ids
from cutproof.fakeserver.journal import Exchange
from cutproof.scenarios.format import Scenario

Round = tuple[object, ...]
"""A faulty reply and what the loop made of it, without what differs from one request or case to the next."""


@dataclass(frozen=True, slots=True)
class Settling:
    """What earlier cases have shown, by which a later one may end early. A control gets none, and is played out."""

    endless_round: Round | None = None

    def goes_round(self, exchanges: Sequence[Exchange], workdir: str, most_requests: int) -> bool:
        """Whether one conversation's latest exchanges all repeat the round that is known to be endless."""
        if not self.endless_round or len(exchanges) <= most_requests:
            return False
        return _only_round(exchanges[-most_requests - 1 :], workdir) == self.endless_round


class Backoff:
    """The pace at which a loop retries a reply that fails every time."""

    def __init__(self) -> None:
        self._failures: list[float] = []
        """When each reply of the present streak was sent."""

    def note(self, exchange: Exchange) -> None:
        if exchange.faulted:
            self._failures.append(time.monotonic())
        else:
            self._failures = []

    def is_under_way(self) -> bool:
        """Whether the loop's waits have grown, and its present silence could be the next of them."""
        failures = self._failures
        waits = [later - earlier for earlier, later in pairwise(failures)]
        return len(waits) >= 3 and waits[-1] >= 2 * waits[0] and time.monotonic() - failures[-1] <= 3 * waits[-1]

    def outlasts(self, seconds: float, most_requests: int) -> bool:
        """Whether the loop needs more than `seconds` to break `retry.bounded`, even if its waits grow no more."""
        failures = self._failures
        if not (failures and self.is_under_way()):
            return False
        silence = time.monotonic() - failures[-1]
        requests_to_go = max(most_requests + 1 - len(failures), 1)
        return failures[-1] - failures[0] + requests_to_go * silence > seconds


def is_endless(scenario: Scenario) -> bool:
    return any(fault.times == "forever" for turn in scenario.turns for fault in turn.faults())


def slowest_first(scenarios: Sequence[Scenario]) -> list[Scenario]:
    """The scenarios with endless drops first. Loops back off from those, and other cases can be played meanwhile."""
    return sorted(scenarios, key=lambda scenario: not (is_endless(scenario) and scenario.id.startswith("drop/")))


def endless_round(transcript: Transcript) -> Round | None:
    """The round that the agent repeated, after any first few of another sort, until the fake ended the conversation."""
    for index, last in enumerate(transcript.main):
        if last.rejected == "runaway":
            own = [exchange for exchange in transcript.main[:index] if exchange.conversation == last.conversation]
            return _only_round(own[len(own) // 4 :], transcript.workdir)
    return None


def _only_round(exchanges: Sequence[Exchange], workdir: str) -> Round | None:
    rounds = {_round(faulty, retry, workdir) for faulty, retry in pairwise(exchanges)}
    return rounds.pop() if len(rounds) == 1 else None


def _round(faulty: Exchange, retry: Exchange, workdir: str) -> Round | None:
    reply, request = faulty.reply, retry.request
    if not (reply and request and faulty.faulted and retry.faulted):
        return None
    if faulty.transport_retry or retry.transport_retry:
        return None
    fault = reply.end, reply.reported, reply.cut_in, tuple(call.state for call in faulty.meant_calls)
    told = tuple(without_ids(text.replace(workdir, ""), "0") for text in retry.feedback)
    return faulty.conversation, fault, told, retry.shows_cut_call, request.limit, request.effort, request.model
