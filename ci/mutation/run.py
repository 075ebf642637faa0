"""Runs the fast tests against each mutant of the guard's decision and of the rules, and lists the survivors.

Tests are collected once. Each mutant gets a fork, which runs only the tests that reach its statement until one fails:
the latest killers first, then the quickest. So a test has to call the code in its own process, and not through a
fixture that tests share.
"""

import argparse
import ast
import gc
import json
import os
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from multiprocessing import RawValue
from pathlib import Path

import pytest
from mutants import Module, Mutant

TESTS = {
    "guard/deciding": [
        *(f"tests/guard/test_{name}.py" for name in ("causes", "decision", "outcomes", "tools_and_limits", "answers")),
        "tests/guard/test_next_turn.py::test_which_models_bind_their_thinking",
    ],
    "conformance/agents/rules": [
        *(f"tests/conformance/test_{name}.py" for name in ("clauses", "conversation_clauses", "extra_runs", "losses")),
        "tests/conformance/test_splitting.py",
        "tests/replay/test_clauses.py",
    ],
    "conformance/adapters/rules": ["tests/adapters/test_clauses.py"],
    "conformance/adapters/stops.py": ["tests/adapters/test_clauses.py"],
}
LEAST_SHARE = 0.9
KILLED = Path(".cutproof/killed-mutants.json")
PASSED, FAILED, TOOL_ERROR = 0, 1, 2


@dataclass(eq=False)
class Reach:
    item: pytest.Item
    seconds: float
    lines: dict[str, list[int]]


class Run:
    """A pytest plugin that takes over once the tests are collected."""

    def __init__(self, paths: list[Path], skip_killed: bool) -> None:
        self.paths = paths
        self.skip_killed = skip_killed
        self.killed = set(json.loads(KILLED.read_text())) if KILLED.exists() else set()
        self.mutated = False
        self.enough = False
        # A fork leaves here the index of the test that it died in.
        self.running = RawValue("i")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo) -> None:
        if call.excinfo and not call.excinfo.errisinstance(pytest.skip.Exception):
            if not self.mutated:
                print(f"{item.nodeid} fails with no mutant: {call.excinfo.exconly()}", flush=True)
            os._exit(FAILED)

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if session.testsfailed or not session.items:
            _give_up("the tests could not be collected")
        # A module's functions are found through the collector, which does not list what the tests' setup has frozen.
        gc.unfreeze()
        modules = [Module(path) for path in self.paths]
        # The first pass plays the loops, in a fork because that starts threads. The second only loads them, and fills
        # the caches that every later fork inherits. The third is timed as a mutant's run will be.
        _trace(session.items, [])
        for item, following in _with_the_next(session.items):
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
        gc.freeze()
        reaches = sorted(_trace(session.items, modules), key=lambda reach: reach.seconds)
        counts = {module.path: self._try_all(module, reaches) for module in modules}
        self.enough = True
        for folder in sorted({path.parent for path in counts}):
            killed = sum(count[0] for path, count in counts.items() if path.parent == folder)
            total = sum(count[1] for path, count in counts.items() if path.parent == folder)
            print(f"{folder}: {killed} of {total} killed ({killed / (total or 1):.1%})")
            self.enough &= killed >= LEAST_SHARE * total
        return True

    def _try_all(self, module: Module, reaches: list[Reach]) -> tuple[int, int]:
        mutants = list(module.mutants())
        survivors = 0
        for mutant in mutants:
            if self.skip_killed and mutant.id in self.killed:
                continue
            tests = [reach for reach in reaches if _may_notice(reach, module, mutant)]
            outcome = _in_a_fork(partial(self._try, module, mutant, tests)) if tests else PASSED
            if outcome == TOOL_ERROR:
                _give_up(f"cannot apply {mutant.id}")
            if outcome == PASSED:
                survivors += 1
                self.killed.discard(mutant.id)
                print(f"{mutant.path}:{mutant.line}: {'survived' if tests else 'unreached'}: {mutant.change}")
            else:
                self.killed.add(mutant.id)
                # A mutant's neighbours tend to die of the same test.
                reaches.insert(0, reaches.pop(reaches.index(tests[self.running.value])))
        KILLED.parent.mkdir(exist_ok=True)
        KILLED.write_text(json.dumps(sorted(self.killed)))
        print(f"{module.path}: {len(mutants) - survivors} of {len(mutants)} killed", flush=True)
        return len(mutants) - survivors, len(mutants)

    def _try(self, module: Module, mutant: Mutant, tests: list[Reach]) -> None:
        self.mutated = True
        self.running.value = 0
        # An endless loop is a kill. It is measured in CPU time, so that a busy machine kills nothing.
        signal.setitimer(signal.ITIMER_PROF, 1 + 3 * sum(test.seconds for test in tests))
        tree = ast.parse(mutant.source)
        try:
            module.apply(mutant, tree)
        except Exception:
            if mutant.lines:
                raise
            os._exit(FAILED)  # The module could not even be imported with this table or default.
        for index, (item, following) in enumerate(_with_the_next([test.item for test in tests])):
            self.running.value = index
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following)


