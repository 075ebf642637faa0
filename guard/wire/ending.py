"""How a response ends once no more attempts follow: in a reply, in the provider's error, or in the guard's own."""

from dataclasses import dataclass

from cutproof.guard.deciding.causes import Cause
from cutproof.guard.deciding.decision import Decision
from cutproof.guard.deciding.steps import Step
from cutproof.guard.dialects.base import Dialect
from cutproof.guard.dialects.prose import has_attachments
from cutproof.guard.dialects.provider_errors import error_in
from cutproof.guard.dialects.stops import classify
from cutproof.guard.jsontext import Json, dumps, loads
from cutproof.guard.policy import Policy
from cutproof.guard.reply import Reply, Stop
from cutproof.guard.text.joining import join_text
from cutproof.guard.wire.attempt import Attempt
from cutproof.guard.wire.headers import error_answer
from cutproof.guard.wire.outages import error_of_response, is_http_error, retry_after
from cutproof.guard.wire.relay import Relay
from cutproof.guard.wire.request import Shared, UpstreamRequest
from cutproof.guard.wire.response import ClientResponse
from cutproof.guard.wire.seam import Head

PROVIDERS_TO_EXPLAIN = (Cause.REJECTED, Cause.WINDOW_FULL, Cause.LIMIT_REJECTED)


@dataclass(slots=True)
class Carried:
    """What earlier attempts have left for the next one to go on from."""

    buffered: bytes = b""
    """Frames of text that a buffering policy still holds."""
    unstreamed_text: str = ""
    unstreamed_body: Json | None = None
    """The reply that holds `unstreamed_text`."""
    recounted: int = 0
    """How many pieces of the released text the model has been shown."""
    new_paragraph: bool = False
    first_id: str = ""
    """The id of the reply that the client has seen."""


class Ending:
    def __init__(
        self,
        shared: Shared,
        dialect: Dialect,
        request: UpstreamRequest,
        response: ClientResponse,
        relay: Relay,
        carried: Carried,
    ) -> None:
        self._shared = shared
        self._dialect = dialect
        self._request = request
        self._response = response
        self._relay = relay
        self._carried = carried

    def conclude(self, attempt: Attempt, reply: Reply, decision: Decision, policy: Policy) -> bytes | None:
        """The last bytes for the client. None means that it gets the failure of the connection."""
        partial = decision.step is Step.END_PARTIAL
        if decision.step is Step.PROCEED:
            return self._deliver(attempt, reply, cut=False)
        if is_http_error(reply) and not attempt.fatal:
            if partial or decision.cause in (*PROVIDERS_TO_EXPLAIN, Cause.DROPPED):
                return self.providers_error(attempt, reply)
        elif partial and decision.cause is Cause.FILTERED:
            # A refusal comes under a clean stop value, which would now announce calls that are gone.
            stop_value = reply.raw_stop if classify(reply.raw_stop) is Stop.FILTERED else "content_filter"
            return self._deliver(attempt, reply, cut=True, stop_value=stop_value)
        elif partial and not is_http_error(reply) and not (reply.error and reply.calls):
            unflagged = reply.stop not in (Stop.OUTPUT_LIMIT, Stop.WINDOW_FULL) and policy.on_cut == "off"
            return self._deliver(attempt, reply, cut=bool(reply.calls) or unflagged)
        elif decision.cause is Cause.DROPPED and not attempt.fatal:
            if error := next(filter(None, map(error_in, attempt.contents())), None):
                return self._providers_error_in_reply(attempt, reply, error)
            if attempt.broken_by:
                return None
        if decision.cause is Cause.WINDOW_FULL:
            return self.give_up(f"{self._dialect.window_full_words} {decision.explanation}", "context_length_exceeded")
        return self.give_up(f"{decision.explanation}", f"cutproof_{decision.cause}")

    def _deliver(self, attempt: Attempt, reply: Reply, *, cut: bool, stop_value: str | None = None) -> bytes:
        """With `cut`, the reply loses its calls and ends in `stop_value`, or else in the limit stop."""
        relay, carried = self._relay, self._carried
        if attempt.incoming.streamed:
            if carried.first_id and reply.id and reply.id != carried.first_id:
                self._shared.real_ids.put(carried.first_id, reply.id)
            rest = relay.release_without_calls(stop_value) if cut else relay.release_all()
            return self._response.end_stream(carried.buffered + rest)
        if self._response.committed or relay.said:
            return self.give_up("The upstream stopped streaming in the course of a reply.", "cutproof_dropped")
        if not (cut or carried.unstreamed_body or self._request.binds_to_notice(reply.model)):
            return self._response.whole(attempt.body)
        if carried.unstreamed_body and (reply.server_tools or has_attachments(attempt.contents())):
            # The continuation cannot take text in front of it, so the client gets the reply that met the limit.
            body = carried.unstreamed_body
            cut = True
        else:
            body = self.joined_body(attempt, reply)
        if cut:
            self._dialect.cut_body(body, stop_value)
        return self._response.whole(dumps(body))

    def joined_body(self, attempt: Attempt, reply: Reply) -> Json:
        """An unstreamed reply, as the client could replay it, with what earlier attempts have left."""
        body: Json = loads(attempt.body)
        carried = self._carried
        if self._request.binds_to_notice(reply.model):
            self._dialect.drop_thinking(body)
        if carried.unstreamed_body:
            self._dialect.join_text(body, lambda rest: join_text(carried.unstreamed_text, rest))
            self._dialect.carry_reasoning(carried.unstreamed_body, body)
        return body

    def providers_error(self, attempt: Attempt, reply: Reply) -> bytes:
        """Hand over an error response. Once a stream has begun, an error event stands for it."""
        if not self._response.committed:
            return self._response.whole(attempt.body)
        error = self._dialect.with_status(error_of_response(attempt.head, attempt.body, reply), reply.status)
        if seconds := retry_after(attempt.head):
            error = self._dialect.with_retry_after(error, seconds)
        return self._response.end_stream(self._relay.error(self._dialect.provider_error_events(error)))

    def _providers_error_in_reply(self, attempt: Attempt, reply: Reply, error: Json) -> bytes:
        """Hand over an error that came under status 200, without the calls that came with it."""
        events = self._dialect.provider_error_events(error)
        if attempt.incoming.streamed:
            return self._response.end_stream(self._carried.buffered + self._relay.release_until_error(events))
        if self._response.committed:
            return self._response.end_stream(self._relay.error(events))
        return self._response.whole(dumps(events[0]) if reply.calls else attempt.body)

    def give_up(self, explanation: str, code: str) -> bytes:
        message = f"cutproof guard: {explanation}"
        if self._response.committed:
            return self._response.end_stream(self._relay.error(self._dialect.error_events(message, code)))
        # Frameworks retry a 5xx whatever its headers say.
        answer = error_answer(self._dialect, 400, message, code)
        return self._response.whole(answer.body, Head(answer.status, answer.headers))
