"""Listens while the tests run as they always do, and keeps what each asked of its provider."""

import re
import zlib
from dataclasses import dataclass, field
from inspect import isfunction, unwrap
from types import CodeType
from typing import Any

import pytest

from cutproof.fakeserver.replay.recording import Recording
from cutproof.guard.clients.installation import listening
from cutproof.in_pytest.fences import hear_subprocesses
from cutproof.in_pytest.listeners import Attempt, Listener
from cutproof.in_pytest.places import place_of_request

_LONGEST_NAME = 100


def function_of(item: pytest.Item) -> Any:
    """The test's own function, from under its decorators."""
    function: Any = getattr(item, "function", None)
    return unwrap(function)


def code_of(item: pytest.Item) -> CodeType | None:
    function = function_of(item)
    return function.__code__ if isfunction(function) else None


def folder_of(item: pytest.Item) -> str | None:
    folder = (getattr(item, "funcargs", None) or {}).get("tmp_path")
    return str(folder) if folder else None


@dataclass(slots=True)
class FirstRun:
    item: pytest.Item
    attempts: list[Attempt] = field(default_factory=list)
    passed: bool = True
    seconds: float = 0.0
    folder: str | None = None
    subprocesses: list[int] = field(default_factory=list)
    """For each that it started, how many attempts had come before."""

    @property
    def asks_a_model(self) -> bool:
        return any(attempt.place and attempt.head for attempt in self.attempts)

    @property
    def name(self) -> str:
        """The NAME in the ids of its cases. It has no sign that a glob or a shell would read."""
        test = f"{self.item.path.stem}.{self.item.nodeid.partition('::')[2]}".replace("::", ".")
        name = re.sub(r"[^\w.-]+", "-", test.replace("[", "-").removesuffix("]"))[:_LONGEST_NAME]
        return name if len(name) >= len(test) - 1 else f"{name}-{zlib.crc32(test.encode()):08x}"

    def recording(self) -> Recording:
        exchanges = [attempt.exchange() for attempt in self.attempts if attempt.head]
        return Recording(self.name, exchanges, workdir=self.folder)


class FirstRuns:
    """A plugin. It notices a test only once that makes a request, so that the others cost nothing."""

    def __init__(self, config: pytest.Config) -> None:
        self.kept: dict[str, FirstRun] = {}
        """By node id, the tests that made a request to a provider or started a subprocess."""
        self.listener = Listener(self._attempts, self._place)
        self._config = config
        self._current: FirstRun | None = None
        patch = pytest.MonkeyPatch()
        config.add_cleanup(patch.undo)
        hear_subprocesses(patch, self._note_subprocess)
        session = listening(self.listener)
        session.__enter__()
        config.add_cleanup(lambda: session.__exit__(None, None, None))  # type: ignore[arg-type]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        run = self._current
        if not run:
            return
        # A plugin that repeats a failed test reports the earlier tries under an outcome of its own.
        run.passed &= report.outcome not in ("failed", "skipped")
        run.seconds += report.duration
        if report.when == "teardown":
            if "cutproof_case" not in getattr(run.item, "fixturenames", ()):
                self.kept[run.item.nodeid] = run
            self._current = None
            self.listener.attempts = []

    def _running(self) -> FirstRun | None:
        """The test that is under way. There is none during collection, or in a rerun."""
        if not (self._current or self.listener.answer):
            state = getattr(self._config.pluginmanager.get_plugin("session"), "_setupstate", None)
            items = [node for node in list(state.stack if state else ()) if isinstance(node, pytest.Item)]
            self._current = FirstRun(items[0]) if items else None
        return self._current

    def _attempts(self) -> list[Attempt]:
        run = self._running()
        return run.attempts if run else []

    def _place(self) -> str:
        run = self._running()
        if run:
            run.folder = run.folder or folder_of(run.item)
        return place_of_request(code_of(run.item) if run else None, self._config.rootpath)

    def _note_subprocess(self) -> None:
        if run := self._running():
            run.subprocesses.append(len(run.attempts))
