"""Reads a captured reply, in whatever dialect and framing it was saved."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from cutproof.guard import Reply, read_reply
from cutproof.guard.dialects import find_dialect
from cutproof.guard.reading.framing import DONE, AwsEventStream
from cutproof.guard.reading.jsontext import Json, dumps, loads
from cutproof.scenarios.format import DialectName, VendorName

_HTTP_HEAD = re.compile(rb"\AHTTP/[\d.]+ (\d{3})[^\n]*\n(?:[^\r\n]+\r?\n)*\r?\n")
_PADDING = ("event:", "id:", "retry:", ":")
_ERROR_STATUS = {"invalid_request_error": 400, "rate_limit_error": 429, "overloaded_error": 529}
# A key that only this vendor sends, most telling first.
_VENDOR_KEYS: dict[str, VendorName] = {
    "native_finish_reason": "openrouter",
    "timings": "llama.cpp",
    "prompt_cache_hit_tokens": "deepseek",
    "prompt_filter_results": "azure",
    "reasoning_content": "deepseek",
    "reasoning": "vllm",
}


class CaptureError(ValueError):
    """The message names the cause, and never quotes the capture."""


@dataclass(frozen=True, slots=True)
class CapturedReply:
    dialect: DialectName
    streamed: bool
    reply: Reply
    limit: int | None = None
    """The request's output limit, if it is known."""
    vendor: VendorName | None = None
    torn: bool = False
    """It stops inside a frame, or inside an unstreamed body."""


def read_capture(content: bytes, *, limit: int | None = None, status: int | None = None) -> CapturedReply:
    if content.startswith(b"\0\0") and b"-type\x07" in content[:200]:
        return _read_binary(content, limit)
    content = content.decode(json.detect_encoding(content), errors="replace").encode()
    # As `curl -i` saves it.
    while head := _HTTP_HEAD.match(content):
        content = content[head.end() :]
        status = int(head[1])
    if not (text := content.decode().strip()):
        raise CaptureError("it is empty")
    events, streamed, torn = _events(text)
    first = events[0] if events else {}
    dialect = next(filter(None, map(_dialect_of, events)), None)
    failed = len(events) == 1 and not streamed and bool(first.get("error")) and "output" not in first
    if not dialect and not failed and (status or 200) < 400:
        if "messages" in first or "contents" in first or "input" in first:
            raise CaptureError("it is a request; give the reply to it")
        if not any(event.get("error") for event in events):
            raise CaptureError(
                "it is no model reply: it has the keys of none of openai-chat, openai-responses, anthropic, gemini, "
                "bedrock and ollama. Give the response body as it came"
            )
    status = status or (_status_of(first) if failed and not first.get("choices") else 200)
    dialect = dialect or "openai-chat"
    streamed = streamed or _is_chunk(first)
    encode = find_dialect(dialect).framing.encode
    try:
        body = b"".join(map(encode, events)) if streamed else text.encode() if torn else dumps(first)
    except (ValueError, LookupError, AttributeError):
        raise CaptureError(f"it begins as {dialect}, but holds events of another kind") from None
    return _read(dialect, body, streamed, status, events, limit, torn)


def _read(
    dialect: DialectName, body: bytes, streamed: bool, status: int, events: list[Json], limit: int | None, torn: bool
) -> CapturedReply:
    reply = read_reply(dialect, body, streamed=streamed, status=status)
    # The reader takes what it cannot follow for a drop, which would be the wrong scenario.
    tells_of_an_error = status >= 400 or any(
        key in ("error", "refusal", "stop_details") for key in _filled_keys(events)
    )
    tells_of_an_error |= any(event.get("type") == "error" for event in events)
    if (reply.error and not tells_of_an_error and (streamed or not torn)) or any(map(_has_several_choices, events)):
        raise CaptureError(f"it looks like {dialect}, but is not laid out as one reply with one choice is")
    echoes = (event.get("response", event) for event in events if dialect == "openai-responses")
    echoed = next((echo.get("max_output_tokens") for echo in echoes if isinstance(echo, dict)), None)
    keys = set(_filled_keys(events)) if dialect == "openai-chat" else set()
    vendor = next((vendor for key, vendor in _VENDOR_KEYS.items() if key in keys), None)
    return CapturedReply(dialect, streamed, reply, limit or (echoed if type(echoed) is int else None), vendor, torn)