def _with_the_next(items: list[pytest.Item]) -> Iterator[tuple[pytest.Item, pytest.Item | pytest.Session]]:
    """The session follows the last test, so that its fixtures are set up only once."""
    return zip(items, [*items[1:], items[0].session], strict=True)


def _give_up(reason: str) -> None:
    print(reason, file=sys.stderr)
    pytest.exit(reason, TOOL_ERROR)


def _may_notice(reach: Reach, module: Module, mutant: Mutant) -> bool:
    return mutant.lines is None or any(line in mutant.lines for line in reach.lines[module.loaded.__file__])


def _trace(items: list[pytest.Item], modules: list[Module]) -> list[Reach]:
    """Runs each test with no mutant, and notes its CPU time and the lines that it reaches."""
    reached: dict[str, set[int]] = {}

    def note(frame, event, argument):
        if (lines := reached.get(frame.f_code.co_filename)) is None:
            return None
        lines.add(frame.f_lineno)
        return note

    def run() -> None:
        if modules:
            threading.settrace(note)
            sys.settrace(note)
        for item, following in _with_the_next(items):
            reached.update({module.loaded.__file__: set() for module in modules})
            start = time.process_time()
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
            lines = {name: list(numbers) for name, numbers in reached.items()}
            print(json.dumps([time.process_time() - start, lines]), file=log, flush=True)

    with tempfile.TemporaryFile("w+") as log:
        if _in_a_fork(run) != PASSED:
            _give_up("the tests have to pass first")
        log.seek(0)
        return [Reach(item, *json.loads(line)) for item, line in zip(items, log, strict=True)]


def _in_a_fork(work: Callable[[], None]) -> int:
    sys.stdout.flush()
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    try:
        work()
    except BaseException:
        traceback.print_exc()
        os._exit(TOOL_ERROR)
    os._exit(PASSED)


def _tests_of(path: Path) -> list[str]:
    return next((tests for place, tests in TESTS.items() if path.is_relative_to(place)), [])


def main() -> int:
    parser = argparse.ArgumentParser("ci/mutate", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=list(map(Path, TESTS)), help="modules or folders")
    parser.add_argument("--tests", nargs="+", help="the tests to run, in place of each folder's own")
    parser.add_argument("--survivors", action="store_true", help="take what an earlier run killed as killed")
    options = parser.parse_args()
    paths = [file for path in options.paths for file in (sorted(path.rglob("*.py")) if path.is_dir() else [path])]
    for path in paths:
        if path.is_absolute() or not path.is_file():
            parser.error(f"{path} is no path from the repository's root to a module")
        if not options.tests and not _tests_of(path):
            parser.error(f"name the tests of {path} with --tests")
    tests = options.tests or sorted({test for path in paths for test in _tests_of(path)})
    run = Run(paths, options.survivors)
    # Other plugins, and pytest's reports, would cost more than the tests do.
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    unused = [f"-pno:{plugin}" for plugin in ("cacheprovider", "terminal", "logging", "unraisableexception")]
    with tempfile.TemporaryDirectory() as recordings:
        # The rules' tests play each loop once, keep its transcript here, and from then on only judge it.
        os.environ.setdefault("CUTPROOF_RECORDINGS", recordings)
        status = pytest.main([*tests, "--assert=plain", "--capture=no", *unused], plugins=[run])
    if status:
        print(f"No result. Does `pytest {' '.join(tests)}` pass?", file=sys.stderr)
        return max(status, TOOL_ERROR)
    return PASSED if run.enough else FAILED


if __name__ == "__main__":
    sys.exit(main())
