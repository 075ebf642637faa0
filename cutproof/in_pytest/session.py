"""The plugin behind `pytest --cutproof`: the tests run as ever, and then their reruns follow."""

import shutil
import sys
import tempfile
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from cutproof.in_pytest import fences
from cutproof.in_pytest.first_runs import FirstRuns
from cutproof.in_pytest.options import baseline_of, settings_of, usage_errors
from cutproof.in_pytest.workers import Workers


class CutSession:
    def __init__(self, config: pytest.Config) -> None:
        self.outcomes: list[str] = []
        """As JSON, one for each process that has finished its reruns."""
        self.lost_workers: list[str] = []
        self._config: Any = config
        self._folder: Path | None = None
        """Where xdist's workers meet. Only its controller has one."""
        self._shown = ""
        if config.getoption("update_snapshots", False):
            raise pytest.UsageError("cutproof: --snapshot-update would save the cut replies; run it without --cutproof")
        with usage_errors():
            self._settings = settings_of(config)
            self._excused = {excuse.scenario for excuse in baseline_of(config).excused}
        self._first_runs = FirstRuns(config)
        config.pluginmanager.register(self._first_runs)

    # Outermost, so that pytest-cov has stopped measuring before the reruns begin.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, None]:
        outcome = yield
        option = self._config.option
        ran_all = not (outcome.excinfo or session.shouldfail or session.shouldstop)
        if ran_all and not (option.collectonly or getattr(option, "setuponly", False) or self._folder):
            try:
                self._rerun(session)
            except (KeyboardInterrupt, pytest.exit.Exception) as interruption:
                outcome.force_exception(interruption)

    def _rerun(self, session: pytest.Session) -> None:
        # Imported late, as the tests may ask no model at all.
        from cutproof.in_pytest.cutting import Cutting
        from cutproof.in_pytest.reruns import tear_down

        cutting = Cutting(self._first_runs, self._settings, self._show)
        workers = Workers(getattr(self._config, "workerinput", {}).get("cutproof"))
        with ExitStack() as stack:
            fences.keep_off_the_record(stack, self._config)
            stack.callback(tear_down, session)
            cutting.run(workers, self._excused)
        self.outcomes.append(cutting.outcome.model_dump_json())
        getattr(self._config, "workeroutput", {})["cutproof"] = self.outcomes

    def _show(self, words: str, ends_line: bool) -> None:
        """`words` are the line of progress so far."""
        if hasattr(self._config, "workerinput"):
            # A worker shares the controller's standard error, so it writes whole lines.
            if ends_line:
                print(f"\n{words}", end="", file=sys.stderr, flush=True)
        elif terminal := self._config.pluginmanager.get_plugin("terminalreporter"):
            terminal.write(words.removeprefix(self._shown) if self._shown else f"\n{words}", flush=True)
            self._shown = "" if ends_line else words

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        if not self._folder:
            self._folder = Path(tempfile.mkdtemp(prefix="cutproof-"))
            self._config.add_cleanup(lambda: shutil.rmtree(str(self._folder), ignore_errors=True))
        node.workerinput["cutproof"] = tempfile.mkdtemp(dir=self._folder)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        Path(node.workerinput["cutproof"], "gone").touch()
        self.outcomes += getattr(node, "workeroutput", {}).get("cutproof", [])
        if error:
            self.lost_workers.append(node.gateway.id)
