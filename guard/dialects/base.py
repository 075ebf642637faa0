"""What the guard asks of a dialect."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Literal

from cutproof.guard.dialects.facts import RequestFacts
from cutproof.guard.dialects.framing import Framing
from cutproof.guard.dialects.reader import Reader
from cutproof.guard.dialects.splice import Splice
from cutproof.guard.jsontext import Json, word
from cutproof.guard.reply import Call

Role = Literal["user", "assistant"]
Answered = Sequence[tuple[Call, str]]
TextSlot = tuple[Json, str]
"""An object, and the key under which it holds a piece of the answer."""

GAVE_UP = 424
"""The status with which the guard gives up. Clients send a request again after a 5xx, and some after a 400 or 422."""

UNDELIVERED_TURN = "…"
"""The model's turn for a reply of which nothing is kept. Providers reject a blank turn."""


def with_delay_in_words(error: Json, seconds: float) -> Json:
    """The error, with the delay added to its message in OpenAI's own words, from which Codex reads it."""
    message = word(error.get("message") or error.get("Message"))
    if "try again in" in message.lower():
        return error
    return {**error, "message": f"{message.removesuffix('.')}. Please try again in {seconds:g}s."}


class Dialect(ABC):
    name: ClassVar[str]
    routes: ClassVar[tuple[str, ...]]
    """How the paths of its model requests end."""
    path_holds: ClassVar[str] = ""
    """What those paths also contain, where the ending alone is common among other services."""
    framing: ClassVar[type[Framing]]
    streams_arrays: ClassVar[bool] = False
    """A stream may also come as one JSON array."""
    reader: ClassVar[type[Reader]]
    splice: ClassVar[type[Splice]] = Splice
    keep_alive: ClassVar[bytes]
    """Bytes that every client skips in a stream."""
    window_full_words: ClassVar[str]
    """The provider's own words for a full window, which clients match to start compaction."""
    messages_key: ClassVar[str] = "messages"
    signs_reasoning: ClassVar[bool] = False
    """The provider rejects a history with reasoning that was cut before its signature."""

    # Requests. The methods that change one replace its members and never alter them, so a shallow copy is safe.

    @staticmethod
    @abstractmethod
    def read_request(path: str, body: Json) -> RequestFacts:
        """Read a request, given its path, still percent-encoded. Raises `CannotJudge`."""

    @abstractmethod
    def set_limit(self, body: Json, limit: int) -> None: ...

    def ask_for_usage(self, body: Json) -> bool:
        """Make a stream report usage, and say whether that changed the request."""
        return False

    def is_usage(self, event: Json) -> bool:
        """Whether an event is there only because of `ask_for_usage`."""
        return False

    def thinks_adaptively(self, body: Json) -> bool:
        """Whether Claude, if that is the model, decides for itself when to think."""
        return False

    # History.

    def messages(self, body: Json) -> list[Json]:
        return list(body.get(self.messages_key) or ())

    def message(self, role: Role, text: str) -> Json:
        return {"role": role, "content": text}

    def is_models(self, message: Json) -> bool:
        return message.get("role") in ("assistant", "model")

    def with_notice(self, messages: list[Json], notice: str, said: str = "") -> list[Json]:
        """Add a turn of the model's, with what it `said`, and then the notice as a turn of the user's.

        Only after the model's turn is a user's turn legal everywhere: not after a system message on Claude, beside a
        tool result on Bedrock, or after a user or a tool in strict chat templates. It also leaves the earlier messages
        as they are, which signed thinking and prompt caches need.
        """
        if said.strip() or (messages and not self.is_models(messages[-1])):
            messages = [*messages, self.models_turn(messages, said if said.strip() else UNDELIVERED_TURN)]
        return [*messages, self.message("user", notice)]

    def models_turn(self, history: list[Json], text: str) -> Json:
        return self.message("assistant", text)

    @abstractmethod
    def call_turn(self, text: str, reasoning: Sequence[Json], answered: Answered) -> list[Json]:
        """An assistant turn with calls, and their results."""

    # Replies. The methods that return nothing alter what they are given.

    @abstractmethod
    def text_slots(self, document: Json) -> list[TextSlot]:
        """Where an event or a body holds the answer's text."""

    def new_text_slot(self, document: Json) -> TextSlot:
        """Make room for text in an event or a body that has none."""
        raise ValueError("the reply has no place for text")

    def drop_void_calls(self, body: Json) -> None:  # noqa: B027
        """Take out of an unstreamed reply the calls of a model from which another took over."""

    def carry_reasoning(self, earlier: Json, body: Json) -> None:  # noqa: B027
        """Put the reasoning of an unstreamed reply into its continuation."""

    def drop_thinking(self, body: Json) -> None:  # noqa: B027
        """Take Claude's signed thinking out of an unstreamed reply."""

    @abstractmethod
    def cut_body(self, body: Json, stop_value: str | None) -> None:
        """Make an unstreamed reply one without calls, which stopped with `stop_value`, or else at the limit."""

    @abstractmethod
    def cut_event(self, event: Json, stop_value: str | None) -> bool:
        """The same for an event that follows the start of a call. False means that it has to go."""

    # Errors.

    @abstractmethod
    def error_body(self, status: int, message: str, code: str) -> Json: ...

    def error_headers(self, status: int) -> list[tuple[bytes, bytes]]:
        return []

    def error_events(self, message: str, code: str) -> list[Json]:
        return [self.error_body(GAVE_UP, message, code)]

    def with_status(self, error: Json, status: int) -> Json:
        """A provider's error that also has its response's status, where clients look for one in a stream."""
        return error

    def with_retry_after(self, error: Json, seconds: float) -> Json:
        """A provider's error that also says what its `retry-after` header did, for a stream that has begun."""
        return {**error, "retry_after": seconds}

    def provider_error_events(self, error: Json) -> list[Json]:
        """Events that end a stream in the provider's own error, given what its envelope held."""
        return [{"error": error}]
