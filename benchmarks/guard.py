"""What the guard costs: python benchmarks/guard.py

The upstream and the proxy each run in a process of their own. Guarded and direct requests take turns, and an added
time is the median of the differences, so that other load on the machine falls on both alike.
"""

import json
import socket
import statistics
import subprocess
import sys
import time
import timeit
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import aclosing, closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

PATH = "/v1/chat/completions"
PAIRS = 1000
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}, "content": {"type": "string"}}}
REQUEST = json.dumps(
    {
        "model": "model",
        "messages": [{"role": "user", "content": "Write the plan for the garden."}],
        "tools": [{"type": "function", "function": {"name": "write_file", "parameters": SCHEMA}}],
        "max_tokens": 100_000,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
).encode()


def frames(pieces: int, finish: str = "tool_calls") -> list[bytes]:
    """A Chat stream with so many pieces, half of them text and half a call's arguments."""
    head = {"id": "chatcmpl-0123456789", "object": "chat.completion.chunk", "created": 1767225600, "model": "model"}

    def frame(delta: dict[str, object], reason: str | None = None) -> bytes:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": reason}
        return b"data: %b\n\n" % json.dumps({**head, "choices": [choice]}, separators=(",", ":")).encode()

    def call(**function: str) -> bytes:
        return frame({"tool_calls": [{"index": 0, "function": function}]})

    usage = {**head, "choices": [], "usage": {"prompt_tokens": 50, "completion_tokens": pieces}}
    return [
        frame({"role": "assistant", "content": ""}),
        *(frame({"content": f" word{number}"}) for number in range(pieces // 2)),
        call(name="write_file", arguments='{"path":"plan.txt","content":"'),
        *(call(arguments=f" word{number}") for number in range(pieces // 2)),
        call(arguments='"}'),
        frame({}, finish),
        b"data: %b\n\n" % json.dumps(usage).encode(),
        b"data: [DONE]\n\n",
    ]


def measure() -> dict[str, float]:
    with _process(__file__, "upstream") as (_, upstream):
        results = _transport(upstream)
        with _process("-m", "cutproof", "guard", "--port", "0", "--upstream", f"http://{upstream}") as (pid, proxy):
            with _process(__file__, "relay", upstream) as (_, relay):
                results |= _proxy(upstream, proxy, relay)
            results |= _memory(proxy, pid)
    return results


def _transport(upstream: str) -> dict[str, float]:
    import httpx2
    from pydantic_core import from_json

    from cutproof.guard import GuardTransport

    def fetch(client: httpx2.Client) -> float:
        start = time.perf_counter()
        client.post(f"http://{upstream}{PATH}", content=REQUEST).raise_for_status()
        return time.perf_counter() - start

    with httpx2.Client(trust_env=False) as direct, httpx2.Client(transport=GuardTransport()) as guarded:
        added = _added(partial(fetch, guarded), partial(fetch, direct))
        unguarded = statistics.median(fetch(direct) for _ in range(PAIRS))

    # One event a read is how a real provider's stream arrives, and the guard's worst case.
    stream = frames(10_000)
    canned = httpx2.MockTransport(lambda request: httpx2.Response(200, content=iter(stream)))

    def cpu(transport: httpx2.BaseTransport) -> float:
        start = time.process_time()
        response = transport.handle_request(httpx2.Request("POST", f"http://{upstream}{PATH}", content=REQUEST))
        size = sum(map(len, response.iter_bytes()))
        spent = time.process_time() - start
        assert size == sum(map(len, stream))
        return spent

    per_event = _added(partial(cpu, GuardTransport(transport=canned)), partial(cpu, canned), 15) / len(stream)
    payloads = [frame.removeprefix(b"data: ") for frame in stream[:-1]]
    parsing = statistics.median(timeit.repeat(lambda: deque(map(from_json, payloads), 0), number=1, repeat=15))
    return {
        "direct_ms_per_reply": unguarded * 1e3,
        "transport_added_ms_per_reply": added * 1e3,
        "transport_cpu_us_per_event": per_event * 1e6,
        "json_parse_us_per_event": parsing / len(payloads) * 1e6,
    }


def _fetch(connection: HTTPConnection, until: bytes = b"[DONE]", path: str = PATH, body: bytes = REQUEST) -> float:
    start = time.perf_counter()
    connection.request("POST", path, body)
    response = connection.getresponse()
    received = b""
    while until not in received:
        chunk = response.read1()
        assert chunk, received
        received += chunk
    elapsed = time.perf_counter() - start
    response.read()
    return elapsed


def _proxy(upstream: str, proxy: str, relay: str) -> dict[str, float]:
    with closing(HTTPConnection(upstream)) as direct, closing(HTTPConnection(proxy)) as guarded:
        with closing(HTTPConnection(relay)) as relayed:
            rounds = [(_fetch(direct), _fetch(guarded), _fetch(relayed)) for _ in range(PAIRS)]
        first_text = partial(_fetch, until=b"word0", path=f"/paced{PATH}")
        to_first_text = _added(partial(first_text, guarded), partial(first_text, direct), 300)
    by_proxy = statistics.median(seconds - bare for bare, seconds, _ in rounds)
    by_relay = statistics.median(seconds - bare for bare, _, seconds in rounds)
    return {
        "proxy_added_ms_per_reply": by_proxy * 1e3,
        "bare_relay_added_ms_per_reply": by_relay * 1e3,
        "proxy_added_over_bare_relay": by_proxy / by_relay,
        "proxy_added_ms_to_first_text": to_first_text * 1e3,
    }


def _memory(proxy: str, pid: int) -> dict[str, float]:
    """Each conversation is a new one. A tenth are cut for ever and given up on, and another tenth recover."""

    def after(numbers: range) -> float:
        for number in numbers:
            body = REQUEST.replace(b"the garden", b"garden %d" % number)
            if number % 10 == 0:
                _fetch(guarded, b"3 attempts in a row", f"/forever{PATH}", body)
            else:
                _fetch(guarded, path=f"/cut{PATH}" if number % 10 == 1 else PATH, body=body)
        return _resident_mib(pid)

    with closing(HTTPConnection(proxy)) as guarded:
        early = after(range(1000))
        late = after(range(1000, 10_000))
    return {
        "proxy_mib_after_1000_replies": early,
        "proxy_mib_after_10000_replies": late,
        "proxy_memory_growth_percent": (late / early - 1) * 100,
    }


def _added(guarded: Callable[[], float], direct: Callable[[], float], pairs: int = PAIRS) -> float:
    return statistics.median(guarded() - direct() for _ in range(pairs))


def _resident_mib(pid: int) -> float:
    if (status := Path(f"/proc/{pid}/status")).exists():
        return int(status.read_text().partition("VmRSS:")[2].split()[0]) / 1024
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) / 1024


@contextmanager
def _process(*arguments: str) -> Iterator[tuple[int, str]]:
    """Run a server whose first line ends in its URL, and give its id and address."""
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            assert process.stdout
            yield process.pid, process.stdout.readline().decode().strip().rpartition("//")[2]
        finally:
            process.terminate()


def _serve_upstream() -> None:
    import asyncio

    clean, cut = frames(20), b"".join(frames(20, "length"))

    async def app(scope, receive, send):  # type: ignore[no-untyped-def]
        body = await _body(receive)
        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"text/event-stream")]})
        is_cut = scope["path"].startswith("/forever") or (scope["path"].startswith("/cut") and b"cut off" not in body)
        rest = cut if is_cut else b"".join(clean)
        if scope["path"].startswith("/paced"):
            await send({"type": "http.response.body", "body": b"".join(clean[:2]), "more_body": True})
            await asyncio.sleep(0.005)
            rest = b"".join(clean[2:])
        await send({"type": "http.response.body", "body": rest})

    _serve(app)


