"""Claude's signatures and history rules, which hold on the Anthropic API and behind Bedrock."""

import re
from collections.abc import Iterator

from cutproof.fakeserver.dialects.common.frames import Section, signature
from cutproof.fakeserver.dialects.common.history import trailing_assistant
from cutproof.fakeserver.values import HistoryProblem, Reply, Request

_VERSION = re.compile(r"claude-[a-z]+-(\d{1,2})(?!\d)(?:[-.](\d{1,2})(?!\d))?")


def streamed_signature(reply: Reply, part: Section) -> str:
    if reply.cut_in == "signature":
        return signature(part.text)[:20]
    return "" if part.cut else signature(part.text)


def thinking_problems(where: str, text: str, signed: str, last: bool) -> Iterator[HistoryProblem]:
    if signed != signature(text):
        yield HistoryProblem(f"{where}: Invalid `signature` in `thinking` block", rejected=True)
    elif last:
        yield HistoryProblem(f"{where}: The final block in an assistant message cannot be `thinking`.", rejected=True)


def prefill_problems(request: Request) -> list[HistoryProblem]:
    if not (problems := trailing_assistant(request.messages)):
        return []
    version = _VERSION.search(request.model)
    if version and (int(version[1]), int(version[2] or 0)) >= (4, 6):
        message = (
            "This model does not support assistant message prefill. The conversation must end with a user message."
        )
        return [HistoryProblem(message, rejected=True)]
    if request.messages[-1].text[-1:].isspace():
        return [HistoryProblem("messages: final assistant content cannot end with trailing whitespace", rejected=True)]
    return problems
