"""Chooses which test cuts each place in the code, and has it rerun for each case."""

import os
import shlex
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

import pytest
from pydantic import BaseModel

from cutproof.conformance.agents import rules
from cutproof.conformance.agents.describing import describe_agent_case
from cutproof.conformance.agents.recorded import RecordingCheck
from cutproof.conformance.observed.facts import cut_runs
from cutproof.conformance.quick import MOST_CASES
from cutproof.conformance.redaction import Redactor
from cutproof.conformance.reports.rendering.escaping import one_line
from cutproof.conformance.reports.rendering.terminal import MARKS
from cutproof.conformance.reports.report import Case, Result
from cutproof.conformance.rule import skip
from cutproof.conformance.running.new_files import WithProjectFiles
from cutproof.conformance.selection import is_excluded, matches
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.base import Target
from cutproof.conformance.targets.in_process import CallableTarget
from cutproof.fakeserver.replay.cuts import FAMILY, Plan, derive_cuts
from cutproof.fakeserver.replay.player import ReplayCue
from cutproof.fakeserver.replay.steps import Steps, read_steps
from cutproof.guard.dialects.facts import CannotJudge
from cutproof.in_pytest.first_runs import FirstRun, FirstRuns
from cutproof.in_pytest.places import THROUGH
from cutproof.in_pytest.reruns import Reruns, tear_down
from cutproof.in_pytest.workers import Workers

_AT_THE_DOOR = "cutproof stopped the call before the tool's first statement"


class Outcome(BaseModel):
    """What one process has found. Under xdist, it travels as JSON."""

    tests: int = 0
    """How many made a model request."""
    cases: list[Case] = []
    named: dict[str, str] = {}
    """By node id, why a test was left out, wholly or in part."""
    due: dict[str, str] = {}
    """By each place in the code that has to be cut, a glob for its cases."""
    cut: set[str] = set()


@dataclass(slots=True)
class _Candidate:
    """A test, and the cases that it has to offer."""

    first: FirstRun
    steps: Steps
    plans: dict[str, Plan] = field(default_factory=dict)
    """By their novelty, as text."""

    def place(self, plan: Plan) -> str:
        return next(step.exchange.place for step in self.steps.steps if step.number == plan.step)

    def code(self, plan: Plan) -> str:
        """The place, without the line of the test that leads to it."""
        return self.place(plan).rpartition(THROUGH)[2]


@dataclass(slots=True)
class _Subject:
    target: Target
    settings: Settings
    redact: Redactor


def _up_to_the_door(results: list[Result]) -> list[Result]:
    """Once a cut call has been stopped, what the application goes on to do is our doing."""
    kept = []
    for result, skipped in zip(results, rules.every_rule(skip(_AT_THE_DOOR)), strict=True):
        if result.evidence.pop("model told", None):
            result.evidence["then"] = _AT_THE_DOOR
        kept.append(result if result.rule.startswith("refuse.") else skipped)
    return kept


