"""The request as it is sent upstream: the client's own, plus what each failed attempt has added."""

import re
from dataclasses import replace
from functools import cached_property
from itertools import takewhile

from cutproof.guard.deciding.bound_thinking import binds_thinking
from cutproof.guard.deciding.steps import SMALL_LIMIT
from cutproof.guard.dialects.base import Dialect
from cutproof.guard.dialects.facts import RequestFacts
from cutproof.guard.dialects.prose import asks_for_structure
from cutproof.guard.jsontext import Json, dumps, loads, word
from cutproof.guard.policy import Policy
from cutproof.guard.text.joining import looks_structured
from cutproof.guard.wire.encodings import decoded_request
from cutproof.guard.wire.headers import value_of, without
from cutproof.guard.wire.seam import ClientRequest, Send

_LATER_AWS_ATTEMPT = re.compile(rb"attempt=[2-9]")
_SIGNED_HEADERS = re.compile(rb"^AWS4.*SignedHeaders=([^, ]+)")


class UpstreamRequest:
    def __init__(self, policy: Policy, dialect: Dialect, original: ClientRequest) -> None:
        self._policy = policy
        self._dialect = dialect
        self._original = original
        signed = _SIGNED_HEADERS.match(value_of(original.headers, b"authorization"))
        self._signed_headers = set(signed[1].split(b";")) if signed else set()
        self._is_sealed = bool(signed) and original.signature_binds
        """A signature covers the body, which therefore has to go out as it is."""
        self.is_poll = original.method == "GET"
        """It fetches the reply to an earlier request."""
        self.content = original.body
        """The body for the next attempt. It is the client's own bytes for as long as nothing differs."""
        self.size = 0
        """Of the body, decompressed."""
        self.has_notice = False
        self.added_usage = False
        self.facts = self._read_poll() if self.is_poll else self._read()
        self.limit = self.facts.limit

    def _read_poll(self) -> RequestFacts:
        stream = "stream=true" in self._original.target.lower()
        return RequestFacts(model="", stream=stream, limit=None, tools=None, repeatable=False, background=True)

    def _read(self) -> RequestFacts:
        body = self._parse()
        facts = self._dialect.read_request(self._original.target.partition("?")[0].rstrip("/"), body)
        begun = self._begun_turn(body)
        if begun and _text_of(begun[-1]) is None:
            # The turn was paused. Its thinking and its server's tools allow no turn before it, and none after.
            facts = replace(facts, repeatable=False)
        # Usage is the only sign of some cuts.
        may_show_a_cut = facts.tools or (facts.limit or 0) >= SMALL_LIMIT
        wants_usage = facts.stream and may_show_a_cut and self._policy.usage_shows_cut
        if wants_usage and not (self._is_sealed or self._policy.observe) and self._dialect.ask_for_usage(body):
            self.added_usage = True
            self.content = dumps(body)
        return facts

    def _parse(self) -> Json:
        plain = decoded_request(self._original.headers, self._original.body)
        self.size = len(plain)
        body: Json = {} if self.is_poll else loads(plain)
        return body

    @cached_property
    def _body(self) -> Json:
        """The body with what retries have added. Nearly all replies are whole, so it is not kept until it is needed."""
        return self._parse()

    @cached_property
    def _prefill(self) -> list[Json]:
        return self._begun_turn(self._body)

    def _begun_turn(self, body: Json) -> list[Json]:
        """The model's messages at the end of the request: a prefill, or a turn that was paused."""
        messages = self._dialect.messages(body)
        return list(takewhile(self._dialect.is_models, reversed(messages)))[::-1]

    @property
    def is_structured(self) -> bool:
        prefill = _text_of(self._prefill[-1]) if self._prefill else None
        return asks_for_structure(self._body) or bool(prefill and looks_structured(prefill))

    @property
    def can_continue_text(self) -> bool:
        """Whether a retry could show the model what it has said, and get the rest."""
        return not (self._is_sealed or self.is_structured or self._prefill)

    @property
    def has_own_fallback(self) -> bool:
        """Whether the client answers Claude's `refusal` by asking another model, as the SDK's middleware does."""
        headers = self._original.headers
        return b"fallback-credit" in value_of(headers, b"anthropic-beta") or b"fallback" in value_of(
            headers, b"x-stainless-helper"
        )

    @property
    def is_from_codex(self) -> bool:
        return value_of(self._original.headers, b"originator").lower().startswith(b"codex")

    @property
    def is_a_resend(self) -> bool:
        """Whether the client's SDK says that it has sent this request before."""
        headers = self._original.headers
        return value_of(headers, b"x-stainless-retry-count") not in (b"", b"0") or bool(
            _LATER_AWS_ATTEMPT.search(value_of(headers, b"amz-sdk-request"))
        )

    def binds_to_notice(self, answering_model: str) -> bool:
        """Whether the reply's thinking is bound to a notice, which the client's next turn will not hold."""
        if not self.has_notice:
            return False
        adaptive = self._dialect.thinks_adaptively(self._body)
        return binds_thinking(f"{answering_model} {self.facts.model}", adaptive=adaptive)

    def command(self, earlier_attempts: int) -> Send:
        replaced = {b"content-length", b"transfer-encoding"}
        added = [(b"content-length", b"%d" % len(self.content))] if self.content else []
        if self.content is not self._original.body:
            replaced.add(b"content-encoding")
        if b"accept-encoding" not in self._signed_headers:
            # The client may accept encodings that a driver cannot decode.
            replaced.add(b"accept-encoding")
            added.insert(0, (b"accept-encoding", b"gzip, deflate"))
        key = earlier_attempts and value_of(self._original.headers, b"idempotency-key")
        if key and b"idempotency-key" not in self._signed_headers:
            # A server that honours this key would answer the retry with the cut reply again.
            replaced.add(b"idempotency-key")
            added.append((b"idempotency-key", b"%b-%d" % (key, earlier_attempts)))
        headers = without(self._original.headers, replaced) + added
        return Send(headers=headers, body=self.content, read_timeout=self._policy.stall_seconds)

    def retry(self, limit: int | None, said: str, notice: str | None) -> None:
        """Add what the model said and what it is told. With no notice and the same limit, nothing changes."""
        if self._is_sealed:
            return
        dialect = self._dialect
        if notice:
            # A prefill has to stay last, since the client will add the reply to it.
            prefill = self._prefill if len(self._prefill) == 1 else []
            messages = dialect.messages(self._body)
            earlier = messages[: len(messages) - len(prefill)]
            self._body[dialect.messages_key] = [*dialect.with_notice(earlier, notice, said), *prefill]
            self.has_notice = True
        if limit and limit != self.limit:
            dialect.set_limit(self._body, limit)
        if notice or limit != self.limit:
            self._render()
        self.limit = limit

    def stop_asking_for_usage(self) -> None:
        self.added_usage = False
        self._render()

    def _render(self) -> None:
        body = dict(self._body)
        if self.added_usage:
            self._dialect.ask_for_usage(body)
        self.content = dumps(body)


def _text_of(message: Json) -> str | None:
    """The text of a message that holds nothing else."""
    content = message.get("content", message.get("parts"))
    if message.get("tool_calls") or not isinstance(content, str | list):
        return None
    if isinstance(content, str):
        return content
    return "".join(word(block["text"]) for block in content) if all("text" in block for block in content) else None
