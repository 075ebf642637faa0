"""Server-side conversation state: `previous_response_id`, conversations and threads."""

from collections import OrderedDict
from dataclasses import dataclass, replace

from cutproof.fakeserver.values import Message, PastCall, Reply, Request, Tool

KEPT = 500


@dataclass(slots=True)
class Stored:
    messages: list[Message]
    """The conversation, ending in the reply."""
    tools: list[Tool]


class Memory:
    def __init__(self) -> None:
        self._stored: OrderedDict[str, Stored] = OrderedDict()

    def get(self, key: str) -> Stored | None:
        return self._stored.get(key)

    def keep(self, key: str, request: Request, reply: Reply, history: list[Message]) -> None:
        calls = tuple(PastCall(call.id, call.name, call.arguments, call.freeform) for call in reply.calls)
        said = Message("assistant", reply.text + reply.text_after, calls, reply.reasoning, "", True)
        said.was_cut = reply.end != "complete"
        earlier = [message if message.stored else replace(message, stored=True) for message in history]
        self._stored[key] = Stored([*earlier, said], request.tools)
        self._stored.move_to_end(key)
        if len(self._stored) > KEPT:
            self._stored.popitem(last=False)
