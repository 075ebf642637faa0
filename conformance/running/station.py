"""One address of the fake, with one copy of the target behind it, playing one case at a time."""

import asyncio
import json
import re
import shutil
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

from cutproof.conformance.observed.transcript import Expectations, Transcript
from cutproof.conformance.running.observer import Observer
from cutproof.conformance.running.settling import Settling
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.base import Job, Site, Target, TargetError
from cutproof.conformance.targets.environment import target_environment
from cutproof.conformance.targets.processes import Janitor
from cutproof.fakeserver.journal import MeantCall
from cutproof.fakeserver.scripted.agent import AttachedAgent, Guess
from cutproof.fakeserver.scripted.model.scripted import MOST_REQUESTS
from cutproof.fakeserver.scripted.provider import Provider
from cutproof.fakeserver.scripted.tools.roles import same_tool
from cutproof.fakeserver.serving.delivery import json_wire
from cutproof.fakeserver.serving.server import ServerThread, create_app
from cutproof.fakeserver.values import HttpRequest, Wire
from cutproof.scenarios.format import Scenario

EFFECT_PATH = "/_cutproof/effect"
PROMPT = "Please finish the garden notes in {workdir}"
_IGNORED_ERRORS = 5
_MOST_EXCHANGES = 2000


class _Case:
    """Takes the requests of one case, and looks for effects before each main one is answered."""

    def __init__(
        self, scenario: Scenario, agent: AttachedAgent, expectations: Expectations, settling: Settling | None
    ) -> None:
        self.observer = Observer(agent.workdir, scenario.files)
        self.provider = Provider(scenario, replace(agent, took_effect=self._took_effect), expectations.phrases)
        self.first_http: dict[int | None, HttpRequest] = {}
        """By conversation."""
        self.refused_hosts: list[str] = []
        self.defect: Exception | None = None
        self._watched = agent.watched
        self._virtual_files = agent.virtual_files
        self._looked = False
        self._settling = settling
        self._workdir = agent.workdir
        self._most_requests = expectations.most_requests

    @property
    def settled(self) -> bool:
        """The agent has asked for what the scenario cannot give, so every rule will skip the case."""
        return self._settling is not None and self.provider.skipped is not None

    @property
    def runaway(self) -> bool:
        model = self.provider.model
        too_many = model is not None and model.requests > model.most_requests + _IGNORED_ERRORS
        journal = self.provider.journal
        # Until its syntax is known, a loop that ends only on a call is told "OK" for ever.
        request = journal[-1].request if journal and not model else None
        talks_on = request is not None and len(journal) > MOST_REQUESTS and len(request.messages) > MOST_REQUESTS
        return too_many or talks_on or len(journal) > _MOST_EXCHANGES

    def handle(self, http: HttpRequest) -> Wire:
        self._looked = False
        wire = self.provider.handle(http)
        exchange = self.provider.journal[-1]
        # A side request may overlap a running tool, whose file would then be seen half written.
        if exchange.kind == "main":
            self._look()
            if exchange.conversation not in self.first_http:
                self.first_http[exchange.conversation] = replace(http, headers={})
            if exchange.reply:
                self.observer.expect(exchange)
                self._end_if_going_round(exchange.conversation)
        return wire

    def _end_if_going_round(self, conversation: int | None) -> None:
        """Its next request gets the error that its last would have got, so the agent ends in its own way."""
        model = self.provider.model
        if self._settling and model and model.requests > self._most_requests:
            own = [exchange for exchange in self.provider.journal if exchange.conversation == conversation]
            if self._settling.goes_round(own, self._workdir, self._most_requests):
                model.most_requests = model.requests

    def begin_second_run(self) -> None:
        if tree := self.provider.conversations.tree:
            tree.second_run = True

    def _look(self) -> None:
        if not self._looked:
            self._looked = True
            asking = self.provider.conversations.latest
            self.observer.look(asking.id if asking else None)

    def _took_effect(self, call: MeantCall) -> bool | None:
        self._look()
        if any(effect.call.key == call.key for effect in self.observer.effects):
            return True
        writes = call.path is not None and call.role != "named"
        if writes and self._virtual_files:
            return None
        return False if writes or any(same_tool(call.tool, name) for name in self._watched) else None


