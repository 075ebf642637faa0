"""The provider that the guard's benchmarks talk to, the request that they send, and how they take turns."""

import asyncio
import json
import socket
import statistics
import subprocess
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

UPSTREAM = __file__
PATH = "/v1/chat/completions"
PAIRS = 1000
CROWD = 200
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


def added_time(guarded: Callable[[], float], direct: Callable[[], float], pairs: int = PAIRS) -> float:
    return statistics.median(guarded() - direct() for _ in range(pairs))


@contextmanager
def process(*arguments: str) -> Iterator[tuple[int, str]]:
    """Run a server whose first line ends in its URL, and give its id and address."""
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            assert process.stdout
            yield process.pid, process.stdout.readline().decode().strip().rpartition("//")[2]
        finally:
            process.terminate()


def _whole_reply() -> bytes:
    words = "".join(f" word{number}" for number in range(10))
    function = {"name": "write_file", "arguments": json.dumps({"path": "plan.txt", "content": words})}
    call = {"id": "call_1", "type": "function", "function": function}
    message = {"role": "assistant", "content": words, "tool_calls": [call]}
    head = {"id": "chatcmpl-0123456789", "object": "chat.completion", "created": 1767225600, "model": "model"}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls"}
    usage = {"prompt_tokens": 50, "completion_tokens": 20, "total_tokens": 70}
    return json.dumps({**head, "choices": [choice], "usage": usage}).encode()


def _serve_upstream() -> None:
    """The first part of a path chooses the reply."""
    clean, cut, whole = frames(20), frames(20, "length"), _whole_reply()
    crowd = asyncio.Barrier(CROWD)

    async def app(scope, receive, send):  # type: ignore[no-untyped-def]
        body = await read_body(receive)
        kind = scope["path"].split("/")[1]
        streamed = b'"stream":true' in body.replace(b" ", b"")
        headers = [(b"content-type", b"text/event-stream" if streamed else b"application/json")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        first_attempt = b"cut off" not in body
        rest = cut if kind == "forever" or (kind in ("cut", "crowd-cut") and first_attempt) else clean
        if kind.startswith("paced"):
            opening = b"".join(rest[:2])
            if kind == "paced-reasoning":
                opening = opening.replace(b'{"content"', b'{"reasoning_content"')
            await send({"type": "http.response.body", "body": opening, "more_body": True})
            await asyncio.sleep(0.005)
            rest = rest[2:]
        elif kind.startswith("crowd"):
            # No stream goes on until all are open, and each has its caller's own words.
            if first_attempt:
                await crowd.wait()
            word = json.loads(body)["user"].encode()
            for frame in rest:
                await send({"type": "http.response.body", "body": frame.replace(b"word", word), "more_body": True})
                await asyncio.sleep(0.01)
            rest = []
        await send({"type": "http.response.body", "body": b"".join(rest) if streamed else whole})

    serve(app)


async def read_body(receive: Callable[[], Awaitable[dict[str, Any]]]) -> bytes:
    body = b""
    while True:
        message = await receive()
        body += message.get("body", b"")
        if not message.get("more_body"):
            return body


def serve(app: Callable[..., Awaitable[None]]) -> None:
    import uvicorn

    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(app, lifespan="off", log_level="error", timeout_keep_alive=600)).run([listener])


if __name__ == "__main__":
    _serve_upstream()
