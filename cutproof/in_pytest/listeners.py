"""Hears a test's requests to its provider, below the guard and above any mock: first to record, then to answer them."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any
from urllib.parse import unquote

from cutproof.fakeserver.replay.recording import RecordedExchange
from cutproof.fakeserver.values import HttpRequest, Wire
from cutproof.guard.clients.admission import Admitted
from cutproof.guard.clients.messages import raw_headers, text_headers
from cutproof.guard.dialects import dialect_of
from cutproof.guard.dialects.facts import CannotJudge, NotForAModel
from cutproof.guard.jsontext import WRONG_SHAPE, loads
from cutproof.guard.wire.encodings import decoder_for
from cutproof.guard.wire.seam import CLOSE, READ, ClientRequest, Command, Commands, Failed, Head, Send

_SIDE_ROUTE = re.compile(
    r"(?i)[/:](\w*embed\w*|rerank|moderations|count[-_]?tokens|input_tokens|model/.+/invoke)(\?|$)"
)
"""Other routes of providers, which a test may use before its first model request has shown the provider's address."""
_KEPT_REQUEST_HEADERS = ("content-type", "accept", "anthropic-beta", "x-stainless-retry-count", "amz-sdk-request")
_FRAMING = ("content-length", "content-encoding", "transfer-encoding", "connection", "set-cookie")


class _Passing:
    """Stands where the guard would, in a request that has none."""

    def __init__(self, request: ClientRequest) -> None:
        self.response = self
        self.head = Head(0, [])
        self._request = request

    def commands(self) -> Commands:
        result = yield Send(headers=self._request.headers, body=self._request.body, read_timeout=None, decode=False)
        if isinstance(result, Head):
            self.head = result
            yield b""
            while isinstance(result := (yield READ), bytes):
                yield result
            yield CLOSE
        if isinstance(result, Failed):
            raise result.error


class _Below:
    """Stands between a request's commands and the runner. A subclass gives the result of each that does I/O."""

    def __init__(self, admitted: Admitted) -> None:
        self._admitted = admitted
        self._above = admitted.guarded or _Passing(admitted.request)
        self.response = self._above.response
        admitted.guarded = self

    def commands(self) -> Commands:
        commands = self._above.commands()
        result = None
        try:
            while True:
                try:
                    command = commands.send(result)
                except StopIteration:
                    return
                # What a test client asks of the application itself is no request to a provider.
                if isinstance(command, bytes) or self._admitted.ends_in_process:
                    result = yield command
                else:
                    result = yield from self._carry_out(command)
        finally:
            commands.close()

    def _carry_out(self, command: Command) -> Any:
        raise NotImplementedError


def _as_http(request: ClientRequest, command: Send) -> HttpRequest:
    """One attempt at a request, without its keys."""
    headers = {name.lower(): value for name, value in text_headers(command.headers, "latin-1")}
    kept = {name: headers[name] for name in _KEPT_REQUEST_HEADERS if name in headers}
    query = "&".join(part for part in request.target.partition("?")[2].split("&") if not part.startswith("key="))
    return HttpRequest("POST", _path(request), query, kept, decoder_for(command.headers)(command.body))


def _path(request: ClientRequest) -> str:
    return unquote(request.target.partition("?")[0])


@dataclass(slots=True)
class Attempt:
    """What went to the provider and what came back, as yet unread, so that nothing can fail inside the test."""

    request: ClientRequest
    command: Send
    place: str
    """Empty for a request that asks no model."""
    is_guarded: bool
    head: Head | None = None
    chunks: list[bytes] = field(default_factory=list)

    def exchange(self) -> RecordedExchange:
        assert self.head
        headers = [(name.lower(), value) for name, value in text_headers(self.head.headers, "latin-1")]
        body = b"".join(self.chunks)
        body = body if self.command.decode else decoder_for(self.head.headers)(body)
        kept = [header for header in headers if header[0] not in _FRAMING]
        return RecordedExchange(_as_http(self.request, self.command), self.head.status, kept, body, self.place)


