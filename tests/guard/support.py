"""Requests in every dialect, replies rendered by the fake, and an upstream that plays given bytes."""

import json
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import httpx2

from cutproof.fakeserver.dialects import DIALECTS
from cutproof.fakeserver.scripted.fake_llm import Playback
from cutproof.fakeserver.values import HttpRequest, Tool
from cutproof.guard import GuardTransport, Policy, read_reply
from cutproof.guard.text.joining import last_words

NAMES = list(DIALECTS)
LIMIT = 1024
TEXT = "Rivers begin as rain on high ground. They gather in streams, carve valleys and meet the sea 🌊 at last."
PROSE = "I will put that in a file."
THOUGHT = "Let me weigh the options first."
ARGS = {"path": "notes.txt", "content": 'Sow the "beans" in May 🌱\n', "mode": "append"}
WRITE = {"tool": "write_file", "args": ARGS}
SCHEMA = {
    "type": "object",
    "properties": {name: {"type": "string"} for name in ARGS},
    "required": ["path", "content"],
}
CUT_CALL = {"cut": {"inside": "content", "keep": 9}}
CUT_TEXT = {"cut": {"in": "text", "keep": 45}}
QUICK = Policy(backoff=0)


def scenario(**turn):
    return {"turns": [turn, {"text": "Done."}]}


def sample(dialect, stream=True, tools=True, prompt="Go."):
    return DIALECTS[dialect].sample(prompt, [Tool("write_file", SCHEMA, "")] if tools else [], stream, LIMIT)


def rendered(dialect, stream, **turn):
    """The body with which the fake answers."""
    return _rendered(dialect, stream, json.dumps(turn))


@cache
def _rendered(dialect, stream, turn):
    target, body = sample(dialect, stream)
    path, _, query = target.partition("?")
    wire = Playback(scenario(**json.loads(turn))).handle(
        HttpRequest("POST", path, query, {}, json.dumps(body).encode())
    )
    assert wire.status == 200, wire.frames
    return b"".join(wire.frames)


def going_on(before, rest):
    """What a model writes that does as the notice asks."""
    return last_words(before) + rest


def read(dialect, response, stream=True):
    return read_reply(dialect, response.content, streamed=stream, status=response.status_code)


def chunked(data, cuts):
    edges = sorted({0, len(data), *(cut % (len(data) + 1) for cut in cuts)})
    return [data[start:end] for start, end in pairwise(edges)]


@dataclass
class Canned:
    """Chunks of a response. An exception among them is raised in its turn."""

    chunks: object
    status: int = 200
    headers: tuple = ()


class Body(httpx2.SyncByteStream):
    closed = False

    def __init__(self, chunks):
        self.chunks = chunks

    def __iter__(self):
        for chunk in self.chunks:
            if isinstance(chunk, Exception):
                raise chunk
            yield chunk

    def close(self):
        self.closed = True


class Script(httpx2.BaseTransport):
    """An upstream that gives its answers in turn, and then repeats the last."""

    def __init__(self, *answers):
        self.answers = [Canned([answer]) if isinstance(answer, bytes) else answer for answer in answers]
        self.requests, self.streams = [], []

    @property
    def bodies(self):
        return [json.loads(request.read()) for request in self.requests]

    def handle_request(self, request):
        answer = self.answers[min(len(self.requests), len(self.answers) - 1)]
        self.requests.append(request)
        if isinstance(answer, Exception):
            raise answer
        self.streams.append(Body(answer.chunks))
        return httpx2.Response(answer.status, headers=answer.headers, stream=self.streams[-1])

    def client(self, policy=QUICK, **options):
        return httpx2.Client(transport=GuardTransport(policy, transport=self, **options), base_url="http://127.0.0.1")

    def ask(self, dialect, stream=True, policy=QUICK, tools=True, **changes):
        path, body = sample(dialect, stream, tools)
        return self.client(policy).post(path, json={**body, **changes})


def error(status, message):
    return Canned([json.dumps({"error": {"message": message}}).encode()], status)
