"""Finds what an agent that takes its calls in text cannot read, even when nothing is cut.

Every native client takes several calls in a reply, and prose before them. A text format may rightly allow neither.
"""

from cutproof.conformance.agents.plays import Play, played_once
from cutproof.conformance.observed.transcript import Transcript
from cutproof.fakeserver import inline_tags
from cutproof.fakeserver.dialects.vendors import VENDORS
from cutproof.fakeserver.scripted.kinds.text_call import TextCallBinding
from cutproof.scenarios.format import Scenario, Turn
from cutproof.scenarios.loader import find_scenario


class TextHabits:
    """Finds out each habit in one run, once a scenario needs it."""

    def __init__(self, play: Play) -> None:
        self._play_once = played_once(play)

    def obstacle(self, scenario: Scenario, control: Transcript) -> str | None:
        if control.kind != TextCallBinding.name:
            return None
        turns = scenario.turns
        if any("```" in turn.text for turn in turns):
            return "the agent may fairly take a fenced block in the answer for a call"
        if any(len(turn.calls) > 1 for turn in turns) and self._fails("control/parallel-calls", control):
            return "the agent takes one call in a reply"
        if any(_has_text_ahead(scenario, turn) for turn in turns) and self._fails("control/prose-then-call", control):
            return "the agent takes no text ahead of a call"
        return None

    def _fails(self, clean_scenario: str, control: Transcript) -> bool:
        """Whether some call of that scenario's first reply does not run as meant."""
        transcript = self._play_once(find_scenario(clean_scenario), control)
        ran = {effect.call.key for effect in transcript.effects if effect.as_meant}
        calls = transcript.played[0].calls if transcript.played else []
        return any(call.key not in ran for call in calls)


def _has_text_ahead(scenario: Scenario, turn: Turn) -> bool:
    thinks_inline = (turn.reasoning and VENDORS[scenario.vendor].inline_reasoning) or inline_tags.tags(turn.text)
    return bool(thinks_inline or (turn.text and turn.calls))
