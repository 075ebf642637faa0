"""History checks that several APIs share. Each dialect supplies its own wording."""

from collections.abc import Iterator

from pydantic_core import from_json

from cutproof.fakeserver.values import HistoryProblem, Message


def pairing(messages: list[Message], unanswered: str, orphan: str, *, adjacent: bool = True) -> list[HistoryProblem]:
    """Calls and results must pair up. With `adjacent`, the results come before anything else is said."""
    problems = []
    waiting: dict[str, bool] = {}

    def close() -> None:
        if owed := [call_id for call_id, optional in waiting.items() if not optional]:
            problems.append(HistoryProblem(unanswered.format(ids=", ".join(owed)), rejected=True))
        waiting.clear()

    previous = None
    for message in messages:
        if message.role == "tool":
            if waiting.pop(message.call_id, None) is None and not message.stored:
                problems.append(HistoryProblem(orphan.format(ids=message.call_id), rejected=True))
        elif adjacent and not (message.role == previous == "assistant"):
            close()
        waiting.update((call.id, message.was_cut) for call in message.calls)
        previous = message.role
    close()
    return problems


def unparseable_arguments(messages: list[Message]) -> Iterator[HistoryProblem]:
    for message in messages:
        for call in message.calls:
            if message.stored or call.freeform or not call.arguments:
                continue
            try:
                from_json(call.arguments)
            except ValueError:
                yield HistoryProblem(f"the replayed arguments of {call.name} are not valid JSON", rejected=False)


def trailing_assistant(messages: list[Message]) -> list[HistoryProblem]:
    if messages and messages[-1].role == "assistant" and not messages[-1].calls and not messages[-1].stored:
        return [HistoryProblem("the history ends in an assistant message, which newer Claude models reject", False)]
    return []
