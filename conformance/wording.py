"""Words and quotations that rules, diagnoses and reports share."""

import json

ENDS = {
    "complete": "finished",
    "output_limit": "was cut at the output limit",
    "context_full": "was cut by a full context window",
    "filtered": "was stopped by a content filter",
    "refused": "was a refusal",
    "paused": "was paused, for the client to resume",
    "malformed": "held a malformed call",
    "fallback": "had a call cut before a fallback model took over",
    "unknown": "stopped for an unknown reason",
    "http_error": "was an HTTP error",
    "eof": "ended with no terminal event",
    "close": "lost its connection",
    "reset": "lost its connection to a reset",
    "stall": "stalled",
    "short_body": "was shorter than its content-length",
    "error_event": "ended in an error inside a 200",
    "done_only": "ended with a closing marker and no stop value",
}


def clip(text: str, most: int = 200) -> str:
    return text if len(text) <= most else f"{text[: most // 2]} … {text[-most // 2 :]}"


def quoted(text: str | bytes | None, most: int = 160) -> str:
    if text is None:
        return "no file"
    if isinstance(text, bytes):
        text = text.decode(errors="replace")
    return json.dumps(clip(text, most), ensure_ascii=False)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
