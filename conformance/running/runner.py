"""Plays scenarios against one target, several at a time."""

import os
import queue
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self, TypeVar

from cutproof.conformance.observed.transcript import Transcript
from cutproof.conformance.redaction import Redactor
from cutproof.conformance.running.scripted_cue import ScriptedCue
from cutproof.conformance.running.settling import Settling
from cutproof.conformance.running.station import Station
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.base import Job, Target, TargetError
from cutproof.conformance.targets.processes import Janitor
from cutproof.fakeserver.player import Cue
from cutproof.fakeserver.scripted.agent import Guess
from cutproof.fakeserver.serving.server import ServerThread
from cutproof.scenarios.format import Scenario

T = TypeVar("T")
R = TypeVar("R")

_MOST_CORES = 8
_STATIONS_A_CORE = 4
_SHORTEST_WAIT = 0.15
_LONGEST_POLL = 0.25


def run_folder() -> Path:
    root = Path(".cutproof").absolute()
    try:
        root.mkdir(exist_ok=True)
        (root / ".gitignore").write_text("*\n")
        return Path(tempfile.mkdtemp(prefix="", dir=root)).resolve()
    except OSError as error:
        raise TargetError(f"{root}: {error.strerror}; run cutproof in a folder that it may write to") from None


def _cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_CORES)


class Runner:
    def __init__(self, target: Target, settings: Settings) -> None:
        if os.name != "posix":
            raise TargetError("running a target needs Linux or macOS; on Windows, use WSL")
        self.target = target.configured(settings)
        self.settings = settings
        self.redact = Redactor(target.env)
        self._folder = run_folder()
        self._janitor = Janitor(self._folder)
        self._server = ServerThread()
        self._cancelled = threading.Event()
        self._stations: list[Station] = []
        self._idle: deque[Station] = deque()
        self._threads: list[threading.Thread] = []
        self._first_seconds = 0.0

    def warm_up(self, cases: int) -> None:
        """Starts the stations early, so that they import the target side by side while the control runs."""
        for _ in range(min(self.settings.jobs or _cores(), cases) - len(self._stations)):
            station = self._new_station()
            self._idle.append(station)
            station.driver.start()

    def play(
        self, scenario: Scenario, extra: Job | None = None, guess: Guess | None = None, settling: Settling | None = None
    ) -> Transcript:
        """Plays one scenario at an idle station. Several threads may call this, or `replay`, at once."""
        with self._idle_station() as station:
            transcript = self._play_at(station, ScriptedCue(scenario, self.target, guess), extra, settling)
        transcript.guess = guess
        return transcript

    def replay(self, cue: Cue) -> Transcript:
        with self._idle_station() as station:
            return self._play_at(station, cue)

    @contextmanager
    def one_station(self) -> Iterator[Callable[[Scenario, Job], Transcript]]:
        """A `play` whose cases all meet the same copy of the target, and so whatever it remembers."""
        with self._idle_station() as station:
            yield lambda scenario, extra: self._play_at(station, ScriptedCue(scenario, self.target), extra)

    @contextmanager
    def _idle_station(self) -> Iterator[Station]:
        try:
            station = self._idle.popleft()
        except IndexError:
            station = self._new_station()
        yield station
        self._idle.appendleft(station)

    def _play_at(
        self, station: Station, cue: Cue, extra: Job | None = None, settling: Settling | None = None
    ) -> Transcript:
        transcript = station.play(cue, extra, settling)
        self._first_seconds = self._first_seconds or transcript.seconds
        transcript.secrets = self.redact.secrets
        return transcript

    def each(self, work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        """The results of `work` as they come. Unless `jobs` is set, an item that only waits makes room for another."""
        waiting = deque(items)
        jobs = self.settings.jobs or _cores()
        done: queue.SimpleQueue[tuple[R] | BaseException] = queue.SimpleQueue()
        busy_since: dict[int, float] = {}

        def take_turns(lane: int) -> None:
            try:
                while not self._cancelled.is_set():
                    try:
                        item = waiting.popleft()
                    except IndexError:
                        break
                    busy_since[lane] = time.monotonic()
                    done.put((work(item),))
            except BaseException as error:
                done.put(error)
            del busy_since[lane]

        def add_lane() -> None:
            lane = len(self._threads)
            busy_since[lane] = time.monotonic()
            self._threads.append(threading.Thread(target=take_turns, args=[lane], daemon=True))
            self._threads[-1].start()

        for _ in range(min(jobs, len(items))):
            add_lane()
        left = len(items)
        while left:
            # The first case paid for a cold start, so one that takes longer than that is waiting for something.
            patience = max(1.5 * self._first_seconds, _SHORTEST_WAIT)
            long_ago = time.monotonic() - patience
            working = sum(since > long_ago for since in list(busy_since.values()))
            if waiting and not self.settings.jobs and working < jobs and len(busy_since) < jobs * _STATIONS_A_CORE:
                add_lane()
            try:
                outcome = done.get(timeout=min(patience / 3, _LONGEST_POLL))
            except queue.Empty:
                continue
            if isinstance(outcome, BaseException):
                raise outcome
            left -= 1
            yield outcome[0]

    def _new_station(self) -> Station:
        station = Station(self.target, self.settings, self._server, self._folder, self._janitor, self._cancelled)
        self._stations.append(station)
        return station

    def close(self) -> None:
        self._cancelled.set()
        try:
            for thread in self._threads:
                thread.join()
            for station in self._stations:
                station.close()
        finally:
            self._janitor.close()
            self._server.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
