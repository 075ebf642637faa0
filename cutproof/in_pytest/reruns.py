"""Runs one test again with fresh fixtures, while a player answers its model requests."""

import gc
import io
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stderr, redirect_stdout, suppress
from traceback import format_exception_only
from types import CodeType, FrameType
from typing import Any

import pytest

from cutproof.conformance.observed.transcript import Ending, Transcript
from cutproof.conformance.redaction import Redactor
from cutproof.conformance.running.live_case import LiveCase
from cutproof.conformance.running.new_files import stamps_in, written_since
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.inside.door import StoppedAtTheDoor, ToolFinder, arguments_in
from cutproof.conformance.targets.inside.entering import code_key, entries_of
from cutproof.fakeserver.journal import MeantCall
from cutproof.fakeserver.player import Cue
from cutproof.fakeserver.replay.steps import arguments_of
from cutproof.fakeserver.values import HttpRequest, Wire
from cutproof.in_pytest import endings, fences
from cutproof.in_pytest.first_runs import FirstRun, code_of, folder_of, function_of
from cutproof.in_pytest.listeners import Listener, origins_of
from cutproof.in_pytest.places import outwards
from cutproof.in_pytest.returns import keeping_returns

_NO_FOLDER = "/cutproof/no/work/folder"
_LEAST_SECONDS = 10.0


class _Run:
    """One rerun while it is under way. Its requests and its tools may come from any thread."""

    def __init__(self, item: pytest.Item, cue: Cue, settings: Settings, tools: dict[str, CodeType]) -> None:
        self.test: FrameType | None = None
        self.how: Any = None
        """Why cutproof has ended it."""
        self.last_request = time.monotonic()
        self.defect: Exception | None = None
        """The player's own, which the application must not be blamed for."""
        self.asking: set[CodeType] = set()
        """The functions that were under way at a request."""
        self._entered: set[str] = set()
        self._item = item
        self._cue = cue
        self._settings = settings
        self._tools = tools
        self._case: LiveCase | None = None
        self._lock = threading.RLock()

    @property
    def case(self) -> LiveCase:
        """It is made late, since only the fixtures show the test's folder."""
        if not self._case:
            self._case = LiveCase(self._cue, folder_of(self._item) or _NO_FOLDER, self._settings.expectations)
            for tool in self._tools:
                self._case.take_report({"watch": tool})
        return self._case

    @property
    def calls(self) -> list[MeantCall]:
        """The latest attempt at each call."""
        journal = self.case.player.journal
        return list({call.key: call for exchange in journal for call in exchange.meant_calls}.values())

    def answer(self, http: HttpRequest) -> Wire:
        with self._lock:
            if self.case.runaway:
                self.how = self.how or "stopped"
            if self.how:
                raise fences.Stopped
            self.last_request = time.monotonic()
            self.asking.update(frame.f_code for frame in outwards(sys._getframe()))
            try:
                return self.case.handle(http)
            except Exception as defect:
                self.defect = defect
                raise

    def enter_tool(self, frame: FrameType) -> None:
        with self._lock:
            tools = [tool for tool, code in self._tools.items() if code_key(code) == code_key(frame.f_code)]
            # Before the first request, the test or a fixture is calling the function for a purpose of its own.
            calls = [call for call in self.calls if call.tool in tools and call.begun] if self._case else []
            if not calls:
                return
            arguments = arguments_in(frame, {name for call in calls for name in call.args})

            def fit(call: MeantCall) -> tuple[bool, int, bool]:
                sent = arguments_of(call.arrived)
                same = sum(arguments.get(name) == value for name, value in sent.items())
                return call.key not in self._entered, same, call.whole

            call = max(calls, key=fit)
            self.case.take_report({"tool": call.tool, "arguments": arguments, "watched": True})
            if not call.whole:
                raise StoppedAtTheDoor(f"cutproof stopped {call.tool}")
            self._entered.add(call.key)


