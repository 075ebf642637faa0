"""One client request, through as many upstream attempts as it takes. This is the guard's only retry loop."""

from collections.abc import Callable, Generator
from dataclasses import replace
from os import urandom
from typing import Any

from opentelemetry import trace

from cutproof.guard.deciding import notices
from cutproof.guard.deciding.causes import CUTS, Cause
from cutproof.guard.deciding.decision import Decision, abandoned_event, decide
from cutproof.guard.deciding.explanations import without_detail
from cutproof.guard.deciding.steps import ASKS_AGAIN, Step
from cutproof.guard.dialects.base import Dialect
from cutproof.guard.dialects.facts import RequestFacts
from cutproof.guard.dialects.incoming import IncomingReply
from cutproof.guard.dialects.prose import has_attachments
from cutproof.guard.jsontext import WRONG_SHAPE, Json, word
from cutproof.guard.policy import Policy
from cutproof.guard.reply import Reply, Stop
from cutproof.guard.telemetry import GuardEvent, log, report
from cutproof.guard.text.joining import join_text, looks_structured
from cutproof.guard.text.think import strip_reasoning
from cutproof.guard.wire.attempt import Attempt
from cutproof.guard.wire.ending import PROVIDERS_TO_EXPLAIN, Carried, Ending
from cutproof.guard.wire.give_ups import Refused
from cutproof.guard.wire.outages import is_http_error, is_outage
from cutproof.guard.wire.relay import Relay
from cutproof.guard.wire.request import Shared, UpstreamRequest
from cutproof.guard.wire.response import ClientResponse
from cutproof.guard.wire.seam import CLOSE, READ, ClientRequest, Command, Commands, Failed, Head, Wait

_CUT_AS_ERROR = (Stop.OUTPUT_LIMIT, Stop.MALFORMED)