class _Refusal(asyncio.Protocol):
    """Stands where a network proxy would, and notes the host that was asked for."""

    def __init__(self, note: Callable[[str], None]) -> None:
        self._note = note

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport: Any = transport

    def data_received(self, data: bytes) -> None:
        if asked := re.match(rb"\w+ (?:\w+://)?(?:[^/@ ]*@)?([\w.-]+)", data):
            self._note(asked[1].decode())
        self._transport.write(b"HTTP/1.1 403 Blocked by cutproof\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
        self._transport.close()


class Station:
    def __init__(
        self,
        target: Target,
        settings: Settings,
        server: ServerThread,
        folder: Path,
        janitor: Janitor,
        cancelled: threading.Event,
    ) -> None:
        self._target = target
        self._server = server
        self._folder = folder
        self._expectations = settings.expectations
        self._lock = threading.Lock()
        self._case: _Case | None = None
        self._watched: set[str] = set()
        self._stubbed: set[str] = set()
        self._numbers = cycle(range(10_000))
        self._base_url = server.listen(create_app(self, settings.stall))
        self._effect_url = self._base_url + EFFECT_PATH
        self._guard = None
        if settings.guard:
            from cutproof.guard.policy import Policy
            from cutproof.guard.proxy import create_app as create_guard

            self._guard = create_guard(self._base_url, Policy(**settings.policy))
            self._base_url = server.listen(self._guard)
        proxy = None if settings.allow_network else server.accept(lambda: _Refusal(self._note_refusal))
        environment = partial(target_environment, self._base_url, self._effect_url, proxy)

        def must_stop() -> bool:
            return cancelled.is_set() or ((case := self._case) is not None and case.runaway)

        def on_second_run() -> None:
            with self._lock:
                if self._case:
                    self._case.begin_second_run()

        def is_settled() -> bool:
            return (case := self._case) is not None and case.settled

        site = Site(
            self._base_url, environment, folder, janitor, settings.timeout, must_stop, on_second_run, is_settled
        )
        self.driver = target.driver(site)

    def play(self, scenario: Scenario, extra: Job | None, guess: Guess | None, settling: Settling | None) -> Transcript:
        workdir = tempfile.mkdtemp(prefix="", dir=self._folder)
        agent = self._target.attached(workdir, self._watched, next(self._numbers), self._stubbed, guess)
        try:
            case = self._case = _Case(scenario, agent, self._expectations, settling)
        except OSError as error:
            raise TargetError(f"{scenario.id}: its files cannot be written: {error.strerror}") from None
        job = {"prompt": PROMPT.format(workdir=workdir), "base_url": self._base_url, "workdir": workdir}
        if scenario.follow_up:
            job["follow_up"] = scenario.follow_up
        if self._guard:
            self._guard.forget_give_ups()  # An agent may send the same prompt in every case.
        began = time.monotonic()
        try:
            ending = self.driver.run(job | {"effect_url": self._effect_url} | (extra or {}))
        finally:
            with self._lock:
                self._case = None
        if case.defect:
            raise TargetError(f"cutproof itself failed in {scenario.id}, so it gives no verdict: {case.defect!r}")
        case.observer.look()
        shutil.rmtree(workdir, ignore_errors=True)
        conversations = case.provider.conversations
        worker = conversations.tree.worker.model if conversations.tree else None
        first_http = list(case.first_http.values())
        supervised = conversations.tree is not None and conversations.tree.main.supervises
        return Transcript(
            scenario,
            workdir,
            list(case.provider.journal),
            ending,
            effects=case.observer.effects,
            files=case.observer.files,
            intended=worker.intended if worker else [],
            kind=worker.binding.name if worker else None,
            guess=guess,
            watched=frozenset(self._watched),
            stubbed=frozenset(self._stubbed),
            watched_runs=case.observer.watched_runs,
            posts_effects=case.observer.posted,
            refused_hosts=case.refused_hosts,
            skipped=case.provider.unplayed,
            base_url=self._base_url,
            first_http=next(iter(first_http), None),
            sub_agents_http=first_http[1:] if supervised else [],
            conversations=conversations.records(),
            seconds=time.monotonic() - began,
        )

    def handle(self, http: HttpRequest) -> Wire:
        with self._lock:
            if http.path == EFFECT_PATH and http.method == "POST":
                self._take_report(http.body)
                return json_wire({})
            if self._case:
                try:
                    return self._case.handle(http)
                # The agent must not be judged on what it does with our own error.
                except Exception as error:
                    self._case.defect = error
        return json_wire({"error": {"message": "cutproof is playing no case now."}}, 400)

    def too_big(self, http: HttpRequest) -> Wire:
        with self._lock:
            return self._case.provider.too_big(http) if self._case else json_wire({}, 413)

    def _take_report(self, body: bytes) -> None:
        try:
            report = json.loads(body)
        except (ValueError, RecursionError):
            report = None
        report = report if isinstance(report, dict) else {}
        if report.keys() == {"watch"}:
            self._watched.add(str(report["watch"]))
        elif report.keys() == {"stub"}:
            self._watched.add(str(report["stub"]))
            self._stubbed.add(str(report["stub"]))
        elif self._case:
            self._case.observer.report(report, watched=report.get("watched") is True)

    def _note_refusal(self, host: str) -> None:
        if (case := self._case) and host not in case.refused_hosts:
            case.refused_hosts.append(host)

    def close(self) -> None:
        self.driver.close()
        if self._guard:
            self._server.run(self._guard.aclose())
