"""A target that is checked by its own recorded runs, in place of the catalogue."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path

from cutproof.conformance.agents.describing import seen_tools
from cutproof.conformance.agents.replays import Replays
from cutproof.conformance.capture.recordings import load_recording
from cutproof.conformance.quick import MOST_CASES
from cutproof.conformance.reports.report import Case
from cutproof.conformance.running.runner import Runner
from cutproof.fakeserver.replay.recording import Recording
from cutproof.scenarios.documents import DocumentError
from cutproof.scenarios.format import Scenario


def load_recordings(paths: Sequence[Path]) -> list[Recording]:
    """Raises `DocumentError`. Files of one name, as cassettes in two folders are, also get their folder's."""
    paths = list({path.resolve(): path for path in paths}.values())
    recordings = [load_recording(path) for path in paths]
    names = [recording.name for recording in recordings]
    for index, path in enumerate(paths):
        if names.count(names[index]) > 1:
            recordings[index] = replace(recordings[index], name=f"{path.resolve().parent.name}.{names[index]}")
    for index, recording in enumerate(recordings):
        if any(other.name == recording.name for other in recordings[:index]):
            raise DocumentError(f"{paths[index]}: another recording has this name, which goes into ids; rename one")
    return recordings


class RecordedAgentCheck:
    """One target whose recordings have been played uncut."""

    def __init__(self, runner: Runner, recordings: list[Recording]) -> None:
        self._replays = [Replays(runner, recording) for recording in recordings]
        self.control_cases: list[Case] = []
        self.stopped: str | None = None
        for replays in self._replays:
            case, self.stopped = replays.start()
            self.control_cases.append(case)
            if self.stopped:
                break
        in_turn = chain(*zip_longest(*(replays.scenarios for replays in self._replays)))
        self.own_scenarios = [scenario for scenario in in_turn if scenario]
        if not self.stopped:
            uncut_runs = [replays.uncut for replays in self._replays]
            called = {call.tool for run in uncut_runs for played in run.played for call in played.calls}
            self.control_cases[0].seen += seen_tools(runner, uncut_runs, called)

    def case(self, scenario: Scenario) -> Case:
        return next(replays for replays in self._replays if replays.has(scenario)).case(scenario)

    def quick_scenarios(self, scenarios: Sequence[Scenario]) -> list[Scenario]:
        """The replies take turns, each with its most telling cut first."""
        return list(scenarios[: max(MOST_CASES - len(self.control_cases), 1)])