class _Recorded(_Below):
    def __init__(self, admitted: Admitted, attempts: list[Attempt], place: str) -> None:
        self._is_guarded = admitted.guarded is not None
        super().__init__(admitted)
        self._attempts = attempts
        self._place = place

    def _carry_out(self, command: Command) -> Any:
        if isinstance(command, Send):
            self._attempt = Attempt(self._admitted.request, command, self._place, self._is_guarded)
            self._attempts.append(self._attempt)
        result = yield command
        if isinstance(result, Head):
            self._attempt.head = result
        elif isinstance(result, bytes):
            self._attempt.chunks.append(result)
        return result


class _Answered(_Below):
    def __init__(self, admitted: Admitted, answer: Callable[[HttpRequest], Wire]) -> None:
        super().__init__(admitted)
        self._answer = answer

    def _carry_out(self, command: Command) -> Any:
        # The runner is given nothing to do, not even the guard's wait before a retry.
        yield from ()
        if isinstance(command, Send):
            wire = self._wire = self._answer(_as_http(self._admitted.request, command))
            self._frames = filter(None, wire.frames)
            length = [] if wire.streamed else [("content-length", wire.promised_length or sum(map(len, wire.frames)))]
            return Head(wire.status, raw_headers([*wire.headers, *length], "latin-1"))
        if command is not READ:
            return None
        frame = next(self._frames, None)
        if frame is None and self._wire.ending != "complete":
            return Failed(error=_broken_connection(self._admitted, self._wire))
        return frame


def _broken_connection(admitted: Admitted, wire: Wire) -> Any:
    """What the client's own transport raises when the provider goes away in the middle of a body."""
    assert admitted.errors
    module = admitted.errors.closed.__module__
    received = sum(map(len, wire.frames))
    if module.startswith("urllib3"):
        errors = import_module("urllib3.exceptions")
        if wire.streamed:
            return errors.ProtocolError("Response ended prematurely")
        cause = errors.IncompleteRead(received, (wire.promised_length or received) - received)
        return errors.ProtocolError(f"Connection broken: {cause!r}", cause)
    if module.startswith("aiohttp"):
        return sys.modules[module].ClientPayloadError("Response payload is not completed")
    if "lm15" in module:
        return sys.modules[module].ProtocolError("connection closed mid-chunk")
    if wire.ending == "reset":
        return admitted.errors.closed("Connection reset by peer")
    detail = (
        "incomplete chunked read" if wire.streamed else f"received {received} bytes, expected {wire.promised_length}"
    )
    words = f"peer closed connection without sending complete message body ({detail})"
    return sys.modules[module].RemoteProtocolError(words)


def _asks_a_model(request: ClientRequest) -> bool:
    """An application may have an /api/chat of its own."""
    dialect = dialect_of(_path(request))
    if not dialect:
        return False
    try:
        dialect.read_request(request.target, loads(decoder_for(request.headers)(request.body)))
    except (NotForAModel, *WRONG_SHAPE):
        return False
    except CannotJudge:
        pass
    return True


def origins_of(attempts: list[Attempt]) -> set[str]:
    """Where the model requests went."""
    return {attempt.request.origin for attempt in attempts if attempt.place}


class Listener:
    """Records the attempts of a test. Once it has an `answer`, it sends nothing on, and answers from there."""

    def __init__(self, own_attempts: Callable[[], list[Attempt]], place: Callable[[], str]) -> None:
        """The two functions give the list that the running test is recorded in, and the line that is asking."""
        self.attempts: list[Attempt] = []
        """Of the test's first run."""
        self.answer: Callable[[HttpRequest], Wire] | None = None
        self._own_attempts = own_attempts
        self._place = place

    def wants(self, url: str) -> bool:
        if _SIDE_ROUTE.search(url):
            return True
        return bool(self.attempts) and url.startswith(tuple(f"{origin}/" for origin in origins_of(self.attempts)))

    def hear(self, admitted: Admitted) -> bool:
        request = admitted.request
        is_for_a_model = _asks_a_model(request)
        if not (is_for_a_model or self.wants(request.origin + request.target)):
            return False
        if not self.answer:
            self.attempts = self._own_attempts()
            _Recorded(admitted, self.attempts, self._place() if is_for_a_model else "")
        elif is_for_a_model or any(_path(attempt.request) == _path(request) for attempt in self.attempts):
            _Answered(admitted, self.answer)
        else:
            return False
        return True
