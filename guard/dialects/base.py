"""What the guard asks of a dialect."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, Literal

from cutproof.guard.dialects.facts import RequestFacts
from cutproof.guard.dialects.reader import Reader
from cutproof.guard.dialects.splice import Splice
from cutproof.guard.reading.framing import Framing
from cutproof.guard.reading.jsontext import Json
from cutproof.guard.reply import Call

Role = Literal["user", "assistant"]
Answered = Sequence[tuple[Call, str]]
Join = Callable[[str], str]


class Dialect(ABC):
    name: ClassVar[str]
    routes: ClassVar[tuple[str, ...]]
    """How the paths of its model requests end."""
    framing: ClassVar[type[Framing]]
    reader: ClassVar[type[Reader]]
    splice: ClassVar[type[Splice]]
    keep_alive: ClassVar[bytes]
    """Bytes that every client skips in a stream; empty if there are none."""
    window_full_words: ClassVar[str]
    """The provider's own words for a full window, which clients match to start compaction."""
    messages_key: ClassVar[str] = "messages"

    # Requests. The methods that change one replace its members and never alter them, so a shallow copy is safe.

    @staticmethod
    @abstractmethod
    def read_request(target: str, body: Json) -> RequestFacts:
        """Read a request, given its path and query. Raises `CannotJudge`."""

    @abstractmethod
    def set_limit(self, body: Json, limit: int) -> None: ...

    def ask_for_usage(self, body: Json) -> bool:
        """Make a stream report usage, and say whether that changed the request."""
        return False

    def is_usage(self, event: Json) -> bool:
        """Whether an event is there only because of `ask_for_usage`."""
        return False

    def redirect(self, body: Json, real_id: Callable[[str], str | None]) -> bool:
        """Point a request that follows a spliced reply at the attempt that finished it."""
        return False

    # History.

    def messages(self, body: Json) -> list[Json]:
        return list(body.get(self.messages_key) or ())

    def message(self, role: Role, text: str) -> Json:
        return {"role": role, "content": text}

    def with_notice(self, messages: list[Json], notice: str) -> list[Json]:
        return [*messages, self.message("user", notice)]

    @abstractmethod
    def call_turn(self, text: str, reasoning: Sequence[Json], answered: Answered) -> list[Json]:
        """An assistant turn with calls, and their results."""

    # Replies. These methods alter what they are given.

    @abstractmethod
    def set_text(self, event: Json, text: str) -> None:
        """Replace the text of an event that has some."""

    def unfinish(self, event: Json) -> None:  # noqa: B027
        """Take the stop value off an event that also carries text."""

    @abstractmethod
    def join_text(self, body: Json, join: Join) -> None:
        """Pass the first text of an unstreamed reply through `join`, adding one if there is none."""

    @abstractmethod
    def cut_body(self, body: Json) -> None:
        """Make an unstreamed reply one without calls, which stopped at the limit."""

    @abstractmethod
    def cut_event(self, event: Json) -> bool:
        """The same for an event that follows the start of a call. False means that it has to go."""

    # Errors.

    @abstractmethod
    def error_body(self, status: int, message: str, code: str) -> Json: ...

    def error_headers(self, status: int) -> list[tuple[bytes, bytes]]:
        return []

    def error_events(self, message: str, code: str) -> list[Json]:
        return [self.error_body(400, message, code)]
