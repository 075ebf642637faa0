"""Reads a captured reply, in whatever dialect and framing it was saved."""

import json
import re
from base64 import b64decode
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pydantic_core import from_json

from cutproof.conformance.capture.forms.dumps import as_sent
from cutproof.conformance.capture.forms.saved import CaptureError as CaptureError
from cutproof.fakeserver.replay.replies.frames import value_at
from cutproof.guard import Reply, read_reply
from cutproof.guard.dialects import find_dialect
from cutproof.guard.dialects.framing import DONE, AwsEventStream
from cutproof.guard.jsontext import Json, dumps, loads
from cutproof.scenarios.format import DialectName, Drop, VendorName
from cutproof.scenarios.jsontext import members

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
    """The capture is something other than a model's reply."""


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
    """The reply in one response body. `dialect` is the route's, and counts only where the keys show none."""
    has_error_status = (status or 200) >= 400
    try:
        frames, streamed, torn = _events_in(content)
    except CaptureError:
        if not has_error_status:
            raise
        frames, streamed, torn = [], False, False  # A proxy's error page, or no body at all.
    try:
        frames = _as_sent(frames)
        events = [frame.data for frame in frames if frame.data is not None]
        filled_keys = {key for key, value in members(events) if value}
    except RecursionError:
        raise NoReply("it is no model reply: it is nested too deep") from None
    first = events[0] if events else {}
    shown = next(filter(None, map(_dialect_of, events)), None)
    if not (shown or has_error_status or any(event.get("error") for event in events)):
        raise NoReply(_what_it_is(first))
    is_error_body = not streamed and first.get("error") and not first.get("choices") and "output" not in first
    status = status or (_status_of(first) if is_error_body else 200)
    dialect = shown or dialect or ("anthropic" if first.get("type") == "error" else "openai-chat")
    streamed = streamed or _is_chunk(first)
    if streamed and not any(frame.name for frame in frames):
        frames = _with_framing(frames, dialect, b"data:" not in content, "finish_reason" in filled_keys)
    body = _as_utf8(content) if torn and not streamed else _body(frames, dialect, streamed)
    reply = read_reply(dialect, body, streamed=streamed, status=status)

    # The guard's reader takes what it cannot follow for a drop, which would be the wrong scenario.
    tells_of_an_error = status >= 400 or bool(filled_keys & {"error", "refusal", "stop_details"})
    tells_of_an_error = tells_of_an_error or any(event.get("type") == "error" for event in events)
    if (reply.error and not tells_of_an_error and (streamed or not torn)) or any(map(_has_several_choices, events)):
        raise CaptureError(f"it looks like {dialect}, but is not laid out as one reply with one choice is")
    vendor = None
    if dialect == "openai-chat":
        vendor = next((name for key, name in _VENDOR_KEYS.items() if key in filled_keys), None)
    elif dialect == "openai-responses" and not limit:
        echoed = first.get("max_output_tokens") or value_at(first, ("response", "max_output_tokens"))
        limit = echoed if type(echoed) is int else None
    return CapturedReply(dialect, streamed, reply, limit, vendor, torn, tuple(frames))


def _body(frames: list[Event], dialect: DialectName, streamed: bool) -> bytes:
    """The events as the provider would frame them."""
    encode = find_dialect(dialect).framing.encode if streamed else dumps
    try:
        return b"".join(encode(frame.data) for frame in frames if frame.data is not None)
    except (ValueError, LookupError, AttributeError, TypeError):
        raise CaptureError(f"it begins as {dialect}, but holds events of another kind") from None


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
    for form, seen in others.items():
        if seen:
            return f"it is {form}, which is in none of the dialects that can be read"
    return (
        "it is no model reply: it has the keys of none of openai-chat, openai-responses, anthropic, gemini, "
        "bedrock and ollama. Give the response body as it came"
    )


def _as_sent(frames: list[Event]) -> list[Event]:
    """The events without what an SDK added when it dumped them."""
    sent = []
    for frame in frames:
        data = frame.data if frame.data is None or frame.data is DONE else as_sent(frame.data)
        if data is not None or frame.data is None:
            sent.append(replace(frame, data=data))
    return sent


def _with_framing(frames: list[Event], dialect: DialectName, is_bare: bool, has_finished: bool) -> list[Event]:
    """The events with their names and `[DONE]`, which are lost when a stream is saved as bare lines of JSON."""
    if dialect == "anthropic" or (dialect == "openai-responses" and is_bare):
        return [replace(frame, name=str((frame.data or {}).get("type", ""))) for frame in frames]
    if dialect == "openai-chat" and is_bare and has_finished and frames[-1].data is not DONE:
        return [*frames, Event(DONE)]
    return frames


def _has_several_choices(event: Json) -> bool:
    choices = event.get("choices") or event.get("candidates")
    return isinstance(choices, list) and len(choices) > 1


def _as_utf8(content: bytes) -> bytes:
    return content.decode(json.detect_encoding(content), errors="replace").strip().encode()


def _events_in(content: bytes) -> tuple[list[Event], bool, bool]:
    """The events, whether they are a stream, and whether the last is unfinished."""
    if content.startswith(b"\0\0") and b"-type\x07" in content[:200]:
        return _binary_events(content)
    text = _as_utf8(content).decode()
    if not text:
        raise NoReply("it is empty: the response's body was not saved")
    values = _json_values(text)
    if values is None:
        return _events_by_line(text)
    return [Event(value) for value in values if isinstance(value, dict)], len(values) > 1, False


def _events_by_line(text: str) -> tuple[list[Event], bool, bool]:
    """A stream that is read line by line, since one that was copied from a log has often lost its blank lines."""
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
    """The JSON values in a text: one, an array's items, or several in a row. None if it is not JSON."""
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


def _binary_events(content: bytes) -> tuple[list[Event], bool, bool]:
    framing = AwsEventStream()
    frames = framing.split(content)
    try:
        events = list(filter(None, map(framing.decode, frames)))
        # Claude's own events, as Bedrock's invoke route wraps them.
        events = [loads(b64decode(event["chunk"]["bytes"])) if "chunk" in event else event for event in events]
    except (ValueError, LookupError, TypeError):
        raise CaptureError("it is a damaged Bedrock stream; save it as binary, not as text") from None
    return [Event(event) for event in events if isinstance(event, dict)], True, bool(framing.pending.strip())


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
