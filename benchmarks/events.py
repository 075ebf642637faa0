"""The guard's CPU an event in each dialect, beside that of parsing the event's JSON with `json.loads`."""

import json
import statistics
import time
from collections.abc import Callable
from functools import partial

import httpx2

from cutproof.fakeserver.dialects import DIALECTS as FAKE_DIALECTS
from cutproof.fakeserver.scripted.fake_llm import Playback
from cutproof.fakeserver.scripted.preview import PROMPT, ROLE_TOOLS
from cutproof.fakeserver.values import HttpRequest
from cutproof.guard import GuardTransport
from cutproof.guard.dialects import DIALECTS

NAMES = ("openai-chat", "openai-responses", "anthropic", "gemini", "ollama", "bedrock")
ROUNDS = 15
WORDS = "".join(f" word{number % 100:02}" for number in range(2000))
TURN = {"text": WORDS, "calls": [{"tool": "write", "args": {"path": "a.txt", "content": WORDS}}], "chunk_chars": 7}
READ_SIZE = 16_384


def measure() -> dict[str, float]:
    return {row: figure for name in NAMES for row, figure in _of_dialect(name).items()}


def _of_dialect(name: str) -> dict[str, float]:
    target, body = FAKE_DIALECTS[name].sample(PROMPT, [ROLE_TOOLS["write"]], True, 1_000_000)
    path, _, query = target.partition("?")
    content = json.dumps(body).encode()
    stream = b"".join(Playback({"turns": [TURN]}).handle(HttpRequest("POST", path, query, {}, content)).frames)
    frames = DIALECTS[name].framing().split(stream)
    payloads = [_payload(name, frame) for frame in frames if b"{" in frame]
    # One event a read is how a real provider's stream arrives. A fast server or a slow client makes it many.
    deliveries = {
        "one": frames,
        "many": [stream[start : start + READ_SIZE] for start in range(0, len(stream), READ_SIZE)],
    }

    def parse() -> None:
        for payload in payloads:
            json.loads(payload)

    def fetch(transport: httpx2.BaseTransport) -> None:
        response = transport.handle_request(httpx2.Request("POST", f"http://127.0.0.1{target}", content=content))
        assert response.read() == stream

    figures = {f"{name}_json_us_per_event": statistics.median(_cpu(parse) for _ in range(ROUNDS)) / len(frames) * 1e6}
    for delivery, reads in deliveries.items():
        canned = httpx2.MockTransport(partial(_answer, reads))
        guarded, direct = partial(fetch, GuardTransport(transport=canned)), partial(fetch, canned)
        ratios = [(_cpu(guarded) - _cpu(direct)) / _cpu(parse) for _ in range(ROUNDS)]
        figures[f"{name}_over_json_at_{delivery}_a_read"] = statistics.median(ratios)
    return figures


def _answer(reads: list[bytes], request: httpx2.Request) -> httpx2.Response:
    return httpx2.Response(200, content=iter(reads))


def _payload(name: str, frame: bytes) -> bytes:
    if name == "bedrock":
        return frame[12 + int.from_bytes(frame[4:8]) : -4]
    return frame[frame.index(b"{") :].rstrip()


def _cpu(work: Callable[[], None]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start
