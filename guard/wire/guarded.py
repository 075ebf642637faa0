"""One client request, through as many upstream attempts as it takes. There is no I/O here.

A driver sends `content`, calls `begin`, `feed` for each chunk and `end`, and repeats all that until `finished`.
It passes on all bytes that these return, under `status` and `headers` as they stand when the first ones appear.
"""

from dataclasses import replace
from time import monotonic

from opentelemetry import trace

from cutproof.guard.deciding import notices
from cutproof.guard.deciding.causes import Cause
from cutproof.guard.deciding.decision import Decision, Step, decide
from cutproof.guard.dialects.base import Dialect
from cutproof.guard.helpers.joining import join_text
from cutproof.guard.reading.incoming import Reading
from cutproof.guard.reading.jsontext import WRONG_SHAPE, dumps, loads
from cutproof.guard.reply import Reply, Stop
from cutproof.guard.telemetry import report
from cutproof.guard.wire.headers import ABOUT_THE_BODY, Headers, error_answer, without
from cutproof.guard.wire.relay import Relay
from cutproof.guard.wire.request import Asking, Shared

MOST_HELD_BYTES = 64 * 1024 * 1024

_CUT_AS_ERROR = (Stop.OUTPUT_LIMIT, Stop.MALFORMED)
_PROVIDERS_TO_EXPLAIN = (Cause.REJECTED, Cause.WINDOW_FULL, Cause.LIMIT_REJECTED)