class Reruns:
    """The reruns of one test. Between them, nothing of the test's is set up but the session's fixtures."""

    def __init__(self, first: FirstRun, listener: Listener, settings: Settings, keeps_the_session: bool) -> None:
        self.redact = Redactor()
        self._first = first
        self._listener = listener
        self._item: Any = first.item
        self._settings = settings
        self._next_item = first.item.session if keeps_the_session else None
        self._test = code_of(first.item)
        self._tools: dict[str, CodeType] = {}
        self._inputs: set[str] | None = None
        """What the test holds before its first request, which is no part of any result."""
        self._set_up: set[str] = set()
        """The names of its variables then."""
        self._run: _Run | None = None
        # A cut may hang the test again and again, so the default of a minute is too long.
        self._seconds = _LEAST_SECONDS + 5 * first.seconds
        if "timeout" in settings.model_fields_set:
            self._seconds = settings.timeout

    @contextmanager
    def ready(self, uncut: Cue, has_calls: bool) -> Iterator[None]:
        """Puts up the fences and the doors, for which it first has to find the tools."""
        self._listener.attempts = self._first.attempts
        with pytest.MonkeyPatch.context() as patch:
            fences.skip_backoffs(patch)
            fences.refuse_connections(patch, origins_of(self._first.attempts))
            if self._test:
                self._test = keeping_returns(self._test)
                patch.setattr(function_of(self._item), "__code__", self._test)
            if has_calls:
                finder = ToolFinder()
                self._play(uncut, finder)
                self._tools = finder.tools
            with entries_of([*self._tools.values(), *filter(None, [self._test])], self._entered):
                yield

    def replay(self, cue: Cue) -> Transcript:
        return self._play(cue, None)

    def _entered(self, frame: FrameType) -> None:
        if not self._run:
            return
        if self._test and code_key(frame.f_code) == code_key(self._test):
            # A frame that is held keeps its variables after its end.
            self._run.test = frame
        else:
            self._run.enter_tool(frame)

    def _play(self, cue: Cue, finder: ToolFinder | None) -> Transcript:
        item = self._item
        run = self._run = _Run(item, cue, self._settings, self._tools)

        def answer(http: HttpRequest) -> Wire:
            if self._inputs is None and not finder:
                self._set_up = set(run.test.f_locals if run.test else ())
                self._inputs = set(endings.lines_of(run.test, self._set_up))
            wire = run.answer(http)
            if finder:
                finder.calls = [(call.tool, call.args) for call in run.calls]
            return wire

        def is_over() -> bool:
            # A run that keeps asking has not hung, and the player ends it.
            if time.monotonic() - run.last_request >= limit:
                run.how = run.how or "timeout"
            return bool(run.how)

        self._listener.answer = answer
        item._initrequest()
        item._report_sections = []
        if getattr(item, "cls", None):
            # The test gets a new instance of its class.
            vars(item).pop("_instance", None)
            item._obj = None
        error: BaseException | None = None
        ending = Ending("returned")
        written = {}
        # Looking for the tools makes that run several times slower.
        limit = self._seconds * (3 if finder else 1)
        with _output_of(item) as output, suppress(fences.Stopped), fences.time_limit(limit, is_over):
            try:
                with finder.looking() if finder else nullcontext():
                    error = _error_of(item.ihook.pytest_runtest_setup, item=item)
                    folders = list(filter(None, [folder_of(item)]))
                    stamps = stamps_in(folders)
                    error = error or _error_of(item.ihook.pytest_runtest_call, item=item)
                # unittest keeps a test's errors to itself.
                error = error or next((each.value for each in vars(item).pop("_excinfo", None) or ()), None)
                lines = endings.lines_of(run.test, self._set_up)
                ending.values = [line for line in lines if line not in (self._inputs or ())]
                ending.answer = "\n".join(ending.values)
                written = written_since(stamps, folders)
            finally:
                self._run = None
                # A mock that was never asked complains here, and that is no part of the result.
                _error_of(item.ihook.pytest_runtest_teardown, item=item, nextitem=self._next_item)
        item._request = item.funcargs = None
        if run.defect:
            raise run.defect
        ending.log = output.getvalue()
        if run.how:
            ending.how = run.how
        elif error and not endings.is_the_tests_own(error, run.test, run.asking):
            ending.how = "raised"
            ending.error = "".join(format_exception_only(error)).strip()
        transcript = run.case.transcript(ending)
        transcript.secrets = self.redact.secrets
        transcript.files.update({path: content for path, content in written.items() if b"\0" not in content})
        return transcript


def tear_down(session: Any) -> None:
    """End the session's fixtures, whose errors the tests' own runs have shown."""
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
        _error_of(session._setupstate.teardown_exact, nextitem=None)
        # A cut run may leave a stream open, for which pytest would fail the session when it collects the garbage.
        patch.setattr(sys, "unraisablehook", lambda unraisable: None)
        gc.collect()


def _error_of(hook: Callable[..., object], **arguments: object) -> BaseException | None:
    try:
        hook(**arguments)
    except (KeyboardInterrupt, pytest.exit.Exception):
        raise
    except BaseException as error:
        return error
    return None


@contextmanager
def _output_of(item: Any) -> Iterator[io.StringIO]:
    """Gathers what a run prints, logs and warns of."""
    output = io.StringIO()
    with ExitStack() as stack:
        if item.config.getoption("capture", "no") == "no":
            stack.enter_context(redirect_stdout(output))
            stack.enter_context(redirect_stderr(output))
        heard = stack.enter_context(warnings.catch_warnings(record=True))
        warnings.simplefilter("always")
        # These come whenever the collector happens to run.
        for category in (ResourceWarning, DeprecationWarning, pytest.PytestWarning):
            warnings.simplefilter("ignore", category)
        warnings.simplefilter("always", pytest.PytestUnhandledThreadExceptionWarning)
        yield output
    for when, _, content in item._report_sections:
        if when != "teardown":
            output.write(f"{content}\n")
    output.writelines(f"{warning.category.__name__}: {warning.message}\n" for warning in heard)