class GuardedRequest:
    def __init__(self, shared: Shared, dialect: Dialect, request: ClientRequest) -> None:
        self._response = ClientResponse(dialect)
        self.response = self._response
        self._shared = shared
        self._dialect = dialect
        self._request = UpstreamRequest(shared, dialect, request)
        self.repeatable = self._request.facts.repeatable
        self._policy = _fitted(shared.policy, self._request.facts)
        self._relay = Relay(dialect, self._request.new_splice, live=not shared.policy.buffer)
        self._carried = Carried()
        self._ending = Ending(shared, dialect, self._request, self._response, self._relay, self._carried)
        self._id = urandom(12).hex()
        self._attempt: Attempt | None = None
        self._decision: Decision | None = None
        # A stream may be read in another context than the one that opened it.
        self._span = trace.get_current_span()

    def commands(self) -> Commands:
        """What a runner has to do, as `seam` describes. `response.head` is final once the first bytes appear."""
        if refusal := self._recall():
            yield refusal
        while not self._response.finished:
            if self._decision and self._decision.delay:
                yield Wait(self._decision.delay)
            head: Head | Failed = yield self._request.command(self._response.attempts)
            if isinstance(head, Failed):
                raise head.error  # An outage is the client's to deal with, on a retry too.
            attempt = self._attempt = self._begin(head)
            try:
                yield from self._read(attempt)
            except GeneratorExit:
                self._report_abandoned()
                raise
            try:
                out = self._settle(attempt, attempt.reply())
            except WRONG_SHAPE:
                out = self._ending.give_up("The upstream's reply could not be rewritten.", "cutproof_dropped")
            if out and self._response.finished and attempt.incoming.streamed:
                # The client need not wait while the connection goes back to its pool.
                yield out
                yield CLOSE
                return
            yield CLOSE
            if out is None:
                # The client gets what it would have: the head, and then its own error while it reads the body.
                assert attempt.broken_by
                yield b""
                raise attempt.broken_by
            if out:
                yield out

    def _recall(self) -> bytes:
        """Answer a resend of a conversation that was given up on, or else allow it one attempt."""
        if not (earlier := self._request.conversation.earlier_give_up()):
            return b""
        if not earlier.refused:
            self._policy = self._policy.override(max_retries=0)
            return b""
        log.warning("a conversation that was given up on came again, and got the same error")
        return self._ending.give_up(earlier.refused.explanation, earlier.refused.code)

    def _begin(self, head: Head) -> Attempt:
        self._response.attempts += 1
        facts = self._request.facts
        streamed = facts.stream and not self._carried.unstreamed_text
        incoming = IncomingReply(self._dialect, streamed=streamed, status=head.status, choices=facts.choices)
        self._response.adopt(head, streamed=incoming.streamed)
        return Attempt(
            head,
            incoming,
            self._relay,
            stall_seconds=self._policy.stall_seconds,
            hide_usage=self._request.added_usage,
            new_paragraph=self._carried.new_paragraph,
            keeps=self._thinking_filter(incoming),
        )

    def _thinking_filter(self, incoming: IncomingReply) -> Callable[[Json], bool] | None:
        if not self._request.has_notice:
            return None
        keeps = self._dialect.thinking_filter()
        # The stream's first event names the model, which an alias in the request may not.
        return lambda event: not self._request.binds_to_notice(word(incoming.reader.model)) or keeps(event)

    def _read(self, attempt: Attempt) -> Generator[Command, Any, None]:
        """Pass on what may go out live, until the body ends or breaks."""
        while not attempt.hopeless:
            chunk: bytes | Failed | None = yield READ
            if not isinstance(chunk, bytes):
                attempt.broken_by = chunk.error if chunk else None
                return
            if out := attempt.feed(chunk):
                yield self._response.part(out)

    def _settle(self, attempt: Attempt, reply: Reply) -> bytes | None:
        """Finish the response or prepare another attempt, and return what goes to the client now.

        None means that the connection's failure does.
        """
        if is_http_error(reply) and not attempt.fatal:
            self._shared.limits.learn(self._request.facts.model, reply.error)
            if reply.status in (400, 422) and self._request.added_usage and b"stream_options" in attempt.body:
                self._request.stop_asking_for_usage()
                return b""
            if self._decision is None and reply.stop not in _CUT_AS_ERROR:
                return self._ending.providers_error(attempt, reply)  # The guard had no part in it.
        if attempt.fatal:
            reply = replace(reply, stop=None, terminal=False, error=attempt.fatal)
        elif attempt.incoming.is_foreign(reply):
            # It may be a gateway's own error, or the ticket of a queued job, which a retry would queue again.
            reply = replace(reply, terminal=True, error=None)
        policy = self._policy
        if attempt.fatal or is_outage(reply) or self._is_failed_text(reply):
            policy = policy.override(max_retries=0)
        decision = self._decide(reply, policy)
        if decision.step in ASKS_AGAIN and self._needs_join(decision) and not self._can_join(attempt, reply):
            policy = _fitted(policy.override(max_retries=0, on_cut="off", on_text_cut="pass"), self._request.facts)
            decision = self._decide(reply, policy)
        self._decision = decision
        self._report(decision.event)
        if decision.step in ASKS_AGAIN:
            return self._prepare_retry(attempt, reply, decision)
        # Under a policy that was narrowed above, this failure did not come from spending the retries.
        if decision.step is Step.FAIL and policy is self._policy:
            self._remember(attempt, decision)
        return self._ending.conclude(attempt, reply, decision, policy)

    def _report(self, event: GuardEvent) -> None:
        event = replace(event, request_id=self._id, attempt=self._response.attempts, observed=self._policy.observe)
        if self._shared.on_event:
            self._shared.on_event(event)
        report(event, self._policy.on_event, self._span)

    def _report_abandoned(self) -> None:
        """The client has left in the course of a reply, which the provider still bills."""
        if self._attempt and not is_http_error(reply := self._attempt.incoming.reply(cleanly=False)):
            self._report(abandoned_event(reply, self._decision, self._request.limit, self._request.facts.model))

    def _is_failed_text(self, reply: Reply) -> bool:
        """A retry would continue dropped text that has gone out, and the policy forbids that."""
        dropped_text = bool(reply.text) and not reply.terminal and not reply.calls
        return dropped_text and bool(self._relay.said) and self._policy.on_text_cut == "fail"

    def _decide(self, reply: Reply, policy: Policy) -> Decision:
        return decide(
            reply,
            policy,
            limit=self._request.limit,
            previous=self._decision,
            tools=self._request.facts.tools,
            limits=self._shared.limits,
            model=self._request.facts.model,
            structured=bool(reply.text) and not reply.calls and self._request.is_structured,
        )

    def _needs_join(self, decision: Decision) -> bool:
        begun = self._relay.said or self._relay.sent_media or self._carried.unstreamed_text
        return decision.step is Step.CONTINUE or bool(begun)

    def _can_join(self, attempt: Attempt, reply: Reply) -> bool:
        """Whether all that the client has or is owed is plain prose, which another attempt can go on from."""
        texts = ("".join(self._relay.said) or self._carried.unstreamed_text + reply.text, reply.text)
        if not self._request.can_continue_text or any(looks_structured(strip_reasoning(text)) for text in texts):
            return False
        contents = attempt.contents()
        if reply.server_tools or reply.media or has_attachments(contents):
            return False
        # Before a call, text is finished, and the retry's can stand apart from it.
        return bool(reply.calls) or not any(map(self._dialect.holds_paired_reasoning, contents))

    def _remember(self, attempt: Attempt, decision: Decision) -> None:
        """Keep the client's resends from getting retries of their own."""
        if decision.cause in PROVIDERS_TO_EXPLAIN:
            self._request.conversation.give_up(None)  # The retry was rejected, and would be again.
            return
        may_pass = attempt.broken_by or attempt.incoming.reader.error or decision.failures == 1
        if decision.cause is Cause.DROPPED and may_pass:
            self._request.conversation.give_up(None)  # An outage may be over by the time of a resend.
            return
        explanation = without_detail(f"{decision.explanation}")
        refused = Refused(explanation, f"cutproof_{decision.cause}", for_any_model=decision.cause in CUTS)
        self._request.conversation.give_up(refused)

    def _prepare_retry(self, attempt: Attempt, reply: Reply, decision: Decision) -> bytes:
        relay, carried = self._relay, self._carried
        out = b""
        if decision.step is Step.CONTINUE and not attempt.incoming.streamed:
            before = carried.unstreamed_text
            carried.unstreamed_body = self._ending.joined_body(attempt, reply)
            carried.unstreamed_text = join_text(before, reply.text)
            said = carried.unstreamed_text[len(before) :]
        else:
            if decision.step is Step.CONTINUE:
                out = relay.release_text()
            said = "".join(relay.said[carried.recounted :])
        carried.recounted = len(relay.said)
        notice = decision.notice
        if said:
            # Text that the client has cannot be taken back, so even a dropped reply goes on from it.
            notice = notice or notices.dropped_text(calls=bool(reply.calls))
            carried.first_id = carried.first_id or reply.id
            carried.new_paragraph = bool(reply.calls)
        self._request.retry(decision.limit, said, notice)
        if self._policy.buffer:
            carried.buffered += out
            return b""
        return self._response.part(out)


def _fitted(policy: Policy, facts: RequestFacts) -> Policy:
    """The policy, less what cannot be done safely for this request."""
    if not facts.repeatable:
        policy = policy.override(max_retries=0)
    if facts.choices > 1 and policy.on_cut == "off":
        # The choices are interleaved, so ending one before its call would take text out of the others.
        policy = policy.override(on_cut="fail", on_text_cut=policy.on_text_cut or "pass")
    return policy
