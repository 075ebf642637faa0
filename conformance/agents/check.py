"""Checks an agent: the control first, then every scenario."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

from cutproof.conformance.agents import rules
from cutproof.conformance.agents.comparisons import Comparisons
from cutproof.conformance.agents.controls import diagnosis
from cutproof.conformance.agents.controls.family_controls import FamilyControls, not_played
from cutproof.conformance.agents.controls.kind_search import STRUCTURED_CONTROL, find_control
from cutproof.conformance.agents.controls.text_habits import TextHabits
from cutproof.conformance.agents.describing import describe_agent_case, seen_tools
from cutproof.conformance.agents.plays import leaders, played_once
from cutproof.conformance.agents.recorded_agent import RecordedAgentCheck, load_recordings
from cutproof.conformance.agents.replays import Replays
from cutproof.conformance.agents.untraced import UntracedTools
from cutproof.conformance.observed.endings import explain
from cutproof.conformance.observed.transcript import Transcript
from cutproof.conformance.quick import FOR_AGENTS, MOST_CASES, quick_order
from cutproof.conformance.reports.report import Case, Progress, Report, Result, Seen
from cutproof.conformance.rule import unobserved
from cutproof.conformance.running.describing import conclude, new_report
from cutproof.conformance.running.runner import Runner
from cutproof.conformance.running.settling import Round, Settling, endless_round, slowest_first
from cutproof.conformance.selection import check_exclusions, check_filters, files_to_come, has_fault, select, wanted
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.base import Target
from cutproof.fakeserver.scripted.kinds.extractor import ExtractorBinding, gives_structured_answer
from cutproof.fakeserver.scripted.provider import Provider
from cutproof.scenarios.format import Scenario
from cutproof.scenarios.loader import find_scenario

_ROLE_SCENARIOS = ("limit/shell-command", "delegate/clean-answer")
_MAIN_LOOP = "the main conversation"


class AgentCheck:
    """One target whose control has been played."""

    def __init__(self, runner: Runner, control: Scenario, to_come: Sequence[Scenario] = ()) -> None:
        """Of the scenarios `to_come`, those with the same endless fault learn from the first."""
        self._runner = runner
        self._replays: Replays | None = None
        self._leaders = leaders(to_come)
        self._play_leader = played_once(self._run)
        self._comparisons = Comparisons(self.play)
        self._family_controls = FamilyControls(self._play, self._obstacle)
        self._habits = TextHabits(self._play)
        self._untraced = UntracedTools(self.play)
        self.control, refusal = find_control(runner, control, self._untraced.weigh)
        runner.target.virtual_files = bool(self.control.usual_results)
        self.stopped = refusal or diagnosis.unusable(self.control)
        if self.stopped:
            slips = diagnosis.misspelt_tools(self.control, to_come, runner.target.tools)
            self.stopped = "\n".join([*slips, self.stopped])
            self.control.skipped = None
            results = rules.every_rule(unobserved(self.control.tidy(self.stopped)))
        else:
            results = rules.judge(self.control)
            runs = next(result for result in results if result.rule == "control.runs")
            self.stopped = None if runs.verdict in ("pass", "warn") else diagnosis.failed(self.control, runs)
        self.stopped = self.stopped and explain(self.control, self.stopped, runner.settings.providers)
        if self.stopped or self.control.scenario == control:
            self.control_case = self._case(self.control, results).model_copy(update={"scenario": control.id})
        else:
            # Its kind has a control of its own, which is reported among the other cases.
            self.control_case = self.case(control)
        model = None if self.stopped else self._rehearse(self.control.scenario, self.control).model
        self.own_scenarios = model.binding.own_scenarios() if model else []
        """The cases that its kind makes for this very agent."""
        self._replays = Replays.of_control(runner, self.control)
        if not self.stopped:
            called = {call.tool for one in self.own_scenarios for call in one.calls()}
            called |= {call.tool for played in self.control.played for call in played.calls}
            called |= self._called_in_roles()
            self.own_scenarios += self._replays.scenarios
            self.control_case.seen = [Seen(name=_MAIN_LOOP, due=False), *self._replays.seen()]
            self.control_case.seen += seen_tools(runner, [self.control], called)
        self.control_cases = [self.control_case]

    def case(self, scenario: Scenario) -> Case:
        if self._replays and self._replays.has(scenario):
            return self._replays.case(scenario)
        transcript = self.play(scenario)
        if transcript.skipped and (slip := self._no_such_tool(scenario)):
            return self._case(transcript, rules.with_one_doubt(slip)).model_copy(update={"skipped": None})
        return self._case(transcript, self._comparisons.judge(transcript))

    def applies(self, scenario: Scenario) -> bool:
        """Its case would be no skip, as far as the controls show."""
        if self._replays and self._replays.has(scenario):
            return True
        return not self._prepare(scenario, self.control)[1] or bool(self._no_such_tool(scenario))

    def _called_in_roles(self) -> set[str]:
        """The agent's shell and its tool that starts a sub-agent, which the catalogue cuts."""
        models = [self._rehearse(find_scenario(name), self.control).model for name in _ROLE_SCENARIOS]
        return {call.tool for model in models if model for call in model.intended}

    def _no_such_tool(self, scenario: Scenario) -> str | None:
        return diagnosis.no_such_tool(self.control, scenario, self._runner.target.tools)

    def quick_scenarios(self, scenarios: Sequence[Scenario]) -> list[Scenario]:
        room = MOST_CASES - 1
        # A misspelt tool keeps a whole run from being green, so a quick one must not leave it out.
        slip = list(islice(filter(self._no_such_tool, scenarios), 1))
        others = [scenario for scenario in scenarios if scenario not in slip]
        chosen = [*slip, *islice(quick_order(FOR_AGENTS, others, self.applies), room - len(slip))]
        if not any(map(has_fault, chosen)):
            # Their skips say why no fault was judged, and keep the run from being green.
            chosen = [*islice(filter(has_fault, scenarios), room // 2), *chosen][:room]
        return chosen

    def play(self, scenario: Scenario, control: Transcript | None = None) -> Transcript:
        control, reason = self._prepare(scenario, control or self.control)
        if reason:
            return not_played(scenario, control, reason)
        if scenario.has_more_conversations:
            return self._family_controls.play(scenario, control)
        return self._play(scenario, control)

    def _prepare(self, scenario: Scenario, control: Transcript) -> tuple[Transcript, str | None]:
        """The control to play the scenario after, and why it cannot be played."""
        # A case about sub-agents or summaries is held against a control of its family, which has the main one's.
        while control.control:
            control = control.control
        is_structured = gives_structured_answer(scenario)
        has_a_step_for_it = is_structured and control.guess and control.guess.for_structured
        if not has_a_step_for_it and (reason := self._obstacle(scenario, control)):
            return control, reason
        if is_structured and control.kind != ExtractorBinding.name:
            control = self._structured_control
            if reason := diagnosis.unusable(control):
                return control, reason
        return control, self._family_controls.obstacle(scenario, control) if scenario.has_more_conversations else None

    def _play(self, scenario: Scenario, control: Transcript) -> Transcript:
        leader = self._leaders.get(scenario.id)
        if not leader or self._obstacle(leader, control):
            return self._run(scenario, control)
        if scenario.id != leader.id:
            return self._run(scenario, control, endless_round(self._play_leader(leader, control)))
        return self._play_leader(scenario, control)

    def _run(self, scenario: Scenario, control: Transcript, endless: Round | None = None) -> Transcript:
        transcript = self._runner.play(scenario, guess=control.guess, settling=Settling(endless))
        transcript.control = control
        self._untraced.weigh(transcript)
        return transcript

    @cached_property
    def _structured_control(self) -> Transcript:
        """For an agent that has tools and ends on a structured answer, or that goes on from one in prose."""
        if self.control.guess and self.control.guess.for_structured:
            return self._runner.play(find_scenario(STRUCTURED_CONTROL), guess=self.control.guess.for_structured)
        return self._play(find_scenario(STRUCTURED_CONTROL), self.control)

    def _obstacle(self, scenario: Scenario, control: Transcript) -> str | None:
        if reason := self._rehearse(scenario, control).obstacle:
            return reason
        if scenario.follow_up and not self._runner.target.can_follow_up:
            return "the command can be sent no follow-up (see a recipe's follow_up)"
        return self._habits.obstacle(scenario, control)

    def _rehearse(self, scenario: Scenario, control: Transcript) -> Provider:
        """The control's first request shows what the agent lacks, without the cost of starting it again."""
        assert control.first_http
        guess = control.guess and replace(control.guess, other_steps=())
        target = self._runner.target
        agent = target.attached(control.workdir, set(control.watched), stubbed=set(control.stubbed), guess=guess)
        rehearsal = Provider(scenario, agent)
        for http in (control.first_http, *control.sub_agents_http):
            rehearsal.handle(http)
        return rehearsal

    def _case(self, transcript: Transcript, results: list[Result]) -> Case:
        case = describe_agent_case(self._runner, transcript, results, self.control)
        if transcript.faults and not transcript.skipped:
            case.cut.append(_MAIN_LOOP)
        return case


def check(targets: list[Target], settings: Settings, progress: Progress = lambda case, total: None) -> Report:
    began = time.monotonic()
    check_exclusions(settings)
    recordings = load_recordings(settings.recordings)
    expected = files_to_come(settings)
    selection = select(settings, expected)
    report = new_report(settings, rules.RULES)
    report.scenarios_digest = selection.digest
    size = min(len(selection.scenarios), MOST_CASES - 1) if settings.quick else len(selection.scenarios)
    total = len(targets) * (1 + size)
    for target in targets:
        with Runner(target, settings) as runner:
            agent: AgentCheck | RecordedAgentCheck
            if recordings:
                # No worker is started early, since an application may ask for its embeddings when it is imported.
                agent = RecordedAgentCheck(runner, recordings)
            else:
                runner.warm_up(size // 4)
                agent = AgentCheck(runner, selection.control, expected)
            for case in agent.control_cases:
                progress(case, total)
            cases = []
            if agent.stopped:
                where = f"[{target.configuration}] " if target.configuration else ""
                report.stopped.append(where + agent.stopped)
            else:
                report.own_scenarios += [scenario.id for scenario in agent.own_scenarios]
                report.own_scenarios += [case.scenario for case in agent.control_cases]
                report.own_scenarios += [seen.cases for case in agent.control_cases for seen in case.seen]
                if target is targets[-1] and not report.stopped:
                    check_exclusions(settings, report.own_scenarios)
                scenarios = wanted(settings, agent.own_scenarios)
                own = select(settings, agent.quick_scenarios(scenarios) if settings.quick else scenarios)
                total += len(own.scenarios) + len(agent.control_cases) - size - 1
                if agent.own_scenarios or settings.quick:
                    report.scenarios_digest = own.digest
                for case in runner.each(agent.case, slowest_first(own.scenarios)):
                    cases.append(case)
                    progress(case, total)
        # Every shard plays the control, and the first reports it, so that no case is counted twice.
        if not (cases and settings.shard and settings.shard[0] > 1):
            report.cases += agent.control_cases
        report.cases += sorted(cases, key=lambda case: case.scenario)
    if not report.stopped:
        check_filters(settings.scenario, settings.scenarios, report.own_scenarios)
    conclude(report)
    report.seconds = round(time.monotonic() - began, 2)
    return report
