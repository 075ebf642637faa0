"""The `cutproof_case` fixture, which makes one test for each scenario."""

import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import pytest

from cutproof.conformance.adapters import in_pytest
from cutproof.conformance.agents.recorded import scenarios_of
from cutproof.conformance.agents.recorded_agent import RecordedAgentCheck, load_recordings
from cutproof.conformance.agents.rules import RULES
from cutproof.conformance.agents.scripted_agent import AgentCheck
from cutproof.conformance.quick import MOST_CASES
from cutproof.conformance.reports.baseline import load_baseline
from cutproof.conformance.reports.reach import never_cut
from cutproof.conformance.reports.rendering import junit
from cutproof.conformance.reports.rendering.escaping import plain
from cutproof.conformance.reports.report import Case, Report
from cutproof.conformance.rule import texts_of
from cutproof.conformance.running.runner import Runner
from cutproof.conformance.running.warm import WarmCache
from cutproof.conformance.selection import (
    OWN_FAMILIES,
    check_exclusions,
    check_filters,
    files_to_come,
    from_files,
    is_excluded,
    matches,
    may_match,
    wanted,
)
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.base import Target, TargetError, encodable
from cutproof.conformance.targets.in_process import CallableTarget
from cutproof.conformance.targets.naming import find_targets
from cutproof.in_pytest.options import settings_of
from cutproof.scenarios.documents import DocumentError
from cutproof.scenarios.format import Scenario
from cutproof.scenarios.loader import CONTROL, find_scenario

AnyTarget = Callable[..., Any] | str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
_NO_MORE = "the quick run has no more cases that apply"
_SCENARIOS = pytest.StashKey[list[Scenario]]()


@dataclass(frozen=True, slots=True)
class OwnFamily:
    """One test for all the cases that are made for an agent, since pytest collects before any agent has run."""

    family: str
    marked: tuple[str, ...]
    """The marker's globs."""

    @property
    def id(self) -> str:
        return f"{self.family}/*"


@dataclass(frozen=True, slots=True)
class QuickPlace:
    """One of the cases of a quick run. Which scenario fills it depends on what the subject's control shows."""

    number: int
    marked: tuple[str, ...]

    @property
    def id(self) -> str:
        return f"quick-{self.number:02d}"


Planned = Scenario | OwnFamily | QuickPlace
Check = AgentCheck | RecordedAgentCheck


@contextmanager
def _plain_failure() -> Iterator[None]:
    try:
        with encodable():
            yield
    except (DocumentError, TargetError) as error:
        raise pytest.fail.Exception(plain(f"cutproof: {error}"), pytrace=False) from None


def scenarios_for(metafunc: pytest.Metafunc) -> Sequence[Planned]:
    config = metafunc.config
    marker = metafunc.definition.get_closest_marker("cutproof")
    marked = marker.args if marker else ()
    with _plain_failure():
        settings = settings_of(config)
        if _SCENARIOS not in config.stash and settings.recordings:
            recordings = load_recordings(settings.recordings)
            config.stash[_SCENARIOS] = [scenario for one in recordings for scenario in scenarios_of(one)]
        elif _SCENARIOS not in config.stash:
            check_exclusions(settings)
            config.stash[_SCENARIOS] = files_to_come(settings) if _own_families(settings, ()) else wanted(settings, [])
        scenarios = [one for one in config.stash[_SCENARIOS] if matches(one.id, marked)]
        if marked and not settings.recordings:
            scenarios = from_files(marked, settings.scenarios)
    planned: list[Planned] = [
        one for one in scenarios if matches(one.id, settings.scenario) and not is_excluded(one.id, settings)
    ]
    families = [] if settings.recordings else _own_families(settings, marked)
    # An adapter's scenario is two cases.
    if settings.quick and (families or 2 * len(planned) > MOST_CASES):
        return [QuickPlace(number, marked) for number in range(1, MOST_CASES + 1)]
    return [*planned, *families]


def _own_families(settings: Settings, marked: tuple[str, ...]) -> list[OwnFamily]:
    return [
        OwnFamily(family, marked)
        for family in OWN_FAMILIES
        if all(any(may_match(family, glob) for glob in globs or ["*"]) for globs in (marked, settings.scenario))
        and not is_excluded(f"{family}/*", settings)
    ]


def _warm_agents(warm: WarmCache, key: object, targets: list[Target], settings: Settings) -> list[Check]:
    def start(runners: ExitStack) -> list[tuple[Runner, Check]]:
        started: list[tuple[Runner, Check]] = []
        recordings = load_recordings(settings.recordings)
        for target in targets:
            runner = runners.enter_context(Runner(target, settings))
            if recordings:
                started.append((runner, RecordedAgentCheck(runner, recordings)))
            else:
                started.append((runner, AgentCheck(runner, find_scenario(CONTROL))))
        return started

    started = warm.get(key, start)
    for (runner, _), target in zip(started, targets, strict=True):
        # A closure is made anew in each test, around that test's fixtures.
        if isinstance(runner.target, CallableTarget) and isinstance(target, CallableTarget):
            runner.target.function = target.function
    return [agent for _, agent in started]


