"""The log of `cutproof guard`, as text or as one JSON object a line."""

import json
import logging
from datetime import UTC, datetime

from cutproof.guard.log import log


def start_logging(handler: logging.Handler, level: str, *, as_json: bool) -> None:
    handler.setFormatter(LineFormatter(as_json=as_json))
    # A server has to report a reply that it broke off; the guard has already said why.
    handler.addFilter(lambda record: "returned without completing response" not in str(record.msg))
    logging.basicConfig(handlers=[handler])
    # Only the guard's own logger is turned up: those of HTTP libraries write out URLs, and Gemini's hold a key.
    log.setLevel(level.upper())


class LineFormatter(logging.Formatter):
    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage().strip()
        if record.exc_info and record.exc_info[0]:
            message += f" ({record.exc_info[0].__name__})"  # An exception's own text may quote a request.
        if self._as_json:
            facts = getattr(record, "cutproof", {})
            return json_line(record.levelname.lower(), "reply" if facts else message, {"pid": record.process, **facts})
        # A model's name and a stop value are whatever the client and the upstream sent.
        message = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in message)
        return f"{self.formatTime(record)} {record.levelname} {message}"


def json_line(level: str, message: str, facts: dict[str, object]) -> str:
    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    return json.dumps({"time": time, "level": level, "message": message, **facts})
