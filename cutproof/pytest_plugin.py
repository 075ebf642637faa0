"""The pytest plugin's entry. Every test run of everyone who installs us loads it, so it imports nothing until used.

That may be under any pytest and pluggy, so nothing here may need a recent one: no `StashKey`, no `wrapper=True`.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from cutproof.conformance.running.warm import WarmCache
    from cutproof.fakeserver.scripted.fake_llm import FakeLLM
    from cutproof.in_pytest.case_fixture import CaseFixture
    from cutproof.in_pytest.session import CutSession

_FILES = ("json", "html", "markdown")
_MADE = "_cutproof_reports"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("cutproof")
    group.addoption("--cutproof", action="store_true", help="rerun the tests that ask a model, with its replies cut")
    group.addoption("--cutproof-baseline", metavar="FILE", help="excuse the known failures that this file lists")
    group.addoption("--cutproof-update-baseline", action="store_true", help="with --cutproof, write the baseline")
    group.addoption("--cutproof-timeout", metavar="SECONDS", help="the longest that one case may take")
    group.addoption("--cutproof-scenario", action="append", metavar="GLOB", help="run only the matching scenarios")
    group.addoption("--cutproof-exclude", action="append", metavar="GLOB", help="leave out the matching scenarios")
    group.addoption("--cutproof-quick", action="store_true", default=None, help="run at most 25 cases for each subject")
    group.addoption("--cutproof-scenarios", action="append", metavar="DIR", help="add the scenario files in a folder")
    group.addoption("--cutproof-call", action="append", metavar="NAME", help="let this tool really run; '*' for all")
    group.addoption("--cutproof-recording", action="append", metavar="FILE", help="cut the replies of a recorded run")
    group.addoption("--cutproof-strict", action="store_true", default=None, help="fail on warnings")
    for kind in _FILES:
        group.addoption(f"--cutproof-{kind}", metavar="FILE", help=f"write cutproof's {kind} report")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "cutproof(*scenarios): globs for cutproof_case, or the scenario for fake_llm")
    cuts = None
    if config.getoption("cutproof"):
        if not hasattr(pytest, "StashKey"):
            raise pytest.UsageError(f"--cutproof needs a newer pytest than {pytest.__version__}; install pytest>=8")
        from cutproof.in_pytest.session import CutSession

        cuts = CutSession(config)
        config.pluginmanager.register(cuts, "cutproof-reruns")
    config.pluginmanager.register(_Collector(cuts), "cutproof-reports")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "cutproof_case" in metafunc.fixturenames:
        if not hasattr(pytest, "StashKey"):
            pytest.fail(
                f"cutproof_case needs a newer pytest than {pytest.__version__}; install pytest>=8", pytrace=False
            )
        from cutproof.in_pytest.case_fixture import scenarios_for

        metafunc.parametrize("cutproof_case", scenarios_for(metafunc), indirect=True, ids=lambda one: one.id)


@pytest.fixture(scope="session")
def _cutproof_warm() -> Iterator[WarmCache]:
    from cutproof.conformance.running.warm import WarmCache

    warm = WarmCache()
    yield warm
    warm.close()


@pytest.fixture
def cutproof_case(request: pytest.FixtureRequest, _cutproof_warm: WarmCache) -> CaseFixture:
    """Makes the test one test for each scenario. Call `.check(agent)` or `.certify(adapter)`."""
    from cutproof.in_pytest.case_fixture import CaseFixture

    return CaseFixture(request, _cutproof_warm, vars(request.node).setdefault(_MADE, []))


@pytest.fixture
def fake_llm(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Iterator[FakeLLM]:
    """The fake provider, with the SDKs' variables aimed at it. Choose a scenario with `.play()` or the marker."""
    from cutproof.conformance.environment import aimed_at
    from cutproof.fakeserver.scripted.fake_llm import FakeLLM

    marker = request.node.get_closest_marker("cutproof")
    with FakeLLM(*(marker.args[:1] if marker else ())) as fake:
        for name, value in aimed_at(fake.base_url).items():
            monkeypatch.setenv(name, value)
        yield fake


class _Collector:
    """Results travel on pytest's own reports, which xdist brings back from its workers."""

    def __init__(self, cuts: CutSession | None = None) -> None:
        self._cuts = cuts
        self._reports: list[str] = []
        self._summary = ""

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        outcome = yield
        if hasattr(item, _MADE) and not outcome.excinfo and outcome.get_result().when == "call":
            outcome.get_result().cutproof = getattr(item, _MADE)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports += getattr(report, "cutproof", ())

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if (self._reports or self._cuts) and not hasattr(session.config, "workerinput"):
            from cutproof.in_pytest.summary import conclude

            self._summary = conclude(session, self._reports, self._cuts)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None, Any, None]:
        # After pytest's own list of failures, which would push the findings off the screen.
        yield
        if self._summary:
            terminalreporter.section("cutproof")
            terminalreporter.write(self._summary)
