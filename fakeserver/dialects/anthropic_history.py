"""Reads the messages of a request to Anthropic Messages, and finds what that API rejects in them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from cutproof.fakeserver.dialects.base import Json
from cutproof.fakeserver.dialects.common import claude
from cutproof.fakeserver.dialects.common.fields import need, objects, text_of, word
from cutproof.fakeserver.dialects.common.memory import Memory
from cutproof.fakeserver.values import HistoryProblem, Message, PastCall, Rejection, Request
from cutproof.scenarios.jsontext import compact_json


def _blocks(message: Json) -> list[Json]:
    content = message.get("content")
    if type(content) is str:
        return [{"type": "text", "text": content}] if content else []
    return objects(message, "content")


def read_message(message: Json, position: int) -> Iterator[Message]:
    role = need(message, "role", str)
    blocks = _blocks(message)
    if role == "assistant":
        kinds = [block.get("type") for block in blocks]
        if "fallback" in kinds:
            # Calls from before the last fallback need no result.
            handover = len(kinds) - kinds[::-1].index("fallback")
            yield replace(_read_own_words(blocks[:handover], position), was_cut=True)
            blocks = blocks[handover:]
        yield _read_own_words(blocks, position)
    elif role in ("user", "system"):
        for block in blocks:
            if block.get("type") == "tool_result":
                call_id = need(block, "tool_use_id", str)
                yield Message("tool", text_of(block.get("content")), call_id=call_id, position=position)
            else:
                yield Message("user" if role == "user" else "system", text_of(block))
    else:
        raise Rejection("bad_request", f"messages: Unexpected role {role!r}")


def _read_own_words(blocks: list[Json], position: int) -> Message:
    calls = []
    for block in blocks:
        if block.get("type") == "tool_use":
            calls.append(PastCall(need(block, "id", str), word(block, "name"), compact_json(block.get("input"))))
    thinking = "".join(word(block, "thinking") for block in blocks)
    return Message("assistant", text_of(blocks), tuple(calls), thinking, position=position)


def system_problems(messages: list[Json]) -> Iterator[HistoryProblem]:
    for index, (message, following) in enumerate(pairwise(messages)):
        if message["role"] == "system" and _blocks(message) and following["role"] == "user":
            wording = f"messages.{index}: role 'system' must precede an 'assistant' message or end the array"
            yield HistoryProblem(wording, rejected=True)


def block_problems(request: Request, memory: Memory) -> Iterator[HistoryProblem]:
    messages = objects(request.body, "messages")
    thinking = claude.ThinkingCheck(request, request.body, memory)
    for index, message in enumerate(messages):
        blocks = _blocks(message)
        # A system message with no content carries a setting, such as the effort.
        may_be_empty = message["role"] == "system" or (index == len(messages) - 1 and message["role"] == "assistant")
        if not blocks and not may_be_empty:
            yield HistoryProblem(f"messages.{index}: all messages must have non-empty content", rejected=True)
        for position, block in enumerate(blocks):
            where = f"messages.{index}.content.{position}"
            kind = block.get("type")
            if kind == "text" and not word(block, "text"):
                yield HistoryProblem(f"{where}: text content blocks must be non-empty", rejected=True)
            elif kind == "text" and block["text"].isspace() and not _is_own_padding(message):
                yield HistoryProblem(f"{where}: text content blocks must contain non-whitespace text", rejected=True)
            elif kind == "tool_use" and not isinstance(block.get("input"), dict):
                yield HistoryProblem(f"{where}.tool_use.input: Input should be a valid dictionary", rejected=True)
            elif kind == "thinking":
                last = position == len(blocks) - 1
                yield from thinking.problems(where, index, word(block, "thinking"), word(block, "signature"), last)


def _is_own_padding(message: Json) -> bool:
    """Claude itself sends blank text between other blocks, and takes that back."""
    says_more = any(block.get("type") != "text" or word(block, "text").strip() for block in _blocks(message))
    return message["role"] == "assistant" and says_more
