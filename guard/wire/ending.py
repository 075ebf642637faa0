"""How a response ends once no more attempts follow: in a reply, in the provider's error, or in the guard's own."""

from cutproof.guard.deciding.causes import Cause
from cutproof.guard.deciding.decision import Decision
from cutproof.guard.deciding.steps import Step
from cutproof.guard.dialects.base import GAVE_UP, Dialect
from cutproof.guard.dialects.prose import has_attachments
from cutproof.guard.dialects.provider_errors import OWN_ERROR, error_in
from cutproof.guard.dialects.reader import joined
from cutproof.guard.dialects.splice import Splice
from cutproof.guard.dialects.stops import classify
from cutproof.guard.jsontext import WRONG_SHAPE, Json, dumps, loads
from cutproof.guard.policy import Policy
from cutproof.guard.reply import Reply, Stop
from cutproof.guard.text.joining import after_preamble
from cutproof.guard.wire.attempt import Attempt
from cutproof.guard.wire.headers import error_answer
from cutproof.guard.wire.outages import error_of_response, is_http_error, retry_after
from cutproof.guard.wire.relay import Relay
from cutproof.guard.wire.request import UpstreamRequest
from cutproof.guard.wire.response import ClientResponse

_PROVIDERS_TO_EXPLAIN = (Cause.REJECTED, Cause.WINDOW_FULL, Cause.LIMIT_REJECTED, Cause.DROPPED)


