"""The fake provider without I/O: an HTTP request in, a wire out, and a journal of both."""

import re
from collections import deque
from itertools import count

from pydantic_core import from_json

from cutproof.fakeserver.dialects import DIALECTS, find_dialect
from cutproof.fakeserver.dialects.base import Dialect
from cutproof.fakeserver.dialects.common.history_check import check_history
from cutproof.fakeserver.dialects.common.memory import Memory
from cutproof.fakeserver.feedback.phrases import DEFAULT_PHRASES, Phrases
from cutproof.fakeserver.journal import Exchange, Journal
from cutproof.fakeserver.scripted.agent import AttachedAgent
from cutproof.fakeserver.scripted.chain import StepFinder
from cutproof.fakeserver.scripted.conversations.conversation import Conversation
from cutproof.fakeserver.scripted.conversations.opening import Opener
from cutproof.fakeserver.scripted.conversations.routing import Conversations
from cutproof.fakeserver.scripted.kinds.base import Binding
from cutproof.fakeserver.scripted.model.needs import check_needs
from cutproof.fakeserver.scripted.model.scripted import FakeModel
from cutproof.fakeserver.scripted.model.side_replies import side_reply
from cutproof.fakeserver.scripted.model.text_calls import model_for
from cutproof.fakeserver.serving.delivery import deliver, error_wire, in_words, json_wire
from cutproof.fakeserver.serving.side_routes import side_answer
from cutproof.fakeserver.values import BYTES_PER_TOKEN, CannotCarry, HttpRequest, Rejection, Reply, Request, Wire
from cutproof.scenarios.format import Scenario


