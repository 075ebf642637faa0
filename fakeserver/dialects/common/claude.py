"""Claude's signatures and history rules, which hold on the Anthropic API and behind Bedrock."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

from cutproof.fakeserver.dialects.common.fields import objects, section
from cutproof.fakeserver.dialects.common.frames import Section, signature
from cutproof.fakeserver.dialects.common.history import trailing_assistant
from cutproof.fakeserver.dialects.common.memory import Memory
from cutproof.fakeserver.values import HistoryProblem, Message, Reply, Request

BINDING_BETA = "thinking-binding-controls-2026-08-01"
_VERSION = re.compile(r"claude-[a-z]+-(\d{1,2})(?!\d)(?:[-.](\d{1,2})(?!\d))?")
_BINDS_THINKING = re.compile(r"claude-(fable-5[-.][12]|mythos-5[-.]2|(opus|sonnet|haiku)-5[-.]5)(?!\d)")
# Claude Code opens its system prompt with a line that changes in each request, and that the API takes out.
_BILLING_LINE = re.compile(r"\Ax-anthropic-billing-header:.*")
_PREFIX_CHARS = 16


def sent_signature(request: Request, reply: Reply, part: Section) -> str:
    """A digest of the thinking, followed by one of the conversation before it where the model binds the two."""
    if reply.cut_in == "signature":
        return signature(part.text)[:20]
    if part.cut:
        return ""
    return signature(part.text) + (_prefixes(request)[None] if _BINDS_THINKING.search(request.model) else "")


class ThinkingCheck:
    """Checks the thinking blocks that one request sends back. `settings` is the object that holds `thinking`."""

    def __init__(self, request: Request, settings: dict[str, Any], memory: Memory) -> None:
        self._recorded = memory.recorded_signatures
        binding = section(section(settings, "thinking"), "block_binding")
        self._asks_to_drop = binding.get("prefix_mismatch_behavior") == "drop_block"
        # On Bedrock the betas travel in the body.
        self._has_beta = BINDING_BETA in f"{request.betas} {settings.get('anthropic_beta')}"
        self._prefixes = _prefixes(request) if _BINDS_THINKING.search(request.model) else {}

    def problems(self, where: str, index: int, text: str, signed: str, last: bool) -> Iterator[HistoryProblem]:
        """What is wrong with one thinking block of the message at `index`. `last` says that it ends that message."""
        prefix = "" if signed in self._recorded else signed.removeprefix(signature(text))
        is_bound_elsewhere = prefix and prefix != self._prefixes.get(index, prefix)
        invalid = f"{where}: Invalid `signature` in `thinking` block"
        if prefix == signed or len(prefix) not in (0, _PREFIX_CHARS):
            yield HistoryProblem(invalid, rejected=True)
        elif last:
            yield HistoryProblem(
                f"{where}: The final block in an assistant message cannot be `thinking`.", rejected=True
            )
        elif is_bound_elsewhere and not (self._asks_to_drop and self._has_beta):
            message = (
                f"{invalid}. The block is bound to a different conversation. Remove the block, or set "
                '`thinking.block_binding.prefix_mismatch_behavior` to "drop_block".'
            )
            if not self._has_beta:
                message += f" That setting requires the `{BINDING_BETA}` value in the `anthropic-beta` header."
            yield HistoryProblem(message, rejected=True, mendable=True)


def _prefixes(request: Request) -> dict[int | None, str]:
    """A digest of all that comes before each assistant message, by its position, and before the reply, under None.

    It leaves out what a client may change freely: earlier thinking, cache marks, the order of tools and keys, deferred
    tools, and how a turn is divided into messages and blocks.
    """
    deferred = {str(tool.get("name")) for tool in objects(request.body, "tools") if tool.get("defer_loading")}
    tools = {tool.name: (tool.description, tool.schema) for tool in request.tools if tool.name not in deferred}
    digest = hashlib.sha256(json.dumps(tools, sort_keys=True).encode())
    prefixes: dict[int | None, str] = {}
    for role, turn in groupby(request.messages, lambda message: message.role):
        before = digest.hexdigest()[:_PREFIX_CHARS]
        digest.update(role.encode())
        for message in turn:
            digest.update(_content(message).encode())
            if role == "assistant" and not message.stored:
                prefixes[message.position] = before
        # A reply to a trailing assistant message goes on with that turn.
        prefixes[None] = before if role == "assistant" else digest.hexdigest()[:_PREFIX_CHARS]
    return prefixes


def _content(message: Message) -> str:
    content = "".join(_BILLING_LINE.sub("", message.text).split())
    for call in message.calls:
        content += call.name
        with suppress(ValueError, RecursionError):
            content += json.dumps(json.loads(call.arguments), sort_keys=True)
    return content


def prefill_problems(request: Request) -> list[HistoryProblem]:
    problems = trailing_assistant(request.messages)
    if not problems:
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
