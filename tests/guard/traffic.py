"""Exchanges with real providers, which other projects recorded. They are served from a mock transport only."""

import base64
import json
import lzma
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import httpx2

from cutproof.guard import GuardTransport, Policy
from cutproof.guard.dialects import dialect_of
from cutproof.guard.dialects.framing import DONE
from tests.guard.wires import in_reads

TRAFFIC = Path(__file__).parents[3] / "shared" / "traffic"
ODD_VALUES = (None, "", "x", 0, 1.5, -1, True, [], [None], [[]], ["x"], {}, {"type": None}, [{}])


@dataclass(frozen=True)
class Exchange:
    source: str
    url: str
    request: bytes
    status: int
    headers: dict
    body: bytes
    expect: str
    cut_text: bool

    @property
    def dialect(self):
        return dialect_of(unquote(urlsplit(self.url).path))

    def facts(self):
        return self.dialect.read_request(urlsplit(self.url).path, json.loads(self.request))


@cache
def exchanges():
    found = []
    for path in sorted(TRAFFIC.glob("*.jsonl.xz")):
        for line in lzma.decompress(path.read_bytes()).splitlines():
            row = json.loads(line)
            found.append(
                Exchange(
                    source=f"{path.name.partition('.')[0]}: {row['source']}",
                    url=row["url"],
                    request=_body(row, "request_body"),
                    status=row["status"],
                    headers=row["response_headers"],
                    body=_body(row, "response_body"),
                    expect=row["expect"],
                    cut_text=row.get("cut_text", False),
                )
            )
    return found


def _body(row, key):
    return base64.b64decode(row[key]) if row.get(f"{key}_base64") else row[key].encode()


def replay(exchange, *bodies, **policy):
    """The status and the bytes that a client gets, and the number of upstream requests. The last body repeats."""
    requests = []

    def upstream(request):
        requests.append(request)
        reads = [bodies[min(len(requests), len(bodies)) - 1]] if bodies else in_reads(exchange.body)
        return httpx2.Response(exchange.status, headers=exchange.headers, content=iter(reads))

    transport = GuardTransport(Policy(backoff=0, **policy), transport=httpx2.MockTransport(upstream))
    response = transport.handle_request(httpx2.Request("POST", exchange.url, content=exchange.request))
    return response.status_code, response.read(), len(requests)


def reshaped(exchange, seeded):
    """The reply, with one value somewhere in it removed or replaced by one of another type."""
    if not exchange.facts().stream:
        return json.dumps(_with_an_odd_value(json.loads(exchange.body), seeded)).encode()
    framing = exchange.dialect.framing()
    frames = [*framing.split(exchange.body), bytes(framing.pending)]
    events = {position: framing.decode(frame) for position, frame in enumerate(frames) if frame}
    position = seeded.choice([position for position, event in events.items() if event and event is not DONE])
    event = events[position]
    if exchange.dialect.name == "bedrock":
        _with_an_odd_value(*event.values(), seeded)
        frames[position] = framing.encode(event)
    else:
        line = json.dumps(_with_an_odd_value(event, seeded)).encode()
        frames[position] = line + b"\n" if exchange.dialect.name == "ollama" else b"data: %b\n\n" % line
    return b"".join(frames)


def _with_an_odd_value(document, seeded):
    holder, key = seeded.choice(list(_places(document)))
    if seeded.random() < 0.2:
        del holder[key]
    else:
        holder[key] = seeded.choice(ODD_VALUES)
    return document


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            # Responses echoes the request's tools, which would take most of the draws.
            if key != "tools":
                yield from _places(value[key])
