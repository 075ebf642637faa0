"""One address of the fake, with one copy of the target behind it, playing one case at a time."""

import asyncio
import json
import re
import shutil
import tempfile
import threading
from collections.abc import Callable
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

from cutproof.conformance.environment import target_environment
from cutproof.conformance.observed.transcript import Transcript
from cutproof.conformance.running.live_case import AnnouncedTools, LiveCase
from cutproof.conformance.running.new_files import written_since
from cutproof.conformance.running.settling import Settling
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.base import Job, Site, Target, TargetError
from cutproof.conformance.targets.processes import Janitor
from cutproof.fakeserver.player import Cue
from cutproof.fakeserver.serving.delivery import json_wire
from cutproof.fakeserver.serving.server import ServerThread
from cutproof.fakeserver.values import HttpRequest, Wire

EFFECT_PATH = "/_cutproof/effect"


class _Refusal(asyncio.Protocol):
    """A network proxy that refuses every request, and notes the host that was asked for."""

    def __init__(self, note: Callable[[str], None]) -> None:
        self._note = note

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport: Any = transport

    def data_received(self, data: bytes) -> None:
        asked = re.match(rb"\w+ (?:\w+://)?(?:[^/@ ]*@)?([\w.-]+)", data)
        if asked:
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
        self._server = server
        self._folder = folder
        self._expectations = settings.expectations
        self._lock = threading.Lock()
        self._case: LiveCase | None = None
        self._own_fault: Exception | None = None
        self._tools = AnnouncedTools()
        self._numbers = cycle(range(10_000))
        self._base_url = server.serve(self, settings.stall)
        self._effect_url = self._base_url + EFFECT_PATH
        self._guard = None
        if settings.guard:
            from cutproof.guard.policy import Policy
            from cutproof.guard.proxy import create_app as create_guard

            self._guard = create_guard(self._base_url, Policy(**settings.policy))
            self._base_url = server.listen(self._guard)
        proxy = None if settings.allow_network else server.accept(lambda: _Refusal(self._note_refusal))
        environment = partial(target_environment, self._base_url, self._effect_url, proxy, settings.providers)

        def must_stop() -> bool:
            case = self._case
            if case and (case.runaway or (settings.quick and case.outwaits(settings.timeout))):
                return True
            return cancelled.is_set()

        def on_second_run() -> None:
            with self._lock:
                if self._case:
                    self._case.player.begin_second_run()

        def is_settled() -> bool:
            case = self._case
            return case is not None and case.settled

        site = Site(
            self._base_url, environment, folder, janitor, settings.timeout, must_stop, on_second_run, is_settled
        )
        self.driver = target.driver(site)

    def play(self, cue: Cue, extra: Job | None = None, settling: Settling | None = None) -> Transcript:
        scenario = cue.scenario
        workdir = tempfile.mkdtemp(prefix="", dir=self._folder)
        try:
            case = self._case = LiveCase(cue, workdir, self._expectations, self._tools, next(self._numbers), settling)
        except OSError as error:
            raise TargetError(f"{scenario.id}: its files cannot be written: {error.strerror}") from None
        job = {"prompt": cue.prompt.replace("{workdir}", workdir), "base_url": self._base_url, "workdir": workdir}
        if scenario.follow_up:
            job["follow_up"] = scenario.follow_up
        try:
            ending = self.driver.run(job | {"effect_url": self._effect_url} | (extra or {}))
        finally:
            with self._lock:
                self._case = None
        if self._own_fault:
            raise TargetError(f"cutproof itself failed in {scenario.id}, so it gives no verdict: {self._own_fault!r}")
        transcript = case.transcript(ending)
        transcript.base_url = self._base_url
        if transcript.is_replay:
            transcript.files = written_since({}, [workdir])
        shutil.rmtree(workdir, ignore_errors=True)
        return transcript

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
                    self._own_fault = error
        return json_wire({"error": {"message": "cutproof is playing no case now."}}, 400)

    def too_big(self, http: HttpRequest) -> Wire:
        with self._lock:
            return self._case.player.too_big(http) if self._case else json_wire({}, 413)

    def _take_report(self, body: bytes) -> None:
        try:
            report = json.loads(body)
        except (ValueError, RecursionError):
            report = None
        if not isinstance(report, dict):
            report = {}
        if self._case:
            self._case.take_report(report)
        else:
            self._tools.take(report)

    def _note_refusal(self, host: str) -> None:
        case = self._case
        if case and host not in case.refused_hosts:
            case.refused_hosts.append(host)

    def close(self) -> None:
        self.driver.close()
        if self._guard:
            self._server.run(self._guard.aclose())
