"""What `install()` adds to a request that is no model call: python benchmarks/install.py

Each client posts to a server in another process, over a kept connection. Short runs with and without the guard take
turns, and the figure is the median ratio of their times. The client's own CPU time is the stricter base, so it is used.
"""

import asyncio
import socket
import statistics
import subprocess
import sys
import threading
import time
import timeit
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager

ROUNDS = 30
BATCHES = 8
REQUESTS = 5
BODY = b'{"order": 7, "note": "Leave it by the door."}'
HEADERS = {"content-type": "application/json"}
ANSWER = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: 2\r\n\r\n{}"

Batch = Callable[[], object]


def measure() -> dict[str, float]:
    with subprocess.Popen([sys.executable, __file__, "serve"], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            url = f"{server.stdout.readline().strip()}/v1/orders"
            return {f"{name}_added_percent": _added_percent(batch) for name, batch in _clients(url)}
        finally:
            server.terminate()


def _added_percent(batch: Batch) -> float:
    from cutproof.guard import install

    def cpu(guarded: bool) -> float:
        # Patching empties the interpreter's caches, which a program pays for once. So both sides patch and warm up.
        with install() as installation:
            if not guarded:
                installation.uninstall()
            for _ in range(BATCHES):
                batch()
            return min(timeit.repeat(batch, timer=time.thread_time, number=1, repeat=BATCHES))

    def ratio(order: tuple[bool, bool]) -> float:
        spent = {guarded: cpu(guarded) for guarded in order}
        return spent[True] / spent[False]

    return (statistics.median(ratio((number % 2 == 0, number % 2 == 1)) for number in range(ROUNDS)) - 1) * 100


def _clients(url: str) -> Iterator[tuple[str, Batch]]:
    import aiohttp
    import boto3
    import httpx
    import httpx2
    import requests

    for library in (httpx2, httpx):
        with library.Client(trust_env=False) as client:
            yield library.__name__, _blocking(lambda: client.post(url, content=BODY, headers=HEADERS))
        with _loop_with(lambda library=library: library.AsyncClient(trust_env=False)) as (loop, client):
            yield f"{library.__name__}_async", _on(loop, lambda: client.post(url, content=BODY, headers=HEADERS))

    async def post() -> None:
        async with client.post(url, data=BODY, headers=HEADERS) as response:
            await response.read()

    with _loop_with(aiohttp.ClientSession) as (loop, client):
        yield "aiohttp", _on(loop, post)
    with requests.Session() as client:
        client.trust_env = False
        yield "requests", _blocking(lambda: client.post(url, BODY, headers=HEADERS))
    session = boto3.Session(aws_access_key_id="dummy", aws_secret_access_key="dummy", region_name="us-east-1")
    with closing(session.client("dynamodb", endpoint_url=url)) as client:
        yield "botocore", _blocking(lambda: client.list_tables(ExclusiveStartTableName="orders"))


def _blocking(send: Callable[[], object]) -> Batch:
    return lambda: [send() for _ in range(REQUESTS)]


def _on(loop: asyncio.Runner, send: Callable[[], Awaitable[object]]) -> Batch:
    async def batch() -> None:
        for _ in range(REQUESTS):
            await send()

    return lambda: loop.run(batch())


@contextmanager
def _loop_with(make_client):  # type: ignore[no-untyped-def]
    async def enter():  # type: ignore[no-untyped-def]
        return await make_client().__aenter__()

    with asyncio.Runner() as loop:
        client = loop.run(enter())
        yield loop, client
        loop.run(client.__aexit__(None, None, None))


def _serve() -> None:
    """Every body is a JSON object with none inside it, so its brace ends the request."""

    def answer(connection: socket.socket) -> None:
        with connection:
            while received := connection.recv(65536):
                if received.endswith(b"}"):
                    connection.sendall(ANSWER)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
        while True:
            threading.Thread(target=answer, args=(listener.accept()[0],), daemon=True).start()


if __name__ == "__main__":
    if sys.argv[1:] == ["serve"]:
        _serve()
    else:
        for name, value in measure().items():
            print(f"{name:32} {value:8.2f}")
