"""The seam: the retry loop with no I/O at all, and both runners on a client that is not httpx2."""

import asyncio
import gzip
import json
from contextlib import aclosing, closing

import httpx2
import pytest

from cutproof.guard import Policy
from cutproof.guard.clients.drivers.httpx_driver import AsyncHttpxDriver, HttpxDriver
from cutproof.guard.clients.runners import AsyncOpened, AsyncRunner, ClientErrors, Opened, Runner
from cutproof.guard.wire.gate import Gate
from cutproof.guard.wire.seam import CLOSE, READ, ClientRequest, Failed, Head, Send, Wait
from tests.guard.support import CUT_CALL, PROSE, QUICK, WRITE, Body, rendered, sample

CHAT = "openai-chat"
OK = Head(200, [(b"content-type", b"text/event-stream")])
SECOND = Head(200, [*OK.headers, (b"x-cutproof-attempts", b"2")])
CUT = rendered(CHAT, True, calls=[WRITE], fault=CUT_CALL)
CLEAN = rendered(CHAT, True, calls=[WRITE])


def admitted(policy=QUICK):
    target, body = sample(CHAT)
    request = ClientRequest(origin="http://127.0.0.1", target=target, headers=[], body=json.dumps(body).encode())
    return Gate(policy, None).admit(request)


def test_the_loop_needs_nothing_but_answers_to_its_commands():
    guarded = admitted(Policy(backoff=5))
    commands = guarded.commands()
    first = next(commands)
    assert [commands.send(result) for result in (OK, Failed(error=OSError()), None)] == [READ, CLOSE, Wait(5)]
    assert [commands.send(result) for result in (None, OK, CLEAN, None, None)] == [first, READ, READ, CLEAN, CLOSE]
    assert (list(commands), guarded.response.head) == ([], SECOND)


class Plain:
    """A client whose attempts are lists of chunks. An exception, as an attempt or as a chunk, is raised in its turn."""

    errors = ClientErrors(sending=(OSError,), reading=(OSError,), closed=EOFError)

    def __init__(self, *attempts):
        self.attempts = list(attempts)
        self.bodies = []

    def send(self, command):
        assert all(body.closed for body in self.bodies)
        attempt = self.attempts.pop(0)
        if isinstance(attempt, Exception):
            raise attempt
        self.bodies.append(body := Body(attempt))
        return Opened(OK, iter(body), body.close)


class AsyncPlain:
    errors = Plain.errors

    def __init__(self, plain):
        self.plain = plain

    async def send(self, command):
        opened = self.plain.send(command)

        async def chunks():
            for chunk in opened.chunks:
                yield await chunk() if callable(chunk) else chunk

        async def close():
            opened.close()

        return AsyncOpened(opened.head, chunks(), close)


def blocking(driver):
    with closing(Runner(admitted(), driver)) as runner:
        return runner.start(), b"".join(runner)


def awaiting(driver):
    async def main():
        async with aclosing(AsyncRunner(admitted(), AsyncPlain(driver))) as runner:
            return await runner.start(), b"".join([chunk async for chunk in runner])

    return asyncio.run(main())


@pytest.fixture(params=[blocking, awaiting])
def run(request):
    return request.param


@pytest.mark.parametrize("first", [[CUT], [CLEAN[:90], OSError()]], ids=["cut", "torn"])
def test_a_failed_attempt_is_closed_and_tried_again(run, first):
    driver = Plain(first, [CLEAN[:7], b"", CLEAN[7:]])
    assert run(driver) == (SECOND, CLEAN)
    assert driver.bodies[-1].closed


def test_a_first_failure_to_connect_is_the_clients_own_exception(run):
    refused = ConnectionRefusedError()
    with pytest.raises(ConnectionRefusedError) as raised:
        run(Plain(refused))
    assert raised.value is refused


def test_an_exception_that_is_no_network_fault_passes_and_closes_the_upstream(run):
    driver = Plain([CLEAN[:90], LookupError()])
    with pytest.raises(LookupError):
        run(driver)
    assert driver.bodies[0].closed


def test_closing_under_an_async_reader_stops_the_retries():
    async def close_meanwhile():
        await asyncio.create_task(runner.aclose())
        assert driver.bodies[0].closed
        return b""

    async def main():
        return [chunk async for chunk in runner]

    driver = Plain([rendered(CHAT, True, text=PROSE, calls=[WRITE])[:-600], close_meanwhile], [CLEAN])
    runner = AsyncRunner(admitted(), AsyncPlain(driver))
    with pytest.raises(EOFError):
        asyncio.run(main())
    assert len(driver.bodies) == 1


@pytest.mark.parametrize("decode", [True, False])
def test_the_httpx_drivers_decode_only_if_asked(decode):
    packed = gzip.compress(CLEAN)
    transport = httpx2.MockTransport(
        lambda request: httpx2.Response(200, headers={"content-encoding": "gzip"}, stream=httpx2.ByteStream(packed))
    )
    request = httpx2.Request("POST", "http://127.0.0.1")
    command = Send(headers=[], body=b"", read_timeout=None, decode=decode)

    async def awaited():
        opened = await AsyncHttpxDriver(request, transport).send(command)
        return b"".join([chunk async for chunk in opened.chunks])

    blocked = b"".join(HttpxDriver(request, transport).send(command).chunks)
    assert blocked == asyncio.run(awaited()) == (CLEAN if decode else packed)
