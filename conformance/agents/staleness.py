"""Says why an uncut run did not get through its recording."""

import re
from difflib import unified_diff
from functools import lru_cache

from cutproof.conformance.observed.differences import has_digit
from cutproof.conformance.observed.transcript import Transcript
from cutproof.conformance.wording import clip, counted
from cutproof.fakeserver.replay.matching import Words, wording_of, words_in
from cutproof.fakeserver.replay.player import NO_SUCH_STEP
from cutproof.fakeserver.replay.steps import Step, Steps
from cutproof.fakeserver.values import Request

# A weekday or a user's name differs from the recording and yet not between two runs.
_FEW_WORDS = 3
_SHARE_OF_AN_EDIT = 0.2
_SHARE_OF_ANOTHER_TEXT = 0.6
_MOST_LINES = 12
_PATH = re.compile(r"(?:/[\w.~+-]+){2,}")


def unanswered_request(steps: Steps, run: Transcript) -> str | None:
    """How the first request that the recording has no reply for differs from the nearest that it has."""
    for number, exchange in enumerate(run.main, 1):
        if exchange.error == NO_SUCH_STEP and exchange.request:
            served = {played.exchange.turn for played in run.played if played.exchange.number < exchange.number}
            left = [step for step in steps.steps if step.number not in served and not step.is_a_passing_failure]
            wording = wording_of(exchange.request)
            nearest = min(left or steps.steps, key=lambda step: wording_of(step.request).distance_to(wording))
            cause = "fits none of the recorded ones" if left else f"comes after all {len(steps.steps)} recorded ones"
            return _with_difference(f"request {number} {cause}", nearest, exchange.request, run)
    return None


def changed_request(steps: Steps, run: Transcript, again: Transcript) -> str | None:
    """How the first request that is not the recorded one differs. What differs between two runs does not count."""
    by_number = {step.number: step for step in steps.steps}
    second_requests = {played.exchange.turn: played.request for played in again.played}
    # Tools' results may differ from the recording, and an application may put them into its prompts.
    results = {message.text for request in run.requests for message in request.messages if message.role == "tool"}
    free = frozenset().union(*map(words_in, results))
    for played in run.played:
        step = by_number[played.exchange.turn or 0]
        second = second_requests.get(step.number, played.request)
        for role in ("system", "user"):
            stable = (_words_of(played.request, role) & _words_of(second, role)) - free
            unknown = len(stable - _words_of(step.request, role))
            share = unknown / max(len(stable), 1)
            if share > _SHARE_OF_ANOTHER_TEXT or (unknown > _FEW_WORDS and share > _SHARE_OF_AN_EDIT):
                return _with_difference(f"request {played.number} is not the recorded one", step, played.request, run)
    return None


def unreached_step(steps: Steps, run: Transcript) -> str | None:
    served = {played.exchange.turn for played in run.played}
    left = [step for step in steps.steps if step.number not in served and not step.is_a_passing_failure]
    if not left:
        return None
    cause = f"the run ended after {counted(len(run.played), 'model call')}, and never made {left[0].title}"
    return _with_difference(cause, left[0], run.played[-1].request, run) if run.played else cause


def _words_of(request: Request, role: str) -> Words:
    return _lasting_words("\n".join(message.text for message in request.messages if message.role == role))


@lru_cache(maxsize=64)
def _lasting_words(text: str) -> Words:
    """The words of a text, less its paths and numbers. Cached, since most requests repeat their prompts."""
    return frozenset(word for word in words_in(_PATH.sub(" ", text)) if not has_digit(word))


def _with_difference(cause: str, step: Step, request: Request, run: Transcript) -> str:
    changes = unified_diff(_lines_of(step.request), _lines_of(request), n=0, lineterm="")
    lines = [clip(run.tidy(line), 240) for line in list(changes)[2:] if not line.startswith("@@")]
    if not lines:
        return cause
    # Both sides must show, however long the first is.
    shown = [line for sign in "-+" for line in [one for one in lines if one[0] == sign][: _MOST_LINES // 2]]
    return "\n    ".join([f"{cause}. Beside model call {step.number} of the recording (-), this run (+) has:", *shown])


def _lines_of(request: Request) -> list[str]:
    lines = [f"wire: {request.dialect}, {'streamed' if request.stream else 'not streamed'}"]
    lines += [f"tool: {name}" for name in sorted(tool.name for tool in request.tools)]
    for message in request.messages:
        if message.role in ("system", "user"):
            lines += [f"{message.role}: {line}" for line in message.text.splitlines() if line.strip()]
        lines += [f"call: {call.name}" for call in message.calls]
    return lines
