"""A gateway as a target: its recipe is started once, and each case is one request to it."""

import socket
import threading
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import httpx2

from cutproof.conformance.adapters import gateway_client
from cutproof.conformance.adapters.diagnosis import GATEWAY_KEY, GATEWAY_MODEL
from cutproof.conformance.observed.transcript import Ending
from cutproof.conformance.redaction import DUMMY_KEY
from cutproof.conformance.targets.base import Driver, Job, Site, Target, TargetError
from cutproof.conformance.targets.command import CommandTarget
from cutproof.conformance.targets.recipe import fill
from cutproof.conformance.targets.service import Service
from cutproof.fakeserver.scripted.agent import Noun

_LAST_WORDS_SECONDS = 2.0


@dataclass(kw_only=True)
class GatewayTarget(Target):
    command: CommandTarget

    @property
    def noun(self) -> Noun:
        return "gateway"

    def driver(self, site: Site) -> Driver:
        return _GatewayDriver(self.command, site)


def as_gateway(target: CommandTarget) -> GatewayTarget:
    recipe = target.recipe
    if not any("{port}" in text for text in (*recipe.command, *recipe.env.values(), *recipe.files.values())):
        raise TargetError(
            f"{' '.join(target.arguments)}: a gateway must listen on {{port}}, which is nowhere in its command, env or "
            "files. For an adapter, name its function (adapter.py:complete); for an agent, use `cutproof check`"
        )
    if not (key := recipe.env.get(GATEWAY_KEY, DUMMY_KEY)).isascii() or not key.isprintable() or key != key.strip():
        raise TargetError(f"{target.arguments[0]}: {GATEWAY_KEY} holds characters that an HTTP header cannot")
    return GatewayTarget(arguments=target.arguments, configuration=target.configuration, env=target.env, command=target)


class _GatewayDriver(Driver):
    def __init__(self, target: CommandTarget, site: Site) -> None:
        self._target = target
        self._site = site
        self._service = Service(partial(target.launch, target.recipe.command, site), site)
        self._opened = ExitStack()
        self._model = ""

    def run(self, job: Job) -> Ending:
        if not self._service.is_running and (failed := self._start(job)):
            return failed
        process = self._service.process
        assert process
        # The request has a thread of its own, so that this one can drain the gateway's output and keep the time.
        outcome: Future[dict[str, Any]] = Future()
        threading.Thread(target=self._call, args=[job, outcome, self._http, self._bell], daemon=True).start()
        how = process.wait(self._site.timeout, self._site.must_stop, outcome.done)
        if how == "timeout" or how == "stopped":
            self.close()
            return Ending(how, log=process.take_output())
        try:
            return Ending("returned", log=process.take_output(), value=outcome.result(_LAST_WORDS_SECONDS))
        except TimeoutError:
            return Ending("crashed", log=process.take_output(), exit_code=process.exit_code)

    def _call(self, job: Job, outcome: "Future[dict[str, Any]]", http: httpx2.Client, bell: socket.socket) -> None:
        try:
            self._model = self._model or gateway_client.first_model(http)
            outcome.set_result(gateway_client.call_gateway(http, self._model, job))
        except Exception as error:
            outcome.set_exception(error)
        with suppress(OSError):
            bell.send(b".")

    def _start(self, job: Job) -> Ending | None:
        self.close()
        failed = self._service.start(job)
        process = self._service.process
        if not process:
            return failed
        own = {name: fill(value, self._target.values) for name, value in self._target.recipe.env.items()}
        self._model = own.get(GATEWAY_MODEL, "")
        self._http = httpx2.Client(
            base_url=f"http://127.0.0.1:{self._service.port}",
            headers=gateway_client.key_headers(own.get(GATEWAY_KEY) or DUMMY_KEY),
            timeout=None,
            trust_env=False,
            # A connection that a fault has spoilt must not spoil the next case.
            limits=httpx2.Limits(max_keepalive_connections=0),
        )
        self._opened.enter_context(self._http)
        self._bell, ear = map(self._opened.enter_context, socket.socketpair())
        process.read_from(ear.fileno(), lambda rung: None)
        process.take_output()
        return None

    def close(self) -> None:
        self._service.close()
        self._opened.close()
