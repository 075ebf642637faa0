"""What every guard inside the client's process does around the wire: guard a request once, and sign its attempts."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from cutproof.guard.clients.listening import listeners
from cutproof.guard.clients.messages import to_bytes
from cutproof.guard.clients.runners import AsyncDriver, AsyncRunner, ClientErrors, Driver, Runner
from cutproof.guard.clients.signing import Signer
from cutproof.guard.wire.gate import Gate
from cutproof.guard.wire.observed import describe_fault
from cutproof.guard.wire.seam import ClientRequest, Headers, Send

# One client may send through another, as LiteLLM's httpx does through aiohttp. The inner one knows an attempt by its
# context, or, on a thread that has lost the context, by the very object that is its body.
_attempts_under_way: dict[int, Gate] = {}
"""By the `id` of the body."""
_attempt_of_context: ContextVar[bytes | None] = ContextVar("cutproof_attempt", default=None)


def admit(gate: Gate, url: str, headers: Headers, body: bytes, method: str = "POST") -> "Admitted | None":
    """The request, taken on by the guard. None means that it has to go on as it is."""
    outer = _attempts_under_way.get(id(_attempt_of_context.get())) or _attempts_under_way.get(id(body))
    # A guard that only observes must not switch off one that enforces.
    if outer and (gate.policy.observe or not outer.policy.observe):
        return None
    try:
        return _admit(gate, url, headers, body, method, is_nested=bool(outer))
    except Exception as fault:
        if not gate.policy.observe:
            raise
        gate.note_unjudged("a model's path", describe_fault(fault))
        return None


def _admit(gate: Gate, url: str, headers: Headers, body: bytes, method: str, *, is_nested: bool) -> "Admitted | None":
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2]
    target = f"{parts.path}?{parts.query}" if parts.query else parts.path
    # Clients leave the scheme's own port out of the Host header.
    signed_host = host.lower().removesuffix(":443" if parts.scheme == "https" else ":80")
    signer = Signer.verified(method, to_bytes(target), headers, body, host=to_bytes(signed_host), in_process=True)
    request = ClientRequest(
        origin=f"{parts.scheme}://{host}",
        target=target,
        headers=headers,
        body=body,
        method=method,
        signature_binds=signer is None,
    )
    admitted = Admitted(gate.admit(request), gate, signer, request)
    is_taken_on = listeners and method == "POST" and not is_nested and listeners[-1].hear(admitted)
    return admitted if is_taken_on or admitted.guarded else None


class Admitted:
    def __init__(self, guarded: Any, gate: Gate, signer: Signer | None, request: ClientRequest) -> None:
        self.guarded = guarded
        """What a runner takes: a `GuardedRequest`, or a listener's stand-in for one."""
        self.request = request
        self.errors: ClientErrors | None = None
        """The client's, once its driver is known."""
        self.ends_in_process = False
        """An application in this process serves the request. Any model call that it makes is one of its own."""
        self._gate = gate
        self._signer = signer
        self._signed_body: bytes | None = request.body

    def runner(self, driver: Driver) -> Runner:
        return Runner(self.guarded, _Driver(self, driver))

    def async_runner(self, driver: AsyncDriver) -> AsyncRunner:
        return AsyncRunner(self.guarded, _AsyncDriver(self, driver))

    @contextmanager
    def attempt(self, command: Send) -> Iterator[Send]:
        if self._signer and command.body != self._signed_body:
            headers = self._signer.sign(
                self.request.method, to_bytes(self.request.target), command.headers, command.body
            )
            command = replace(command, headers=headers)
        self._signed_body = None  # A signature gets stale, so the client's own serves the first attempt at most.
        # All empty bodies are one object. Nothing is lost if such a request is guarded twice: it is never repeated.
        if self.ends_in_process or not command.body:
            yield command
            return
        body = bytes(memoryview(command.body))  # A copy, since other requests may share the client's object.
        _attempts_under_way[id(body)] = self._gate
        token = _attempt_of_context.set(body)
        try:
            yield replace(command, body=body)
        finally:
            del _attempts_under_way[id(body)]
            _attempt_of_context.reset(token)


class _Driver:
    """A client's driver, with what `Admitted` does around each attempt."""

    def __init__(self, admitted: Admitted, driver: Any) -> None:
        self.errors: ClientErrors = driver.errors
        self._attempt = admitted.attempt
        self._send = driver.send
        admitted.errors = driver.errors

    def send(self, command: Send) -> Any:
        with self._attempt(command) as attempt:
            return self._send(attempt)


class _AsyncDriver(_Driver):
    async def send(self, command: Send) -> Any:
        with self._attempt(command) as attempt:
            return await self._send(attempt)
