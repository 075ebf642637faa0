"""One attempt at a turn: the reply, with what the model meant by it."""

from dataclasses import dataclass

from pydantic_core import from_json

from cutproof.fakeserver.journal import MeantCall
from cutproof.fakeserver.values import Reply


@dataclass(slots=True)
class Attempt:
    reply: Reply
    """For `deliver`, which uses it up."""
    turn: int
    text: str
    calls: list[MeantCall]
    replay: bool
    after_the_end: bool

    def note_arrival(self, delivered: Reply) -> None:
        """Mark each call with how much of it really arrived."""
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
