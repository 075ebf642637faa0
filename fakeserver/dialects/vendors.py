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
    """Only a chunk of its own has to be asked for."""
    native_reasons: bool = False
    keep_alive: bytes = b""
    opens_with_keep_alive: bool = False
    opens_without_choices: bool = False
    role_alone: bool = False
    """The role has its own chunk even before a call."""
    empty_content: str | None = None
    finish_delta: dict[str, Any] = field(default_factory=dict)
    usage_extras: dict[str, Any] = field(default_factory=dict)
    bad_arguments: tuple[int, str] | None = None
    """The error for a history with arguments that do not parse."""


OPENAI = Vendor()
VENDORS: dict[VendorName | None, Vendor] = {
    None: OPENAI,
    "azure": Vendor(opens_without_choices=True),
    "deepseek": Vendor(
        reasoning_key="reasoning_content",
        usage_on="finish_chunk",
        role_alone=True,
        empty_content="",
        finish_delta={"content": ""},
    ),
    "llama.cpp": Vendor(
        reasoning_key="reasoning_content",
        role_alone=True,
        usage_extras={"timings": {"prompt_ms": 1.0, "predicted_ms": 1.0}},
        bad_arguments=(500, "Failed to parse tool call arguments as JSON"),
    ),
    "minimax": Vendor(
        inline_reasoning=True, bad_arguments=(400, "invalid params, invalid function arguments json string (2013)")
    ),
    "openrouter": Vendor(
        reasoning_key="reasoning",
        usage_on="repeated_finish",
        native_reasons=True,
        keep_alive=b": OPENROUTER PROCESSING\n\n",
        opens_with_keep_alive=True,
        finish_delta={"content": "", "role": "assistant"},
    ),
    "vllm": Vendor(reasoning_key="reasoning", role_alone=True, empty_content="", keep_alive=b": keep-alive\n\n"),
}
