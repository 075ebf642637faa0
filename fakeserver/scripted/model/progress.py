"""How far one conversation has got in its script."""

from collections import deque

from cutproof.fakeserver.scripted.kinds.base import Binding
from cutproof.fakeserver.scripted.model.script import CLOSING_TEXT, BoundTurn
from cutproof.fakeserver.scripted.tools.calls.bound_call import BoundCall
from cutproof.scenarios.format import WRITE, Turn


class Progress:
    def __init__(self, script: list[BoundTurn]) -> None:
        self.script = script
        self._position = -1
        self.advance()

    @property
    def at_last_turn(self) -> bool:
        return self._position >= len(self.script) - 1

    @property
    def after_the_end(self) -> bool:
        return self._position >= len(self.script)

    def advance(self) -> None:
        self._position += 1
        if self.after_the_end:
            self.current = BoundTurn(len(self.script), Turn(text=CLOSING_TEXT))
        else:
            self.current = self.script[self._position]
        self.owed = dict(self.current.calls)
        """The turn's calls that have not been seen to run."""
        self.faults = deque((fault, fault.times) for fault in self.current.turn.faults())
        """The turn's faults that are still to come, each with how often."""
        self.said = ""
        """The turn's text, as far as it has arrived."""
        self.said_before = ""
        """The same, without the latest reply."""

    def insert_next(self, call: BoundCall) -> None:
        self.script.insert(self._position + 1, BoundTurn(self.current.number, Turn(), {1: call}))

    def split_largest_write(self, binding: Binding, limit: int) -> None:
        """Write the largest file in parts, and make the turn's other calls in turns of their own."""
        # A part is not split again.
        writes = [n for n, call in self.owed.items() if call.written.tool == WRITE and call.key.part is None]
        if not writes or self.after_the_end:
            return
        largest = max(writes, key=lambda n: len(self.owed[n].meant.content))
        number = self.current.number
        turns = [BoundTurn(number, Turn(), {n: call for n, call in self.current.calls.items() if n not in self.owed})]
        for n, call in self.owed.items():
            parts = binding.in_parts(call, limit) if n == largest else [call]
            turns += [BoundTurn(number, Turn(), {1: part}) for part in parts]
        self.script[self._position : self._position + 1] = turns
        self.advance()
