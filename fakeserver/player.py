"""What a station needs of a player, whether it invents its replies or has them from a recording."""

import re
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import Literal, Protocol

from pydantic_core import from_json

from cutproof.fakeserver.dialects import DIALECTS, find_dialect
from cutproof.fakeserver.dialects.base import Dialect
from cutproof.fakeserver.dialects.common.memory import Memory
from cutproof.fakeserver.feedback.phrases import Phrases
from cutproof.fakeserver.journal import Exchange, Journal, MeantCall
from cutproof.fakeserver.serving.delivery import error_wire, in_words, json_wire
from cutproof.fakeserver.serving.side_routes import side_answer
from cutproof.fakeserver.values import HttpRequest, Rejection, Request, Wire
from cutproof.scenarios.format import Scenario

RECORDED = "recorded"
"""The kind of every agent whose run is replayed."""
MOST_REQUESTS = 50
"""A conversation that goes on for longer gets an error."""
IGNORED_ERRORS = 5
"""An agent that goes on after so many of those errors is stopped."""


@dataclass(slots=True)
class Scene:
    """What a player is told of the run that it answers."""

    workdir: str
    took_effect: Callable[[MeantCall], bool | None]
    """None where the call's effects cannot be observed."""
    watched: set[str]
    stubbed: set[str]
    """Both sets grow as the application announces its tools."""
    case_number: int
    phrases: Phrases


@dataclass(slots=True)
class ConversationRecord:
    """One conversation of a run, as the rules are told of it."""

    id: int
    part: Literal["main", "sub-agent", "summary"]
    scenario: Scenario
    """Its own turns alone, with the agent's tool in the place of `delegate`."""
    parent: int | None = None
    """The conversation that delegated to it, or that it sums up."""
    opened_by: tuple[int, str] | None = None
    """The number of the exchange and the key of the call that started a sub-agent."""
    took_over: bool = False
    """It was started by a handoff."""
    intended: list[MeantCall] = field(default_factory=list)
    kind: str | None = None
    """The kind of agent that it was bound to."""
    opening_keys: list[str] = field(default_factory=list)
    """Of its calls that start a sub-agent."""
    follow_up_at: int | None = None
    """The number of the exchange that began the second run."""


@dataclass(slots=True)
class Account:
    """What a player knows of a run that is over, beside its journal."""

    intended: list[MeantCall] = field(default_factory=list)
    """The calls that would finish the job, in order."""
    kind: str | None = None
    skipped: str | None = None
    """Why the run never came to what its case is about."""
    conversations: list[ConversationRecord] = field(default_factory=list)
    supervised: bool = False
    """The main conversation only passed the scenario on to a sub-agent."""


class Player(ABC):
    """The fake provider without I/O: an HTTP request in, a wire out, and a journal of both."""

    def __init__(self, scenario: Scenario, case_number: int, bounded: bool) -> None:
        """A `bounded` player forgets the oldest entries of its journal."""
        self.scenario = scenario
        self.skipped: str | None = None
        """Why the scenario cannot be played to this client, once a request has shown that."""
        self.asking: int | None = None
        """The conversation of the latest request."""
        self._serial = count(case_number * 10_000 + 1)
        self._journal = Journal(bounded)
        self._memory = Memory()

    @property
    def journal(self) -> deque[Exchange]:
        return self._journal.exchanges

    @property
    @abstractmethod
    def runaway(self) -> bool:
        """The client goes on asking although it gets nothing but errors."""

    @abstractmethod
    def account(self) -> Account: ...

    @abstractmethod
    def end_conversation(self) -> None:
        """Give the next request of the latest conversation the error that ends a loop."""

    def begin_second_run(self) -> None:  # noqa: B027
        """The user is about to write again."""

    def handle(self, http: HttpRequest) -> Wire:
        exchange = Exchange("other", http.method, http.path)
        dialect = find_dialect(http.path)
        if "websocket" in http.headers.get("upgrade", "").lower():
            # A 404 makes Codex wait seven seconds before it falls back to HTTP.
            wire = json_wire({"error": {"message": "Use HTTP."}}, 426)
        elif dialect and http.method == "POST":
            exchange.transport_retry = _is_transport_retry(http.headers)
            try:
                wire = self._answer_model_request(dialect, http, exchange)
            except Rejection as rejection:
                rejection = in_words(dialect, rejection, self.scenario.vendor)
                exchange.rejected = rejection.kind
                exchange.error = rejection.message
                wire = error_wire(dialect, rejection, self.scenario.vendor)
        else:
            wire = self._answer_other_route(http)
        exchange.status = wire.status
        self._journal.record(exchange, len(http.body))
        return wire

    def too_big(self, http: HttpRequest) -> Wire:
        message = "The request body is larger than 64 MiB."
        self._journal.record(Exchange("other", http.method, http.path, 413, rejected="too_big", error=message), 0)
        return error_wire(find_dialect(http.path) or DIALECTS["openai-chat"], Rejection("too_big", message, status=413))

    @abstractmethod
    def _answer_model_request(self, dialect: Dialect, http: HttpRequest, exchange: Exchange) -> Wire:
        """Answer the request and fill in its exchange. Raises `Rejection`."""

    def _answer_other_route(self, http: HttpRequest) -> Wire:
        answer = side_answer(http, next(self._serial))
        if answer is None:
            return json_wire({"error": {"message": "cutproof serves no such route.", "type": "not_found"}}, 404)
        return json_wire(answer)


class Cue(Protocol):
    """One run that is to be played."""

    @property
    def scenario(self) -> Scenario: ...

    @property
    def prompt(self) -> str:
        """What the user asks for. It may hold `{workdir}`."""

    def new_player(self, scene: Scene) -> Player: ...


def read_request(dialect: Dialect, http: HttpRequest, memory: Memory) -> Request:
    """The request in neutral form. Raises `Rejection`."""
    try:
        body = from_json(http.body, allow_inf_nan=False)
    except ValueError as error:
        raise Rejection("bad_request", f"The request body is not valid JSON: {error}") from None
    if not isinstance(body, dict):
        raise Rejection("bad_request", "The request body must be a JSON object.")
    request = dialect.read(http.path, body, memory)
    request.size = len(http.body)
    request.betas = http.headers.get("anthropic-beta", "")
    return request


def _is_transport_retry(headers: dict[str, str]) -> bool:
    if amazon := headers.get("amz-sdk-request"):
        return bool(re.search(r"attempt=(?!1\b)", amazon))
    return headers.get("x-stainless-retry-count", "0") != "0"