class Cutting:
    """The reruns of one process. They follow its last test, so that none can change a test's own result."""

    def __init__(self, first_runs: FirstRuns, settings: Settings, show: Callable[[str, bool], None]) -> None:
        self.outcome = Outcome()
        self._listener = first_runs.listener
        self._settings = settings
        self._show = show
        self._candidates: dict[str, _Candidate] = {}
        for test, first in first_runs.kept.items():
            self.outcome.tests += first.asks_a_model
            if reason := self._consider(first):
                self.outcome.named[test] = reason

    def _consider(self, first: FirstRun) -> str | None:
        """Make a candidate of the test. Returns what has to be said of it."""
        in_a_tool = all(0 < before < len(first.attempts) for before in first.subprocesses)
        unseen = "starts a subprocess, whose model requests cannot be seen" if first.subprocesses else None
        if not first.asks_a_model:
            return unseen
        if not first.passed:
            return "does not pass uncut"
        glob = f"{FAMILY}/{first.name}/*"
        # Under a filter, only the cases that it leaves are due.
        if not (self._settings.scenario or self._settings.exclude):
            for attempt in first.attempts:
                if attempt.place and attempt.head and attempt.head.status == HTTPStatus.OK:
                    self.outcome.due.setdefault(attempt.place.rpartition(THROUGH)[2], glob)
        if not in_a_tool:
            return "starts a subprocess, which could reach the provider in each rerun"
        try:
            candidate = _Candidate(first, read_steps(first.recording()))
        except CannotJudge as reason:
            return f"has a reply that cannot be read: {reason}"
        cuts = derive_cuts(candidate.steps)
        for plan in cuts.plans:
            if matches(plan.id, self._settings.scenario) and not is_excluded(plan.id, self._settings):
                candidate.plans[repr(plan.novelty).replace(repr(candidate.place(plan)), candidate.code(plan))] = plan
                self.outcome.due.setdefault(candidate.code(plan), glob)
        self._candidates[first.item.nodeid] = candidate
        obstacles = [f"model call {number} cannot be cut: {why}" for number, why in cuts.obstacles.items()]
        return unseen or next(iter(obstacles), None)

    def run(self, workers: Workers, preferred: set[str]) -> None:
        """Each round gives every open case to the first test that offers it. One that drops out leaves it open.

        The ids in `preferred` go first, so that a new test does not rename the cases of a baseline.
        """
        done: dict[str, str] = {}
        while True:
            offers = [
                (plan.id not in preferred, test, order, novelty, candidate.code(plan))
                for test, candidate in self._candidates.items()
                for order, (novelty, plan) in enumerate(candidate.plans.items())
                if novelty not in done
            ]
            messages = workers.exchange((done, offers))
            for others, _ in messages:
                done |= others
            chosen = self._choose(sorted(offer for _, offers in messages for offer in offers), done)
            if not chosen:
                return
            own = [test for test in self._candidates if test in chosen]
            for number, test in enumerate(own, 1):
                line = f"cutproof {number}/{len(own)} {one_line(test)} "
                self._show(line, False)
                candidate = self._candidates[test]
                try:
                    for novelty in self._cut(candidate, chosen[test]):
                        done[novelty] = candidate.code(candidate.plans[novelty])
                        line += MARKS[self.outcome.cases[-1].verdict]
                        self._show(line, False)
                except Exception as defect:  # It must not cost the other tests their cases.
                    self._drop(candidate, f"gets no verdict, since cutproof itself failed: {defect!r}")
                self._show(line if test in self._candidates else f"{line} left out", True)

    def _choose(self, offers: list[Any], done: dict[str, str]) -> dict[str, list[str]]:
        """By test, the novelties that it is to cut."""
        chosen: dict[str, list[str]] = {}
        taken = set(done)
        counts = Counter(done.values())
        for _, test, _, novelty, code in offers:
            if novelty not in taken and not (self._settings.quick and counts[code] >= MOST_CASES):
                taken.add(novelty)
                counts[code] += 1
                chosen.setdefault(test, []).append(novelty)
        return chosen

    def _cut(self, candidate: _Candidate, novelties: list[str]) -> Iterator[str]:
        """Gives each novelty that has had its case."""
        with self._checked(candidate) as check:
            if check.stopped:
                error = check.uncut.ending.error
                cause = check.stopped if error in check.stopped else f"{check.stopped}; it raised {error}"
                self._drop(candidate, f"does not repeat itself: {check.uncut.tidy(cause)}")
                return
            for novelty in novelties:
                plan = candidate.plans[novelty]
                transcript, results = check.judge(plan)
                if any(effect.call.tool in transcript.watched for effect in cut_runs(transcript)):
                    results = _up_to_the_door(results)
                subject = self._subject(candidate, plan)
                case = describe_agent_case(subject, transcript, results, check.uncut)
                case.place = candidate.place(plan).partition(THROUGH)[0]
                case.test = subject.target.arguments[0]
                words = ["pytest", case.test, "--cutproof", "--cutproof-scenario", plan.id.replace("[", "[[]")]
                case.rerun = shlex.join([*words, *["--cutproof-strict"] * self._settings.strict])
                self.outcome.cases.append(case)
                self.outcome.cut.add(candidate.code(plan))
                yield novelty
                if transcript.ending.how == "timeout":
                    self._drop(candidate, f"hangs under the cut {plan.id}")
                    return

    @contextmanager
    def _checked(self, candidate: _Candidate) -> Iterator[RecordingCheck]:
        """The session's fixtures may be slow to set up, so they stay unless the test needs them afresh."""
        has_calls = any(step.calls for step in candidate.steps.steps)
        for keeps_the_session in (True, False):
            reruns = Reruns(candidate.first, self._listener, self._settings, keeps_the_session)
            if not keeps_the_session:
                tear_down(candidate.first.item.session)
            with reruns.ready(ReplayCue(candidate.steps), has_calls):
                check = RecordingCheck(candidate.steps, WithProjectFiles(reruns.replay))
                if not (check.stopped and keeps_the_session) or check.uncut.ending.how == "timeout":
                    yield check
                    return

    def _drop(self, candidate: _Candidate, reason: str) -> None:
        test = candidate.first.item.nodeid
        self.outcome.named[test] = reason
        del self._candidates[test]

    def _subject(self, candidate: _Candidate, plan: Plan) -> _Subject:
        item: pytest.Item = candidate.first.item
        is_guarded = any(attempt.is_guarded for attempt in candidate.first.attempts)
        settings = self._settings.model_copy(update={"subject": candidate.place(plan), "guard": is_guarded})
        test = f"{os.path.relpath(item.path, item.config.invocation_params.dir)}::{item.nodeid.partition('::')[2]}"
        target = CallableTarget(arguments=[test], function=item.runtest)
        return _Subject(target, settings, Redactor())
