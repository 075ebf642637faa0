"""One client request, through as many upstream attempts as it takes. This is the guard's only retry loop."""

from collections.abc import Callable, Generator
from dataclasses import replace
from os import urandom
from typing import Any

from opentelemetry import trace

from cutproof.guard.deciding import notices
from cutproof.guard.deciding.causes import Cause
from cutproof.guard.deciding.decision import Decision, abandoned_event, decide
from cutproof.guard.deciding.steps import ASKS_AGAIN, Step
from cutproof.guard.dialects.base import GAVE_UP, Dialect
from cutproof.guard.dialects.incoming import IncomingReply
from cutproof.guard.dialects.prose import asks_for_structure, has_attachments
from cutproof.guard.dialects.reader import joined
from cutproof.guard.dialects.responses.reader import read_settings
from cutproof.guard.event import GuardEvent
from cutproof.guard.jsontext import WRONG_SHAPE, Json, loads, mapping
from cutproof.guard.policy import Policy
from cutproof.guard.reply import Reply, Stop
from cutproof.guard.text.joining import looks_structured
from cutproof.guard.text.think import strip_reasoning
from cutproof.guard.wire.attempt import Attempt
from cutproof.guard.wire.encodings import MOST_BODY_BYTES
from cutproof.guard.wire.ending import Ending
from cutproof.guard.wire.headers import value_of
from cutproof.guard.wire.outages import is_http_error, is_outage
from cutproof.guard.wire.relay import Relay
from cutproof.guard.wire.request import UpstreamRequest
from cutproof.guard.wire.response import ClientResponse
from cutproof.guard.wire.seam import CLOSE, READ, ClientRequest, Command, Commands, Failed, Head, Wait
from cutproof.guard.wire.shared import Shared

NO_ROOM = "The proxy holds as much as it may. Try again shortly."
_ALREADY_OUT = "No retry could follow the part that has gone out; buffer=True (--buffer) holds that back."
_NOT_REPEATABLE = "The request was not sent again, since it has state on the server, or a field that is not known."
_CUT_AS_ERROR = (Stop.OUTPUT_LIMIT, Stop.MALFORMED)
_FAILED_CALLS = (Cause.MALFORMED, Cause.POSSIBLY_CUT)
_ROOM_STEP_BYTES = 64 * 1024


