"""Gathers a reply from its events, or from its whole body."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

from cutproof.guard.dialects.provider_errors import error_stop, error_text
from cutproof.guard.dialects.stops import classify, graver, spelling_of
from cutproof.guard.jsontext import Json, count, dumps, is_open, word
from cutproof.guard.reply import Call, Reply, Stop


@dataclass(slots=True, eq=False)
class OpenCall:
    name: str = ""
    id: str = ""
    pieces: list[str] = field(default_factory=list)
    closed: bool = True
    freeform: bool = False
    signature: str = ""
    void: bool = False
    """Another model took over after this call, so the client must not get it."""

    def call(self) -> Call:
        arguments = joined(self.pieces)
        return Call(word(self.name), arguments, word(self.id), self.closed, self.freeform, word(self.signature))

    def has_whole_arguments(self) -> bool:
        arguments = "".join(self.pieces)
        return arguments.rstrip().endswith("}") and not is_open(arguments)


class Reader(ABC):
    """A reader gathers one reply. On JSON of another shape than its dialect's, it raises one of `WRONG_SHAPE`.

    It takes an event's stop value and usage before its content, so that such an error cannot hide a cut.
    """

    hides_cut_calls: ClassVar[bool] = False

    def __init__(self) -> None:
        self.text: list[str] = []
        self.reasoning: list[str] = []
        self.refusal: list[str] = []
        """OpenAI's models decline in a field of their own, under a clean stop value."""
        self.media = False
        self.calls: list[OpenCall] = []
        self.replayable_reasoning: list[Json] = []
        self.server_tools: list[str] = []
        self.raw_stop: str | None = None
        self.native_stop: str | None = None
        self.output_tokens: int | None = None
        self.reasoning_tokens: int | None = None
        self.input_tokens: int | None = None
        self.cache_read_tokens: int | None = None
        self.cache_write_tokens: int | None = None
        self._final_counts: set[int] = set()
        self.id: Any = None
        self.model: Any = None
        self.error: str | None = None
        self.terminal = False
        """The terminal event has come."""
        self.finishing = False
        """The latest event carries a stop value, which must not reach a client before the reply is judged."""
        self.has_several_choices = False
        """The request asks for several. The client may use any of them, so the gravest stop value counts for all."""
        self.open_choices: set[Any] = set()
        self._finished_choices: set[Any] = set()
        self.has_news = False
        """An event has brought something to show that is no text: reasoning, a refusal, media or a server's tool."""
        self.resumable = False
        """The provider has given a token, with which the client can go on by itself."""

    @staticmethod
    @abstractmethod
    def recognises(event: Json) -> bool:
        """Whether an event or a body is of this dialect at all."""

    @abstractmethod
    def read_event(self, event: Json) -> str:
        """Take one event of a stream, and return the text that it adds to the answer."""

    @abstractmethod
    def read_body(self, body: Json) -> None: ...

    def ended(self, *, cleanly: bool) -> bool:
        """Whether a stream that is over arrived to its end."""
        return self.terminal

    def seems_ended(self) -> bool:
        """Whether a stream that lacks its proper end has some other sign of one."""
        return self.raw_stop is not None

    def stop(self) -> Stop | None:
        return classify(self.raw_stop)

    def say(self, text: Any) -> str:
        if type(text) is not str:
            raise TypeError("text is not a string")
        self.text.append(text)
        return text

    def think(self, text: Any) -> None:
        if word(text):
            self.reasoning.append(text)
            self.has_news = True

    def refuse(self, text: Any) -> None:
        self.refusal.append(word(text))
        self.has_news = True

    def note_media(self) -> None:
        self.media = self.has_news = True

    def note_server_tool(self, kind: str) -> None:
        self.has_news = True
        if kind not in self.server_tools:
            self.server_tools.append(kind)

    def note_choice(self, choice: Json, stop_value: Any) -> None:
        """Keep track of one of several choices. The end of one must not hold up the others' text."""
        index = choice.get("index") or 0
        if spelling_of(stop_value):
            self._finished_choices.add(index)
        self.open_choices = (self.open_choices | {index}) - self._finished_choices
        self.finishing = self.error is not None or not self.open_choices

    def set_stop(self, value: Any) -> None:
        spelling = spelling_of(value)
        if spelling:
            self.raw_stop = graver(self.raw_stop, spelling)
            self.finishing = True

    def set_usage(self, *, output: Any, reasoning: Any = None, prompt: Any = None) -> None:
        """Take counts of tokens. They only grow, so that a later one of zero does not hide a cut."""
        self.input_tokens = count(prompt) or self.input_tokens
        tokens = count(output)
        if tokens is None:
            return
        if self.finishing:
            self._final_counts.add(tokens)
        if tokens >= (self.output_tokens or 0):
            self.output_tokens = tokens
            self.reasoning_tokens = count(reasoning) or self.reasoning_tokens

    def set_cache_usage(self, read: Any, written: Any = None) -> None:
        self.cache_read_tokens = count(read) or self.cache_read_tokens
        self.cache_write_tokens = count(written) or self.cache_write_tokens

    def with_cached(self, uncached: Any) -> int | None:
        """The whole input, on wires whose own count leaves out the cached part."""
        tokens = count(uncached)
        if not tokens and self.input_tokens:
            return None  # A later event need not repeat the counts.
        return (tokens or 0) + (self.cache_read_tokens or 0) + (self.cache_write_tokens or 0)

    def fail(self, error: Any) -> None:
        self.error = self.error or error_text(error)
        self.finishing = True

    def reply(self, status: int, *, terminal: bool) -> Reply:
        stop = self.stop()
        text = joined(self.text)
        error = self.error
        refusal = joined(self.refusal)
        if refusal:
            stop = Stop.FILTERED
            error = error_text(refusal)
        elif self.raw_stop == "guardrail_intervened":
            refusal = text.strip()  # Unlike a filter, a guardrail masks the answer or writes one of its own.
        if error is not None and stop not in (Stop.OUTPUT_LIMIT, Stop.FILTERED):
            stop = error_stop(error)
            terminal = terminal or stop is not Stop.ERROR
        return Reply(
            text=text,
            reasoning=joined(self.reasoning),
            refusal=refusal,
            media=self.media,
            calls=tuple(call.call() for call in self.calls if not call.void),
            stop=stop,
            raw_stop=self.raw_stop,
            native_stop=self.native_stop,
            output_tokens=self.output_tokens,
            reasoning_tokens=self.reasoning_tokens,
            superseded_tokens=tuple(sorted(self._final_counts - {self.output_tokens})),
            choices=len(self.open_choices | self._finished_choices) or 1,
            input_tokens=self.input_tokens,
            cache_read_tokens=self.cache_read_tokens,
            cache_write_tokens=self.cache_write_tokens,
            terminal=terminal,
            error=error,
            status=status,
            id=word(self.id),
            model=word(self.model),
            server_tools=tuple(self.server_tools),
            hides_cut_calls=self.hides_cut_calls,
            replayable_reasoning=tuple(self.replayable_reasoning),
        )


def joined(pieces: list[str]) -> str:
    """The pieces as one text. The halves of a surrogate pair can arrive in separate deltas."""
    text = "".join(pieces)
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def as_text(arguments: Any) -> str:
    """Arguments as text, from wires that carry them as a JSON value."""
    return arguments if type(arguments) is str else dumps({} if arguments is None else arguments).decode()
