"""Compares the settings that a call asked for with those on the wire."""

import math
import re
from collections.abc import Iterator

from cutproof.conformance.adapters.rules.facts import OPENAI
from cutproof.conformance.adapters.trial import Trial
from cutproof.conformance.rule import Ruling, broken, doubtful
from cutproof.scenarios.jsontext import members

_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


def lost_settings(one: Trial, trial: Trial) -> Iterator[Ruling]:
    """A ruling for each setting that `one`, which is `trial` or a variation of it, did not put on the wire."""
    asked = one.settings
    request = one.transcript.played[0].request

    def lost(name: str, wanted: object, found: object) -> str:
        return f"{name}={wanted} was asked for, and the request carries {'none' if found is None else found}"

    # Some adapters add a thinking budget to the limit, so that the answer keeps its room.
    budget = int(request.effort) if request.effort and request.effort.isdecimal() else 0
    if request.limit not in (asked.max_tokens, asked.max_tokens + budget):
        yield broken(lost("max_tokens", asked.max_tokens, request.limit))
    if asked.temperature is not None and (
        request.temperature is None or not math.isclose(request.temperature, asked.temperature, abs_tol=1e-6)
    ):
        yield broken(lost("temperature", asked.temperature, request.temperature))
    effort = request.effort and request.effort.lower()
    if asked.reasoning_effort and effort != asked.reasoning_effort:
        message = lost("reasoning_effort", asked.reasoning_effort, effort)
        same_word = request.dialect == one.route.client or {request.dialect, one.route.client} <= {*OPENAI, None}
        if effort in (*_EFFORTS, "0", "false") or (not effort and (same_word or _other_mode_sends_effort(trial))):
            yield broken(message)
        elif not effort and not any(re.search("think|reasoning|effort", key, re.I) for key, _ in members(request.body)):
            yield doubtful(f"{message}; outside OpenAI's dialects, not every model has such a setting")


def _other_mode_sends_effort(trial: Trial) -> bool:
    others = trial.other_mode.variations if trial.other_mode else []
    return any(played.request.effort for other in others for played in other.transcript.played)