class GuardedRequest:
    def __init__(self, shared: Shared, dialect: Dialect, request: ClientRequest) -> None:
        self.response = self._response = ClientResponse(dialect)
        self.make_room: Callable[[int], bool] = lambda size: True
        """Asks its owner whether this many more bytes may be held."""
        self._shared = shared
        self._dialect = dialect
        self._request = UpstreamRequest(shared.policy, dialect, request)
        self.repeatable = self._request.facts.repeatable
        self.request_bytes = self._request.size
        self._ending = Ending(dialect, self._request, self._response)
        self._id = urandom(12).hex()
        self._attempt: Attempt | None = None
        self._decision: Decision | None = None
        self._room = _ROOM_STEP_BYTES
        # A stream may be read in another context than the one that opened it.
        self._span = trace.get_current_span()

    def commands(self) -> Commands:
        """What a runner has to do, as `seam` describes. `response.head` is final once the first bytes appear."""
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
                self._report_abandoned(attempt)
                raise
            try:
                out = self._settle(attempt)
            except WRONG_SHAPE:
                out = self._ending.give_up("The reply could not be joined to what had gone out.", "cutproof_dropped")
            if out and attempt.incoming.streamed:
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

    def _begin(self, head: Head) -> Attempt:
        facts = self._request.facts
        policy = self._shared.policy
        content_type = value_of(head.headers, b"content-type")
        says_stream = b"stream" in content_type or b"ndjson" in content_type
        incoming = IncomingReply(
            self._dialect, streamed=facts.stream, status=head.status, choices=facts.choices, says_stream=says_stream
        )
        self._response.adopt(head, incoming)
        # A retry that has to be joined to something, or may have to lose its thinking, is judged as a whole first.
        live = not (policy.buffer or self._ending.shown or self._request.has_notice)
        relay = Relay(self._dialect, incoming, live=live, eager=facts.background, hide_usage=self._request.added_usage)
        return Attempt(head, incoming, relay, policy.stall_seconds)

    def _read(self, attempt: Attempt) -> Generator[Command, Any, None]:
        """Pass on what may go out live, until the body ends or breaks."""
        response = self._response
        while not attempt.hopeless:
            chunk: bytes | Failed | None = yield READ
            if not isinstance(chunk, bytes):
                attempt.broken_by = chunk.error if chunk else None
                return
            out = attempt.feed(chunk)
            if out:
                self._ending.shown = attempt.relay
                yield response.part(out)
            else:
                response.is_holding = True
            if attempt.size > self._room:
                wanted = attempt.size - self._room + _ROOM_STEP_BYTES
                if not self.make_room(wanted):
                    return
                self._room += wanted

    def _settle(self, attempt: Attempt) -> bytes | None:
        """Finish the response or prepare another attempt, and return what goes to the client now.

        None means that the connection's failure does.
        """
        reply = attempt.reply()
        if attempt.is_too_large or attempt.size > self._room:
            return self._give_up_on_size(attempt, reply)
        if attempt.incoming.is_foreign and self._decision is None:
            self._shared.note_unjudged(self._dialect.name, "its reply is not in that API's format")
            return None if attempt.broken_by else self._ending.as_it_came(attempt)
        if is_http_error(reply):
            if reply.status in (400, 422) and self._request.added_usage and b"stream_options" in attempt.body:
                self._request.stop_asking_for_usage()
                return b""
            if self._decision is None and reply.stop not in _CUT_AS_ERROR:
                return self._ending.providers_error(attempt, reply)  # The guard had no part in it.
        elif self._request.facts.background and self._is_not_to_be_judged(attempt, reply):
            return self._ending.as_it_came(attempt)
        policy = self._policy_for(reply)
        decision = self._decide(attempt, reply, policy)
        if decision.step in ASKS_AGAIN and not self._can_ask_again(attempt, reply, decision):
            decision = self._decide(attempt, reply, policy.override(max_retries=0))
            obstacle = _ALREADY_OUT if self.repeatable else _NOT_REPEATABLE
            decision = replace(decision, explanation=f"{decision.explanation} {obstacle}")
        self._report(decision.event)
        if decision.step not in ASKS_AGAIN:
            return self._ending.conclude(attempt, reply, decision, policy)
        self._prepare_retry(attempt, reply, decision)
        return b""

    def _give_up_on_size(self, attempt: Attempt, reply: Reply) -> bytes:
        event = abandoned_event(reply, self._decision, self._request.limit, self._request.facts.model)
        self._report(replace(event, action="failed", cause=Cause.DROPPED.value))
        if attempt.is_too_large:
            explanation = f"The reply is larger than the {MOST_BODY_BYTES >> 20} MiB that the guard holds."
            return self._ending.give_up(explanation, "cutproof_dropped", GAVE_UP)
        return self._ending.give_up(NO_ROOM, "overloaded", 503)

    def _is_not_to_be_judged(self, attempt: Attempt, reply: Reply) -> bool:
        """Whether a response is still being written, or is only looked up after its client has had it."""
        if reply.stop is Stop.PAUSED or (reply.raw_stop == "cancelled" and not reply.calls):
            return True
        return self._request.is_poll and _echo(attempt).get("background") is False

    def _policy_for(self, reply: Reply) -> Policy:
        """The policy, less what cannot be done safely for this request."""
        policy = self._shared.policy
        if self._request.facts.choices > 1 and policy.on_cut == "off":
            # The choices are interleaved, so ending one before its call would take text out of the others.
            policy = policy.override(on_cut="fail", on_text_cut=policy.on_text_cut or "pass")
        if reply.raw_stop == "refusal" and self._decision is None and self._request.has_own_fallback:
            policy = policy.override(on_filter="pass")
        return policy

    def _decide(self, attempt: Attempt, reply: Reply, policy: Policy) -> Decision:
        request = self._request
        facts, limit = request.facts, request.limit
        if request.is_poll and attempt.incoming.succeeded:
            facts = read_settings(_echo(attempt))
            limit = facts.limit
        is_continuation = self._decision is not None and bool(self._decision.text)
        if is_continuation and has_attachments(attempt.contents()):
            reply = replace(reply, media=True)  # Its citations would count from another place.

        def decide_as(structured: bool) -> Decision:
            return decide(
                reply,
                policy,
                limit=limit,
                previous=self._decision,
                tools=facts.tools,
                limits=self._shared.limits,
                model=facts.model,
                structured=structured,
            )

        decision = decide_as(structured=False)
        if decision.cause and not reply.calls:
            is_structured = asks_for_structure(_echo(attempt)) if request.is_poll else request.is_structured
            if is_structured or (decision.step is Step.CONTINUE and not self._can_continue(attempt, reply)):
                return decide_as(structured=True)
        return decision

    def _can_continue(self, attempt: Attempt, reply: Reply) -> bool:
        """Whether the reply is plain prose, which another attempt can go on from."""
        is_plain = not (reply.server_tools or reply.media or reply.choices > 1 or has_attachments(attempt.contents()))
        return is_plain and self._request.can_continue_text

    def _can_ask_again(self, attempt: Attempt, reply: Reply, decision: Decision) -> bool:
        facts = self._request.facts
        if not facts.repeatable or is_outage(reply) or attempt.incoming.reader.resumable:
            return False
        if attempt.broken_by and not facts.stream and self._request.is_a_resend:
            return False  # The SDK is retrying a broken connection itself, and the two would multiply.
        if self._ending.shown is not attempt.relay:
            return True
        # Part of this reply has gone out, so a retry has to be spliced to it.
        said = "".join(attempt.relay.said)
        if not facts.spliceable or reply.media or facts.choices > 1:
            return False
        if said and (self._request.is_structured or looks_structured(said)):
            return False
        if self._led_up_to_a_call(reply, decision):
            return True
        if strip_reasoning(said).strip():
            may_go_on = decision.cause is Cause.DROPPED and self._shared.policy.on_text_cut != "fail"
            return (may_go_on or decision.step is Step.CONTINUE) and self._can_continue(attempt, reply)
        is_unsigned = self._dialect.signs_reasoning and reply.reasoning and not (reply.replayable_reasoning or said)
        return not (is_unsigned or reply.server_tools or reply.refusal)

    def _prepare_retry(self, attempt: Attempt, reply: Reply, decision: Decision) -> None:
        before = self._decision.text if self._decision else ""
        said = joined(attempt.relay.said)
        if decision.step is Step.CONTINUE:
            said = decision.text[len(before) :]
            if not (attempt.incoming.streamed or self._request.binds_to_notice(reply.model)):
                self._ending.first_body = self._ending.first_body or loads(attempt.body)
        elif strip_reasoning(said).strip() and not self._led_up_to_a_call(reply, decision):
            # Text that the client has cannot be taken back, so even a dropped reply goes on from it.
            decision = replace(decision, text=said, notice=f"{notices.DROPPED_TEXT} {notices.go_on_from(said)}")
        elif said:
            self._ending.preamble = said
            decision = replace(decision, notice=decision.notice or (notices.DROPPED_CALLS if reply.calls else None))
        self._decision = decision
        self._request.retry(decision.limit, said, decision.notice)

    def _report(self, event: GuardEvent) -> None:
        self._shared.report(replace(event, request_id=self._id, attempt=self._response.attempts), self._span)

    def _report_abandoned(self, attempt: Attempt) -> None:
        """The client has left in the course of a reply, which the provider still bills."""
        if self._attempt and attempt.incoming.succeeded:
            reply = attempt.incoming.reply(cleanly=False)
            self._report(abandoned_event(reply, self._decision, self._request.limit, self._request.facts.model))

    def _led_up_to_a_call(self, reply: Reply, decision: Decision) -> bool:
        """Whether it was a call that failed, so that what came before it is whole."""
        return bool(reply.calls) or (decision.cause in _FAILED_CALLS and self._request.facts.tools != [])


def _echo(attempt: Attempt) -> Json:
    """The last response object in a reply of Responses, which repeats the settings of its request."""
    echo: Json = {}
    for document in map(mapping, attempt.contents()):
        echo = mapping(document.get("response", echo if attempt.incoming.streamed else document))
    return echo
