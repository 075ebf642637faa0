"""Finds the scenarios whose call is only a prop, so that an agent with no tools can be played them too."""

from cutproof.scenarios.format import WRITE, Fault, Scenario, Turn

_QUIRKS_OF_CALLS = {"stop_with_call", "blank_arguments", "null_arguments", "shared_index", "two_choices"}


def turn_that_needs_no_call(scenario: Scenario) -> Turn | None:
    """The scenario's first turn, if all that the scenario shows would also happen to a reply with no call."""
    first, *later = scenario.turns
    if [call.tool for call in first.calls] != [WRITE] or first.wires() or scenario.has_more_conversations:
        return None
    if any(turn.fault for turn in later):
        return None
    if first.fault:
        return first if all(map(_comes_before_any_answer, first.faults())) else None
    has_a_form = scenario.vendor or first.reasoning or first.chunk_chars or set(first.quirks) - _QUIRKS_OF_CALLS
    return first if has_a_form else None


def _comes_before_any_answer(fault: Fault) -> bool:
    cut = fault.cut
    return cut is not None and (cut.in_ in ("reasoning", "signature") or cut.event == 0 or cut.byte == 0)
