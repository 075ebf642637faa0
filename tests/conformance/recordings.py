"""Plays a loop for real and hands back copies of its transcripts.

With CUTPROOF_RECORDINGS set to a folder, as `ci/mutate` sets it, each is played once and from then on only loaded.
"""

import hashlib
import os
import pickle
import tempfile
from contextlib import ExitStack, chdir
from dataclasses import replace
from pathlib import Path

from cutproof.conformance.running.runner import Runner
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.in_process import CallableTarget
from cutproof.fakeserver.scripted.agent import Guess, SeenTools, ToolSettings
from cutproof.scenarios.format import Scenario
from cutproof.scenarios.loader import CONTROL, find_scenario
from tests.conformance.extractors import Extractor

_played = {}


def recorded(name, play):
    """`play` is called once for each name. Every caller gets a copy of its own."""
    if name not in _played:
        _played[name] = _saved(name, play)
    return pickle.loads(_played[name])


def _saved(name, play):
    if not (folder := os.environ.get("CUTPROOF_RECORDINGS")):
        return _pickled(play())
    file = Path(folder, hashlib.sha256(name.encode()).hexdigest()).absolute()
    if not file.exists():
        file.write_bytes(_pickled(play()))
    return file.read_bytes()


def _pickled(transcript):
    """Without what its properties have cached, and without this environment's keys."""
    return pickle.dumps(replace(transcript, expectations=replace(transcript.expectations), secrets=()))


def as_scenario(scenario):
    """From a built-in's id, or from what a scenario file would hold."""
    return find_scenario(scenario) if isinstance(scenario, str) else Scenario.model_validate(scenario)


class SharedRunner:
    """A runner costs more to start than a case does to play, so one serves every function of a test module."""

    def __init__(self, **target):
        self._target = CallableTarget(arguments=["subject"], function=lambda given: self._function(given), **target)
        self._runner = None
        self._open = ExitStack()

    def play(self, function, scenario, job=None, guess=None):
        if not self._runner:
            with chdir(self._open.enter_context(tempfile.TemporaryDirectory())):
                self._runner = self._open.enter_context(Runner(self._target, Settings(jobs=1, stall=0.02)))
        self._function = function
        return self._runner.play(scenario, job, guess)

    def close(self):
        self._open.close()
        self._runner = None


DELEGATES = ["start_helper", "start_watched_helper", "spawn_agent", "transfer_to_writer"]
LOOPS = SharedRunner(tools=ToolSettings(call=[*DELEGATES, "wait_agent"]), seen=SeenTools(delegates=DELEGATES))


def transcript_of(loop, scenario):
    """Loops are dataclasses, so that equal ones share a recording."""

    guess = Guess("extractor") if isinstance(loop, Extractor) else None

    def played(scenario):
        return recorded(f"{loop!r} {scenario}", lambda: LOOPS.play(loop, as_scenario(scenario), guess=guess))

    control = played("structured/clean" if guess else CONTROL)
    transcript = played(scenario)
    transcript.control = control
    return transcript
