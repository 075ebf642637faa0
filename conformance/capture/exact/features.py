"""Compares the layout of two replies, leaving out what no client acts on."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from cutproof.conformance.capture.exact.scrubbing import INDEX_KEYS, WORD_KEYS
from cutproof.scenarios.slots import PIECES, slot_in

# Billing, timing, and echoes of the request.
_BOOKKEEPING = {
    *("id", "model", "modelVersion", "responseId", "created", "created_at", "createTime", "completed_at", "role"),
    *("system_fingerprint", "service_tier", "serviceTier", "obfuscation", "p", "provider", "timings", "metrics"),
    *("billing", "tool_usage", "x_groq", "time_info", "latency_checkpoint", "avgLogprobs", "inference_geo", "caller"),
    *("prompt_filter_results", "content_filter_results", "content_filters", "safetyRatings", "sequence_number"),
    *("thoughtSignature", "encrypted_content", "reasoning_details", "finishMessage", "param", "request_id"),
    *("total_duration", "load_duration", "prompt_eval_duration", "eval_duration", "prompt_eval_count", "object"),
}
_USAGE = ("usage", "usageMetadata")
_OF_A_RESPONSE = ("status", "output", "error", "incomplete_details", "usage")
_MOST_NAMED = 4


def lost(captured: dict[str, Any], rendered: dict[str, Any]) -> str | None:
    """What the first template has and the second lacks, in a few words."""
    wanted = _marks(captured)
    got = _marks(rendered)
    missing = [mark for mark in dict.fromkeys(wanted) if mark not in got]
    if missing:
        return ", ".join(missing[:_MOST_NAMED]) + (" and more" if len(missing) > _MOST_NAMED else "")
    # A mere key that the capture lacks is no loss, but an event, a part or a stop value is.
    absent = [mark for mark in dict.fromkeys(got) if mark not in wanted and ("=" in mark or mark[:1] in "{[")]
    if absent:
        return "the absence of " + ", ".join(absent[:_MOST_NAMED])
    return None if _order(wanted) == _order(got) else "the order of its parts"


def _order(marks: list[str]) -> list[str]:
    """The order of the content and the stop values, however many pieces each has."""
    steps = [mark for mark in marks if mark.startswith(("{", "[DONE")) or "reason=" in mark.lower()]
    return [step for step, _ in groupby(steps)]


def _marks(wire: dict[str, Any]) -> list[str]:
    """A template as a list of words: its keys, slots, `key=value` for each protocol word, and `[remarks]`."""
    marks = [f"status={wire.get('status', 200)}"]
    for event in wire.get("events") or [{"data": wire.get("body")}]:
        data = event.get("data")
        if event.get("torn"):
            marks.append("[a torn frame]")
        elif isinstance(data, str):
            marks.append(data)
        elif data is not None and data.get("type") not in ("ping", "keepalive"):
            if wire["dialect"] == "bedrock" and "event" in event:
                marks.append(f"event={event['event']}")
            # The order of an object's keys means nothing.
            inside = list(_marks_in(data, ""))
            marks += sorted(inside, key=lambda mark: not mark.startswith("{")) * min(event.get("times", 1), 2)
    return marks


def _marks_in(value: Any, key: str) -> Iterator[str]:
    if isinstance(value, list):
        if key == "output" and sum(isinstance(item, dict) and item.get("type") == "message" for item in value) > 1:
            yield "[several messages]"
        for item in value:
            yield from _marks_in(item, key)
    elif isinstance(value, dict):
        yield from _marks_of_an_object(value, key)
    elif slot := slot_in(value):
        if slot.kind in (*PIECES, "input") and not slot.again:
            yield value
        yield key
    elif value and (key in WORD_KEYS or key == "code" or key in INDEX_KEYS):
        yield f"{key}={value}"
    elif value:
        yield key


def _marks_of_an_object(value: dict[str, Any], key: str) -> Iterator[str]:
    is_response = key == "response" or value.get("object") == "response"
    # Codex's backend leaves the output out of a stream's last event.
    if key == "response" and value.get("output"):
        yield "[the output in the last event]"
    for inner in sorted(value, key=lambda name: (not name.startswith(("reasoning", "thinking")), name)):
        if inner in _USAGE:
            if "output_tokens}" in str(value[inner]) or "answer_" in str(value[inner]):
                yield "[usage]"
        elif inner not in _BOOKKEEPING and (inner in _OF_A_RESPONSE or not is_response):
            yield from _marks_in(value[inner], inner)
