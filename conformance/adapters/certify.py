"""Certifies an adapter or a gateway: the control on every route, then every scenario on those that work."""

import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, product

from cutproof.conformance.adapters import rules
from cutproof.conformance.adapters.caching import ask_twice, settings_that_are_cached
from cutproof.conformance.adapters.diagnosis import obstacle
from cutproof.conformance.adapters.gateway import GatewayTarget, as_gateway
from cutproof.conformance.adapters.gateway_client import CLIENT_DIALECTS
from cutproof.conformance.adapters.rules.facts import shows_unfinished
from cutproof.conformance.adapters.shim import CALL_ADAPTER
from cutproof.conformance.adapters.single_call import VARIATIONS, job_for, one_turn
from cutproof.conformance.adapters.trial import CallSettings, ObservedError, Route, Trial
from cutproof.conformance.observed.endings import explain
from cutproof.conformance.quick import FOR_ADAPTERS, MOST_CASES, quick_order
from cutproof.conformance.reports.report import Case, Progress, Report, Result
from cutproof.conformance.rule import skip, unobserved
from cutproof.conformance.running.describing import conclude, describe_case, new_report
from cutproof.conformance.running.runner import Runner
from cutproof.conformance.selection import check_exclusions, has_fault, select, share, wanted
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.base import Target, TargetError
from cutproof.conformance.targets.command import CommandTarget
from cutproof.conformance.targets.naming import find_targets
from cutproof.fakeserver.scripted.kinds import OWN_FAMILIES
from cutproof.scenarios.format import Scenario

_USUAL = CallSettings()
_FOR_AGENTS_ONLY = ("guard", "expect", "max_requests")


