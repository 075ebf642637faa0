"""Every known spelling of a stop value. Gateways pass one provider's on in another's dialect, so there is one table."""

from cutproof.guard.reply import Stop

_SPELLINGS = {
    Stop.END: (
        *("stop", "end_turn", "stop_sequence", "completed"),
        *("eos", "eos_token", "end", "complete", "normal"),  # Together, TGI, LM Studio, Cohere, Qianfan
        *("load", "unload"),  # Ollama, when it generated nothing
    ),
    Stop.TOOL_CALLS: ("tool_calls", "tool_call", "tool_use", "function_call"),
    Stop.OUTPUT_LIMIT: ("length", "max_tokens", "max_output_tokens", "max_completion_tokens", "token_limit"),
    Stop.WINDOW_FULL: ("model_context_window_exceeded", "model_length"),
    Stop.FILTERED: (
        *("content_filter", "content_filtered", "refusal", "guardrail_intervened"),
        *("sensitive", "error_toxic"),  # Z.ai, Cohere
        *("safety", "recitation", "language", "blocklist", "prohibited_content", "spii", "model_armor", "escalation"),
        *("pup_limited_disabled", "image_safety", "image_prohibited_content", "image_recitation"),
    ),
    Stop.MALFORMED: (
        *("malformed_function_call", "unexpected_tool_call", "malformed_response", "function_call_filter"),
        *("malformed_model_output", "malformed_tool_use", "schema_enforcement_failed", "repetition"),
    ),
    Stop.PAUSED: ("pause_turn", "compaction", "continuation", "queued", "in_progress", "steered"),
    Stop.ERROR: (
        *("error", "failed", "abort", "aborted", "server_timeout"),
        *("insufficient_system_resource", "network_error"),  # DeepSeek, Z.ai
    ),
}
# Google's REST clients ask for enums as numbers. From 9 on, Vertex and the Gemini API give them different classes.
_NUMBERS = {"1": Stop.END, "2": Stop.OUTPUT_LIMIT, **dict.fromkeys("34678", Stop.FILTERED)}
_STOPS = {spelling: stop for stop, spellings in _SPELLINGS.items() for spelling in spellings} | _NUMBERS

CLEAN = (None, Stop.END, Stop.TOOL_CALLS)


def classify(value: str | None) -> Stop | None:
    # Gemini's Chat endpoint adds its own reason after a colon.
    return None if value is None else _STOPS.get(value.partition(":")[0].lower(), Stop.UNKNOWN)


def spelling_of(value: object) -> str | None:
    """The stop value in a field, if there is one. DashScope writes the word "null" until the end."""
    return str(value) if value and value != "null" else None


def graver(earlier: str | None, later: str | None) -> str | None:
    """Of two stop values in one reply, the one that counts. A later one never clears what an earlier one showed."""
    if later is None:
        return earlier
    stop = classify(earlier)
    return later if stop in CLEAN or _gravity(classify(later)) > _gravity(stop) else earlier


def _gravity(stop: Stop | None) -> int:
    mildest_first = (*CLEAN, Stop.PAUSED, Stop.UNKNOWN)
    return mildest_first.index(stop) if stop in mildest_first else len(mildest_first)
