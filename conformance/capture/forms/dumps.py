"""Turns an SDK's `model_dump_json()` back into what was on the wire."""

import re
from typing import Any

from cutproof.guard.jsontext import Json

_GEMINI_SPELLINGS = {"usage_metadata", "prompt_feedback", "sdk_http_response", "model_version", "response_id"}
_GEMINI_SDKS_OWN = ("sdk_http_response", "automatic_function_calling_history", "parsed")
# The stream helpers of Anthropic's SDK give these beside the events that they are made from.
_ANTHROPIC_HELPERS = ("text", "input_json", "thinking", "signature", "citation")


def as_sent(event: Json) -> Json | None:
    """The event as the provider sent it, or None for one that an SDK made up."""
    if _is_gemini_dump(event):
        return dict(_in_camel_case(_without(event, *_GEMINI_SDKS_OWN)))
    kind = event.get("type")
    if kind == "chunk" and isinstance(event.get("chunk"), dict):
        return dict(event["chunk"])
    is_openai_helper = isinstance(kind, str) and kind.startswith(("content.", "refusal.", "tool_calls.", "logprobs."))
    if is_openai_helper or kind in _ANTHROPIC_HELPERS:
        return None
    if kind in ("content_block_stop", "message_stop"):
        return _without(event, "content_block", "message")
    if "done" in event and isinstance(event.get("message"), dict):
        return _without_nulls(event) | {"message": _without_nulls(event["message"])}
    return _without(event, "ResponseMetadata")


def _without(event: Json, *keys: str) -> Json:
    return {key: value for key, value in event.items() if key not in keys}


def _is_gemini_dump(event: Json) -> bool:
    candidates = event.get("candidates")
    first = candidates[0] if isinstance(candidates, list) and candidates else None
    if isinstance(first, dict) and ("finish_reason" in first or "sdkHttpResponse" in event):
        return True
    return bool(event.keys() & _GEMINI_SPELLINGS) and bool(event.keys() & {"candidates", "prompt_feedback"})


def _in_camel_case(value: Any) -> Any:
    """The value with Gemini's own keys, and without the nulls that a dump has for fields that were not sent."""
    if isinstance(value, list):
        return [_in_camel_case(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        re.sub("_(.)", lambda found: found[1].upper(), key): inner if key == "args" else _in_camel_case(inner)
        for key, inner in value.items()
        if inner is not None
    }


def _without_nulls(holder: Json) -> Json:
    return {key: value for key, value in holder.items() if value is not None}
