"""Keeps a capture's protocol words, and replaces every other value, whether or not its key is known."""

import re
from typing import Any

FILLER = "replaced"
"""It is also valid base64, which SDKs want of signatures and media."""
_FILLER_URL = "https://example.com/"
# Under these, even the keys are the user's.
USERS_OWN = {
    *("metadata", "input", "args", "arguments", "tools", "parameters", "schema", "headers", "variables", "env"),
    *("logprobs", "top_logprobs", "logprobsResult", "prompt_logprobs", "parsed", "parsed_arguments", "parsed_output"),
    *("json", "structuredContent", "labels", "attributes", "trace", "additionalModelResponseFields", "prompt"),
}
_STOP_KEYS = {"finish_reason", "native_finish_reason", "finishReason", "stopReason", "done_reason", "stop_reason"}
WORD_KEYS = _STOP_KEYS | {"type", "object", "status", "reason", "blockReason", "phase"}
"""Their values say what an event or a part is, or how it ended."""
_SETTING_KEYS = {"role", "service_tier", "truncation", "effort", "verbosity", "modality", "probability", "severity"}
_SETTING_KEYS |= {"category", "outcome", "prompt_cache_retention", "trafficType", "tool_choice"}
INDEX_KEYS = {"index", "output_index", "content_index", "summary_index", "contentBlockIndex"}
_WORD = re.compile(r"(?:[a-z]+(?:[_.][a-z]+)*(?:_\d{8})?|[A-Z]+(?:_[A-Z]+)*|[a-z]+(?:[A-Z][a-z]+)+)")
_FIELD_NAME = re.compile(r"[a-z]+(?:_[a-z]+)*|[a-z]+(?:[A-Z][a-z]+)+")
_LONGEST_WORD = 60
_CHOICES = {"tool_choice": ("auto", "none", "required"), "role": ("assistant", "model", "user", "tool", "system")}


def is_word(value: Any) -> bool:
    return isinstance(value, str) and len(value) <= _LONGEST_WORD and bool(_WORD.fullmatch(value))


def is_field_name(key: str) -> bool:
    return len(key) <= _LONGEST_WORD and bool(_FIELD_NAME.fullmatch(key))


def scrubbed(value: Any, path: tuple[str, ...]) -> Any:
    """What may stay of a value that is no list or object. Empty, zero and null values stay as they are."""
    key = path[-1] if path else ""
    if not value or value is True:
        return value
    is_error_code = key == "code" and ("error" in path or len(path) == 1)
    if not isinstance(value, str):
        is_status = is_error_code and isinstance(value, int) and 100 <= value <= 599
        is_small = isinstance(value, int) and 0 < value < 1000
        return value if is_status or (is_small and key in INDEX_KEYS | {"finishReason"}) else 1
    # On Chat, vLLM's `stop_reason` is the user's own stop sequence.
    is_stop_sequence = key == "stop_reason" and "choices" in path
    # Anthropic's SDK parses the input of a server's own tool as it streams, and filler is no JSON.
    if key == "partial_json":
        return ""
    if key in _CHOICES:
        return value if value in _CHOICES[key] else _CHOICES[key][0]
    if (key in WORD_KEYS or key in _SETTING_KEYS or is_error_code) and not is_stop_sequence:
        # Gemini's Chat endpoint adds its own reason after a colon.
        word = value.partition(":")[0] if key in _STOP_KEYS else value
        if is_word(word):
            return word
    return _FILLER_URL if key.lower().endswith(("url", "uri")) else FILLER