def _has_several_choices(event: Json) -> bool:
    choices = event.get("choices") or event.get("candidates")
    return isinstance(choices, list) and len(choices) > 1


def _events(text: str) -> tuple[list[Json], bool, bool]:
    """The JSON objects, whether they are a stream, and whether the last is unfinished."""
    with suppress(ValueError):
        whole = loads(text)
        values = whole if isinstance(whole, list) else [whole]
        return [value for value in values if isinstance(value, dict)], len(values) > 1, False
    # Line by line, since a stream that was copied from a log or a browser has often lost its blank lines.
    lines = [(number, line.strip()) for number, line in enumerate(re.split(r"\r\n|\r|\n", text), 1)]
    lines = [(number, line) for number, line in lines if line and not line.startswith(_PADDING)]
    events: list[Json] = []
    for number, line in lines:
        payload = line.removeprefix("data:").strip()
        try:
            event = DONE if payload == "[DONE]" else loads(payload)
        except ValueError:
            event = None
        if isinstance(event, dict):
            events.append(event)
        elif not events:
            return _unfinished_body(text)
        elif number == lines[-1][0] and _is_torn(line, payload):
            return events, True, True
        else:
            raise CaptureError(f"line {number} is no JSON event; give one reply, with each event on one line")
    return events, True, False


def _is_torn(line: str, payload: str) -> bool:
    if payload.startswith("{"):
        return _json_slip(payload).startswith("EOF")
    return "event:".startswith(line) or "data: [DONE]".startswith(line)


def _unfinished_body(text: str) -> tuple[list[Json], bool, bool]:
    slip = _json_slip(text) if text.startswith(("{", "[")) else ""
    if text.startswith("{") and slip.startswith("EOF"):
        with suppress(ValueError):
            return [from_json(text, allow_partial=True)], False, True
    where = f" ({slip})" if slip else ""
    raise CaptureError(f"it is no model reply: it is neither JSON{where} nor a stream of JSON events")


def _json_slip(text: str) -> str:
    """The parser's complaint, which gives a position and quotes nothing."""
    try:
        from_json(text, allow_inf_nan=False)
    except ValueError as error:
        return str(error)
    return ""


def _read_binary(content: bytes, limit: int | None) -> CapturedReply:
    framing = AwsEventStream()
    frames = framing.split(content)
    try:
        events = [event for frame in frames if (event := framing.decode(frame))]
    except ValueError:
        raise CaptureError("it is a damaged Bedrock stream; save it as binary, not as text") from None
    return _read("bedrock", b"".join(frames), True, 200, events, limit, torn=bool(framing.pending))


def _dialect_of(event: Json) -> DialectName | None:
    kind = str(event.get("type"))
    holds = str(event.get("object"))
    signs: dict[DialectName, bool] = {
        "openai-chat": holds.startswith("chat.completion") or _has_chat_choices(event.get("choices")),
        "openai-responses": kind.startswith("response.") or holds == "response",
        "anthropic": kind.startswith(("message_", "content_block_"))
        or (isinstance(event.get("content"), list) and "stop_reason" in event)
        or (kind == "message" and "model" in event),
        "gemini": bool(event.keys() & {"candidates", "promptFeedback"}),
        "bedrock": "stopReason" in event
        or (isinstance(event.get("output"), dict) and "message" in event["output"])
        or "messageStart" in event,
        "ollama": "done" in event and "message" in event,
    }
    return next((dialect for dialect, seen in signs.items() if seen), None)


def _has_chat_choices(choices: Any) -> bool:
    return isinstance(choices, list) and any(isinstance(c, dict) and c.keys() & {"message", "delta"} for c in choices)


def _is_chunk(event: Json) -> bool:
    kind = str(event.get("type"))
    begins_a_stream = kind.startswith(("response.", "message_")) or event.get("done") is False
    return begins_a_stream or event.get("object") == "chat.completion.chunk"


def _status_of(body: Json) -> int:
    error = body["error"] if isinstance(body["error"], dict) else {}
    code = error.get("code")
    return code if type(code) is int and 400 <= code <= 599 else _ERROR_STATUS.get(str(error.get("type")), 500)


def _filled_keys(value: Any, depth: int = 6) -> Iterator[str]:
    if depth and isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if inner or inner == 0:
                yield str(key)
                yield from _filled_keys(inner, depth - 1)
