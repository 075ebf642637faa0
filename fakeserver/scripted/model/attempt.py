"""One attempt at a turn: the reply, with what the model meant by it."""

from collections.abc import Callable
from dataclasses import dataclass

from pydantic_core import from_json

from cutproof.fakeserver.journal import MeantCall
from cutproof.fakeserver.values import Reply


@dataclass(slots=True)
class Attempt:
    reply: Reply
    """The reply to deliver. `deliver` changes it in place."""
    turn: int
    text: str
    calls: list[MeantCall]
    replay: bool
    after_the_end: bool
    as_read: Callable[[Reply], Reply] | None = None
    """For calls that are written in the text: turns the delivered text back into calls."""

    def note_arrival(self, delivered: Reply) -> Reply:
        """Mark each call with how much of it really arrived. The result is the reply as the rules read it."""
        if self.as_read:
            delivered = self.as_read(delivered)
        for call in self.calls:
            sent = next((sent for sent in delivered.calls if sent.id.endswith(call.id)), None)
            if not sent:
                call.id = ""
                continue
            call.id = sent.id
            call.state = sent.state
            call.arrived = sent.arguments
            parses = sent.state in ("closed", "empty") and not sent.freeform
            call.whole = sent.state == "whole" or (parses and from_json(sent.arguments) == call.args)
        return delivered