class Exchange:
    def __init__(self, shared: Shared, dialect: Dialect, asking: Asking) -> None:
        self.status = 200
        self.headers: Headers = []
        self.attempts = 0
        self.delay = 0.0
        """Seconds to wait before the next attempt."""
        self.hopeless = False
        """Reading more of this attempt is pointless."""
        self.committed = False
        """Bytes have gone out, so the status can no longer change."""
        self.finished = False
        self._shared, self._dialect, self._asking = shared, dialect, asking
        self.policy = shared.policy if asking.ask.repeatable else shared.policy.override(max_retries=0)
        self._relay = Relay(dialect, live=not shared.policy.buffer)
        self._decision: Decision | None = None
        # A stream may be read in another context than the one that opened it.
        self._span = trace.get_current_span()
        self._buffered = b""
        self._unstreamed_text = ""
        self._recounted = 0
        """How many pieces of the released text the model has been shown."""
        self._new_paragraph = False
        self._first_id = ""
        self._stream_headers: Headers | None = None
        self._fatal: str | None = None
        self._idle_since: float | None = None

    @property
    def content(self) -> bytes:
        return self._asking.content

    def begin(self, status: int, headers: Headers) -> None:
        self.attempts += 1
        self.hopeless, self._idle_since = False, None
        self.status, self.headers = status, without(headers, ABOUT_THE_BODY)
        streamed = self._asking.ask.stream and not self._unstreamed_text
        self._reading = Reading(self._dialect, streamed=streamed, status=status)
        content_type = dict(self.headers).get(b"content-type") if self._reading.streamed else None
        if content_type and not content_type.startswith(b"application/json"):
            self._stream_headers = self.headers
        try:
            self._relay.begin(self._reading, hide_usage=self._asking.added_usage, new_paragraph=self._new_paragraph)
        except WRONG_SHAPE:
            self._abandon("The upstream's stream could not be joined to its retry.")

    def begin_unanswered(self, reason: str) -> None:
        """In place of `begin`, for an attempt whose connection failed before any response."""
        self.begin(200, [])
        self._reading.reader.fail(reason)

    def feed(self, chunk: bytes) -> bytes:
        if self.hopeless:
            return b""
        reading, relay = self._reading, self._relay
        # Once a stream is under way its framing is settled, and this runs for every token.
        frames = reading.framing.split(chunk) if relay.progressed else reading.split(chunk)
        try:
            out = relay.feed(frames)
        except WRONG_SHAPE:
            self._abandon("The upstream's stream could not be joined to its retry.")
            return b""
        if relay.progressed or (not frames and not chunk.isspace()):
            self._idle_since = None
        elif self._idle_since is None:
            self._idle_since = monotonic()
        elif monotonic() - self._idle_since > self.policy.stall_seconds:
            self.hopeless = True
        if out:
            self.committed = True
        if relay.size + len(reading.body) + len(reading.framing.pending) > MOST_HELD_BYTES:
            self._abandon(f"The reply is larger than the {MOST_HELD_BYTES >> 20} MiB that the guard holds.")
        elif reading.garbled:
            self.hopeless = True
        return out

    def keep_alive(self) -> bytes:
        """Bytes to fill a silence with, if the client can take any."""
        if self.finished or self._stream_headers is None or not self._dialect.keep_alive:
            return b""
        if not self.committed:
            self.committed, self.status, self.headers = True, 200, self._stream_headers
        return self._dialect.keep_alive

    def end(self, *, cleanly: bool) -> bytes:
        """Judge the attempt. `cleanly` is false if the connection broke."""
        try:
            if not self.hopeless:
                self._relay.feed(self._reading.last_frames(), last=True)
            out = self._settle(self._reading.reply(cleanly=cleanly and not self.hopeless))
        except WRONG_SHAPE:
            out = self._give_up("The upstream's reply could not be rewritten.", "cutproof_dropped")
        if out:
            self.committed = True
        return out

    def _settle(self, reply: Reply) -> bytes:
        asking, shared, ask = self._asking, self._shared, self._asking.ask
        is_http_error = not 200 <= reply.status < 300
        if is_http_error and not self._fatal:
            shared.limits.learn(ask.model, reply.error)
            if reply.status in (400, 422) and asking.added_usage and b"stream_options" in self._reading.body:
                asking.stop_asking_for_usage()
                return b""
            # An error that the guard had no part in is the client's to handle, with its own retries and fallbacks.
            untouched = self._decision is None and reply.stop not in _CUT_AS_ERROR
            if (untouched or reply.status == 429) and not self.committed:
                return self._finish(bytes(self._reading.body))
        policy = self.policy
        if self._fatal:
            reply, policy = replace(reply, stop=None, terminal=False, error=self._fatal), policy.override(max_retries=0)
        elif reply.text and self._relay.said and policy.on_text_cut == "fail" and not (reply.terminal or reply.calls):
            policy = policy.override(max_retries=0)
        self._decision = decision = decide(
            reply,
            policy,
            limit=asking.limit,
            previous=self._decision,
            tools=ask.tools,
            limits=shared.limits,
            model=ask.model,
        )
        report(decision.event, policy.on_event, self._span)

        if decision.step in (Step.RETRY, Step.CONTINUE):
            return self._prepare_retry(reply, decision)
        if is_http_error and not (self.committed or self._fatal):
            if decision.cause in _PROVIDERS_TO_EXPLAIN or decision.step is Step.END_PARTIAL:
                return self._finish(bytes(self._reading.body))
        elif decision.step is Step.PROCEED:
            return self._deliver(reply, cut=False)
        elif decision.step is Step.END_PARTIAL and not is_http_error and not (reply.error and reply.calls):
            unflagged = reply.stop is not Stop.OUTPUT_LIMIT and policy.on_cut == "off"
            return self._deliver(reply, cut=bool(reply.calls) or unflagged)
        if decision.cause is Cause.WINDOW_FULL:
            return self._give_up(f"{self._dialect.overflow} {decision.explanation}", "context_length_exceeded")
        return self._give_up(f"{decision.explanation}", f"cutproof_{decision.cause}")

    def _prepare_retry(self, reply: Reply, decision: Decision) -> bytes:
        relay, out, notice = self._relay, b"", decision.notice
        if decision.step is Step.CONTINUE and self._reading.streamed:
            out = relay.release_text()
        said = "".join(relay.said[self._recounted :])
        if decision.step is Step.CONTINUE and not self._reading.streamed:
            before, self._unstreamed_text = self._unstreamed_text, join_text(self._unstreamed_text, reply.text)
            said = self._unstreamed_text[len(before) :]
        if said and not notice:
            # Text that the client has cannot be taken back, so even a dropped reply goes on from it.
            notice = notices.dropped_text(calls=bool(reply.calls))
        if said:
            self._first_id, self._new_paragraph = self._first_id or reply.id, bool(reply.calls)
        self._recounted, self.delay = len(relay.said), decision.delay
        self._asking.retry(decision.limit, said, notice)
        if self.policy.buffer:
            self._buffered += out
            return b""
        return out

    def _deliver(self, reply: Reply, *, cut: bool) -> bytes:
        relay, dialect = self._relay, self._dialect
        if self._reading.streamed:
            if self._first_id and reply.id and reply.id != self._first_id:
                self._shared.real_ids.put(self._first_id, reply.id)
            return self._finish(self._buffered + (relay.release_without_calls() if cut else relay.release_all()))
        if self.committed or relay.said:
            return self._give_up("The upstream stopped streaming in the course of a reply.", "cutproof_dropped")
        if not cut and not self._unstreamed_text:
            return self._finish(bytes(self._reading.body))
        body = loads(bytes(self._reading.body))
        if cut:
            dialect.cut_body(body)
        if self._unstreamed_text:
            dialect.join_text(body, lambda rest: join_text(self._unstreamed_text, rest))
        return self._finish(dumps(body))

    def _abandon(self, reason: str) -> None:
        self.hopeless, self._fatal = True, reason

    def _give_up(self, explanation: str, code: str) -> bytes:
        message = f"cutproof guard: {explanation}"
        if self.committed:
            return self._finish(self._relay.error(message, code))
        # Frameworks retry a 5xx whatever its headers say, and each of those retries would be guarded afresh.
        self.status, self.headers, body = error_answer(self._dialect, 400, message, code)
        return self._finish(body)

    def _finish(self, out: bytes) -> bytes:
        self.finished = True
        if not self.committed and not (self._reading.streamed and self.status == 200):
            self.headers = [*self.headers, (b"content-length", b"%d" % len(out))]
        return out
