"""A recording read as its model calls, each of which is one step of the run."""

import re
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from typing import Any

from pydantic_core import from_json

from cutproof.fakeserver.dialects import find_dialect
from cutproof.fakeserver.dialects.base import Dialect
from cutproof.fakeserver.dialects.common.memory import Memory, Stored
from cutproof.fakeserver.feedback.counters import without_ids
from cutproof.fakeserver.journal import MeantCall
from cutproof.fakeserver.player import read_request
from cutproof.fakeserver.replay.recording import RecordedExchange, Recording
from cutproof.fakeserver.replay.replies import Part, RecordedReply, read_reply
from cutproof.fakeserver.values import HttpRequest, Rejection, Request

_SIGNATURE = re.compile(rb'"signature":\s*"([^"\\]+)"')
_EARLIER_REPLY = re.compile(rb'"previous_(?:response|message)_id":\s*"([^"\\]+)"')


@dataclass(slots=True)
class Step:
    number: int
    """Its place among the model calls of the recording, from 1."""
    exchange: RecordedExchange
    dialect: Dialect
    request: Request
    reply: RecordedReply
    conversation: int
    """The number of the first step of its tool loop."""
    is_a_passing_failure: bool = False
    """The provider was busy and the client asked again, which a replay need not wait for."""

    @property
    def calls(self) -> list[Part]:
        return [part for part in self.reply.parts if part.kind == "call"]

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.reply.parts if part.kind == "text")

    @property
    def title(self) -> str:
        """What reports call it."""
        what = f"calls {', '.join(dict.fromkeys(call.name for call in self.calls))}" if self.calls else "text"
        where = f" at {self.exchange.place}" if self.exchange.place else ""
        return f"model call {self.number} ({what if self.exchange.status < 300 else 'an error'}){where}"


@dataclass(slots=True)
class Steps:
    recording: Recording
    steps: list[Step] = field(default_factory=list)
    unreadable: dict[int, str] = field(default_factory=dict)
    """By their number, the model calls whose requests cannot be read, with the reason."""
    other_routes: list[RecordedExchange] = field(default_factory=list)
    """What is answered as it was recorded and never cut, the unreadable model calls among it."""
    signatures: set[str] = field(default_factory=set)
    accepted_problems: set[str] = field(default_factory=set)
    """What our history check holds against requests that the real provider accepted, without ids."""


def read_steps(recording: Recording) -> Steps:
    found = Steps(recording)
    memory = Memory()
    memory.recorded_signatures = found.signatures
    conversations: dict[str, int] = {}
    """By the identity of a call, the conversation in which the model made it."""
    number = 0
    for exchange in recording.exchanges:
        dialect = find_dialect(exchange.request.path)
        if not dialect or exchange.request.method != "POST":
            found.other_routes.append(exchange)
            continue
        number += 1
        try:
            request = read_leniently(dialect, exchange.request, memory)
            problems = dialect.check_history(request, memory)
        except Rejection as rejection:
            found.unreadable[number] = f"its request cannot be read: {rejection.message}"
            found.other_routes.append(exchange)
            continue
        earlier = [conversations[call] for call in _calls_being_answered(request) if call in conversations]
        reply = read_reply(dialect, request, exchange)
        step = Step(number, exchange, dialect, request, reply, conversation=earlier[-1] if earlier else number)
        _note_passing_failures(found.steps, step)
        found.steps.append(step)
        if exchange.status < HTTPStatus.MULTIPLE_CHOICES:
            found.accepted_problems.update(without_ids(problem.message) for problem in problems)
            found.signatures.update(signature.decode() for signature in _SIGNATURE.findall(exchange.body))
            conversations |= dict.fromkeys(
                (identity_of(call.name, call.text) for call in step.calls), step.conversation
            )
            dialect.remember(request, reply.whole()[0], memory)
    return found


def read_leniently(dialect: Dialect, http: HttpRequest, memory: Memory) -> Request:
    """A run may go on from a reply that the provider stored before the recording began."""
    for earlier in _EARLIER_REPLY.findall(http.body):
        if not memory.get(earlier.decode()):
            memory.put(earlier.decode(), Stored([], []), 0)
    return read_request(dialect, http, memory)


def identity_of(name: str, arguments: str) -> str:
    """A call as any client would send it back, which may be with another id and other white space."""
    values = arguments_of(arguments)
    return f"{name}({sorted(values.items()) if values or arguments.strip() in ('', '{}') else arguments})"


def arguments_of(text: str) -> dict[str, Any]:
    """The arguments of a call. Empty for one that takes raw text."""
    try:
        values = from_json(text)
    except ValueError:
        return {}
    return values if isinstance(values, dict) else {}


def meant_calls(step: Step, reply: RecordedReply) -> list[MeantCall]:
    """The calls of a step, in `reply`, which is its own or one with other ids and paths."""
    calls = []
    for index, part in enumerate(reply.parts):
        if part.kind == "call":
            key = f"{step.number}.{index}"
            calls.append(MeantCall(key, "named", part.name, arguments_of(part.text), part.text or "{}"))
    return calls


def _calls_being_answered(request: Request) -> list[str]:
    """The calls of the model's last turn."""
    for message in reversed(request.messages):
        if message.role == "assistant":
            return [identity_of(call.name, call.arguments) for call in message.calls]
    return []


def _note_passing_failures(earlier: list[Step], step: Step) -> None:
    for index, other in enumerate(earlier):
        status = other.exchange.status
        was_busy = status == HTTPStatus.TOO_MANY_REQUESTS or status >= HTTPStatus.INTERNAL_SERVER_ERROR
        if was_busy and other.exchange.request.body == step.exchange.request.body:
            earlier[index] = replace(other, is_a_passing_failure=True)
