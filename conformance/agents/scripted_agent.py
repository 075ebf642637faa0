"""A target that is checked by the catalogue, and by the cases that its control gives rise to."""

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
from cutproof.conformance.agents.plays import played_once, scenarios_to_play_out
from cutproof.conformance.agents.replays import Replays
from cutproof.conformance.agents.untraced import UntracedTools
from cutproof.conformance.observed.endings import explain
from cutproof.conformance.observed.transcript import Transcript
from cutproof.conformance.quick import FOR_AGENTS, MOST_CASES, quick_order
from cutproof.conformance.reports.report import Case, Result, Seen
from cutproof.conformance.rule import unobserved
from cutproof.conformance.running.runner import Runner
from cutproof.conformance.running.settling import Round, Settling, endless_round
from cutproof.conformance.selection import has_fault
from cutproof.fakeserver.scripted.kinds.extractor import ExtractorBinding, gives_structured_answer
from cutproof.fakeserver.scripted.provider import Provider
from cutproof.scenarios.format import Scenario
from cutproof.scenarios.loader import find_scenario

_ROLE_SCENARIOS = ("limit/shell-command", "delegate/clean-answer")
_MAIN_LOOP = "the main conversation"


class AgentCheck:
    """One target whose control has been played."""

    def __init__(self, runner: Runner, control: Scenario, to_come: Sequence[Scenario] = ()) -> None:
        """`to_come` are the scenarios that will be played, as far as they are known."""
        self._runner = runner
        self._played_out = scenarios_to_play_out(to_come)
        self._play_out = played_once(self._run)
        self._comparisons = Comparisons(self.play)
        self._family_controls = FamilyControls(self._play, self._obstacle)
        self._habits = TextHabits(self._play)
        self._untraced = UntracedTools(self.play)
        self.control, refusal = find_control(runner, control, self._untraced.weigh)
        runner.target.virtual_files = bool(self.control.usual_results)
        self.stopped = refusal or diagnosis.unusable(self.control)
        """Why no fault can be judged."""
        results = self._judge_control(to_come)
        self._replays = Replays.of_control(runner, self.control)
        self.own_scenarios: list[Scenario] = []
        """The cases that are made for this very agent."""
        if self.stopped or self.control.scenario == control:
            self.control_case = self._case(self.control, results).model_copy(update={"scenario": control.id})
        else:
            # Its kind has a control of its own, which is reported among the other cases.
            self.control_case = self.case(control)
        self.control_cases = [self.control_case]
        if not self.stopped:
            self._plan_own_cases()

    def _judge_control(self, to_come: Sequence[Scenario]) -> list[Result]:
        """The control's results. If it did not work, `stopped` then says why."""
        if self.stopped:
            slips = diagnosis.misspelt_tools(self.control, to_come, self._runner.target.tools)
            self.stopped = "\n".join([*slips, self.stopped])
            self.control.skipped = None
            results = rules.every_rule(unobserved(self.control.tidy(self.stopped)))
        else:
            results = rules.judge(self.control)
            runs = next(result for result in results if result.rule == "control.runs")
            if runs.verdict not in ("pass", "warn"):
                self.stopped = diagnosis.failed(self.control, runs)
        if self.stopped:
            self.stopped = explain(self.control, self.stopped, self._runner.settings.providers)
        return results

    def _plan_own_cases(self) -> None:
        """Make the cases for the agent's own tools and side requests, and list all that a full run must cut."""
        model = self._rehearse(self.control.scenario, self.control).model
        for_tools = model.binding.own_scenarios() if model else []
        self.own_scenarios = [*for_tools, *self._replays.scenarios]
        called = self._called_in_roles()
        for scenario in for_tools:
            called.update(call.tool for call in scenario.calls())
        for played in self.control.played:
            called.update(call.tool for call in played.calls)
        self.control_case.seen = [Seen(name=_MAIN_LOOP, due=False), *self._replays.seen()]
        self.control_case.seen += seen_tools(self._runner, [self.control], called)

    def case(self, scenario: Scenario) -> Case:
        if self._replays.has(scenario):
            return self._replays.case(scenario)
        transcript = self.play(scenario)
        slip = self._no_such_tool(scenario) if transcript.skipped else None
        if slip:
            return self._case(transcript, rules.with_one_doubt(slip)).model_copy(update={"skipped": None})
        return self._case(transcript, self._comparisons.judge(transcript))

    def applies(self, scenario: Scenario) -> bool:
        """Its case would be no skip, as far as the controls show."""
        if self._replays.has(scenario):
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
        # One scenario with each endless fault is played out. The others end once they go round in the same way.
        longest = self._played_out.get(scenario.id)
        if not longest or self._obstacle(longest, control):
            return self._run(scenario, control)
        if scenario.id != longest.id:
            return self._run(scenario, control, endless_round(self._play_out(longest, control)))
        return self._play_out(scenario, control)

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
