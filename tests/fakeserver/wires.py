"""Talks to a provider with no socket, and reads its wires."""

import json

from botocore.eventstream import EventStreamBuffer

from cutproof.fakeserver.dialects import DIALECTS
from cutproof.fakeserver.scripted.preview import PROMPT, ROLE_TOOLS
from cutproof.fakeserver.values import HttpRequest


def sample(dialect, stream=False, limit=256):
    """The path and body of a first request that offers a write tool."""
    target, body = DIALECTS[dialect].sample(PROMPT, [ROLE_TOOLS["write"]], stream, limit)
    return target.partition("?")[0], json.loads(json.dumps(body))


def post(responder, path, body):
    return responder.handle(
        HttpRequest("POST", path, "", {}, body if type(body) is bytes else json.dumps(body).encode())
    )


def ask(responder, dialect, **changes):
    """The status and JSON of the answer to a sample request with some keys changed."""
    path, body = sample(dialect)
    wire = post(responder, path, body | changes)
    return wire.status, json.loads(b"".join(wire.frames))


def events(body):
    """Each event of a body in any framing. A Bedrock event is an object with its type as the only key."""
    if body.startswith(b"\0"):
        buffer = EventStreamBuffer()
        buffer.add_data(body)
        return [{frame.headers[":event-type"]: json.loads(frame.payload)} for frame in buffer]
    try:
        return [json.loads(body)]
    except ValueError:
        lines = [line.removeprefix(b"data: ") for line in body.splitlines() if line and not line.startswith(b"event:")]
        return [json.loads(line) if line.startswith(b"{") else line.decode() for line in lines]
