"""A callable in this process, for pytest, where closures and fixtures cannot be sent to a worker."""

import os
import queue
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from cutproof.conformance.observed.transcript import Ending
from cutproof.conformance.targets.base import Driver, Job, Site, Target
from cutproof.conformance.targets.inside.invoke import CALL_AGENT, Caller
from cutproof.fakeserver.scripted.agent import Noun

_Work = tuple[Job, Future[dict[str, Any]]]


@dataclass(kw_only=True)
class CallableTarget(Target):
    function: Callable[..., Any]
    shim: str = CALL_AGENT

    @property
    def noun(self) -> Noun:
        return "agent" if self.shim == CALL_AGENT else "adapter"

    def driver(self, site: Site) -> Driver:
        return _ThreadDriver(self, site)


class _ThreadDriver(Driver):
    """Calls the function in a thread, so that a hang can time out and an async test can check an async agent."""

    def __init__(self, target: CallableTarget, site: Site) -> None:
        self._target = target
        self._site = site
        self._work: queue.SimpleQueue[_Work | None] | None = None

    def _serve(self, work: "queue.SimpleQueue[_Work | None]") -> None:
        caller = Caller(self._target.shim)
        for job, outcome in iter(work.get, None):
            outcome.set_result(caller.call(self._target.function, job))

    def run(self, job: Job) -> Ending:
        if not self._work:
            self._work = queue.SimpleQueue()
            threading.Thread(target=self._serve, args=[self._work], name="cutproof-agent", daemon=True).start()
        outcome: Future[dict[str, Any]] = Future()
        deadline = time.monotonic() + self._site.timeout
        own = {"CUTPROOF_PROMPT": job["prompt"], "CUTPROOF_WORKDIR": job["workdir"]}
        with _environment(self._site.environment() | own):
            self._work.put((job, outcome))
            while not wait([outcome], 0.05).done:
                stopped = self._site.must_stop()
                if stopped or time.monotonic() > deadline:
                    self.close()
                    return Ending("stopped" if stopped else "timeout")
        return Ending(**outcome.result())

    def close(self) -> None:
        if self._work:
            self._work.put(None)
            self._work = None


@contextmanager
def _environment(wanted: dict[str, str]) -> Iterator[None]:
    """Sets these variables for the block, and restores only those that it changed."""
    before = {}
    for name, value in wanted.items():
        if os.environ.get(name) != value:
            before[name] = os.environ.get(name)
            os.environ[name] = value
    try:
        yield
    finally:
        for name, old in before.items():
            if old is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = old
