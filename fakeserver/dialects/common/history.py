"""History checks that several APIs share. Each dialect supplies its own wording."""

from collections.abc import Iterator
from typing import Literal

from pydantic_core import from_json

from cutproof.fakeserver.values import HistoryProblem, Message


def pairing(
    messages: list[Message],
    unanswered: str,
    orphan: str,
    *,
    param: str = "",
    due: Literal["next_message", "next_turn", "any_time"] = "next_message",
) -> list[HistoryProblem]:
    """The calls that have no result, and the results that have no call, in the dialect's wording for each.

    `due` says how soon a result must follow. A turn is all the messages in a row that one role sends.
    """
    problems = []
    waiting: dict[str, Message] = {}

    def report(wording: str, ids: str, position: int) -> None:
        where = param.format(position=position) or None
        problems.append(
            HistoryProblem(wording.format(ids=ids, position=position, next=position + 1), rejected=True, param=where)
        )

    def report_unanswered() -> None:
        owed = [call_id for call_id, caller in waiting.items() if not caller.was_cut]
        if owed:
            report(unanswered, ", ".join(owed), waiting[owed[0]].position)
        waiting.clear()

    previous = None
    for message in messages:
        if message.role == "tool":
            if waiting.pop(message.call_id, None) is None and not message.stored:
                report(orphan, message.call_id, message.position)
        elif waiting and due != "any_time":
            is_same_turn = message.role == previous == "assistant"
            if due == "next_message" or not is_same_turn:
                report_unanswered()
        for call in message.calls:
            waiting[call.id] = message
        previous = message.role
    report_unanswered()
    return problems


def unparseable_arguments(messages: list[Message]) -> Iterator[HistoryProblem]:
    for message in messages:
        for call in message.calls:
            if message.stored or call.freeform or not call.arguments:
                continue
            try:
                from_json(call.arguments)
            except ValueError:
                wording = f"the replayed arguments of {call.name} are not valid JSON"
                yield HistoryProblem(wording, rejected=False, bad_arguments=True)


def trailing_assistant(messages: list[Message]) -> list[HistoryProblem]:
    if messages and messages[-1].role == "assistant" and not messages[-1].calls and not messages[-1].stored:
        return [
            HistoryProblem("the history ends in an assistant message, which newer Claude models reject", rejected=False)
        ]
    return []
