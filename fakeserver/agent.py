"""What the fake knows about the agent when one is attached."""

from collections.abc import Callable
from dataclasses import dataclass, field

from cutproof.fakeserver.journal import MeantCall
from cutproof.scenarios.format import Call, Model


class ToolChoice(Model):
    """Names the agent's tool for a role, and its parameters where their names are unusual."""

    name: str
    path: str | None = None
    content: str | None = None
    command: str | None = None


@dataclass(slots=True)
class AttachedAgent:
    """The program that one case is played to. A fake that serves any client has none."""

    workdir: str
    took_effect: Callable[[MeantCall], bool | None] = lambda call: None
    """None where the call's effects cannot be observed."""
    watched: set[str] = field(default_factory=set)
    tools: dict[str, ToolChoice] = field(default_factory=dict)
    finish: Call | None = None
    case_number: int = 0
    """Part of every id. No provider repeats an id, and a warm agent or a guard may remember an earlier case's."""
    noun: str = "agent"
    """What the reason for a skip calls it."""
    picks_stream_mode: bool = True
    """False where it is told whether to stream, so that the other mode is no lack of its own."""
