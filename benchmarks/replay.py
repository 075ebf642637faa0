"""What the cases of a recording cost beside its uncut replay, and how their number grows with its length."""

import runpy
import statistics
import tempfile
import time
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

from cutproof.conformance.agents.recorded import scenarios_of
from cutproof.conformance.agents.replays import Replays
from cutproof.conformance.capture.recordings import load_recording
from cutproof.conformance.running.runner import Runner
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.in_process import CallableTarget
from cutproof.fakeserver.replay.player import ReplayCue
from cutproof.fakeserver.replay.steps import read_steps

EXAMPLE = Path(__file__).parents[1] / "examples" / "recorded"
ROUNDS = 5


class TimedRunner(Runner):
    """Keeps the CPU time of the twins apart."""

    twins = 0
    twins_seconds = 0.0

    def replay(self, cue):
        start = time.process_time()
        transcript = super().replay(cue)
        if cue.plan and cue.plan.ending == "clean":
            self.twins += 1
            self.twins_seconds += time.process_time() - start
        return transcript


def one_round(recording, guard: bool) -> tuple[float, float]:
    """The CPU time of a judged case over that of an uncut replay, and the twins for each case."""
    target = CallableTarget(arguments=["desk"], function=runpy.run_path(str(EXAMPLE / "desk.py"))["run"])
    with TimedRunner(target, Settings().overridden({"call": ["*"], "guard": guard})) as runner:
        replays = Replays(runner, recording)
        replays.start()
        uncut = ReplayCue(read_steps(recording))
        uncut_seconds = case_seconds = 0.0
        for scenario in replays.scenarios:
            start = time.process_time()
            runner.replay(uncut)
            middle = time.process_time()
            replays.case(scenario)
            uncut_seconds += middle - start
            case_seconds += time.process_time() - middle
        return (case_seconds - runner.twins_seconds) / uncut_seconds, runner.twins / len(replays.scenarios)


def measure() -> dict[str, float]:
    recording = load_recording(EXAMPLE / "refund.har")
    cases = len(scenarios_of(recording))
    figures = {"cases": cases}
    figures["ten_times_the_run_cases"] = len(scenarios_of(replace(recording, exchanges=recording.exchanges * 10)))
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, guard in ("broken", False), ("guarded", True):
            ratios, twins = zip(*(one_round(recording, guard) for _ in range(ROUNDS)), strict=True)
            figures[f"{name}_case_over_uncut"] = statistics.median(ratios)
            figures[f"{name}_twins_a_case"] = twins[0]
    return figures
