"""How OpenAI-compatible vendors differ from OpenAI on Chat Completions."""

from dataclasses import dataclass, field
from typing import Any, Literal

from cutproof.scenarios.format import VendorName


@dataclass(frozen=True, slots=True)
class Vendor:
    reasoning_key: str | None = None
    """The field that holds reasoning. OpenAI shows none."""
    inline_reasoning: bool = False
    usage_on: Literal["own_chunk", "finish_chunk", "repeated_finish"] = "own_chunk"
    """Where a stream gives its usage. `own_chunk` comes only if the client asks for it."""
    native_reasons: bool = False
    keep_alive: bytes = b""
    opens_with_keep_alive: bool = False
    opens_without_choices: bool = False
    role_alone: bool = False
    """The role has its own chunk even before a call."""
    empty_content: str | None = None
    finish_delta: dict[str, Any] = field(default_factory=dict)
    usage_extras: dict[str, Any] = field(default_factory=dict)
    head_extras: dict[str, Any] = field(default_factory=dict)
    choice_extras: dict[str, Any] = field(default_factory=dict)
    delta_extras: dict[str, Any] = field(default_factory=dict)
    """Fields that every delta has, unless it sets them itself."""
    names_call_with_arguments: bool = False
    """The delta that names a call already holds the start of its arguments."""
    error_shape: Literal["openai", "fixed_code", "numeric_code", "minimax"] = "openai"
    limit_errors: dict[str, str] = field(default_factory=dict)
    """Its own wording, by the kind of rejection."""
    bad_arguments: tuple[int, str] | None = None
    """The error for a history with arguments that do not parse."""

    def reshape_error(self, envelope: dict[str, Any], status: int) -> dict[str, Any]:
        error = envelope["error"]
        if self.error_shape == "minimax":
            kind = "bad_request_error" if status < 500 else "server_error"
            return {"type": "error", "error": {"type": kind, "message": error["message"], "http_code": str(status)}}
        codes = {"openai": error["code"], "fixed_code": "invalid_request_error", "numeric_code": status}
        return {"error": {**error, "code": codes[self.error_shape]}}


OPENAI = Vendor()
VENDORS: dict[VendorName | None, Vendor] = {
    None: OPENAI,
    "azure": Vendor(opens_without_choices=True, choice_extras={"content_filter_results": {}}),
    "deepseek": Vendor(
        reasoning_key="reasoning_content",
        usage_on="finish_chunk",
        role_alone=True,
        empty_content="",
        finish_delta={"content": ""},
        error_shape="fixed_code",
        limit_errors={"limit_too_large": "Invalid max_tokens value, the valid range of max_tokens is [1, {allowed}]"},
    ),
    "llama.cpp": Vendor(
        reasoning_key="reasoning_content",
        role_alone=True,
        usage_extras={"timings": {"prompt_ms": 1.0, "predicted_ms": 1.0}},
        names_call_with_arguments=True,
        error_shape="numeric_code",
        bad_arguments=(500, "Failed to parse tool call arguments as JSON"),
    ),
    "minimax": Vendor(
        inline_reasoning=True,
        error_shape="minimax",
        bad_arguments=(400, "invalid params, invalid function arguments json string (2013)"),
    ),
    "openrouter": Vendor(
        reasoning_key="reasoning",
        usage_on="repeated_finish",
        native_reasons=True,
        keep_alive=b": OPENROUTER PROCESSING\n\n",
        opens_with_keep_alive=True,
        finish_delta={"content": "", "role": "assistant"},
        head_extras={"provider": "OpenAI"},
        choice_extras={"native_finish_reason": None},
        delta_extras={"role": "assistant", "content": None},
        error_shape="numeric_code",
        limit_errors={
            "context_full": "This endpoint's maximum context length is {window} tokens. "
            "However, you requested about {wanted} tokens."
        },
    ),
    "vllm": Vendor(
        reasoning_key="reasoning",
        role_alone=True,
        empty_content="",
        keep_alive=b": keep-alive\n\n",
        error_shape="numeric_code",
        limit_errors={"limit_too_large": "max_tokens={asked} cannot be greater than max_model_len={allowed}."},
    ),
}