class CaseFixture:
    def __init__(self, request: pytest.FixtureRequest, warm: WarmCache, made: list[str]) -> None:
        self.scenario: Planned = request.param
        self._item = request.node
        self._warm = warm
        self._made = made
        others = {name: index for name, index in self._item.callspec.indices.items() if name != "cutproof_case"}
        own_id = self.scenario.id.encode("unicode_escape").decode()
        name, _, ids = self._item.nodeid.partition("[")
        ids = ids[:-1].replace(own_id, "", 1).strip("-")
        self._test = f"{name}[{ids}]" if others else name

    def check(self, agent: AnyTarget, *, guard: bool | None = None, expect: dict[str, Any] | None = None) -> None:
        """Play this test's scenario to a callable, `file.py:function`, a recipe, or a command as a list."""
        __tracebackhide__ = True
        with _plain_failure():
            settings = self._settings().overridden({"guard": guard, "expect": expect})
            if callable(agent):
                targets: list[Target] = [CallableTarget(arguments=[], function=agent)]
            else:
                targets = find_targets(_words(agent))
            key = "check", self._test, len(self._made), tuple(targets[0].arguments)
            agents = _warm_agents(self._warm, key, targets, settings)
            cases = [case for one in agents for case in self._cases(one, settings)]
        if not cases:
            is_place = isinstance(self.scenario, QuickPlace)
            pytest.skip(_NO_MORE if is_place else f"no case of {self.scenario.id} is made for this agent")
        rules = texts_of(RULES)
        stopped = [one.stopped for one in agents if one.stopped] or self._out_of_reach(cases, settings)
        report = Report(
            cases=cases, rules=rules, guard=settings.guard, policy=settings.policy_in_words, stopped=stopped
        )
        self._conclude(report, settings)

    def _out_of_reach(self, cases: list[Case], settings: Settings) -> list[str]:
        """Names the model calls and tools that the control shows and that no test of the session can cut."""
        marker = self._item.get_closest_marker("cutproof")
        if settings.scenario or (marker and marker.args):
            return []
        # As in a quick run, what has a case is excused: that case is another test.
        messages = never_cut(Report(cases=cases, rules={}, quick=True, excluded=settings.exclude))
        return [message.replace("--exclude", "--cutproof-exclude") for message in messages]

    def _cases(self, agent: Check, settings: Settings) -> list[Case]:
        planned = self.scenario
        if agent.stopped or planned.id == CONTROL or (isinstance(planned, QuickPlace) and planned.number == 1):
            return [case.model_copy(deep=True) for case in agent.control_cases]
        if isinstance(planned, Scenario):
            uncut = [case.model_copy(deep=True) for case in agent.control_cases if case.scenario == planned.id]
            return uncut or [agent.case(planned)]
        own_ids = [one.id for one in agent.own_scenarios]
        # The session's own filters may be meant for another test's agent.
        check_filters(planned.marked, settings.scenarios, own_ids)
        try:
            check_exclusions(settings, own_ids)
        except DocumentError as error:
            self._item.warn(pytest.PytestWarning(f"cutproof: {error}"))
        scenarios = [one for one in wanted(settings, agent.own_scenarios) if matches(one.id, planned.marked)]
        if isinstance(planned, OwnFamily):
            return [agent.case(one) for one in scenarios if one.id in own_ids and matches(one.id, [planned.id])]
        return [agent.case(one) for one in agent.quick_scenarios(scenarios)[planned.number - 2 :][:1]]

    def certify(self, adapter: AnyTarget, *, in_process: bool = False) -> None:
        """Play this test's scenario to an adapter or a gateway, streamed and not. `in_process` uses respx."""
        __tracebackhide__ = True
        if isinstance(self.scenario, OwnFamily):
            pytest.skip(f"the cases of {self.scenario.id} are made for agents")
        with _plain_failure():
            settings = self._settings()
            target = adapter if callable(adapter) else _words(adapter)
            if isinstance(self.scenario, QuickPlace):
                scenarios = [one for one in files_to_come(settings) if matches(one.id, self.scenario.marked)]
                report = in_pytest.certify_quick_place(
                    target, scenarios, self.scenario.number, settings, self._warm, in_process=in_process
                )
            else:
                report = in_pytest.certify_scenario(target, self.scenario, settings, self._warm, in_process=in_process)
        if not report.cases:
            pytest.skip(_NO_MORE)
        self._conclude(report, settings)

    def _settings(self) -> Settings:
        subject = f"{self._test} #{len(self._made) + 1}" if self._made else self._test
        return settings_of(self._item.config).model_copy(update={"subject": subject})

    def _conclude(self, report: Report, settings: Settings) -> None:
        __tracebackhide__ = True
        # Only the tests that pytest chose have run.
        report.filtered = True
        report.quick = settings.quick
        report.excluded = settings.exclude
        report.strict = settings.strict
        for case in report.cases:
            case.rerun = shlex.join(
                ["pytest", self._item.nodeid, *(f"--cutproof-call={name}" for name in settings.call)]
            )
        with _plain_failure():
            if settings.baseline:
                load_baseline(settings.baseline).apply(report)
        self._made.append(report.model_dump_json())
        if report.exit_code:
            found = (
                (c, [r for r in c.results if report.fails(r) or r.verdict == "inconclusive"]) for c in report.cases
            )
            problems = [junit.details(report, case, results) for case, results in found if results]
            stale = [f"stale baseline entry {entry}" for entry in report.stale]
            pytest.fail(plain("\n".join(report.stopped or [*problems, *stale])), pytrace=False)
        own = [
            case
            for case in report.cases
            if not isinstance(self.scenario, Scenario) or case.scenario == self.scenario.id
        ]
        if excused := [result.rule for case in own for result in case.results if result.excused]:
            pytest.xfail(f"the baseline excuses {', '.join(excused)}")
        if all(case.skipped for case in own):
            pytest.skip(plain(own[0].skipped or ""))


def _words(target: "str | os.PathLike[str] | Sequence[str | os.PathLike[str]]") -> list[str]:
    return [os.fspath(target)] if isinstance(target, str | os.PathLike) else [os.fspath(word) for word in target]
