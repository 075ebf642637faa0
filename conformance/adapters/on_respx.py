"""Plays scenarios to an adapter in this process, through respx, with no socket."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from unittest.mock import patch

from cutproof.conformance.environment import target_environment
from cutproof.conformance.observed.transcript import Transcript
from cutproof.conformance.running.runner import Runner
from cutproof.conformance.running.scripted_cue import PROMPT
from cutproof.conformance.running.settling import Settling
from cutproof.conformance.settings import Settings
from cutproof.conformance.targets.base import Job, Site, Target, TargetError
from cutproof.conformance.targets.function import FunctionTarget
from cutproof.conformance.targets.in_process import CallableTarget
from cutproof.conformance.targets.inside.invoke import describe
from cutproof.conformance.targets.inside.worker import load
from cutproof.fakeserver.scripted.agent import Guess
from cutproof.fakeserver.scripted.provider import Provider
from cutproof.fakeserver.scripted.respx_mount import BASE_URL, mounted
from cutproof.scenarios.format import Scenario

_environment = partial(target_environment, BASE_URL, BASE_URL, None)


class RespxRunner(Runner):
    def __init__(self, target: Target, settings: Settings) -> None:
        here = _in_this_process(target)
        super().__init__(here, settings)
        self._numbers = count()
        self._driver = here.driver(Site(BASE_URL, _environment, self._folder, self._janitor, settings.timeout, bool))

    def play(
        self, scenario: Scenario, extra: Job | None = None, guess: Guess | None = None, settling: Settling | None = None
    ) -> Transcript:
        # A prompt that no other case has keeps the cases apart in an adapter's cache.
        workdir = str(self._folder / f"{next(self._numbers):08d}")
        began = time.monotonic()
        provider = Provider(scenario, self.target.attached(workdir, set()))
        job = {"prompt": PROMPT.format(workdir=workdir), "base_url": BASE_URL, "workdir": workdir}
        with mounted(provider, BASE_URL, self.settings.stall):
            ending = self._driver.run(job | (extra or {}))
        transcript = Transcript(scenario, workdir, list(provider.journal), ending, skipped=provider.skipped)
        transcript.seconds = time.monotonic() - began
        transcript.secrets = self.redact.secrets
        return transcript

    @contextmanager
    def one_station(self) -> Iterator[Callable[[Scenario, Job], Transcript]]:
        yield self.play

    def close(self) -> None:
        self._driver.close()
        super().close()


def _in_this_process(target: Target) -> Target:
    if isinstance(target, CallableTarget):
        return target
    if not isinstance(target, FunctionTarget):
        raise TargetError("a gateway is a process of its own, so it needs a socket; leave in_process out")
    try:
        # A client that is built at import must find the fake's address and a dummy key.
        with patch.dict(os.environ, _environment()):
            function = load(target.source, target.name)
    except Exception as error:
        raise TargetError(f"{target.arguments[0]} could not be imported: {describe(error)}") from None
    return CallableTarget(arguments=target.arguments, function=function, shim=target.shim)
