"""Gathers a reply from its events, or from its whole body."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

from cutproof.guard.reading.jsontext import Json, count, dumps, word
from cutproof.guard.reading.provider_errors import error_stop, error_text
from cutproof.guard.reply import Call, Reply, Stop


@dataclass(slots=True)
class OpenCall:
    name: str = ""
    id: str = ""
    pieces: list[str] = field(default_factory=list)
    closed: bool = True
    freeform: bool = False
    signature: str = ""

    def call(self) -> Call:
        arguments = joined(self.pieces)
        return Call(word(self.name), arguments, word(self.id), self.closed, self.freeform, word(self.signature))


class Reader(ABC):
    """Its methods raise one of `WRONG_SHAPE` on what is not of their dialect, and the caller treats that as a drop."""

    stops: ClassVar[dict[str, Stop]]

    def __init__(self) -> None:
        self.text: list[str] = []
        self.reasoning: list[str] = []
        self.refusal: list[str] = []
        """OpenAI's models decline in a field of their own, under a clean stop value."""
        self.calls: list[OpenCall] = []
        self.replayable_reasoning: list[Json] = []
        self.server_tools: list[str] = []
        self.raw_stop: str | None = None
        self.native_stop: str | None = None
        self.output_tokens: Any = None
        self.reasoning_tokens: Any = None
        self.input_tokens: Any = None
        self.id: Any = None
        self.model: Any = None
        self.error: str | None = None
        self.terminal = False
        """The terminal event has come."""
        self.finishing = False
        """The latest event carries a stop value, which must not reach a client before the reply is judged."""

    @abstractmethod
    def read_event(self, event: Json) -> str:
        """Take one event of a stream, and return the text that it adds to the answer."""

    @abstractmethod
    def read_body(self, body: Json) -> None: ...

    def ended(self, *, cleanly: bool) -> bool:
        """Whether a stream that is over arrived to its end."""
        return self.terminal

    def stop(self) -> Stop | None:
        return None if self.raw_stop is None else self.stops.get(self.raw_stop, Stop.UNKNOWN)

    def say(self, text: Any) -> str:
        if type(text) is not str:
            raise TypeError("text is not a string")
        self.text.append(text)
        return text

    def set_stop(self, value: Any) -> None:
        if value:
            self.raw_stop = str(value)
            self.finishing = True

    def fail(self, error: Any) -> None:
        self.error = self.error or error_text(error)
        self.finishing = True

    def reply(self, status: int, *, terminal: bool) -> Reply:
        stop = self.stop()
        if refusal := joined(self.refusal):
            stop = Stop.FILTERED
            self.error = error_text(refusal)
        if self.error is not None and stop not in (Stop.OUTPUT_LIMIT, Stop.FILTERED):
            stop = error_stop(self.error)
            terminal = terminal or stop is not Stop.ERROR
        return Reply(
            text=joined(self.text),
            reasoning=joined(self.reasoning),
            calls=tuple(call.call() for call in self.calls),
            stop=stop,
            raw_stop=self.raw_stop,
            native_stop=self.native_stop,
            output_tokens=count(self.output_tokens),
            reasoning_tokens=count(self.reasoning_tokens),
            input_tokens=count(self.input_tokens),
            terminal=terminal,
            error=self.error,
            status=status,
            id=word(self.id),
            model=word(self.model),
            server_tools=tuple(self.server_tools),
            replayable_reasoning=tuple(self.replayable_reasoning),
        )


def joined(pieces: list[str]) -> str:
    text = "".join(pieces)
    if text.isascii():
        return text
    # The halves of a surrogate pair can arrive in separate deltas.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def as_text(arguments: Any) -> str:
    """Arguments as text, from wires that carry them as a JSON value."""
    return arguments if type(arguments) is str else dumps({} if arguments is None else arguments).decode()
