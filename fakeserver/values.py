"""The neutral values that pass between the fake model, the dialects and the server."""

from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from pydantic_core import from_json

from cutproof.scenarios.format import DialectName, End, ExactWire, FirstReported, Quirk, Reported, VendorName

BYTES_PER_TOKEN = 4
MOST_BODY_BYTES = 64 * 1024 * 1024
STALL_SECONDS = 2.0
PING_SECONDS = 0.2
REFUSAL = "I'm sorry, but I can't help with that."

Role = Literal["system", "user", "assistant", "tool"]
Part = Literal["reasoning", "signature", "text", "call", "text_after"]


@dataclass(slots=True)
class HttpRequest:
    method: str
    path: str
    """Percent-decoded, without the query."""
    query: str
    headers: dict[str, str]
    """With lower-case names."""
    body: bytes


@dataclass(slots=True)
class Tool:
    name: str
    schema: dict[str, Any]
    """JSON Schema of the parameters, with lower-case type names in every dialect."""
    description: str = ""
    freeform: bool = False
    """It takes raw text instead of JSON."""
    namespace: str | None = None


@dataclass(slots=True)
class PastCall:
    id: str
    name: str
    arguments: str
    """As replayed; compact JSON where the dialect replays an object."""
    freeform: bool = False


@dataclass(slots=True)
class Message:
    """One entry of the history. Each tool result is its own `tool` message, however the dialect nests it."""

    role: Role
    text: str = ""
    calls: tuple[PastCall, ...] = ()
    reasoning: str = ""
    call_id: str = ""
    """The call that a `tool` message answers; empty where the dialect pairs them by order."""
    stored: bool = False
    """The server supplied it from its own state, so the client is not to blame for its form."""
    was_cut: bool = False
    """A stored reply that did not finish. No source says that its calls need results."""
    position: int = field(default=0, compare=False)
    """The index of the message on the wire that holds it, which history errors quote."""


@dataclass(slots=True)
class Request:
    dialect: DialectName
    model: str
    stream: bool
    messages: list[Message]
    """The whole conversation, system prompt first, with server-side state resolved."""
    tools: list[Tool]
    limit: int | None = None
    temperature: float | None = None
    effort: str | None = None
    """The reasoning effort, or a thinking budget as digits."""
    usage_visible: bool = True
    """False for a Chat stream that did not ask for usage."""
    tool_choice: str = "auto"
    """`auto`, `none`, `required`, or the name of the tool that is forced."""
    answer_schema: dict[str, Any] | None = None
    """The schema that the answer must fit; empty for any JSON."""
    body: dict[str, Any] = field(default_factory=dict, repr=False)
    stop: list[str] = field(default_factory=list)
    """The stop sequences."""
    size: int = field(default=0, compare=False)
    """The body's length in bytes."""
    betas: str = field(default="", compare=False)
    """The `anthropic-beta` header."""

    @property
    def instructions(self) -> list[str]:
        """The texts that are put to the model, as against its own words and tools' results."""
        return [message.text for message in self.messages if message.role in ("system", "user")]


@dataclass(slots=True)
class SentCall:
    id: str
    """Unique, with no prefix; the dialect's `fit` gives it the provider's form."""
    name: str
    arguments: str
    """The text that arrives."""
    state: Literal["whole", "broken", "raw", "closed", "empty"] = "whole"
    """`broken` is complete but no JSON; `raw` is a prefix; `closed` and `empty` are cut calls whose text parses."""
    finished: str = "{}"
    """For a `raw` call: valid JSON of the keys that were whole, for wires that carry only objects."""
    unsplit: tuple[int, int] = (0, 0)
    """A span of the arguments that no chunk boundary falls in, so that no client ever sees half a path."""
    freeform: bool = False
    namespace: str | None = None

    def as_object(self) -> Any:
        """Its arguments on a wire that carries only objects."""
        return from_json(self.finished if self.state == "raw" else self.arguments)


