"""A Python function, run in a warm worker that is replaced after a crash or a timeout."""

import json
import socket
import sys
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from cutproof.conformance.observed.transcript import Ending
from cutproof.conformance.targets.base import Driver, Job, Site, Target, TargetError
from cutproof.conformance.targets.inside.invoke import CALL_AGENT, FORK_RETURNED
from cutproof.conformance.targets.processes import Process
from cutproof.fakeserver.scripted.agent import Noun

SHORTEST_IMPORT_SECONDS = 20.0
_WORKER = "cutproof.conformance.targets.inside.worker"


@dataclass(kw_only=True)
class FunctionTarget(Target):
    source: str
    """A file or a module."""
    name: str
    shim: str = CALL_AGENT

    @property
    def noun(self) -> Noun:
        return "agent" if self.shim == CALL_AGENT else "adapter"

    def driver(self, site: Site) -> Driver:
        return _WorkerDriver(self, site)


class _WorkerDriver(Driver):
    def __init__(self, target: FunctionTarget, site: Site) -> None:
        self._target = target
        self._site = site
        self._process: Process | None = None

    def start(self) -> None:
        if self._process:
            return
        self._channel, theirs = socket.socketpair()
        self._received = bytearray()
        self._ready = False
        target = self._target
        command = [sys.executable, "-P", "-m", _WORKER, target.source, target.name, target.shim]
        environment = self._site.environment() | target.env
        try:
            with theirs:
                self._process = Process(command, environment, self._site.janitor, stdin=theirs.fileno())
        except OSError as error:
            self._channel.close()
            raise TargetError(f"{target.arguments[0]}: its worker cannot be started: {error}") from None
        self._process.read_from(self._channel.fileno(), self._received.extend)

    def run(self, job: Job) -> Ending:
        if self._process and self._ready and self._process.exit_code is not None:
            self.close()
        self.start()
        process = self._process
        assert process
        if not self._ready:
            message = self._receive(process, max(self._site.timeout, SHORTEST_IMPORT_SECONDS))
            if message["how"] != "ready":
                self.close()
                mishap = "crash" if message["how"] == "crashed" else "timeout"
                cause = message.get("error") or f"its import ended in a {mishap}"
                return Ending("not_started", log=process.take_output(), error=cause)
            self._ready = True
            process.take_output()
        with suppress(OSError):
            self._channel.sendall(json.dumps(job).encode() + b"\n")
        ending = Ending(**self._receive(process, self._site.timeout))
        if ending.how not in ("returned", "raised"):
            self.close()
        ending.log = process.take_output()
        return ending

    def _receive(self, process: Process, seconds: float) -> dict[str, Any]:
        how = process.wait(seconds, self._site.must_stop, lambda: self._received.endswith(b"\n"))
        if FORK_RETURNED in self._received:
            self.close()
            raise TargetError(
                f"{self._target.arguments[0]}: a process that it forked returned too, so the case has two endings. "
                "End the child with os._exit(), or run the target as a command"
            )
        if how == "exited":
            return {"how": "crashed", "exit_code": process.exit_code}
        if how != "done":
            return {"how": how}
        message: dict[str, Any] = json.loads(self._received)
        self._received.clear()
        return message

    def close(self) -> None:
        if self._process:
            self._process.end()
            self._process = None
            self._channel.close()