def _serve_relay(upstream: str) -> None:
    """The floor for the proxy: the same server and client, passing bytes on unread."""
    import httpx2

    transport = httpx2.AsyncHTTPTransport()

    async def app(scope, receive, send):  # type: ignore[no-untyped-def]
        body = await _body(receive)
        request = httpx2.Request("POST", f"http://{upstream}{scope['path']}", content=body, headers=scope["headers"])
        async with aclosing(await transport.handle_async_request(request)) as response:
            headers = [(b"content-type", response.headers["content-type"].encode())]
            await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
            async for chunk in response.aiter_raw():
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body"})

    _serve(app)


async def _body(receive: Callable[[], Awaitable[dict[str, Any]]]) -> bytes:
    body = b""
    while True:
        message = await receive()
        body += message.get("body", b"")
        if not message.get("more_body"):
            return body


def _serve(app: Callable[..., Awaitable[None]]) -> None:
    import uvicorn

    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(app, lifespan="off", log_level="error", timeout_keep_alive=600)).run([listener])


if __name__ == "__main__":
    if sys.argv[1:] == ["upstream"]:
        _serve_upstream()
    elif sys.argv[1:2] == ["relay"]:
        _serve_relay(sys.argv[2])
    else:
        for name, value in measure().items():
            print(f"{name:32} {value:8.3f}")
