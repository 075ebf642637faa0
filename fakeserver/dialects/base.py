"""What every dialect provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

from pydantic_core import to_json

from cutproof.fakeserver.dialects.common.memory import Memory
from cutproof.fakeserver.dialects.vendors import Vendor
from cutproof.fakeserver.values import CannotCarry, HistoryProblem, Reply, Request, SentCall, Tool
from cutproof.scenarios.format import DialectName, End, VendorName

Json = dict[str, Any]
Frames = Iterator[bytes | list[bytes]]
"""A stream. Each list holds the frames that carry one part of the reply, a frame for each of its pieces."""
RARE_ENDS: dict[End, str] = {
    "refused": "a refusal",
    "paused": "a paused turn",
    "fallback": "a fallback to another model inside a reply",
    "done_only": "a closing marker with no stop value",
}


class LimitError(NamedTuple):
    """How a provider rejects an output limit. `delivery.in_words` fills in the numbers."""

    wording: str
    param: str | None = None
    code: str | None = None


class Dialect(ABC):
    name: ClassVar[DialectName]
    stream_type: ClassVar[str] = "text/event-stream; charset=utf-8"
    keep_alive: ClassVar[bytes] = b""
    cut_as_error: ClassVar[tuple[int, str] | None] = None
    """The status and message of an API that can deliver a cut as an error."""
    errs_in_unstreamed_200: ClassVar[bool] = False
    """An unstreamed 200 can hold an error in place of a reply."""
    whole_calls_only: ClassVar[bool] = False
    """A call travels in one frame, so it arrives whole or not at all."""
    rare_ends: ClassVar[frozenset[End]] = frozenset()
    """Those of `RARE_ENDS` that this wire has."""
    repeats_stop: ClassVar[bool] = False
    """A stream can give more than one stop value."""
    limit_errors: ClassVar[dict[str, LimitError]]
    """By the kind of rejection. `prompt_too_long` is a `context_full` that no output limit would avoid."""
    id_prefixes: ClassVar[tuple[str, str]] = ("", "call_")
    """What begins the id of a reply, and that of a call."""

    @abstractmethod
    def serves(self, path: str) -> bool: ...

    @abstractmethod
    def read(self, path: str, body: Json, memory: Memory) -> Request: ...

    @abstractmethod
    def check_history(self, request: Request, memory: Memory) -> list[HistoryProblem]: ...

    @abstractmethod
    def envelope(self, status: int, message: str, param: str | None = None, code: str | None = None) -> Json: ...

    def vendor(self, name: VendorName | None) -> Vendor | None:
        """How that vendor's version of this API differs, where others speak it too."""
        return None

    def error_headers(self, status: int) -> list[tuple[str, str]]:
        return []

    @abstractmethod
    def fit(self, request: Request, reply: Reply) -> Reply:
        """The reply as this wire would deliver it. It may change `reply` in place. Raises `CannotCarry`."""

    @abstractmethod
    def whole(self, request: Request, reply: Reply) -> Json: ...

    @abstractmethod
    def stream(self, request: Request, reply: Reply) -> Frames: ...

    @abstractmethod
    def stream_error(self, request: Request, reply: Reply, sent: int) -> list[bytes]:
        """An error inside a 200, after `sent` frames."""

    def closing_marker(self, request: Request) -> bytes:
        """The frame that ends a stream and gives no stop value, where `rare_ends` has `done_only`."""
        raise self.refuse(RARE_ENDS["done_only"])

    def exact_frame(self, name: str | None, payload: Any) -> bytes:
        """One of a scenario's own wire events, as a frame of a stream. Text, such as `[DONE]`, goes as it is."""
        named = f"event: {name}\n".encode() if name else b""
        return named + b"data: %b\n\n" % (payload.encode() if isinstance(payload, str) else to_json(payload))

    def remember(self, request: Request, reply: Reply, memory: Memory) -> None:  # noqa: B027
        """Keep the conversation, where the API offers server-side state."""

    @abstractmethod
    def sample(self, prompt: str, tools: list[Tool], stream: bool, limit: int) -> tuple[str, Json]:
        """The path and body of a first request."""

    def with_ids(self, reply: Reply) -> Reply:
        prefix, call_prefix = self.id_prefixes
        reply.id = prefix + reply.id
        for call in reply.calls:
            call.id = call_prefix + call.id
        return reply

    def refuse(self, shape: str) -> CannotCarry:
        return CannotCarry(f"the {self.name} wire cannot carry {shape}")


def masked(reply: Reply) -> bool:
    """Whether the provider claims a clean finish for a reply that did not have one."""
    return reply.end != "complete" and reply.reported in ("stop", "tool_calls")


def stays_open(reply: Reply, call: SentCall) -> bool:
    """Whether a call's block is left unclosed. A cut call's is, unless the reply goes on or is masked."""
    return call.state == "raw" and reply.end not in ("malformed", "fallback") and not masked(reply)


def as_tool_use(dialect: Dialect, request: Request, reply: Reply) -> Reply:
    """The reply as Messages and Converse send it: calls show in the stop value, and unstreamed ones are objects."""
    if reply.end == "complete" and reply.calls:
        reply.reported = "tool_calls"
    if not request.stream and not reply.dropped:
        reply.calls = tuple(_as_object(dialect, reply, call) for call in reply.calls)
    return reply


def _as_object(dialect: Dialect, reply: Reply, call: SentCall) -> SentCall:
    """A call in an unstreamed body that can hold only objects: a cut leaves the keys that were finished."""
    if call.state == "broken" or (call.state == "raw" and (masked(reply) or reply.end == "malformed")):
        raise dialect.refuse("broken arguments in an unstreamed reply")
    return replace(call, arguments=call.finished, state="closed") if call.state == "raw" else call


def without_half_calls(reply: Reply) -> Reply:
    """The reply without its cut calls, for wires that send a call in one frame. A call in a torn frame stays."""
    if reply.tear:
        calls = tuple(replace(call, arguments=call.finished) if call.state == "raw" else call for call in reply.calls)
    else:
        calls = tuple(call for call in reply.calls if call.state not in ("raw", "broken"))
    return replace(reply, calls=calls)
