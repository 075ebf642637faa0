"""Finds a provider's error, and reads whether it reports a cut, a full window or a limit that is too large."""

import re
from typing import Any

from cutproof.guard.jsontext import Json, count, is_filled, mapping, word
from cutproof.guard.reply import Stop

OWN_ERROR = "cutproof guard:"
"""How the guard's own errors begin."""
_LONGEST = 2000

# Each pattern comes with what to add to the number that it captures.
_TOO_LARGE = [
    (re.compile(r"too large.{0,80}?at most (\d{1,9}) (?:completion|output) tokens"), 0),
    (re.compile(r"max_tokens: \d+ > (\d{1,9}), which is the maximum"), 0),
    (re.compile(r"maxOutputTokens.{0,120}?\(inclusive\) to (\d{1,9}) \(exclusive\)"), -1),
    (re.compile(r"exceeds the model limit of (\d{1,9})"), 0),
    (re.compile(r"valid range of max_tokens is \[1, (\d{1,9})\]"), 0),
    (re.compile(r"max_\w*tokens.{0,40}?cannot be greater than\D{0,60}(\d{1,9})"), 0),
]
_MEANINGS = {
    Stop.OUTPUT_LIMIT: re.compile(r"max_tokens or model output limit was reached"),
    # Ollama and Nova fail the request over a call that does not parse, cut or not.
    Stop.MALFORMED: re.compile(
        r"error parsing tool call|returned invalid tool call arguments|invalid sequence as part of ToolUse"
    ),
    Stop.WINDOW_FULL: re.compile(
        r"context_length_exceeded|maximum context length|exceeds the context window|exceed_context_size"
        r"|exceed context limit|(prompt|input) is too long|input token count.{0,40}exceeds|input tokens exceeded"
        r"|longer than the context length",
        re.IGNORECASE,
    ),
}


def error_in(event: Any) -> Json | None:
    """What the envelope holds, if this event or body reports an error."""
    if isinstance(event, list) and event:
        event = event[0]
    if not isinstance(event, dict):
        return None
    choices = event.get("choices")
    for holder in (event, event.get("response"), event.get("x_groq"), *(choices if type(choices) is list else ())):
        error = mapping(holder).get("error")
        if is_filled(error):
            return error if isinstance(error, dict) else {"message": str(error)}
    if "error" in (event.get("type"), event.get("object")):  # Responses; vLLM and Mistral
        return {"code": event.get("code"), "message": event.get("message")}
    outcome = mapping(event.get("base_resp"))  # MiniMax
    if outcome.get("status_code"):
        return {"code": outcome["status_code"], "message": outcome.get("status_msg")}
    return None


def error_text(error: Any) -> str:
    """The words of an error in any dialect's envelope, followed by its code."""
    if isinstance(error, list) and error:
        error = error[0]
    if isinstance(error, dict) and error.get("error"):
        error = error["error"]
    if not isinstance(error, dict):
        return word(error)[:_LONGEST] or "an error with no message"
    message = (word(error.get("message")) or word(error.get("Message")))[:_LONGEST] or "an error with no message"
    code = word(error.get("code")) or word(error.get("type")) or str(count(error.get("code")) or "")
    return f"{message} ({code[:80]})" if code else message


def error_stop(text: str) -> Stop:
    if allowed_limit(text):
        return Stop.LIMIT_REJECTED
    return next((stop for stop, pattern in _MEANINGS.items() if pattern.search(text)), Stop.ERROR)


def allowed_limit(text: str) -> int | None:
    """The model's real output limit, if this error gives it away."""
    for pattern, offset in _TOO_LARGE:
        found = pattern.search(text)
        if found and int(found[1]) + offset > 0:
            return int(found[1]) + offset
    return None
