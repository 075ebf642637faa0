"""Asks an adapter or a gateway the same thing twice, to see what its cache holds."""

import time
from dataclasses import replace

from cutproof.conformance.adapters.single_call import job_for
from cutproof.conformance.adapters.trial import CallSettings, Route, Trial
from cutproof.conformance.running.runner import Runner
from cutproof.conformance.running.scripted_cue import PROMPT
from cutproof.scenarios.format import Scenario, Turn

_PROSE = Scenario(turns=[Turn(text="The beds are weeded and the beans are in.")])
# LiteLLM fills its cache in the background, after it has answered.
_SETTLING_SECONDS = 0.05


def settings_that_are_cached(runner: Runner, control: Trial) -> CallSettings | None:
    """The settings under which a clean reply is cached, or None. Some caches take only temperature 0, or prose."""
    takes_zero = any(one.settings.temperature == 0 and one.transcript.played for one in control.variations)
    settings = replace(control.settings, temperature=0.0) if takes_zero else control.settings
    for scenario in (_PROSE, control.transcript.scenario):
        first, second = ask_twice(runner, scenario, control.route, settings)
        if second.repeats_from_a_cache(first):
            return settings
    return None


def ask_twice(runner: Runner, scenario: Scenario, route: Route, settings: CallSettings) -> tuple[Trial, Trial]:
    """Two trials of the same request. The second, if it reaches the fake, gets a whole reply."""
    job = job_for(scenario, route, settings)
    whole = scenario.model_copy(update={"turns": _PROSE.turns})
    with runner.one_station() as play:
        first = play(scenario, job)
        time.sleep(_SETTLING_SECONDS)
        # Each case's prompt names a folder of its own, which keeps the other cases out of the cache.
        second = play(whole, job | {"prompt": PROMPT.format(workdir=first.workdir)})
    return Trial(route, settings, first), Trial(route, settings, second)
