"""The player of scenarios."""

from cutproof.fakeserver.dialects import DIALECTS
from cutproof.fakeserver.dialects.base import Dialect
from cutproof.fakeserver.dialects.history_check import check_history
from cutproof.fakeserver.feedback.phrases import DEFAULT_PHRASES, Phrases
from cutproof.fakeserver.journal import Exchange
from cutproof.fakeserver.player import IGNORED_ERRORS, MOST_REQUESTS, Account, Player, read_request
from cutproof.fakeserver.scripted.agent import AttachedAgent
from cutproof.fakeserver.scripted.conversations.conversation import Conversation
from cutproof.fakeserver.scripted.conversations.opening import Opener
from cutproof.fakeserver.scripted.conversations.routing import Conversations
from cutproof.fakeserver.scripted.kinds.base import Binding
from cutproof.fakeserver.scripted.model.needs import check_needs
from cutproof.fakeserver.scripted.model.scripted import FakeModel
from cutproof.fakeserver.scripted.model.side_replies import SideReplies
from cutproof.fakeserver.scripted.model.text_calls import model_for
from cutproof.fakeserver.serving.delivery import deliver
from cutproof.fakeserver.values import BYTES_PER_TOKEN, CannotCarry, HttpRequest, Rejection, Reply, Request, Wire
from cutproof.scenarios.format import Scenario


class Provider(Player):
    """Plays one scenario: to an attached agent if there is one, and else to any number of clients."""

    def __init__(
        self, scenario: Scenario, agent: AttachedAgent | None = None, phrases: Phrases = DEFAULT_PHRASES
    ) -> None:
        # Rules need every entry of the journal, and a case is bounded by its time. A server on its own is not.
        super().__init__(scenario, agent.case_number if agent else 0, bounded=agent is None)
        self._agent = agent
        self._phrases = phrases
        self.conversations = Conversations(Opener(scenario, agent, self._new_model), phrases)
        self._side_replies = SideReplies(agent)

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
    def runaway(self) -> bool:
        if self.model:
            return self.model.requests > self.model.most_requests + IGNORED_ERRORS
        # Until its syntax is known, a loop that ends only on a call gets side replies for ever.
        request = self.journal[-1].request if len(self.journal) > MOST_REQUESTS else None
        return request is not None and len(request.messages) > MOST_REQUESTS

    def account(self) -> Account:
        account = Account(skipped=self.skipped, conversations=self.conversations.records())
        tree = self.conversations.tree
        if tree:
            account.intended = tree.worker.model.intended
            account.kind = tree.worker.model.binding.name
            account.skipped = self.skipped or tree.unplayed()
            account.supervised = tree.main.supervises
        return account

    def end_conversation(self) -> None:
        if self.model:
            self.model.most_requests = self.model.requests

    def begin_second_run(self) -> None:
        if self.conversations.tree:
            self.conversations.tree.second_run = True

    def _answer_model_request(self, dialect: Dialect, http: HttpRequest, exchange: Exchange) -> Wire:
        request = exchange.request = read_request(dialect, http, self._memory)
        exchange.kind = "side"
        reply_id = f"cutproof{next(self._serial):08d}"
        if conversation := self._route(exchange, request):
            exchange.kind = "side" if conversation.part == "summary" else "main"
            exchange.conversation = self.asking = conversation.id
            return self._play(conversation, dialect, request, reply_id, exchange)
        self._check_history(dialect, request, exchange)
        reply, wire = self._deliver(dialect, request, self._side_replies.reply(request, reply_id))
        exchange.meant_text = reply.calls[0].arguments if reply.calls else reply.text
        return wire

    def _route(self, exchange: Exchange, request: Request) -> Conversation | None:
        if self._agent and self.skipped:
            return None
        if self._side_replies.is_another_step(request):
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
