"""Reads a captured reply, in whatever dialect and framing it was saved."""

import json
import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pydantic_core import from_json

from cutproof.conformance.capture.forms.dumps import as_sent
from cutproof.conformance.capture.forms.saved import CaptureError as CaptureError
from cutproof.guard import Reply, read_reply
from cutproof.guard.dialects import find_dialect
from cutproof.guard.dialects.framing import DONE, AwsEventStream
from cutproof.guard.jsontext import Json, dumps, loads
from cutproof.scenarios.format import DialectName, Drop, VendorName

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


class NoReply(CaptureError):
    """It is something other than a model's reply."""


@dataclass(frozen=True, slots=True)
class Event:
    data: Json | None
    """None for a comment."""
    name: str | None = None
    bare: bool = False
    """JSON among server-sent events, as Gemini sends an error."""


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
    events: tuple[Event, ...] = ()
    """An unstreamed body is one event."""
    ending: Drop | None = None
    """How the connection broke, if that is known."""


def read_capture(
    content: bytes, *, limit: int | None = None, status: int | None = None, dialect: DialectName | None = None
) -> CapturedReply:
    """One response body. `dialect` is the route's, and counts only where the keys show none."""
    failed_by_status = (status or 200) >= 400
    if content.startswith(b"\0\0") and b"-type\x07" in content[:200]:
        frames, torn = _binary_events(content)
        streamed = True
    else:
        try:
            frames, streamed, torn = _text_events(content)
        except CaptureError:
            if not failed_by_status:
                raise
            frames, streamed, torn = [], False, False  # A proxy's error page, or no body at all.
    try:
        frames = _as_sent(frames)
    except RecursionError:
        raise NoReply("it is no model reply: it is nested too deep") from None
    events = [frame.data for frame in frames if frame.data is not None]
    first = events[0] if events else {}
    shown = next(filter(None, map(_dialect_of, events)), None)
    failed = len(events) == 1 and not streamed and bool(first.get("error")) and "output" not in first
    if not shown and not failed and not failed_by_status and not any(event.get("error") for event in events):
        raise NoReply(_what_it_is(first))
    status = status or (_status_of(first) if failed and not first.get("choices") else 200)
    dialect = shown or dialect or ("anthropic" if first.get("type") == "error" else "openai-chat")
    streamed = streamed or _is_chunk(first)
    if streamed and not any(frame.name for frame in frames):
        frames = _with_framing(frames, dialect, is_bare=b"data:" not in content)
    encode = find_dialect(dialect).framing.encode
    try:
        if streamed:
            body = b"".join(encode(frame.data) for frame in frames if frame.data is not None)
        else:
            body = _as_utf8(content) if torn else dumps(first)
    except (ValueError, LookupError, AttributeError, TypeError):
        raise CaptureError(f"it begins as {dialect}, but holds events of another kind") from None
    capture = _read(dialect, body, streamed, status, events, limit, torn)
    return replace(capture, events=tuple(frames))


def _what_it_is(first: Json) -> str:
    if "messages" in first or "contents" in first or "input" in first:
        return "it is a request; give the reply to it"
    others = {
        "a legacy completion": first.get("object") == "text_completion",
        "a reply of Ollama's generate API": "done" in first and "response" in first,
        "a batch's results": "custom_id" in first,
        "a LangChain message": "response_metadata" in first,
        "a Cohere reply": "generation_id" in first
        or first.get("type") == "message-start"
        or {"finish_reason", "message"} <= first.keys(),
    }
    if form := next((form for form, seen in others.items() if seen), None):
        return f"it is {form}, which is in none of the dialects that can be read"
    return (
        "it is no model reply: it has the keys of none of openai-chat, openai-responses, anthropic, gemini, "
        "bedrock and ollama. Give the response body as it came"
    )


def _as_sent(frames: list[Event]) -> list[Event]:
    sent = []
    for frame in frames:
        if frame.data is None or frame.data is DONE:
            sent.append(frame)
        elif (data := as_sent(frame.data)) is not None:
            sent.append(replace(frame, data=data))
    return sent


