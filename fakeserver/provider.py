"""The fake provider without I/O: an HTTP request in, a wire out, and a journal of both."""

import re
from collections import deque
from dataclasses import replace
from itertools import count

from pydantic_core import from_json

from cutproof.fakeserver.agent import Stage
from cutproof.fakeserver.dialects import DIALECTS, find_dialect
from cutproof.fakeserver.dialects.base import Dialect
from cutproof.fakeserver.dialects.common.memory import Memory
from cutproof.fakeserver.dialects.vendors import VENDORS
from cutproof.fakeserver.feedback.phrases import DEFAULT_PHRASES, Phrases
from cutproof.fakeserver.journal import Exchange
from cutproof.fakeserver.model.script import check_needs
from cutproof.fakeserver.model.scripted import FakeModel
from cutproof.fakeserver.recent import Recent
from cutproof.fakeserver.serving.delivery import deliver, error_wire, in_words, json_wire
from cutproof.fakeserver.serving.side_routes import side_answer
from cutproof.fakeserver.tools import roles, schemas
from cutproof.fakeserver.tools.binding import Binder
from cutproof.fakeserver.values import (
    BYTES_PER_TOKEN,
    CannotCarry,
    HttpRequest,
    Rejection,
    Reply,
    Request,
    SentCall,
    Tool,
    Wire,
)
from cutproof.scenarios.format import Scenario, compact_json

JOURNAL_ENTRIES = 1000
JOURNAL_BYTES = 128 * 1024 * 1024
SIDE_ANSWER = "OK"


