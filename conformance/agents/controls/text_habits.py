"""What an agent that takes its calls in text cannot read even when nothing is cut.

Every native client takes several calls in a reply, and prose before them. A text format may rightly allow neither.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from cutproof.conformance.observed.transcript import Transcript
from cutproof.fakeserver import inline_tags
from cutproof.fakeserver.dialects.vendors import VENDORS
from cutproof.fakeserver.scripted.kinds.text_call import TextCallBinding
from cutproof.scenarios.format import Scenario, Turn
from cutproof.scenarios.loader import find_scenario


@dataclass(frozen=True, slots=True)
class _Habit:
    control: str
    """The scenario that shows it."""
    is_needed: Callable[[Scenario, Turn], bool]
    reason: str


def _has_text_ahead(scenario: Scenario, turn: Turn) -> bool:
    thinks_inline = (turn.reasoning and VENDORS[scenario.vendor].inline_reasoning) or inline_tags.tags(turn.text)
    return bool(thinks_inline or (turn.text and turn.calls))


_HABITS = (
    _Habit("control/parallel-calls", lambda _, turn: len(turn.calls) > 1, "the agent takes one call in a reply"),
    _Habit("control/prose-then-call", _has_text_ahead, "the agent takes no text ahead of a call"),
)


class TextHabits:
    """Each costs one run, and only once a scenario needs it."""

    def __init__(self, play: Callable[[Scenario, Transcript], Transcript]) -> None:
        self._play = play
        self._lock = threading.Lock()
        self._lacks: dict[str, bool] = {}

    def obstacle(self, scenario: Scenario, control: Transcript) -> str | None:
        if control.kind != TextCallBinding.name:
            return None
        if any("```" in turn.text for turn in scenario.turns):
            return "the agent may fairly take a fenced block in the answer for a call"
        needed = (habit for habit in _HABITS if any(habit.is_needed(scenario, turn) for turn in scenario.turns))
        return next((habit.reason for habit in needed if self._is_lacking(habit, control)), None)

    def _is_lacking(self, habit: _Habit, control: Transcript) -> bool:
        with self._lock:
            if habit.control not in self._lacks:
                played = self._play(find_scenario(habit.control), control)
                ran = {effect.call.key for effect in played.effects if effect.as_meant}
                self._lacks[habit.control] = any(call.key not in ran for one in played.played[:1] for call in one.calls)
            return self._lacks[habit.control]
