"""A model's reply as it arrived, in no particular dialect."""

from dataclasses import dataclass
from enum import StrEnum

from cutproof.guard.jsontext import Json, loads

NO_ARGUMENTS = ("null", "[]", '""')
"""How Groq, and gateways that cannot tell an empty object from another empty value, pass none."""


class Stop(StrEnum):
    """What the provider says ended the reply."""

    END = "end"
    TOOL_CALLS = "tool_calls"
    OUTPUT_LIMIT = "output_limit"
    WINDOW_FULL = "window_full"
    FILTERED = "filtered"
    MALFORMED = "malformed"
    PAUSED = "paused"
    ERROR = "error"
    LIMIT_REJECTED = "limit_rejected"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Call:
    name: str
    arguments: str
    """The text that arrived, never repaired."""
    id: str = ""
    closed: bool = True
    """False if the wire left the call open or marked it incomplete."""
    freeform: bool = False
    """The arguments are not meant to be JSON."""
    signature: str = ""
    """Gemini's thought signature, which has to go back with the call."""

    def parse(self) -> Json:
        """The arguments as a dict, which is empty if there are none. Raises `ValueError` unless they are an object."""
        value = {} if self.arguments.strip() in ("", *NO_ARGUMENTS) else loads(self.arguments, strict=True)
        if isinstance(value, str):
            value = loads(value, strict=True)  # Some servers encode the object twice.
        if not isinstance(value, dict):
            raise ValueError("the arguments are not a JSON object")
        return value


@dataclass(frozen=True, slots=True, kw_only=True)
class Reply:
    text: str = ""
    reasoning: str = ""
    refusal: str = ""
    """What the model declined with, or what a guardrail put in place of its answer."""
    media: bool = False
    """It holds audio or images."""
    calls: tuple[Call, ...] = ()
    stop: Stop | None = None
    raw_stop: str | None = None
    """The stop value as the provider spelt it."""
    native_stop: str | None = None
    """The stop value of the provider behind a gateway."""
    output_tokens: int | None = None
    """Reasoning included."""
    reasoning_tokens: int | None = None
    superseded_tokens: tuple[int, ...] = ()
    """Lower counts of output tokens that were also given as final."""
    choices: int = 1
    """How many choices the calls and the output tokens are the sum of."""
    input_tokens: int | None = None
    """Those read from a cache or written to one included."""
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    terminal: bool = True
    """The reply arrived to its end."""
    seems_ended: bool = False
    """It lacks its proper end, but the server closed it in good order and something else says that it was done."""
    error: str | None = None
    status: int = 200
    id: str = ""
    model: str = ""
    """The model that answered, which a router may have chosen."""
    server_tools: tuple[str, ...] = ()
    """The kinds of tool that the provider ran by itself."""
    hides_cut_calls: bool = False
    """The provider leaves no trace of a cut call, so text that ends at the limit may have led up to one."""
    replayable_reasoning: tuple[Json, ...] = ()
    """Finished reasoning in the dialect's own form, which some servers want back with a call."""