@dataclass(slots=True)
class Reply:
    """A reply as far as it got. Its parts are sent in the order of these fields."""

    id: str
    """Unique, with no prefix; the dialect's `fit` gives it the provider's form."""
    reasoning: str = ""
    text: str = ""
    calls: tuple[SentCall, ...] = ()
    text_after: str = ""
    cut_in: Part | None = None
    """The part that is unfinished. With `call` and no cut call in `calls`, the provider dropped that call."""
    end: End | Literal["complete"] = "complete"
    """The truth."""
    reported: Reported | None = "stop"
    """The provider's claim; None when no terminal event is sent. `http_error` is a cut delivered as an error."""
    first_reported: FirstReported | None = None
    """An earlier claim in the stream, which `reported` contradicts."""
    native: bool = False
    """A native field shows the truth although `reported` masks it."""
    input_tokens: int = 0
    output_tokens: int | None = 0
    """Reasoning included; None when no usage is sent."""
    reasoning_tokens: int = 0
    status: int = 200
    """The status for `end == "http_error"`."""
    pings: bool = False
    tear: Literal["frame", "character"] | None = None
    """Only a prefix of the last frame is sent."""
    stop_at_event: int | None = None
    stop_at_byte: int | None = None
    chunk_chars: int | None = None
    quirks: frozenset[Quirk] = frozenset()
    vendor: VendorName | None = None
    stop_sequence: str | None = None
    """The one of the request's that ended the text."""
    unsplit: tuple[tuple[int, int], ...] = ()
    """As in `SentCall`, for the calls that are written in `text`."""
    written: str = ""
    """Where calls travel in the text: all of that text, with what earlier replies said of it if this one goes on."""
    wire: ExactWire | None = None
    """The scenario's own events, which take the place of the dialect's."""

    @property
    def dropped(self) -> bool:
        return self.reported is None


@dataclass(slots=True)
class Wire:
    """An HTTP response, and how its connection ends."""

    status: int
    headers: list[tuple[str, str]]
    """Without content-length: the server adds it unless `streamed`."""
    frames: list[bytes]
    streamed: bool = False
    ending: Literal["complete", "close", "reset", "stall"] = "complete"
    """`complete` ends the body properly, whatever it holds; the others break the connection after the frames."""
    promised_length: int | None = None
    """The content-length of an unstreamed body that stops short."""
    ping: bytes = b""
    """Sent now and then during a stall."""
    pause: float = 0.0
    """Seconds between frames. With a pause, each frame is its own write."""


class Responder(Protocol):
    """What a socket or a respx mount serves."""

    def handle(self, http: HttpRequest) -> Wire: ...

    def too_big(self, http: HttpRequest) -> Wire: ...


@dataclass(slots=True)
class HistoryProblem:
    message: str
    """In the provider's own words where they are known."""
    rejected: bool
    """This API rejects it. Otherwise only stricter vendors do, or the rejection is unverified."""
    status: int = 400
    param: str | None = None
    code: str | None = None
    bad_arguments: bool = False
    """A replayed call's arguments do not parse, which some vendors reject."""
    vendor_only: bool = False
    """Rejected by the vendor that is being played, not by the dialect's own API."""
    mendable: bool = False
    """The provider's error tells the client how to ask again, and some accounts never get it."""


class Rejection(Exception):
    """A request that gets an error. The dialect supplies the envelope, and the wording where `message` is empty."""

    def __init__(
        self,
        kind: Literal["bad_request", "history", "limit_too_large", "context_full", "too_big", "runaway"],
        message: str = "",
        *,
        asked: int = 0,
        allowed: int = 0,
        input_tokens: int = 0,
        status: int = 400,
        param: str | None = None,
        code: str | None = None,
    ) -> None:
        super().__init__(message or kind)
        self.kind = kind
        self.message = message
        self.asked = asked
        self.allowed = allowed
        self.input_tokens = input_tokens
        self.status = status
        self.param = param
        self.code = code


class CannotCarry(Exception):
    """The scenario cannot be played to this client. The message is the reason for the skip."""
