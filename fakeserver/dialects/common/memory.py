"""Server-side conversation state: `previous_response_id`, conversations and threads."""

from dataclasses import dataclass, replace

from cutproof.fakeserver.recent import Recent
from cutproof.fakeserver.values import BYTES_PER_TOKEN, Message, PastCall, Reply, Request, Tool


@dataclass(slots=True)
class Stored:
    messages: list[Message]
    """The conversation, ending in the reply."""
    tools: list[Tool]
    continued: bool = False
    """A later reply has gone on from it, which a thread allows only once."""


class Memory(Recent[Stored]):
    def __init__(self) -> None:
        super().__init__()
        self.recorded_signatures: set[str] = set()
        """Thinking signatures that a real provider made. They are valid whatever their form."""

    def keep(self, key: str, request: Request, reply: Reply, history: list[Message]) -> None:
        calls = tuple(PastCall(call.id, call.name, call.arguments, call.freeform) for call in reply.calls)
        said = Message("assistant", reply.text + reply.text_after, calls, reply.reasoning, stored=True)
        said.was_cut = reply.end != "complete"
        earlier = [message if message.stored else replace(message, stored=True) for message in history]
        self.put(
            key, Stored([*earlier, said], request.tools), request.size + BYTES_PER_TOKEN * (reply.output_tokens or 0)
        )
