"""Whether a scenario is meant for the client that asks."""

from cutproof.fakeserver.dialects import DIALECTS
from cutproof.fakeserver.scripted.agent import AttachedAgent
from cutproof.fakeserver.values import CannotCarry, Request
from cutproof.scenarios.format import Scenario

_ONLY_STREAMED = "this shape occurs only in a stream"
_NEVER_STREAMED = "this shape never occurs in a stream"


def check_needs(scenario: Scenario, request: Request, agent: AttachedAgent | None) -> None:
    if scenario.dialects and request.dialect not in scenario.dialects:
        raise CannotCarry(f"this shape is known only on {', '.join(scenario.dialects)}")
    if scenario.vendor and not scenario.dialects and not DIALECTS[request.dialect].vendor(scenario.vendor):
        raise CannotCarry(f"{scenario.vendor} speaks openai-chat")
    if not agent:
        return
    for need in scenario.needs:
        if need == "limit" and request.limit is None:
            raise CannotCarry(f"the {agent.noun} sends no output limit")
        if need == "stream" and not request.stream:
            raise CannotCarry(f"the {agent.noun} does not stream" if agent.picks_stream_mode else _ONLY_STREAMED)
        if need == "unstreamed" and request.stream:
            raise CannotCarry(f"the {agent.noun} streams" if agent.picks_stream_mode else _NEVER_STREAMED)
        if need == "fallbacks" and not request.body.get("fallbacks"):
            raise CannotCarry(f"the {agent.noun} asks for no `fallbacks`")