class Provider:
    """Plays one scenario: to an attached agent if there is one, and else to any number of clients."""

    def __init__(
        self, scenario: Scenario, agent: AttachedAgent | None = None, phrases: Phrases = DEFAULT_PHRASES
    ) -> None:
        self.scenario = scenario
        self._agent = agent
        self._phrases = phrases
        self._serial = count(agent.case_number * 10_000 + 1 if agent else 1)
        chain = agent.guess.chain if agent and agent.guess else None
        self._steps = StepFinder(chain, agent.workdir) if agent and chain else None
        self.reset()

    def reset(self) -> None:
        self.skipped: str | None = None
        self.conversations = Conversations(Opener(self.scenario, self._agent, self._new_model), self._phrases)
        # Rules need every entry, and a case is bounded by its time. A server on its own is not.
        self._journal = Journal(bounded=self._agent is None)
        self._memory = Memory()

    @property
    def journal(self) -> deque[Exchange]:
        return self._journal.exchanges

    @property
    def model(self) -> FakeModel | None:
        """The model of the conversation that was last played."""
        latest = self.conversations.latest
        return latest.model if latest else None

    @property
    def obstacle(self) -> str | None:
        """Why the scenario cannot be played, as far as the requests so far show."""
        tree = self.conversations.tree
        return self.skipped or (tree.obstacle if tree else None)

    @property
    def unplayed(self) -> str | None:
        """Once the run is over: why it never came to what the scenario is about."""
        tree = self.conversations.tree
        return self.skipped or (tree.unplayed() if tree else None)

    def handle(self, http: HttpRequest) -> Wire:
        exchange = Exchange("other", http.method, http.path)
        dialect = find_dialect(http.path)
        if "websocket" in http.headers.get("upgrade", "").lower():
            # A 404 makes Codex wait seven seconds before it falls back to HTTP.
            wire = json_wire({"error": {"message": "Use HTTP."}}, 426)
        elif dialect and http.method == "POST":
            try:
                wire = self._complete(dialect, http, exchange)
            except Rejection as rejection:
                rejection = in_words(dialect, rejection, self.scenario.vendor)
                exchange.rejected = rejection.kind
                exchange.error = rejection.message
                wire = error_wire(dialect, rejection, self.scenario.vendor)
        elif (answer := side_answer(http, next(self._serial))) is not None:
            wire = json_wire(answer)
        else:
            wire = json_wire({"error": {"message": "cutproof serves no such route.", "type": "not_found"}}, 404)
        exchange.status = wire.status
        self._journal.record(exchange, len(http.body))
        return wire

    def too_big(self, http: HttpRequest) -> Wire:
        message = "The request body is larger than 64 MiB."
        self._journal.record(Exchange("other", http.method, http.path, 413, rejected="too_big", error=message), 0)
        return error_wire(find_dialect(http.path) or DIALECTS["openai-chat"], Rejection("too_big", message, status=413))

    def _complete(self, dialect: Dialect, http: HttpRequest, exchange: Exchange) -> Wire:
        request = exchange.request = self._read(dialect, http)
        exchange.kind = "side"
        exchange.transport_retry = _is_transport_retry(http.headers)
        reply_id = f"cutproof{next(self._serial):08d}"
        if conversation := self._route(exchange, request):
            exchange.kind = "side" if conversation.part == "summary" else "main"
            exchange.conversation = conversation.id
            return self._play(conversation, dialect, request, reply_id, exchange)
        self._check_history(dialect, request, exchange)
        reply, wire = self._deliver(dialect, request, side_reply(request, reply_id, self._agent))
        exchange.meant_text = reply.calls[0].arguments if reply.calls else reply.text
        return wire

    def _read(self, dialect: Dialect, http: HttpRequest) -> Request:
        try:
            body = from_json(http.body, allow_inf_nan=False)
        except ValueError as error:
            raise Rejection("bad_request", f"The request body is not valid JSON: {error}") from None
        if not isinstance(body, dict):
            raise Rejection("bad_request", "The request body must be a JSON object.")
        request = dialect.read(http.path, body, self._memory)
        request.size = len(http.body)
        request.betas = http.headers.get("anthropic-beta", "")
        return request

    def _route(self, exchange: Exchange, request: Request) -> Conversation | None:
        if self._agent and self.skipped:
            return None
        if self._steps and not self._steps.is_played(request):
            return None
        try:
            return self.conversations.route(exchange)
        except CannotCarry as reason:
            rejection = self._skip(reason)
            if not self._agent:
                raise rejection from None
            return None

    def _new_model(self, scenario: Scenario, request: Request, binding: Binding, key_prefix: str) -> FakeModel:
        check_needs(scenario, request, self._agent)
        model = model_for(scenario, request, binding, self._agent, self._phrases, key_prefix)
        for reply in model.rehearse():
            deliver(DIALECTS[request.dialect], request, reply)
        return model

    def _play(
        self, conversation: Conversation, dialect: Dialect, request: Request, reply_id: str, exchange: Exchange
    ) -> Wire:
        self.conversations.admit(conversation, request)
        model = conversation.model
        heard = model.hear(request)
        exchange.feedback = heard.feedback
        exchange.standing = heard.standing
        exchange.shows_cut_call = heard.additions.shows_cut_call
        model.admit(request)
        self._check_history(dialect, request, exchange)

        attempt = model.answer(request, heard, reply_id)
        exchange.turn = attempt.turn
        exchange.meant_text = attempt.text
        exchange.meant_calls = attempt.calls
        exchange.replay = attempt.replay
        exchange.after_the_end = attempt.after_the_end

        generated = attempt.reply.output_tokens or 0
        reply, wire = self._deliver(dialect, request, attempt.reply, conversation.least_input(attempt.turn))
        reply = exchange.reply = attempt.note_arrival(reply)
        if exchange.faulted and reply.end != "http_error":
            exchange.wasted_tokens = generated
        model.remember(exchange, reply)
        self.conversations.note_reply(conversation, exchange)
        return wire

    def _check_history(self, dialect: Dialect, request: Request, exchange: Exchange) -> None:
        exchange.problems, rejection = check_history(dialect, request, self._memory, self.scenario.vendor)
        if rejection:
            raise rejection

    def _deliver(self, dialect: Dialect, request: Request, meant: Reply, least_input: int = 0) -> tuple[Reply, Wire]:
        if meant.end != "complete":
            least_input = max(least_input, self.scenario.input_tokens or 0)
        meant.input_tokens = max(request.size // BYTES_PER_TOKEN, least_input)
        try:
            reply, wire = deliver(dialect, request, meant)
        except CannotCarry as reason:
            # The loop changed its dialect or stream mode along the way.
            raise self._skip(reason) from None
        if wire.status == 200:
            dialect.remember(request, reply, self._memory)
        return reply, wire

    def _skip(self, reason: CannotCarry) -> Rejection:
        self.skipped = str(reason)
        return Rejection("bad_request", f"cutproof cannot play {self.scenario.id} here: {reason}.")


def _is_transport_retry(headers: dict[str, str]) -> bool:
    if amazon := headers.get("amz-sdk-request"):
        return bool(re.search(r"attempt=(?!1\b)", amazon))
    return headers.get("x-stainless-retry-count", "0") != "0"
