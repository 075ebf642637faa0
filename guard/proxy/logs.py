"""The log of `cutproof guard`, as text or as one JSON object a line."""

import json
import logging
from datetime import UTC, datetime

from cutproof.guard.log import log


def start_logging(handler: logging.Handler, level: str, *, as_json: bool) -> None:
    handler.setFormatter(log_formatter(as_json=as_json))
    # A server has to report a reply that it broke off; the guard has already said why.
    handler.addFilter(lambda record: "returned without completing response" not in str(record.msg))
    logging.basicConfig(handlers=[handler])
    # Only the guard's own logger is turned up: those of HTTP libraries write out URLs, and Gemini's hold a key.
    log.setLevel(level.upper())


def log_formatter(*, as_json: bool) -> logging.Formatter:
    return _Json() if as_json else _Text()


def json_line(level: str, message: str, facts: dict[str, object]) -> str:
    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    return json.dumps({"time": time, "level": level, "message": message, **facts})


def _message(record: logging.LogRecord) -> str:
    """The record's message. Of an exception it has only the type, since the text may quote a request."""
    message = record.getMessage().strip()
    kind = record.exc_info[0] if record.exc_info else None
    return f"{message} ({kind.__name__})" if kind else message


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        # A model's name and a stop value are whatever the client and the upstream sent.
        message = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in _message(record))
        return f"{self.formatTime(record)} {record.levelname} {message}"


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        facts = getattr(record, "cutproof", {})
        message = "reply" if facts else _message(record)
        return json_line(record.levelname.lower(), message, {"pid": record.process, **facts})
