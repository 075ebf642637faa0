"""The request as it is sent upstream: the client's own, plus what each failed attempt has added."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile

from cutproof.guard.deciding.bound_thinking import binds_thinking
from cutproof.guard.deciding.limits import Limits
from cutproof.guard.dialects.base import Dialect
from cutproof.guard.dialects.prose import asks_for_structure
from cutproof.guard.dialects.splice import Splice, without_carried_ids
from cutproof.guard.jsontext import Json, dumps, loads
from cutproof.guard.policy import Policy
from cutproof.guard.recent import Recent
from cutproof.guard.telemetry import GuardEvent, log
from cutproof.guard.wire.give_ups import Conversation, GiveUps
from cutproof.guard.wire.headers import without
from cutproof.guard.wire.seam import ClientRequest, Headers, Send

_REPLACED = frozenset((b"content-length", b"transfer-encoding", b"accept-encoding"))
_SIGNED_HEADERS = re.compile(rb"^AWS4.*SignedHeaders=([^, ]+)")


@dataclass(frozen=True, slots=True)
class Shared:
    """State that outlives a request. All of it is bounded."""

    policy: Policy
    limits: Limits
    real_ids: Recent[str]
    """For the id that a client saw on a spliced reply, the id of the attempt that finished it."""
    usage_refused: Recent[bool]
    """Models whose server rejects a request for usage."""
    give_ups: GiveUps
    on_event: Callable[[GuardEvent], object] | None
    on_unjudged: Callable[[], object] | None

    def note_unjudged(self, dialect: Dialect, reason: str) -> None:
        log.warning("a request to %s passes through unguarded: %s", dialect.name, reason)
        if self.on_unjudged:
            self.on_unjudged()


class UpstreamRequest:
    def __init__(self, shared: Shared, dialect: Dialect, original: ClientRequest) -> None:
        content, carried_id = without_carried_ids(original.body)
        body = loads(content)
        self.facts = facts = dialect.read_request(original.target, body)
        self.limit = facts.limit
        self._shared = shared
        self._dialect = dialect
        self._headers = original.headers
        self._body = body
        self._original_body = dict(body)
        self.conversation = Conversation(shared.give_ups, dialect, original, self._original_body, facts)
        self._signed = _signed_headers(original.headers)
        self._is_sealed = bool(self._signed) and original.signature_binds
        """The body has to go out as it is."""
        self.has_notice = False
        redirected = dialect.redirect(body, lambda seen: carried_id or shared.real_ids.get(seen))
        # Usage is the only sign of some cuts.
        wanted = facts.stream and facts.tools and shared.policy.usage_shows_cut and not self._is_sealed
        allowed = not (shared.policy.observe or shared.usage_refused.get(facts.model))
        self.added_usage = bool(wanted and allowed and dialect.ask_for_usage(dict(body)))
        self._content = original.body
        """The body for the next attempt; the client's own bytes for as long as nothing differs."""
        if (redirected or carried_id or self.added_usage) and not self._is_sealed:
            self._render()

    @property
    def is_structured(self) -> bool:
        return asks_for_structure(self._body)

    @property
    def can_continue_text(self) -> bool:
        """Whether a retry could show the model what it has said, and get the rest."""
        return not (self._is_sealed or self.facts.choices > 1 or self.is_structured or self._begun_turn())

    def binds_to_notice(self, answering_model: str) -> bool:
        """Whether the reply's thinking is bound to a notice, which the client's next turn will not hold."""
        adaptive = self._dialect.thinks_adaptively(self._body)
        return self.has_notice and binds_thinking(f"{answering_model} {self.facts.model}", adaptive=adaptive)

    def new_splice(self) -> Splice:
        splice = self._dialect.splice()
        splice.carries_id = self._dialect.may_be_chained(self._body)
        return splice

    def command(self, earlier_attempts: int) -> Send:
        headers = without(self._headers, _REPLACED - (self._signed & {b"accept-encoding"}))
        if b"accept-encoding" not in self._signed:
            # The client may accept encodings that a driver cannot decode.
            headers.append((b"accept-encoding", b"gzip, deflate"))
        headers.append((b"content-length", b"%d" % len(self._content)))
        if earlier_attempts and b"idempotency-key" not in self._signed:
            # A server that honours this key would answer the retry with the cut reply again.
            suffix = b"-%d" % earlier_attempts
            headers = [(name, value + suffix if name == b"idempotency-key" else value) for name, value in headers]
        return Send(headers=headers, body=self._content, read_timeout=self._shared.policy.stall_seconds)

    def retry(self, limit: int | None, said: str, notice: str | None) -> None:
        """Add what the model said and what it is told. With no notice and the same limit, nothing changes."""
        if self._is_sealed:
            return
        if notice:
            self._add_notice(said, notice)
        if limit and limit != self.limit:
            self._dialect.set_limit(self._body, limit)
        if notice or limit != self.limit:
            self._render()
        self.limit = limit

    def _add_notice(self, said: str, notice: str) -> None:
        dialect = self._dialect
        begun = self._begun_turn()
        if begun and not _is_only_text(begun[-1]):
            return  # Its thinking and its server tools allow no turn before it, and none after.
        # A prefill has to stay last, since the client will add the reply to it.
        prefill = begun if len(begun) == 1 else []
        messages = dialect.messages(self._body)
        earlier = messages[: len(messages) - len(prefill)]
        self._body[dialect.messages_key] = [*dialect.with_notice(earlier, notice, said), *prefill]
        self.has_notice = True

    def _begun_turn(self) -> list[Json]:
        """The model's messages at the end of the client's request: a prefill, or a turn that was paused."""
        messages = self._dialect.messages(self._original_body)
        return list(takewhile(self._dialect.is_models, reversed(messages)))[::-1]

    def stop_asking_for_usage(self) -> None:
        self._shared.usage_refused.put(self.facts.model, True)
        self.added_usage = False
        self._render()

    def _render(self) -> None:
        body = dict(self._body)
        if self.added_usage:
            self._dialect.ask_for_usage(body)
        self._content = dumps(body)


def _signed_headers(headers: Headers) -> frozenset[bytes]:
    """The names of those under a SigV4 signature."""
    for name, value in headers:
        if name.lower() == b"authorization" and (signed := _SIGNED_HEADERS.match(value)):
            return frozenset(signed[1].split(b";"))
    return frozenset()


def _is_only_text(message: Json) -> bool:
    content = message.get("content", message.get("parts"))
    if message.get("tool_calls") or not content:
        return False
    return isinstance(content, str) or all("text" in block for block in content)
