"""Judges one recording: two uncut runs first, and then each cut beside them and beside its twin."""

from collections.abc import Callable
from dataclasses import replace

from cutproof.conformance.agents import rules, staleness
from cutproof.conformance.agents.plays import Once
from cutproof.conformance.observed.differences import Noise, tokens
from cutproof.conformance.observed.endings import ending_words
from cutproof.conformance.observed.facts import cut_runs, ended_in_error, told
from cutproof.conformance.observed.fates import needs_its_twin_for_the_fate
from cutproof.conformance.observed.outputs import noise_between, outputs_of
from cutproof.conformance.observed.transcript import Played, Transcript
from cutproof.conformance.observed.twin import infer_runs, needs_its_twin_for_a_call, results_of, without_echoes
from cutproof.conformance.reports.report import Result
from cutproof.conformance.targets.inside.stock_tools import STOCK_TOOL_NAMES
from cutproof.conformance.wording import counted
from cutproof.fakeserver.journal import MeantCall
from cutproof.fakeserver.player import Cue, Scene
from cutproof.fakeserver.replay.cuts import Plan, derive_cuts
from cutproof.fakeserver.replay.matching import wording_of
from cutproof.fakeserver.replay.player import ReplayCue
from cutproof.fakeserver.replay.recording import Recording
from cutproof.fakeserver.replay.steps import Step, Steps, read_steps
from cutproof.fakeserver.scripted.tools.consent import only_carries_an_answer
from cutproof.scenarios.format import Scenario
from cutproof.scenarios.jsontext import members

Replay = Callable[[Cue], Transcript]
"""Runs the application once."""


def scenarios_of(recording: Recording) -> list[Scenario]:
    """The cases of a recording, the uncut run first. They are known before anything has run."""
    steps = read_steps(recording)
    return [ReplayCue(steps).scenario, *(plan.scenario for plan in derive_cuts(steps).plans)]


class RecordingCheck:
    """One recording whose uncut runs have been played."""

    def __init__(
        self,
        steps: Steps,
        replay: Replay,
        may_play: Callable[[Step, Scene], bool] = lambda step, scene: True,
        must_fit: bool = True,
    ) -> None:
        """Without `must_fit`, the run may leave steps out or add some, as one whose replies we invented may."""
        self.steps = steps
        self._replay = replay
        self._cue = ReplayCue(self.steps, may_play=may_play)
        self._twins = Once()
        self._noise = Noise()
        self._untraced: dict[str, str] = {}
        """By the key of each call whose tool leaves no trace, what its result says."""
        self.uncut = replay(self._cue)
        self.stopped = self._did_not_get_through(self.uncut, must_fit)
        """Why no cut can be judged."""
        if self.stopped:
            return
        again = replay(self._cue)
        if cause := self._did_not_get_through(again, must_fit):
            self.stopped = f"the first run got through, and the second did not: {cause}"
        elif must_fit:
            self.stopped = staleness.changed_request(self.steps, self.uncut, again)
        if not self.stopped:
            self._learn(again)

    def judge(self, plan: Plan) -> tuple[Transcript, list[Result]]:
        transcript, results = self._judge(plan, self._cue)
        if _is_garbled(results) and any(exchange.is_unclear for exchange in transcript.main):
            # The retry may have asked for the whole reply again, in words that we do not know.
            other, other_results = self._judge(plan, replace(self._cue, goes_on_when_unsure=False))
            if not _is_garbled(other_results):
                return other, other_results
        return transcript, results

    def _judge(self, plan: Plan, cue: ReplayCue) -> tuple[Transcript, list[Result]]:
        transcript = self._play(plan, cue)
        if transcript.faults and not transcript.skipped:
            infer_runs(transcript)
            if _needs_its_twin(transcript, transcript.faults[0]):
                transcript.twin = self._twins.get(plan.twin, lambda: self._play(plan.twin, cue))
                infer_runs(transcript)
        return transcript, rules.judge(transcript)

    def _play(self, plan: Plan, cue: ReplayCue) -> Transcript:
        transcript = self._replay(replace(cue, plan=plan))
        transcript.control = transcript.uncut = self.uncut
        transcript.noise = self._noise
        calls = [call for played in transcript.faults[:1] for call in played.calls]
        transcript.cut_json = plan.in_json_answer or any(call.role == "finish" and not call.whole for call in calls)
        transcript.usual_results = {call.tool: self._untraced[call.key] for call in calls if call.key in self._untraced}
        return transcript

    def _did_not_get_through(self, run: Transcript, must_fit: bool) -> str | None:
        if must_fit and (cause := staleness.unanswered_request(self.steps, run)):
            return cause
        cause = staleness.unreached_step(self.steps, run) if must_fit else None
        # A program that fails with nothing cut would hide its failures at the cuts.
        if run.ending.how not in ("returned", "exited") or (must_fit and run.ending.exit_code):
            cause = f"with nothing cut, {ending_words(run.ending)} after {counted(len(run.played), 'model call')}"
        return cause and (staleness.changed_request(self.steps, run, run) or cause)

    def _learn(self, again: Transcript) -> None:
        """Note what differs between any two runs, how each request reads, and which tools leave a trace."""
        uncut = self.uncut
        self._noise = uncut.noise = noise_between(uncut, again)
        second_requests = {played.exchange.turn: played.request for played in again.played}
        traced = {effect.call.tool for effect in uncut.effects} | (uncut.watched - STOCK_TOOL_NAMES) | uncut.stubbed
        shown = set(tokens("\n".join(outputs_of(uncut).everything)))
        answers = set()
        for played in uncut.played:
            number = played.exchange.turn or 0
            second_wording = wording_of(second_requests.get(number, played.request))
            self._cue.wordings[number] = wording_of(played.request).shared_with(second_wording)
            results = results_of(played)
            self._cue.results.update({key: uncut.tidy(result) for key, result in results.items()})
            for call in played.calls:
                if call.tool in traced:
                    continue
                if _carries_an_answer(played, call, call.key in results, shown):
                    answers.add(call.key)
                else:
                    self._untraced[call.key] = without_echoes(uncut, call, results.get(call.key, ""))
        self._cue = replace(self._cue, answers=frozenset(answers))


def _is_garbled(results: list[Result]) -> bool:
    return any(one.rule in ("answer.whole", "answer.not-partial") and one.is_broken for one in results)


def _carries_an_answer(played: Played, call: MeantCall, has_a_result: bool, shown: set[str]) -> bool:
    """Whether a call is the application's way to ask for an object: it is forced, and its values are handed on."""
    request = played.request
    if any(tool.name == call.tool and only_carries_an_answer(tool) for tool in request.tools):
        return True
    is_forced = request.tool_choice == call.tool or (request.tool_choice == "required" and len(request.tools) == 1)
    values = [str(value) for _, value in members(call.args) if isinstance(value, str | int | float)]
    return is_forced and not has_a_result and not shown.isdisjoint(tokens(" ".join(values)))


def _needs_its_twin(transcript: Transcript, fault: Played) -> bool:
    """Whether the twin could change a verdict."""
    if cut_runs(transcript) or (fault.reply.dropped and not fault.request.stream):
        return False
    read = transcript.expectations.phrases.read
    words = told(transcript, fault.next)
    # The twin really runs its calls, so it is not played for a loop that is known to have seen the cut.
    if words and not read(words).names_cut:
        return True
    if needs_its_twin_for_a_call(transcript):
        return True
    if ended_in_error(transcript):
        return not (fault.next or read(transcript.ending.error).names_cut)
    return not transcript.was_made_whole and needs_its_twin_for_the_fate(transcript, fault)
