"""Recognises a conversation that a client sends again, however it has dressed it this time.

A resend may differ in streaming, settings, betas, cache marks, reminders and replayed thinking. It never differs in
who asks, in the system prompt, or in what the user, the model and the tools have said.
"""

import json
import re
from collections.abc import Iterator
from hashlib import blake2b
from typing import Any
from urllib.parse import parse_qsl, unquote

from cutproof.guard.dialects.base import Dialect
from cutproof.guard.jsontext import Json
from cutproof.guard.wire.seam import ClientRequest

_WHO_ASKS = re.compile(r"auth|key|token|secret|organi[sz]ation|project|(session|conversation|agent|user)[-_]id")
_FRESH_EACH_TIME = re.compile(r"idempotency|nonce")
_SIGV4_KEY_ID = re.compile(r"^AWS4\S+ Credential=([^/]*).*")
_ROUTE = re.compile(r"(/converse(-stream)?|/invoke(-with-response-stream)?|:\w+)$")
_REMINDER = re.compile(r"<(system[-_]reminder)>(?:(?!<\1>).)*?</\1>", re.DOTALL)
_CACHE_MARKS = ("cache_control", "cachePoint", "prompt_cache_breakpoint")
_THINKING = ("thinking", "redacted_thinking", "reasoning")
_NOT_CONTENT = {*_CACHE_MARKS, *_THINKING, "reasoningContent", "reasoning_content", "type", "role"}
_NESTED_CONTENT = ("content", "parts", "text")
_INSTRUCTING_ROLES = ("system", "developer")


def fingerprint(secret: bytes, dialect: Dialect, request: ClientRequest, body: Json, model: str) -> str:
    """A keyed hash, from which neither a key nor any content can be read or guessed. It leaves the model out."""
    path, _, query = request.target.partition("?")
    place = _ROUTE.sub("", unquote(path)).removesuffix(model)
    context = [list(_content(body.get(key))) for key in dialect.context_keys]
    said = [request.origin, place, _who_asks(request, query), context, list(_turns(dialect.messages(body)))]
    return blake2b(json.dumps(said, sort_keys=True).encode(), key=secret, digest_size=16).hexdigest()


def _who_asks(request: ClientRequest, query: str) -> list[tuple[str, str]]:
    fields = [(name.decode("latin-1").lower(), value.decode("latin-1")) for name, value in request.headers]
    named = sorted(
        # A SigV4 signature changes with every request, and its key does not.
        (name, _SIGV4_KEY_ID.sub(r"\1", value))
        for name, value in (*fields, *parse_qsl(query))
        if _WHO_ASKS.search(name) and not _FRESH_EACH_TIME.search(name)
    )
    # Load balancers renew their cookies with any response, so a cookie counts only where it is the sole credential.
    return named or [field for field in fields if field[0] == "cookie"]


def _turns(messages: list[Json]) -> Iterator[Any]:
    begun = False
    for message in messages:
        role = message.get("role")
        if role not in _INSTRUCTING_ROLES:
            begun = True
        elif begun:
            continue  # A reminder, which clients move about.
        yield from ((role, piece) for piece in _content(message))


def _content(value: Any) -> Iterator[Any]:
    """What a message says, the same whether it is a string or a list of blocks."""
    if isinstance(value, str):
        if text := _REMINDER.sub("", value).strip():
            yield text
    elif isinstance(value, list):
        for block in value:
            yield from _content(block)
    elif isinstance(value, dict) and value.get("type") not in _THINKING:
        for key, member in sorted(value.items()):
            if key in _NESTED_CONTENT:
                yield from _content(member)
            elif key not in _NOT_CONTENT and member:
                yield key, member
