"""What a request shows of the conversation that it is in."""

from cutproof.fakeserver.feedback.counters import with_numbers_alike
from cutproof.fakeserver.values import Request


def _first_text(request: Request, role: str) -> str:
    for message in request.messages:
        if message.role == role:
            return message.text
    return ""


def prompt_of(request: Request) -> str:
    return _first_text(request, "user")


def system_of(request: Request) -> str:
    """The system prompt without its numbers, since a clock does not make another agent."""
    return with_numbers_alike(_first_text(request, "system"))


def tool_names(request: Request) -> set[str]:
    return {tool.name for tool in request.tools}


def whole_text(request: Request) -> str:
    """Every message's text, and the arguments of its calls."""
    texts = []
    for message in request.messages:
        texts += [message.text, *(call.arguments for call in message.calls)]
    return "\n".join(texts)


def is_told(request: Request, text: str) -> bool:
    return bool(text) and any(text in instruction for instruction in request.instructions)


def tools_called(request: Request) -> set[str]:
    """The tools that the request's history holds a call of."""
    return {call.name for message in request.messages for call in message.calls}


def is_opening(request: Request) -> bool:
    return not any(message.role in ("assistant", "tool") for message in request.messages)


def is_ping(request: Request) -> bool:
    # A limit of 1 is a ping, unless a loop has clamped its limit to what is left of the window.
    return request.limit in (0, 1) and is_opening(request)


def is_aside(request: Request) -> bool:
    """Whether the request can be no step of a loop, whatever tools it offers."""
    return request.tool_choice == "none" or is_ping(request)