class Certification:
    """One adapter or gateway whose controls have been played."""

    def __init__(self, runner: Runner, control: Scenario) -> None:
        self._runner = runner
        self._controls: dict[Route, Trial] = {}
        """The control's trial on each route that works."""
        self._cached: dict[Route, CallSettings | None] = {}
        """The settings under which a route answers from a cache."""
        self._finding_caches = threading.Lock()
        self._quick: dict[tuple[str, ...], list[Case]] = {}
        """The cases of a quick run, by the ids that they were chosen from. Each pytest test asks for a few."""
        self.control_cases: list[Case] = []
        self.stopped: list[str] = []
        self._judge_controls(self._play_controls(control))

    def _play_controls(self, control: Scenario) -> list[Trial]:
        clients = CLIENT_DIALECTS if isinstance(self._runner.target, GatewayTarget) else (None,)
        trials = []
        for client, stream in product(clients, (False, True)):
            trial = self._play(control, Route(stream, client))
            trials.append(trial)
            if trial.transcript.ending.how == "not_started":
                break
            if not obstacle(trial):
                self._controls[trial.route] = trial
                trial.variations = [self._play(control, trial.route, settings) for settings in VARIATIONS]
        _pair(trials)
        return trials

    def _judge_controls(self, trials: list[Trial]) -> None:
        causes: set[str] = set()
        for trial in trials:
            cause = obstacle(trial)
            reason = self._not_offered(trial, trials) if cause else None
            if reason:
                trial.transcript.skipped = reason
                self.control_cases.append(self._case(trial, rules.every_rule(skip(reason))))
                continue
            if cause and cause not in causes:
                causes.add(cause)
                self.stopped.append(self._explained(trial, cause))
            trial.transcript.skipped = None
            if cause and trial.doubt:
                results = rules.every_rule(unobserved(trial.transcript.tidy(cause)))
            else:
                results = rules.judge(trial)
            self.control_cases.append(self._case(trial, results))

    @property
    def routes(self) -> int:
        return len(self._controls)

    def quick_cases(self, scenarios: Sequence[Scenario]) -> list[Case]:
        key = tuple(scenario.id for scenario in scenarios)
        if key not in self._quick:
            self._quick[key] = self._play_quick(scenarios)
        return self._quick[key]

    def _play_quick(self, scenarios: Sequence[Scenario]) -> list[Case]:
        """The cases of a quick run. A gateway's client dialects take turns, and playing a case shows if it applies."""
        room = MOST_CASES - len(self.control_cases)
        clients = list(dict.fromkeys(route.client for route in self._controls))
        chosen: list[Case] = []
        skipped: list[Case] = []
        turns: list[Scenario] = []

        def add(scenario: Scenario, turn: int) -> bool:
            routes = [route for route in self._controls if route.client == clients[turn % len(clients)]]
            cases = self.cases(scenario, routes[::-1])
            chosen.extend(case for case in cases if not case.skipped)
            skipped.extend(case for case in cases if case.skipped and has_fault(scenario))
            return not all(case.skipped for case in cases)

        for scenario in quick_order(FOR_ADAPTERS, scenarios if clients else [], lambda one: add(one, len(turns))):
            turns.append(scenario)
            if len(chosen) >= room:
                break
        for shift, (turn, scenario) in product(range(1, len(clients)), enumerate(turns)):
            if len(chosen) < room:
                add(scenario, turn + shift)
        # Where no fault was judged, the skips say why, and keep the run from being green.
        return (chosen if any(map(has_fault, turns)) else skipped[: room // 2] + chosen)[:room]

    def cases(self, scenario: Scenario, routes: Sequence[Route] = ()) -> list[Case]:
        trials = [self._play(scenario, route) for route in routes or self._controls]
        _pair(trials)
        for trial in trials:
            if not trial.transcript.skipped and not trial.doubt and shows_unfinished(trial):
                self._ask_twice(trial)
        return [self._case(trial, rules.judge(trial)) for trial in trials]

    def _ask_twice(self, trial: Trial) -> None:
        route = trial.route
        with self._finding_caches:
            if route not in self._cached:
                self._cached[route] = settings_that_are_cached(self._runner, self._controls[route])
        settings = self._cached[route]
        if settings:
            trial.asked_twice = ask_twice(self._runner, trial.transcript.scenario, route, settings)

    def _play(self, scenario: Scenario, route: Route, settings: CallSettings = _USUAL) -> Trial:
        scenario = one_turn(scenario)
        transcript = self._runner.play(scenario, job_for(scenario, route, settings))
        return Trial(route, settings, transcript, self._controls.get(route))

    def _not_offered(self, control: Trial, controls: list[Trial]) -> str | None:
        """Why a route is skipped, or None if its failure counts. A subject needs only one route that works."""
        route = control.route
        outcome = control.outcome
        if not self._controls or outcome is None:
            return None
        declined = isinstance(outcome, ObservedError) and outcome.unsupported
        if not route.client:
            return f"the adapter has no {route.mode} mode" if declined and not control.transcript.played else None
        if declined or not any(other.transcript.played for other in controls if other.route.client == route.client):
            return f"the gateway does not serve {route.client}, {route.mode}: {control.shown}"
        return None

    def _explained(self, control: Trial, cause: str) -> str:
        started = control.transcript.ending.how != "not_started"
        where = self._configuration(control.route) if started else self._runner.target.configuration
        told = explain(
            replace(control.transcript, ending=control.readable_ending()), cause, self._runner.settings.providers
        )
        return f"[{where}] {told}" if where else told

    def _configuration(self, route: Route) -> str:
        words = (self._runner.target.configuration, route.client and f"client={route.client}", route.mode)
        return self._runner.redact(" ".join(filter(None, words)))

    def _case(self, trial: Trial, results: list[Result]) -> Case:
        transcript = replace(trial.transcript, ending=trial.readable_ending())
        client = trial.route.client
        case = describe_case(self._runner, transcript, results, "certify", f"client={client}" if client else "")
        case.configuration = self._configuration(trial.route)
        return case


def _pair(trials: list[Trial]) -> None:
    """Give each trial the one in the other stream mode."""
    by_route = {trial.route: trial for trial in trials}
    for route, trial in by_route.items():
        trial.other_mode = by_route.get(replace(route, stream=not route.stream))


def find_subjects(words: Sequence[str]) -> list[Target]:
    if not words:
        raise TargetError("there is no target: give an adapter (adapter.py:complete) or a gateway (gateway.yaml)")
    targets = find_targets(words, CALL_ADAPTER)
    return [as_gateway(target) if isinstance(target, CommandTarget) else target for target in targets]


def settings_for(target: Target, settings: Settings) -> Settings:
    """The settings without those for agents. A gateway starts slowly, so by default it gets one job."""
    update = {name: Settings.model_fields[name].default for name in _FOR_AGENTS_ONLY}
    jobs = 1 if isinstance(target, GatewayTarget) else None
    return settings.model_copy(update=update | {"jobs": settings.jobs or jobs})


def certify_report(settings: Settings) -> Report:
    report = new_report(settings, rules.RULES)
    report.suite = "certify"
    report.guard = False
    report.policy = None
    return report


def certify(targets: list[Target], settings: Settings, progress: Progress = lambda case, total: None) -> Report:
    began = time.monotonic()
    # `check` may share the settings, and has cases that no file holds.
    check_exclusions(settings, own_ids=[glob for glob in settings.exclude if glob.partition("/")[0] in OWN_FAMILIES])
    scenarios = wanted(settings)
    selection = select(settings, scenarios)
    report = certify_report(settings)
    report.scenarios_digest = selection.digest
    for done, target in enumerate(targets):
        with Runner(target, settings_for(target, settings)) as runner:
            runner.warm_up(0 if settings.quick else len(selection.scenarios) // 4)
            subject = Certification(runner, selection.control)
            batches: Iterable[list[Case]]
            if settings.quick:
                quick = share(subject.quick_cases(scenarios), settings)
                batches = [quick]
                size = len(subject.control_cases) + len(quick)
            else:
                batches = runner.each(subject.cases, selection.scenarios)
                size = len(subject.control_cases) + subject.routes * len(selection.scenarios)
            total = len(report.cases) + size * (len(targets) - done)
            for case in subject.control_cases:
                progress(case, total)
            cases = []
            for case in chain.from_iterable(batches):
                cases.append(case)
                progress(case, total)
        report.stopped += subject.stopped
        report.cases += [*subject.control_cases, *sorted(cases, key=lambda case: case.scenario)]
    conclude(report)
    report.seconds = round(time.monotonic() - began, 2)
    return report
