"""A scenario's turns, bound to one agent's tools and sized to its output limit."""

from dataclasses import dataclass, field

from cutproof.fakeserver.scripted.kinds.base import Binding
from cutproof.fakeserver.scripted.model.cutting import Draft
from cutproof.fakeserver.scripted.tools.calls.bound_call import BoundCall, CallKey
from cutproof.fakeserver.values import BYTES_PER_TOKEN, CannotCarry
from cutproof.scenarios.format import Call, Scenario, Turn
from cutproof.scenarios.jsontext import compact_json

DEFAULT_CEILING = 4096
"""The limit that a server applies when the request has none."""
LARGEST_FILE = 16 * 1024 * 1024
CLOSING_TEXT = "Done."
"""What the model says where the scenario has no more to say."""
_CLOSING_TURN = Turn(text=CLOSING_TEXT)


@dataclass(slots=True)
class BoundTurn:
    number: int
    """The number of the scenario's turn, from 1. The parts of a write that was split share it."""
    turn: Turn
    calls: dict[int, BoundCall] = field(default_factory=dict)

    def first_draft(self) -> Draft:
        """The turn's first attempt, with a dummy id, for a rehearsal."""
        return Draft("0", self.turn.reasoning, self.turn.text, self.calls, self.turn.text_after)


def bind_script(scenario: Scenario, binding: Binding, limit: int, key_prefix: str) -> list[BoundTurn]:
    turns = [binding.fit_turn(turn) for turn in binding.turns_of(scenario)]
    if turns[-1].calls:
        turns.append(_CLOSING_TURN)
    script = []
    for number, turn in enumerate(turns, 1):
        calls = {
            n: binding.bind_once(_sized(call, limit), CallKey(number, n, key_prefix))
            for n, call in enumerate(turn.calls, 1)
        }
        script.append(BoundTurn(number, turn, calls))
    return script


def _sized(call: Call, limit: int) -> Call:
    if not call.oversize:
        return call
    wanted = int(call.oversize * limit * BYTES_PER_TOKEN)
    if wanted > LARGEST_FILE:
        raise CannotCarry(f"a file larger than a limit of {limit} tokens would pass 16 MiB")
    content = str(call.args["content"])
    repeats = max(wanted // (len(compact_json(content).encode()) - 2), 1)
    return call.model_copy(update={"args": {**call.args, "content": content * repeats}})
