"""Remembers, for a short while, the conversations on which the guard has spent its retries.

Some clients answer any error by sending the conversation again. Without this, each resend would get retries of its own.
"""

import secrets
from dataclasses import dataclass
from functools import cached_property
from time import monotonic

from cutproof.guard.dialects.base import Dialect
from cutproof.guard.dialects.facts import RequestFacts
from cutproof.guard.jsontext import WRONG_SHAPE, Json
from cutproof.guard.recent import Recent
from cutproof.guard.wire.fingerprint import fingerprint
from cutproof.guard.wire.seam import ClientRequest

MOST_GIVE_UPS = 256


@dataclass(frozen=True, slots=True)
class Refused:
    """The guard's own error. It quotes nothing of the conversation."""

    explanation: str
    code: str
    for_any_model: bool
    """It was the limit that failed, so another model under the same limit is no new attempt."""


@dataclass(frozen=True, slots=True, kw_only=True)
class GiveUp:
    until: float
    limit: int | None
    tools: frozenset[int]
    """Hashes of their names."""
    refused: Refused | None
    """None means that a resend goes upstream, but only once."""


class GiveUps:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.secret = secrets.token_bytes(16)
        self.forget()

    def forget(self) -> None:
        self.records: Recent[GiveUp] = Recent(2 * MOST_GIVE_UPS)
        """Each is filed under its conversation, and again under that with its model."""
        self.last_until = 0.0


class Conversation:
    """One request's view of the give-ups."""

    def __init__(
        self, give_ups: GiveUps, dialect: Dialect, request: ClientRequest, body: Json, facts: RequestFacts
    ) -> None:
        self._give_ups = give_ups
        self._dialect = dialect
        self._request = request
        self._body = body
        self._facts = facts

    def earlier_give_up(self) -> GiveUp | None:
        # Nearly always there is none, and then a request does not pay for its fingerprint.
        if self._give_ups.last_until <= monotonic():
            return None
        if same_model := self._find(self._key_with_model):
            return same_model
        if not (other_model := self._find(self._key)):
            return None
        # With no limit in the request, another model may have a higher one of its own.
        if other_model.refused and other_model.refused.for_any_model and self._facts.limit:
            return other_model
        return self._record(None)

    def give_up(self, refused: Refused | None) -> None:
        record = self._record(refused)
        self._give_ups.records.put(self._key, record)
        self._give_ups.records.put(self._key_with_model, record)
        self._give_ups.last_until = record.until

    def _record(self, refused: Refused | None) -> GiveUp:
        until = monotonic() + self._give_ups.seconds
        return GiveUp(until=until, limit=self._facts.limit, tools=self._tools, refused=refused)

    def _find(self, key: str) -> GiveUp | None:
        record = self._give_ups.records.get(key)
        if record is None or record.until <= monotonic():
            return None
        limit = self._facts.limit
        no_higher = limit <= record.limit if limit and record.limit else limit == record.limit
        # Claude Code's resends list more tools or fewer. With none of the same, the model has another job.
        same_job = record.tools == self._tools or record.tools & self._tools
        return record if no_higher and same_job else None

    @cached_property
    def _tools(self) -> frozenset[int]:
        return frozenset(hash(tool.name) for tool in self._facts.tools or ())

    @cached_property
    def _key(self) -> str:
        try:
            return fingerprint(self._give_ups.secret, self._dialect, self._request, self._body, self._facts.model)
        except (*WRONG_SHAPE, RecursionError):
            return secrets.token_hex()  # Messages too odd to read are like no others.

    @property
    def _key_with_model(self) -> str:
        return f"{self._key} {hash(self._facts.model)}"
