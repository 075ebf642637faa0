"""The cases of a target that come from a recording: the user's own, or that of the scripted control."""

import threading
from dataclasses import replace

from cutproof.conformance.agents import rules
from cutproof.conformance.agents.controls import diagnosis
from cutproof.conformance.agents.controls.no_consent import ask_for_consent
from cutproof.conformance.agents.describing import describe_agent_case
from cutproof.conformance.agents.recorded import RecordingCheck
from cutproof.conformance.observed.endings import explain
from cutproof.conformance.observed.transcript import Transcript
from cutproof.conformance.reports.report import Case, Seen
from cutproof.conformance.rule import unobserved
from cutproof.conformance.running.new_files import WithProjectFiles
from cutproof.conformance.running.runner import Runner
from cutproof.conformance.running.scripted_cue import PROMPT
from cutproof.conformance.wording import counted
from cutproof.fakeserver.player import Scene
from cutproof.fakeserver.replay.cuts import FAMILY, derive_cuts
from cutproof.fakeserver.replay.player import NO_CONSENT
from cutproof.fakeserver.replay.recording import Recording
from cutproof.fakeserver.replay.steps import Step, read_steps
from cutproof.fakeserver.scripted.agent import AttachedAgent
from cutproof.fakeserver.scripted.textcalls.prompts.prompt import Prompt
from cutproof.fakeserver.scripted.textcalls.syntaxes import BUILT_IN
from cutproof.fakeserver.scripted.textcalls.syntaxes.base import Likelihood
from cutproof.fakeserver.scripted.tools.consent import EVERY_TOOL, may_call
from cutproof.fakeserver.values import Tool
from cutproof.scenarios.format import Scenario

CONTROL_NAME = "control"
"""The NAME of the scripted control's own recording."""
_RECORD_AGAIN = "Mend any error that shows below. If the application has changed, record it again: `cutproof record`."


