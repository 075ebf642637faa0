"""The text of a reply whose calls are written in it, and what a reader of a part of it has got."""

from bisect import bisect_right
from dataclasses import dataclass, replace

from cutproof.fakeserver.scripted.tools.calls.bound_call import Span
from cutproof.fakeserver.values import Part, Reply, SentCall

_NOWHERE = Span(0, 0, "", False)


@dataclass(frozen=True, slots=True)
class WrittenCall:
    sent: SentCall
    """Its `arguments` are the call with all of its markup."""
    whole_at: int


@dataclass(frozen=True, slots=True)
class Prose:
    """What the model says before its calls. An answer may stand in markup, which comes after any inline reasoning."""

    plain: str
    before: str = ""
    answer: Span = _NOWHERE
    """Its place counts from the end of `before`."""
    written: str = ""
    """The answer with the markup around it."""

    @property
    def text(self) -> str:
        return self.before + self.written if self.written else self.plain

    def position(self, kept: int) -> int:
        """Where the text stops once so many characters of `plain` have been said."""
        said = kept - len(self.before)
        return len(self.before) + self.answer.after(said) if self.written and said > 0 else kept

    def read(self, length: int) -> str:
        """The part of `plain` that the first `length` characters of the text hold."""
        return self.plain[: bisect_right(range(1, len(self.plain) + 1), length, key=self.position)]


@dataclass(frozen=True, slots=True)
class FullText:
    """All that the model means to write in one turn. Several replies may each say a part of it."""

    prose: Prose
    calls: tuple[WrittenCall, ...]
    text_after: str
    stop_sequence: str | None
    """The stop sequence that ends the text, and is no part of it."""

    @property
    def text(self) -> str:
        return self.prose.text + "".join(call.sent.arguments for call in self.calls) + self.text_after

    @property
    def has_markup(self) -> bool:
        """Whether it holds a call or a marked-up answer, and is not just plain text."""
        return bool(self.calls or self.prose.written)

    def placed(self) -> list[tuple[int, WrittenCall]]:
        """Each call with the position at which it starts."""
        placed = []
        start = len(self.prose.text)
        for call in self.calls:
            placed.append((start, call))
            start += len(call.sent.arguments)
        return placed

    @property
    def paths(self) -> list[tuple[int, int]]:
        return [(start + call.sent.unsplit[0], start + call.sent.unsplit[1]) for start, call in self.placed()]

    def length_of(self, reply: Reply) -> int:
        """How much of the full text a reply holds, whose calls are still apart from its text."""
        if reply.cut_in in ("reasoning", "signature", "text"):
            return self.prose.position(len(reply.text))
        return len(self.prose.text) + sum(len(call.arguments) for call in reply.calls) + len(reply.text_after)

    def read(self, delivered: Reply, said_before: int) -> Reply:
        """The reply with its calls apart again, and with what earlier replies said of the text."""
        length = said_before + len(delivered.text)
        calls = []
        cut_in: Part | None = delivered.cut_in if length < len(self.prose.text) or not self.calls else None
        for start, call in self.placed():
            arrived = call.sent.arguments[: max(length - start, 0)]
            if len(arrived) >= call.whole_at:
                calls.append(replace(call.sent, arguments=arrived))
            elif arrived.strip():
                calls.append(replace(call.sent, arguments=arrived, state="raw"))
                cut_in = "call"
        text_after = self.text[len(self.text) - len(self.text_after) : length]
        if text_after and text_after != self.text_after:
            cut_in = "text_after"
        if delivered.cut_in in ("reasoning", "signature"):
            cut_in = delivered.cut_in
        return replace(
            delivered,
            text=self.prose.read(length),
            calls=tuple(calls),
            text_after=text_after,
            cut_in=cut_in,
            written=self.text[:length],
        )