def _with_framing(frames: list[Event], dialect: DialectName, is_bare: bool) -> list[Event]:
    """Lines of JSON have lost the events' names and `[DONE]`, which a finished stream must have had."""
    if dialect in ("anthropic", "openai-responses") and (is_bare or dialect == "anthropic"):
        return [replace(frame, name=str((frame.data or {}).get("type", ""))) for frame in frames]
    has_finished = any(key == "finish_reason" for key in _filled_keys([frame.data for frame in frames]))
    if dialect == "openai-chat" and is_bare and has_finished and frames[-1].data is not DONE:
        return [*frames, Event(DONE)]
    return frames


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


def _as_utf8(content: bytes) -> bytes:
    return content.decode(json.detect_encoding(content), errors="replace").strip().encode()


def _text_events(content: bytes) -> tuple[list[Event], bool, bool]:
    """The events, whether they are a stream, and whether the last is unfinished."""
    if not (text := _as_utf8(content).decode()):
        raise NoReply("it is empty: the response's body was not saved")
    if (values := _json_values(text)) is not None:
        return [Event(value) for value in values if isinstance(value, dict)], len(values) > 1, False
    # Line by line, since a stream that was copied from a log or a browser has often lost its blank lines.
    lines = [(number, line.strip()) for number, line in enumerate(re.split(r"\r\n|\r|\n", text), 1) if line.strip()]
    last_of_data = next((number for number, line in reversed(lines) if not line.startswith(_PADDING)), 0)
    events: list[Event] = []
    name = None
    is_framed = False
    for number, line in lines:
        if line.startswith("event:"):
            name = line.removeprefix("event:").strip()
        elif line.startswith(":"):
            events.append(Event(None))
        if line.startswith(_PADDING):
            continue
        payload = line.removeprefix("data:").strip()
        try:
            event = DONE if payload == "[DONE]" else loads(payload)
        except ValueError:
            event = None
        if isinstance(event, dict):
            events.append(Event(event, name, bare=is_framed and line == payload and "error" in event))
            is_framed |= line != payload
            name = None
        elif not any(earlier.data for earlier in events):
            return _unfinished_body(text)
        elif number == last_of_data and _is_torn(line, payload):
            return events, True, True
        elif is_framed and (rest := _json_values("\n".join(later for at, later in lines if at >= number))):
            return [*events, *(Event(value, bare=True) for value in rest if isinstance(value, dict))], True, False
        else:
            raise CaptureError(f"line {number} is no JSON event; give one reply, with each event on one line")
    return events, True, False


def _json_values(text: str) -> list[Any] | None:
    """One value, an array's items, or values that follow each other, as chunks do that were printed with an indent."""
    with suppress(ValueError):
        whole = loads(text)
        return whole if isinstance(whole, list) else [whole]
    with suppress(ValueError):
        if text.startswith("{"):
            return list(loads("[" + re.sub(r"\}\s*\n\{", "},{", text) + "]"))
    return None


def _is_torn(line: str, payload: str) -> bool:
    if payload.startswith("{"):
        return _json_slip(payload).startswith("EOF")
    return "event:".startswith(line) or "data: [DONE]".startswith(line)


def _unfinished_body(text: str) -> tuple[list[Event], bool, bool]:
    slip = _json_slip(text) if text.startswith(("{", "[")) else ""
    if text.startswith("{") and slip.startswith("EOF"):
        with suppress(ValueError):
            return [Event(from_json(text, allow_partial=True))], False, True
    where = f" ({slip or 'line 1 begins with something else'})"
    raise NoReply(f"it is no model reply: it is neither JSON{where} nor a stream of JSON events")


def _json_slip(text: str) -> str:
    """The parser's complaint, which gives a position and quotes nothing."""
    try:
        from_json(text, allow_inf_nan=False)
    except ValueError as error:
        return str(error)
    return ""


def _binary_events(content: bytes) -> tuple[list[Event], bool]:
    framing = AwsEventStream()
    frames = framing.split(content)
    try:
        events = [event for frame in frames if (event := framing.decode(frame))]
        # Claude's own events, as Bedrock's invoke route wraps them.
        events = [loads(b64decode(event["chunk"]["bytes"])) if "chunk" in event else event for event in events]
    except (ValueError, LookupError, TypeError):
        raise CaptureError("it is a damaged Bedrock stream; save it as binary, not as text") from None
    return [Event(event) for event in events if isinstance(event, dict)], bool(framing.pending.strip())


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
    return begins_a_stream or event.get("object") == "chat.completion.chunk" or "messageStart" in event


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