class Provider:
    """Plays one scenario: to an attached agent if there is a `stage`, and else to any number of clients."""

    def __init__(self, scenario: Scenario, stage: Stage | None = None, phrases: Phrases = DEFAULT_PHRASES) -> None:
        self.scenario, self._stage, self._phrases = scenario, stage, phrases
        self._calls = [call for turn in scenario.turns for call in turn.calls]
        self._serial = count(stage.case_number * 10_000 + 1 if stage else 1)
        self._tools: list[Tool] = []
        self._binder = Binder([], stage)
        self.reset()

    def reset(self) -> None:
        self.journal: deque[Exchange] = deque()
        self.skipped: str | None = None
        self.model: FakeModel | None = None
        """The conversation that was last played."""
        self._numbers = count()
        self._ids = count()
        self._sizes: deque[int] = deque()
        self._journal_bytes = 0
        self._memory = Memory()
        self._conversations: Recent[FakeModel] = Recent()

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
                exchange.rejected, exchange.error = rejection.kind, rejection.message
                wire = error_wire(dialect, rejection, self.scenario.vendor)
        elif (answer := side_answer(http, next(self._serial))) is not None:
            wire = json_wire(answer)
        else:
            wire = json_wire({"error": {"message": "cutproof serves no such route.", "type": "not_found"}}, 404)
        exchange.status = wire.status
        self._record(exchange, len(http.body))
        return wire

    def too_big(self, http: HttpRequest) -> Wire:
        message = "The request body is larger than 64 MiB."
        self._record(Exchange("other", http.method, http.path, 413, rejected="too_big", error=message), 0)
        return error_wire(find_dialect(http.path) or DIALECTS["openai-chat"], Rejection("too_big", message, status=413))

    def _record(self, exchange: Exchange, size: int) -> None:
        exchange.number = next(self._numbers)
        self.journal.append(exchange)
        self._sizes.append(size)
        self._journal_bytes += size
        # Rules need every entry, and a case is bounded by its time. A server on its own is not.
        while not self._stage and (len(self.journal) > JOURNAL_ENTRIES or self._journal_bytes > JOURNAL_BYTES):
            self.journal.popleft()
            self._journal_bytes -= self._sizes.popleft()

    def _complete(self, dialect: Dialect, http: HttpRequest, exchange: Exchange) -> Wire:
        try:
            body = from_json(http.body, allow_inf_nan=False)
        except ValueError as error:
            raise Rejection("bad_request", f"The request body is not valid JSON: {error}") from None
        if not isinstance(body, dict):
            raise Rejection("bad_request", "The request body must be a JSON object.")
        request = exchange.request = dialect.read(http.path, body, self._memory)
        request.size = len(http.body)
        exchange.kind, exchange.transport_retry = "side", _is_transport_retry(http.headers)
        reply_id = f"cutproof{next(self._serial):08d}"
        try:
            model = self._conversation(dialect, request)
        except CannotCarry as reason:
            self.skipped, model = str(reason), None
            if not self._stage:
                raise Rejection("bad_request", f"cutproof cannot play {self.scenario.id} here: {reason}.") from None
        if model:
            exchange.kind, self.model = "main", model
            if model.conversation is None:
                model.conversation = next(self._ids)
            exchange.conversation = model.conversation
            self._conversations.put(_root(model.first), model, request.size)
            model.hear(exchange, request)
        self._check_history(dialect, request, exchange)
        meant = model.answer(exchange, request, reply_id) if model else _bland(request, reply_id)
        nearly_full = self.scenario.input_tokens if meant.end != "complete" else None
        meant.input_tokens = max(request.size // BYTES_PER_TOKEN, nearly_full or 0)
        try:
            reply, wire = deliver(dialect, request, meant)
        except CannotCarry as reason:
            # The loop changed its dialect or stream mode along the way.
            self.skipped = str(reason)
            raise Rejection("bad_request", f"cutproof cannot play {self.scenario.id} here: {reason}.") from None
        if model:
            model.sent(exchange, reply)
            exchange.wasted_tokens = meant.output_tokens or 0 if exchange.faulted and reply.end != "http_error" else 0
        if wire.status == 200:
            dialect.remember(request, reply, self._memory)
        return wire

    def _check_history(self, dialect: Dialect, request: Request, exchange: Exchange) -> None:
        exchange.problems = dialect.check_history(request, self._memory)
        strict = VENDORS[self.scenario.vendor].bad_arguments
        for index, problem in enumerate(exchange.problems):
            if strict and "not valid JSON" in problem.message:
                problem = replace(problem, message=strict[1], status=strict[0], rejected=True, vendor_only=True)
                exchange.problems[index] = problem
            if problem.rejected:
                raise Rejection(
                    "history", problem.message, status=problem.status, param=problem.param, code=problem.code
                )

    def _conversation(self, dialect: Dialect, request: Request) -> FakeModel | None:
        """The model that plays this request, or None for a side request."""
        if self._stage and self.skipped:
            return None
        root = _root(request)
        model = self.model if self._stage else self._known(root)
        if model and not self._stage and _starts_again(model, request):
            model = None
        if model and _continues_text(model, request):
            return model
        # A limit of 1 is a ping, unless a loop has clamped its limit to what is left of the window.
        if request.tool_choice == "none" or (request.limit in (0, 1) and _is_opening(request)):
            return None
        # An agent sends the same tools with every request, and finding their roles costs more than the reply.
        if request.tools != self._tools:
            self._tools, self._binder = request.tools, Binder(request.tools, self._stage)
        binder = self._binder
        playable = any(map(binder.offers, self._calls)) or (binder.writer if self._stage else not self._calls)
        if not playable:
            return None
        if model:
            elsewhere = model.finished and self._stage and _root(model.first)[:200] not in root
            return None if elsewhere else model
        check_needs(self.scenario, request, attached=bool(self._stage))
        model = FakeModel(self.scenario, request, binder, self._stage, self._phrases)
        for reply in model.rehearse():
            deliver(dialect, request, reply)
        return model

    def _known(self, root: str) -> FakeModel | None:
        if model := self._conversations.get(root):
            return model
        # A loop may add its notice to the first message.
        for _ in range(20):
            root, found, _ = root.rpartition("\n")
            if not found:
                break
            if (model := self._conversations.get(root)) and model.last and model.last.faulted:
                return model
        return None


def _root(request: Request) -> str:
    return next((message.text for message in request.messages if message.role == "user"), "")


def _is_opening(request: Request) -> bool:
    return not any(message.role in ("assistant", "tool") for message in request.messages)


def _starts_again(model: FakeModel, request: Request) -> bool:
    return _is_opening(request) and (model.finished or not (model.last and model.last.faulted))


def _continues_text(model: FakeModel, request: Request) -> bool:
    """Some loops take the tools away when they ask for the rest of an answer."""
    last = model.last
    if not (last and last.faulted and last.request and not last.meant_calls):
        return False
    return request.messages[0].text.startswith(last.request.messages[0].text) and _root(model.first) in _root(request)


def _is_transport_retry(headers: dict[str, str]) -> bool:
    if amazon := headers.get("amz-sdk-request"):
        return bool(re.search(r"attempt=(?!1\b)", amazon))
    return headers.get("x-stainless-retry-count", "0") != "0"


def _bland(request: Request, reply_id: str) -> Reply:
    forced = roles.by_name(request.tools, request.tool_choice)
    if request.tool_choice == "required":
        forced = roles.find_finish(request.tools) or (request.tools[0] if len(request.tools) == 1 else None)
    # A forced tool is how many clients ask for structured output. One that could write a file is never called.
    if forced and not forced.freeform and not roles.find_writer([forced]):
        arguments = compact_json(schemas.example(forced.schema, forced.schema) if forced.schema else {})
        return Reply(
            reply_id, calls=(SentCall(reply_id, forced.name, arguments),), reported="tool_calls", output_tokens=1
        )
    schema = request.answer_schema
    text = SIDE_ANSWER if schema is None else compact_json(schemas.example(schema, schema) if schema else {})
    return Reply(reply_id, text=text, output_tokens=1)
