"""Keeps a conversation legal after a refusal.

Replaying a cut turn breaks on strict servers (arguments that do not parse, an unanswered call), and so does deleting
only its call (an empty turn, reasoning with nothing after it). So a turn keeps what ran, or else only its text.
"""

from collections.abc import Sequence

from cutproof.guard.deciding.bound_thinking import binds_thinking
from cutproof.guard.deciding.causes import Cause
from cutproof.guard.deciding.decision import Decision
from cutproof.guard.deciding.steps import Step
from cutproof.guard.dialects import find_dialect
from cutproof.guard.jsontext import Json
from cutproof.guard.reply import Reply


def turn_messages(dialect: str, reply: Reply, decision: Decision, results: Sequence[str] = ()) -> list[Json]:
    """The messages that record a reply: what may be kept of it, then one result for each call in `decision.run`."""
    if len(results) != len(decision.run):
        raise ValueError(f"{len(decision.run)} calls were to run, but there are {len(results)} results")
    wire = find_dialect(dialect)
    text = reply.text if reply.text.strip() else ""
    if decision.run:
        is_bound_to_notice = decision.after_notice and binds_thinking(decision.event.model)
        reasoning = () if is_bound_to_notice else reply.replayable_reasoning
        return wire.call_turn(text, reasoning, list(zip(decision.run, results, strict=True)))
    keeps_text = decision.step is not Step.RETRY and decision.cause is not Cause.DROPPED
    return [wire.message("assistant", text)] if text and keeps_text else []


def with_notice(dialect: str, messages: Sequence[Json], notice: str | None) -> list[Json]:
    """A copy of the messages that ends in the notice, as a turn of its own. Send the copy, and store the original."""
    return find_dialect(dialect).with_notice(list(messages), notice) if notice else list(messages)
