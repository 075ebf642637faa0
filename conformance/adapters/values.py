"""What an adapter function is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class AdapterCall:
    """One model call to make through the adapter."""

    base_url: str
    """The fake provider, without `/v1`."""
    prompt: str
    """The one user message."""
    tools: list[dict[str, Any]]
    """In Chat Completions form: `{"type": "function", "function": {"name", "description", "parameters"}}`."""
    stream: bool
    max_tokens: int
    temperature: float | None
    reasoning_effort: str | None


@dataclass
class ObservedCall:
    """A tool call as the adapter hands it to a loop."""

    name: str
    arguments: str | Mapping[str, Any] | None = ""
    flagged: bool = False
    """The adapter marks this call as incomplete or invalid."""


@dataclass
class Observed:
    """A reply as the adapter hands it to a loop."""

    finish: str | None = None
    """The stop reason in any provider's spelling, or None if the adapter gives none."""
    text: str | None = ""
    calls: Sequence[ObservedCall] = ()
    output_tokens: int | None = None
