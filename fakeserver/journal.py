"""What the fake saw and sent, with the truth beside it."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any, Literal

from cutproof.fakeserver.recent import MOST_BYTES, MOST_ENTRIES
from cutproof.fakeserver.values import HistoryProblem, Reply, Request


@dataclass(slots=True)
class MeantCall:
    """A call as the model meant it, bound to the agent's own tool."""

    key: str
    """The same in every attempt at this call."""
    role: str
    """`write`, `shell`, `no-args`, `finish`, or `named`."""
    tool: str
    args: dict[str, Any]
    arguments: str
    """The whole text of the arguments."""
    path: str | None = None
    """The file that it writes."""
    content: str = ""
    appends: bool = False
    through_shell: bool = False
    invalid: bool = False
    id: str = ""
    """Its id on the wire; empty if the call was never begun."""
    whole: bool = False
    """All of its arguments arrived."""
    state: str = "unsent"
    """How it arrived: a `SentCall` state, or `unsent`."""
    arrived: str = ""

    @property
    def begun(self) -> bool:
        return self.state != "unsent"

    @property
    def writes_a_file(self) -> bool:
        """Whether a run of it would change its file. A tool that the scenario names may do anything with a path."""
        return self.path is not None and self.role != "named"

    @property
    def reached_its_end(self) -> bool:
        """Nothing of it was lost, though it may be no JSON."""
        return self.whole or self.state == "broken"

    @property
    def short_name(self) -> str:
        """What a loop would call it in prose: the name of its file, or else of its tool."""
        return (self.path or self.tool).rpartition("/")[2]


@dataclass(slots=True)
class Exchange:
    """One HTTP request and its answer. `Provider` fills it in, from values that the fake model returns."""

    kind: Literal["main", "side", "other"]
    """`main` plays the scenario, `side` is a title or a summary, `other` is no readable model request."""
    method: str
    path: str
    status: int = 200
    number: int = 0
    """Its index among all the requests of the case, from 0."""
    conversation: int | None = None
    """The conversation that it belongs to, counted from 0 as they open. None for a request outside any."""
    request: Request | None = None
    transport_retry: bool = False
    """The SDK repeated the request by itself."""
    problems: list[HistoryProblem] = field(default_factory=list)
    rejected: str | None = None
    """Why the request got an error: `history`, or the kind of a `Rejection`."""
    error: str = ""
    reply: Reply | None = None
    """As delivered."""
    turn: int | None = None
    meant_calls: list[MeantCall] = field(default_factory=list)
    meant_text: str = ""
    feedback: list[str] = field(default_factory=list)
    """What the loop says here that it did not say in its last request, less results of calls that ran."""
    standing: list[str] = field(default_factory=list)
    """What it added earlier and still says: a notice that is replaced in place is never new."""
    shows_cut_call: bool = False
    replay: bool = False
    """The last reply was whole, and the loop asked the same again."""
    after_the_end: bool = False
    is_unclear: bool = False
    """It shows the cut text, and its words do not tell whether it wants the rest or all of it again."""
    wasted_tokens: int = 0

    @property
    def faulted(self) -> bool:
        return self.reply is not None and self.reply.end != "complete"

    def summary(self) -> dict[str, Any]:
        """As JSON. It holds no headers, and so no keys."""
        entry: dict[str, Any] = {"kind": self.kind, "method": self.method, "path": self.path, "status": self.status}
        if request := self.request:
            entry |= {"dialect": request.dialect, "stream": request.stream, "model": request.model}
            entry |= {"limit": request.limit, "transport_retry": self.transport_retry, "feedback": self.feedback}
            entry["history_problems"] = [problem.message for problem in self.problems]
        if self.conversation is not None:
            entry["conversation"] = self.conversation
        if self.error:
            entry["error"] = self.error
        if reply := self.reply:
            entry |= {"turn": self.turn, "end": reply.end, "reported": reply.reported, "cut_in": reply.cut_in}
            entry |= {"output_tokens": reply.output_tokens, "wasted_tokens": self.wasted_tokens}
            entry |= {"text": reply.text + reply.text_after, "meant_text": self.meant_text}
            entry["calls"] = [
                {"tool": call.tool, "meant": call.arguments, "arrived": call.arrived, "whole": call.whole}
                for call in self.meant_calls
            ]
        return entry


class Journal:
    def __init__(self, bounded: bool) -> None:
        """A `bounded` journal forgets its oldest entries."""
        self.exchanges: deque[Exchange] = deque()
        self._bounded = bounded
        self._sizes: deque[int] = deque()
        self._bytes = 0
        self._recorded = 0

    def record(self, exchange: Exchange, size: int) -> None:
        exchange.number = self._recorded
        self._recorded += 1
        self.exchanges.append(exchange)
        self._sizes.append(size)
        self._bytes += size
        while self._bounded and (len(self.exchanges) > MOST_ENTRIES or self._bytes > MOST_BYTES):
            self.exchanges.popleft()
            self._bytes -= self._sizes.popleft()