class Replays:
    """The cases of one recording. Its uncut runs are played when they are first needed."""

    def __init__(self, runner: Runner, recording: Recording, only: set[int] | None = None) -> None:
        """`only` are the steps of a scripted control that the catalogue does not cut."""
        self._runner = runner
        self._is_of_the_control = only is not None
        self._steps = read_steps(recording)
        self._only = only
        self._cuts = derive_cuts(self._steps, only)
        self._plans = {plan.id: plan for plan in self._cuts.plans}
        self._prefix = f"{FAMILY}/{recording.name}"
        self._replay = WithProjectFiles(runner.replay)
        self._check: RecordingCheck | None = None
        self._starting = threading.Lock()
        self._tools_in_text: dict[int, list[Tool]] = {}
        self.scenarios = [plan.scenario for plan in self._cuts.plans]

    @classmethod
    def of_control(cls, runner: Runner, control: Transcript) -> "Replays":
        """For the model calls that a control shows beside the conversation that the catalogue cuts."""
        asked = [exchange for exchange in control.exchanges if exchange.request and not exchange.rejected]
        only = {number for number, exchange in enumerate(asked, 1) if exchange.kind == "side"}
        traffic = [control.traffic[exchange.number] for exchange in asked] if only else []
        return cls(runner, Recording(CONTROL_NAME, traffic, PROMPT, control.workdir), only)

    def has(self, scenario: Scenario) -> bool:
        return scenario.id in self._plans

    def start(self) -> tuple[Case, str | None]:
        """Play the uncut runs. Returns their case, and why no cut can be judged if that is so."""
        check = self._started()
        stopped = None
        if wanted := self._wanting_consent(check.uncut):
            stopped = ask_for_consent(self._runner, wanted)
            if not stopped:
                self._check = None
                return self.start()
        elif check.stopped:
            stopped = self._explained(check)
        results = rules.every_rule(unobserved(stopped)) if stopped else rules.judge(check.uncut)
        case = describe_agent_case(self._runner, check.uncut, results, check.uncut)
        case.seen = self.seen()
        return case, stopped

    @property
    def uncut(self) -> Transcript:
        return self._started().uncut

    def case(self, scenario: Scenario) -> Case:
        check = self._started()
        plan = self._plans[scenario.id]
        if check.stopped:
            transcript = replace(check.uncut, scenario=scenario)
            cause = f"the control does not repeat itself, so its other model calls cannot be cut: {check.stopped}"
            results = rules.with_one_doubt(transcript.tidy(cause))
        elif all(played.exchange.turn != plan.step for played in check.uncut.played):
            # A request in the background, as for a title, is made only if the program lives long enough.
            transcript = replace(check.uncut, scenario=scenario, skipped="the agent does not always make this request")
            results = rules.judge(transcript)
        else:
            transcript, results = check.judge(plan)
            if self._is_of_the_control and not transcript.faults:
                transcript.skipped = "the agent does not always make this request"
                results = rules.judge(transcript)
        case = describe_agent_case(self._runner, transcript, results, check.uncut)
        if transcript.faults or transcript.skipped:
            case.cut.append(self._name_of(next(step for step in self._steps.steps if step.number == plan.step)))
        return case

    def seen(self) -> list[Seen]:
        """Every exchange of the recording, with the reason for each that has no case."""
        seen = []
        for step in self._steps.steps:
            if self._only is not None and step.number not in self._only:
                continue
            one = Seen(name=self._name_of(step), cases=f"{self._prefix}/{step.number}/*")
            if earlier := self._cuts.repeats.get(step.number):
                one.why = f"the same place in the code as model call {earlier}"
                one.due = False
            elif step.is_a_passing_failure:
                one.why = "the provider was busy, and the client asked again"
                one.due = False
            elif obstacle := self._cuts.obstacles.get(step.number):
                one.why = f"{obstacle}; record a run in which this call gets an ordinary reply"
                one.due = step.exchange.status < 300
            seen.append(one)
        for number, why in self._steps.unreadable.items():
            seen.append(
                Seen(name=f"model call {number} of {self._prefix}", cases=f"{self._prefix}/{number}/*", why=why)
            )
        routes = [f"{one.request.method} {one.request.path}" for one in self._steps.other_routes]
        for route in dict.fromkeys(routes):
            why = f"{counted(routes.count(route), 'exchange')} that can only be replayed whole"
            seen.append(Seen(name=self._runner.redact(route), why=why, due=False))
        return seen

    def _name_of(self, step: Step) -> str:
        return self._runner.redact(f"{step.title} of {self._prefix}")

    def _started(self) -> RecordingCheck:
        with self._starting:
            if not self._check:
                self._check = RecordingCheck(self._steps, self._replay, self._may_play, not self._is_of_the_control)
            return self._check

    def _explained(self, check: RecordingCheck) -> str:
        uncut = check.uncut
        cause = f"The uncut run does not get through {self._prefix}: {check.stopped}\n{_RECORD_AGAIN}"
        if not uncut.requests:
            cause = diagnosis.unusable(uncut) or cause
        return explain(uncut, cause, self._runner.settings.providers)

    def _may_play(self, step: Step, scene: Scene) -> bool:
        # The control's calls were made with consent already.
        agent = self._runner.target.attached(scene.workdir, scene.watched, stubbed=scene.stubbed)
        return self._is_of_the_control or not self._without_consent(step, agent)

    def _wanting_consent(self, uncut: Transcript) -> list[str]:
        """The tools of the whole recording that may not be called, once a run has come to one of them."""
        if all(exchange.error != NO_CONSENT for exchange in uncut.exchanges):
            return []
        agent = self._runner.target.attached(uncut.workdir, set(uncut.watched), stubbed=set(uncut.stubbed))
        names = [name for step in self._steps.steps for name in self._without_consent(step, agent)]
        return [EVERY_TOOL] if EVERY_TOOL in names else names

    def _without_consent(self, step: Step, agent: AttachedAgent) -> list[str]:
        offered = {tool.name: tool for tool in step.request.tools}
        called = [offered.get(call.name) or Tool(call.name, {}) for call in step.calls]
        names = [tool.name for tool in called if not may_call(tool, agent)]
        if agent.syntax is None:
            if step.number not in self._tools_in_text:
                self._tools_in_text[step.number] = _tools_called_in_text(step)
            if not all(may_call(tool, agent) for tool in self._tools_in_text[step.number]):
                names.append(EVERY_TOOL)
        return names


def _tools_called_in_text(step: Step) -> list[Tool]:
    """What a reply may set off by its text: its prompt shows a syntax for calls, and the text uses it."""
    if step.calls or not step.text:
        return []
    prompt = Prompt.of(step.request)
    for syntax_type in BUILT_IN.values():
        syntax = syntax_type(prompt)
        if syntax.likelihood < Likelihood.HINTED:
            continue
        named = [tool for tool in syntax.tools if tool.name in step.text]
        opener = syntax.frame[0].strip()
        if named and syntax.likelihood >= Likelihood.SHOWN:
            return named
        if opener and opener in step.text:
            return named or [Tool(EVERY_TOOL, {})]
    return []
