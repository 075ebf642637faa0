"""One client request, through as many upstream attempts as it takes. This is the guard's only retry loop."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import Any

from opentelemetry import trace

from cutproof.guard.deciding import notices
from cutproof.guard.deciding.causes import Cause
from cutproof.guard.deciding.decision import Decision, decide
from cutproof.guard.deciding.steps import Step
from cutproof.guard.dialects.base import Dialect
from cutproof.guard.helpers.joining import join_text
from cutproof.guard.reading.incoming import IncomingReply
from cutproof.guard.reading.jsontext import WRONG_SHAPE, dumps, loads
from cutproof.guard.reply import Reply, Stop
from cutproof.guard.telemetry import report
from cutproof.guard.wire.attempt import Attempt
from cutproof.guard.wire.headers import error_answer
from cutproof.guard.wire.relay import Relay
from cutproof.guard.wire.request import Shared, UpstreamRequest
from cutproof.guard.wire.response import ClientResponse
from cutproof.guard.wire.seam import CLOSE, READ, ClientRequest, Command, Commands, Failed, Head, Wait

_CUT_AS_ERROR = (Stop.OUTPUT_LIMIT, Stop.MALFORMED)
_PROVIDERS_TO_EXPLAIN = (Cause.REJECTED, Cause.WINDOW_FULL, Cause.LIMIT_REJECTED)


@dataclass(slots=True)
class _Carried:
    """What earlier attempts have left for the next one to go on from."""

    buffered: bytes = b""
    """Frames of text that a buffering policy still holds."""
    unstreamed_text: str = ""
    recounted: int = 0
    """How many pieces of the released text the model has been shown."""
    new_paragraph: bool = False
    first_id: str = ""
    """The id of the reply that the client has seen."""


class GuardedRequest:
    def __init__(self, shared: Shared, dialect: Dialect, request: ClientRequest) -> None:
        self.response = ClientResponse(dialect)
        self._shared = shared
        self._dialect = dialect
        self._request = UpstreamRequest(shared, dialect, request)
        self._policy = shared.policy if self._request.facts.repeatable else shared.policy.override(max_retries=0)
        self._relay = Relay(dialect, live=not shared.policy.buffer)
        self._carried = _Carried()
        self._attempts = 0
        self._decision: Decision | None = None
        # A stream may be read in another context than the one that opened it.
        self._span = trace.get_current_span()

    def commands(self) -> Commands:
        """What a runner has to do, as `seam` describes. `response.head` is final once the first bytes appear."""
        while not self.response.finished:
            if self._decision and self._decision.delay:
                yield Wait(self._decision.delay)
            head: Head | Failed = yield self._request.command(self._attempts)
            if isinstance(head, Failed):
                attempt = self._unanswered(head)
                cleanly = False
            else:
                attempt = self._begin(head)
                cleanly = yield from self._read(attempt)
                yield CLOSE
            try:
                out = self._settle(attempt, attempt.reply(cleanly=cleanly))
            except WRONG_SHAPE:
                out = self._give_up("The upstream's reply could not be rewritten.", "cutproof_dropped")
            if out:
                yield out

    def _begin(self, head: Head) -> Attempt:
        self._attempts += 1
        streamed = self._request.facts.stream and not self._carried.unstreamed_text
        incoming = IncomingReply(self._dialect, streamed=streamed, status=head.status)
        self.response.adopt(head, streamed=incoming.streamed)
        return Attempt(
            incoming,
            self._relay,
            stall_seconds=self._policy.stall_seconds,
            hide_usage=self._request.added_usage,
            new_paragraph=self._carried.new_paragraph,
        )

    def _unanswered(self, failed: Failed) -> Attempt:
        if not self._attempts and not failed.under_way:
            raise failed.error  # Failing to connect at all is the client's to deal with.
        attempt = self._begin(Head(200, []))
        # The error's own text may quote the request, and with it a key.
        attempt.incoming.reader.fail(f"the connection failed ({type(failed.error).__name__})")
        return attempt

    def _read(self, attempt: Attempt) -> Generator[Command, Any, bool]:
        """Pass on what may go out live, and say whether the body came to its end."""
        while not attempt.hopeless:
            chunk: bytes | Failed | None = yield READ
            if not isinstance(chunk, bytes):
                return chunk is None
            if out := attempt.feed(chunk):
                yield self.response.part(out)
        return False

    def _settle(self, attempt: Attempt, reply: Reply) -> bytes:
        """Finish the response or prepare another attempt, and return what goes to the client now."""
        if _is_http_error(reply) and not attempt.fatal:
            self._shared.limits.learn(self._request.facts.model, reply.error)
            if reply.status in (400, 422) and self._request.added_usage and b"stream_options" in attempt.body:
                self._request.stop_asking_for_usage()
                return b""
            if self._is_clients_to_handle(reply):
                return self.response.whole(attempt.body)
        if attempt.fatal:
            reply = replace(reply, stop=None, terminal=False, error=attempt.fatal)
        decision = self._decide(reply, may_retry=not attempt.fatal and not self._is_failed_text(reply))
        if decision.step in (Step.RETRY, Step.CONTINUE):
            return self._prepare_retry(attempt, reply, decision)
        return self._conclude(attempt, reply, decision)

    def _is_clients_to_handle(self, error: Reply) -> bool:
        """An error that the guard had no part in is left to the client's own retries and fallbacks."""
        untouched = self._decision is None and error.stop not in _CUT_AS_ERROR
        return (untouched or error.status == 429) and not self.response.committed

    def _is_failed_text(self, reply: Reply) -> bool:
        """A retry would continue dropped text that has gone out, and the policy forbids that."""
        dropped_text = bool(reply.text) and not reply.terminal and not reply.calls
        return dropped_text and bool(self._relay.said) and self._policy.on_text_cut == "fail"

    def _decide(self, reply: Reply, *, may_retry: bool) -> Decision:
        self._decision = decide(
            reply,
            self._policy if may_retry else self._policy.override(max_retries=0),
            limit=self._request.limit,
            previous=self._decision,
            tools=self._request.facts.tools,
            limits=self._shared.limits,
            model=self._request.facts.model,
        )
        report(self._decision.event, self._policy.on_event, self._span)
        return self._decision

    def _prepare_retry(self, attempt: Attempt, reply: Reply, decision: Decision) -> bytes:
        relay, carried = self._relay, self._carried
        out = b""
        if decision.step is Step.CONTINUE and not attempt.incoming.streamed:
            before = carried.unstreamed_text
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
        return self.response.part(out)

    def _conclude(self, attempt: Attempt, reply: Reply, decision: Decision) -> bytes:
        partial = decision.step is Step.END_PARTIAL
        if _is_http_error(reply) and not (self.response.committed or attempt.fatal):
            if partial or decision.cause in _PROVIDERS_TO_EXPLAIN:
                return self.response.whole(attempt.body)
        elif decision.step is Step.PROCEED:
            return self._deliver(attempt, reply, cut=False)
        elif partial and not _is_http_error(reply) and not (reply.error and reply.calls):
            unflagged = reply.stop is not Stop.OUTPUT_LIMIT and self._policy.on_cut == "off"
            return self._deliver(attempt, reply, cut=bool(reply.calls) or unflagged)
        if decision.cause is Cause.WINDOW_FULL:
            return self._give_up(f"{self._dialect.window_full_words} {decision.explanation}", "context_length_exceeded")
        return self._give_up(f"{decision.explanation}", f"cutproof_{decision.cause}")

    def _deliver(self, attempt: Attempt, reply: Reply, *, cut: bool) -> bytes:
        relay, carried = self._relay, self._carried
        if attempt.incoming.streamed:
            if carried.first_id and reply.id and reply.id != carried.first_id:
                self._shared.real_ids.put(carried.first_id, reply.id)
            rest = relay.release_without_calls() if cut else relay.release_all()
            return self.response.end_stream(carried.buffered + rest)
        if self.response.committed or relay.said:
            return self._give_up("The upstream stopped streaming in the course of a reply.", "cutproof_dropped")
        if not cut and not carried.unstreamed_text:
            return self.response.whole(attempt.body)
        body = loads(attempt.body)
        if cut:
            self._dialect.cut_body(body)
        if carried.unstreamed_text:
            self._dialect.join_text(body, lambda rest: join_text(carried.unstreamed_text, rest))
        return self.response.whole(dumps(body))

    def _give_up(self, explanation: str, code: str) -> bytes:
        message = f"cutproof guard: {explanation}"
        if self.response.committed:
            return self.response.end_stream(self._relay.error(message, code))
        # Frameworks retry a 5xx whatever its headers say, and each of those retries would be guarded afresh.
        answer = error_answer(self._dialect, 400, message, code)
        return self.response.whole(answer.body, Head(answer.status, answer.headers))


def _is_http_error(reply: Reply) -> bool:
    return not 200 <= reply.status < 300
