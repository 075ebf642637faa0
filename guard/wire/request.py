"""The request as it is sent upstream: the client's own, plus what each failed attempt has added."""

from dataclasses import dataclass

from cutproof.guard.deciding.limits import Limits
from cutproof.guard.dialects.base import Dialect
from cutproof.guard.policy import Policy
from cutproof.guard.reading.jsontext import dumps, loads
from cutproof.guard.recent import Recent
from cutproof.guard.wire.headers import without
from cutproof.guard.wire.seam import ClientRequest, Send

_REPLACED = frozenset((b"content-length", b"transfer-encoding", b"accept-encoding"))


@dataclass(frozen=True, slots=True)
class Shared:
    """State that outlives a request. All of it is bounded."""

    policy: Policy
    limits: Limits
    real_ids: Recent[str]
    """For the id that a client saw on a spliced reply, the id of the attempt that finished it."""
    usage_refused: Recent[bool]
    """Models whose server rejects a request for usage."""


class UpstreamRequest:
    def __init__(self, shared: Shared, dialect: Dialect, original: ClientRequest) -> None:
        body = loads(original.body)
        self.facts = facts = dialect.read_request(original.target, body)
        self.limit = facts.limit
        self._shared = shared
        self._dialect = dialect
        self._headers = original.headers
        self._body = body
        redirected = dialect.redirect(body, shared.real_ids.get)
        # Usage is the only sign of some cuts.
        wanted = facts.stream and facts.tools and shared.policy.usage_shows_cut
        self.added_usage = bool(
            wanted and not shared.usage_refused.get(facts.model) and dialect.ask_for_usage(dict(body))
        )
        self._content = original.body
        """The body for the next attempt; the client's own bytes for as long as nothing differs."""
        if redirected or self.added_usage:
            self._render()

    def command(self, earlier_attempts: int) -> Send:
        headers = without(self._headers, _REPLACED)
        # The client may accept encodings that a driver cannot decode.
        headers += [(b"accept-encoding", b"gzip, deflate"), (b"content-length", b"%d" % len(self._content))]
        if earlier_attempts:
            # A server that honours this key would answer the retry with the cut reply again.
            suffix = b"-%d" % earlier_attempts
            headers = [(name, value + suffix if name == b"idempotency-key" else value) for name, value in headers]
        return Send(headers=headers, body=self._content, read_timeout=self._shared.policy.stall_seconds)

    def retry(self, limit: int | None, said: str, notice: str | None) -> None:
        """Add what the model said and what it is told. With no notice and the same limit, nothing changes."""
        dialect, body = self._dialect, self._body
        if notice:
            turn = [dialect.message("assistant", said)] if said.strip() else []
            body[dialect.messages_key] = dialect.with_notice([*dialect.messages(body), *turn], notice)
        if limit and limit != self.limit:
            dialect.set_limit(body, limit)
        if notice or limit != self.limit:
            self._render()
        self.limit = limit

    def stop_asking_for_usage(self) -> None:
        self._shared.usage_refused.put(self.facts.model, True)
        self.added_usage = False
        self._render()

    def _render(self) -> None:
        body = dict(self._body)
        if self.added_usage:
            self._dialect.ask_for_usage(body)
        self._content = dumps(body)
