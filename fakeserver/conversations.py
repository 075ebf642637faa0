"""Which conversation a request is in. What kind of agent sent it is the business of `kinds`."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

from cutproof.fakeserver.model.scripted import FakeModel
from cutproof.fakeserver.recent import Recent
from cutproof.fakeserver.values import Request

_MOST_NOTICE_LINES = 20
_ENOUGH_OF_A_PROMPT = 200

ModelFactory = Callable[[], FakeModel]


@dataclass(slots=True)
class Conversation:
    id: int
    prompt: str
    """The first user message of its first request."""
    model: FakeModel


class Conversations:
    """An attached agent has one conversation. Other clients have any number, told apart by their prompts."""

    def __init__(self, attached: bool) -> None:
        self.latest: Conversation | None = None
        self._attached = attached
        self._ids = count()
        self._by_prompt: Recent[Conversation] = Recent()

    def route(self, request: Request, new_model: ModelFactory | None) -> Conversation | None:
        """The conversation that a request goes on with or opens, or None for a side request.

        `new_model` is None where the scenario cannot be bound to this request.
        """
        conversation = self._choose(request, new_model)
        if conversation:
            self.latest = conversation
            self._by_prompt.put(conversation.prompt, conversation, request.size)
        return conversation

    def _choose(self, request: Request, new_model: ModelFactory | None) -> Conversation | None:
        prompt = _prompt(request)
        known = self.latest if self._attached else self._with_prompt(prompt)
        if known and not self._attached and _starts_again(known.model, request):
            known = None
        if known and _continues_text(known, request):
            return known
        if not new_model or _is_aside(request):
            return None
        if not known:
            model = new_model()
            return Conversation(next(self._ids), prompt, model)
        moved_on = self._attached and known.model.finished and known.prompt[:_ENOUGH_OF_A_PROMPT] not in prompt
        return None if moved_on else known

    def _with_prompt(self, prompt: str) -> Conversation | None:
        if conversation := self._by_prompt.get(prompt):
            return conversation
        # A loop may add its notice to the first message.
        for _ in range(_MOST_NOTICE_LINES):
            prompt, found, _ = prompt.rpartition("\n")
            if not found:
                break
            if (conversation := self._by_prompt.get(prompt)) and conversation.model.faulted:
                return conversation
        return None


def _prompt(request: Request) -> str:
    return next((message.text for message in request.messages if message.role == "user"), "")


def _is_opening(request: Request) -> bool:
    return not any(message.role in ("assistant", "tool") for message in request.messages)


def _is_aside(request: Request) -> bool:
    # A limit of 1 is a ping, unless a loop has clamped its limit to what is left of the window.
    return request.tool_choice == "none" or (request.limit in (0, 1) and _is_opening(request))


def _starts_again(model: FakeModel, request: Request) -> bool:
    return _is_opening(request) and (model.finished or not model.faulted)


def _continues_text(conversation: Conversation, request: Request) -> bool:
    """Some loops take the tools away when they ask for the rest of an answer."""
    last = conversation.model.last
    if not (last and last.faulted and last.request and not last.meant_calls):
        return False
    same_start = request.messages[0].text.startswith(last.request.messages[0].text)
    return same_start and conversation.prompt in _prompt(request)
