"""Checks agents: for each, its clean runs first, and then every case."""

import time

from cutproof.conformance.agents import rules
from cutproof.conformance.agents.recorded_agent import RecordedAgentCheck, load_recordings
from cutproof.conformance.agents.scripted_agent import AgentCheck
from cutproof.conformance.quick import MOST_CASES
from cutproof.conformance.reports.report import Case, Progress, Report
from cutproof.conformance.running.describing import conclude, new_report
from cutproof.conformance.running.runner import Runner
from cutproof.conformance.running.settling import slowest_first
from cutproof.conformance.selection import check_exclusions, check_filters, files_to_come, select, wanted
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.base import Target

# A worker is started early only if it will get this many cases.
_CASES_A_WORKER = 4


def check(targets: list[Target], settings: Settings, progress: Progress = lambda case, total: None) -> Report:
    began = time.monotonic()
    check_exclusions(settings)
    run = _Run(settings, len(targets), progress)
    for target in targets:
        with Runner(target, settings) as runner:
            run.check_target(runner, is_last=target is targets[-1])
    report = run.report
    if not report.stopped:
        check_filters(settings.scenario, None if settings.recordings else settings.scenarios, report.own_scenarios)
    conclude(report)
    report.seconds = round(time.monotonic() - began, 2)
    return report


class _Run:
    def __init__(self, settings: Settings, targets: int, progress: Progress) -> None:
        self._settings = settings
        self._progress = progress
        self._recordings = load_recordings(settings.recordings)
        self._files = files_to_come(settings)
        selection = select(settings, self._files)
        self._control = selection.control
        self.report = new_report(settings, rules.RULES)
        self.report.scenarios_digest = selection.digest
        self._expected = len(selection.scenarios)
        """The cases of one target, as far as they are known before it has run."""
        if settings.quick:
            self._expected = min(self._expected, MOST_CASES - 1)
        self._total = targets * (1 + self._expected)

    def check_target(self, runner: Runner, is_last: bool) -> None:
        agent: AgentCheck | RecordedAgentCheck
        if self._recordings:
            # No worker is started early, since an application may ask for its embeddings when it is imported.
            agent = RecordedAgentCheck(runner, self._recordings)
        else:
            runner.warm_up(self._expected // _CASES_A_WORKER)
            agent = AgentCheck(runner, self._control, self._files)
        for case in agent.control_cases:
            self._progress(case, self._total)
        cases = []
        if agent.stopped:
            where = f"[{runner.target.configuration}] " if runner.target.configuration else ""
            self.report.stopped.append(where + agent.stopped)
        else:
            self._note_own_ids(agent)
            if is_last and not self.report.stopped:
                check_exclusions(self._settings, self.report.own_scenarios)
            cases = self._play_cases(runner, agent)
        # Every shard plays the controls, and the first reports them, so that no case is counted twice.
        is_a_later_shard = self._settings.shard and self._settings.shard[0] > 1
        if not (cases and is_a_later_shard):
            self.report.cases += agent.control_cases
        self.report.cases += sorted(cases, key=lambda case: case.scenario)

    def _note_own_ids(self, agent: AgentCheck | RecordedAgentCheck) -> None:
        """Filters and baselines may name these, although no file has them."""
        ids = self.report.own_scenarios
        ids += [scenario.id for scenario in agent.own_scenarios]
        for case in agent.control_cases:
            ids.append(case.scenario)
            ids += [seen.cases for seen in case.seen]

    def _play_cases(self, runner: Runner, agent: AgentCheck | RecordedAgentCheck) -> list[Case]:
        scenarios = wanted(self._settings, agent.own_scenarios)
        if self._settings.quick:
            scenarios = agent.quick_scenarios(scenarios)
        selection = select(self._settings, scenarios)
        self._total += len(agent.control_cases) + len(selection.scenarios) - (1 + self._expected)
        if agent.own_scenarios or self._settings.quick:
            self.report.scenarios_digest = selection.digest
        cases = []
        for case in runner.each(agent.case, slowest_first(selection.scenarios)):
            cases.append(case)
            self._progress(case, self._total)
        return cases