class Ending:
    def __init__(self, dialect: Dialect, request: UpstreamRequest, response: ClientResponse) -> None:
        self.shown: Relay | None = None
        """The attempt of which the client has been sent a part. Only one streams live, and later ones are held."""
        self.preamble = ""
        """The text of that attempt, if it was whole and a call failed after it."""
        self.first_body: Json | None = None
        """The first unstreamed reply whose text was kept."""
        self._dialect = dialect
        self._request = request
        self._response = response

    def conclude(self, attempt: Attempt, reply: Reply, decision: Decision, policy: Policy) -> bytes | None:
        """The last bytes for the client. None means that it gets the failure of the connection."""
        is_partial = decision.step is Step.END_PARTIAL
        if decision.step is Step.PROCEED:
            return self._deliver(attempt, reply, decision.text)
        if is_http_error(reply):
            if is_partial or decision.cause in _PROVIDERS_TO_EXPLAIN:
                return self.providers_error(attempt, reply)
        elif is_partial and decision.cause is Cause.FILTERED:
            # A refusal comes under a clean stop value, which would now announce calls that are gone.
            stop_value = reply.raw_stop if classify(reply.raw_stop) is Stop.FILTERED else "content_filter"
            return self._deliver(attempt, reply, decision.text, cut=True, stop_value=stop_value)
        elif is_partial and not (reply.error and reply.calls):
            unflagged = reply.stop not in (Stop.OUTPUT_LIMIT, Stop.WINDOW_FULL) and policy.on_cut == "off"
            return self._deliver(attempt, reply, decision.text, cut=bool(reply.calls) or unflagged)
        elif decision.cause is Cause.DROPPED:
            error = next(filter(None, map(error_in, attempt.contents())), None)
            # The provider's error came under status 200. No SDK raises one that stands in a body beside text.
            if error and not (reply.text or attempt.incoming.reader.calls) and self.shown in (None, attempt.relay):
                return self.as_it_came(attempt)
            if error and (attempt.incoming.streamed or self._is_streaming):
                return self._end_in(self._dialect.provider_error_events(error))
            if attempt.broken_by:
                return None
        if decision.cause is Cause.WINDOW_FULL:
            explanation = f"{self._dialect.window_full_words} {decision.explanation}"
            return self.give_up(explanation, "context_length_exceeded", 400)
        return self.give_up(f"{decision.explanation}", f"cutproof_{decision.cause}")

    def as_it_came(self, attempt: Attempt) -> bytes:
        if attempt.incoming.streamed:
            return self._response.end_stream(attempt.relay.rest())
        return self._response.whole(attempt.body)

    def _deliver(
        self, attempt: Attempt, reply: Reply, text: str, *, cut: bool = False, stop_value: str | None = None
    ) -> bytes:
        """`text` is the whole answer. With `cut`, the reply loses its calls and ends at the limit or `stop_value`."""
        # Whether this attempt has to be spliced to what the client has of an earlier one.
        is_retry = self.shown not in (None, attempt.relay)
        is_bound = self._request.binds_to_notice(reply.model)
        has_void_calls = any(call.void for call in attempt.incoming.reader.calls)
        if self.shown and is_retry:
            text = _less(after_preamble(self.preamble, text), joined(self.shown.said))
        if not (cut or is_retry or is_bound or has_void_calls or text != reply.text):
            return self.as_it_came(attempt)
        if not attempt.incoming.streamed:
            if is_retry:
                raise ValueError("the upstream stopped streaming")
            body = loads(attempt.body)
            self._dialect.drop_void_calls(body)
            if is_bound:
                self._dialect.drop_thinking(body)
            if self.first_body:
                self._dialect.carry_reasoning(self.first_body, body)
            self._set_text([body], reply, text)
            if cut:
                self._dialect.cut_body(body, stop_value)
            return self._response.whole(dumps(body))
        events = attempt.relay.events_without_calls(stop_value) if cut else attempt.relay.waiting_events()
        if is_retry and self.preamble and has_attachments(events):
            raise ValueError("its citations would count from another place")
        self._set_text(events, reply, text)
        shown = self.shown or attempt.relay
        splice = shown.splice()
        if is_bound:
            events = splice.without_thinking(events)
        events = splice.rewrite(events, is_retry=self.shown is not attempt.relay)
        return self._response.end_stream(b"".join(map(shown.incoming.framing.encode, events)))

    def _set_text(self, documents: list[Json], reply: Reply, text: str) -> None:
        """Make the pieces of text in a reply add up to `text`, which ends as they do but begins otherwise."""
        if text == reply.text:
            return
        slots = [slot for document in documents for slot in self._dialect.text_slots(document)]
        if not (slots or text):
            return
        (first, first_key), *later = slots or [self._dialect.new_text_slot(documents[0])]
        for holder, key in reversed(later):
            if not text.endswith(holder[key]):
                holder[key] = ""
            text = text.removesuffix(holder[key])
        first[first_key] = text

    def providers_error(self, attempt: Attempt, reply: Reply) -> bytes:
        """Hand over an error response. Once a stream has begun, an error event stands for it."""
        if not self._is_streaming:
            return self._response.whole(attempt.body)
        error = self._dialect.with_status(error_of_response(attempt.head, attempt.body, reply), reply.status)
        seconds = retry_after(attempt.head)
        if seconds:
            error = self._dialect.with_retry_after(error, seconds)
        return self._end_in(self._dialect.provider_error_events(error))

    def give_up(self, explanation: str, code: str, status: int = GAVE_UP) -> bytes:
        if status == GAVE_UP and self._request.is_from_codex:
            # Codex asks five more times after any status but this one, and after any other code in a stream.
            status, code = 400, "invalid_prompt"
        if self._is_streaming:
            return self._end_in(self._dialect.error_events(f"{OWN_ERROR} {explanation}", code))
        return self._response.whole(*error_answer(self._dialect, status, explanation, code))

    @property
    def _is_streaming(self) -> bool:
        incoming = self._response.incoming
        return self._response.committed and bool(self.shown or (incoming and incoming.streamed))

    def _end_in(self, error_events: list[Json]) -> bytes:
        """End the stream in an error. An array stays unclosed, which is the only error that Google's clients raise."""
        assert self._response.incoming
        framing = (self.shown.incoming if self.shown else self._response.incoming).framing
        try:
            splice = self.shown.splice() if self.shown else self._dialect.splice()
        except WRONG_SHAPE:
            splice = Splice()  # A stream too odd to splice must still be able to end in an error.
        return self._response.end_stream(b"".join(framing.encode(splice.close_error(each)) for each in error_events))


def _less(text: str, said: str) -> str:
    if not text.startswith(said):
        raise ValueError("the answer does not begin with what the client has")
    return text[len(said) :]
