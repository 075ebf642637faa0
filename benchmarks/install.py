"""What `install()` adds to a request that is no model call: python benchmarks/install.py

Two forks of this process take turns to post to a server, over kept connections. One of them has called `install()`.
The figure is the median ratio of their CPU times for a request, which is stricter than the time on the clock.
"""

import asyncio
import multiprocessing
import os
import socket
import statistics
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager
from multiprocessing.connection import Connection

import aiohttp
import boto3
import httpx
import httpx2
import requests

from cutproof.guard import install

FORKS = 10
"""Two processes differ by a few percent through how they lie in memory, so many pairs are needed."""
WARM_UP = 50
PAIRS = 50
BODY = b'{"order": 7, "note": "Leave it by the door."}'
HEADERS = {"content-type": "application/json"}
ANSWER = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: 2\r\n\r\n{}"

Timed = Callable[[], float]


def measure() -> dict[str, float]:
    ratios: dict[str, list[float]] = defaultdict(list)
    with subprocess.Popen([sys.executable, __file__, "serve"], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            url = f"{server.stdout.readline().strip()}/v1/orders"
            for number in range(FORKS):
                for name, ratio in _take_turns(url, order=(number % 2 == 0, number % 2 == 1)):
                    ratios[name].append(ratio)
        finally:
            server.terminate()
    return {f"{name}_added_percent": (statistics.median(each) - 1) * 100 for name, each in ratios.items()}


def _take_turns(url: str, order: tuple[bool, bool]) -> Iterator[tuple[str, float]]:
    pipes = {}
    for guarded in order:
        pipes[guarded], theirs = multiprocessing.Pipe()
        multiprocessing.get_context("fork").Process(target=_work, args=(url, guarded, theirs), daemon=True).start()
        theirs.close()

    def turn(pipe: Connection) -> tuple[str, float] | None:
        pipe.send(None)
        return pipe.recv()

    while all((spent := {guarded: turn(pipe) for guarded, pipe in pipes.items()}).values()):
        (name, with_guard), (_, without) = spent[True], spent[False]
        yield name, with_guard / without


def _work(url: str, guarded: bool, pipe: Connection) -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    if guarded:
        install()
    for name, timed in _clients(url):
        for _ in range(WARM_UP):
            timed()
        for _ in range(PAIRS):
            pipe.recv()
            pipe.send((name, timed()))
    pipe.recv()
    pipe.send(None)


def _clients(url: str) -> Iterator[tuple[str, Timed]]:
    for library in (httpx2, httpx):
        with library.Client(trust_env=False, verify=False) as client:
            yield library.__name__, _blocking(lambda: client.post(url, content=BODY, headers=HEADERS))
        with _loop_with(lambda library=library: library.AsyncClient(trust_env=False, verify=False)) as (loop, client):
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


def _blocking(send: Callable[[], object]) -> Timed:
    def timed() -> float:
        start = time.thread_time()
        send()
        return time.thread_time() - start

    return timed


def _on(loop: asyncio.Runner, send: Callable[[], Awaitable[object]]) -> Timed:
    async def timed() -> float:
        start = time.thread_time()
        await send()
        return time.thread_time() - start

    return lambda: loop.run(timed())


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
