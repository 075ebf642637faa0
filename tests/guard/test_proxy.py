import asyncio
import gc
import gzip
import json
import re
import socket
import ssl
import subprocess
import sys
import threading

import httpx2
import pytest
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.testclient import TestClient, WebSocketDenialResponse
from typer.testing import CliRunner

from cutproof.cli import app as cli
from cutproof.fakeserver.scripted.fake_llm import Playback
from cutproof.guard.clients.runners import AsyncRunner
from cutproof.guard.proxy import create_app
from cutproof.guard.wire.attempt import Attempt
from cutproof.guard.wire.guarded import GuardedRequest
from cutproof.guard.wire.relay import Relay
from cutproof.guard.wire.request import UpstreamRequest
from tests.fakeserver.asgi import create_fake
from tests.guard.support import ARGS, CUT_CALL, NAMES, PROSE, QUICK, WRITE, read, rendered, sample, scenario

CHAT = "openai-chat"
NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@pytest.fixture(scope="module")
def client():
    with httpx2.Client(verify=NO_TLS, timeout=20) as client:
        yield client


@pytest.fixture(scope="module")
def echo(server):
    async def app(scope, receive, send):
        request = Request(scope, receive)
        seen = {"target": f"{scope['raw_path'].decode()}?{request.url.query}", "headers": dict(request.headers)}
        seen |= {"method": request.method, "body": (await request.body()).decode()}
        headers = {"content-encoding": "gzip", "location": "/elsewhere"}
        await Response(gzip.compress(json.dumps(seen).encode()), 307, headers)(scope, receive, send)

    return server.listen(app)


def ask(client, url, dialect=CHAT, stream=True):
    path, body = sample(dialect, stream)
    return client.post(url + path, json=body)


@pytest.mark.parametrize("content", [b"abc", [b"a", b"bc"]], ids=["sized", "chunked"])
def test_other_routes_and_credentials_pass_untouched(client, proxy, echo, content):
    keys = {"authorization": "Bearer dummy", "x-api-key": "dummy"}
    response = client.put(f"{proxy(echo)}/v1/files/a%3Ab?key=dummy", content=content, headers=keys)
    seen = response.json()
    assert (response.status_code, response.headers["content-encoding"]) == (307, "gzip")
    assert (seen["method"], seen["target"], seen["body"]) == ("PUT", "/v1/files/a%3Ab?key=dummy", "abc")
    assert seen["headers"].items() >= {**keys, "host": echo.removeprefix("http://")}.items()


@pytest.mark.parametrize(
    ("prefix", "path", "target"),
    [("/v1", "/v1/models", "/v1/models"), ("/v1/", "/models", "/v1/models"), ("/api/v1", "/v1/x", "/api/v1/x")],
)
def test_the_upstreams_path_is_not_doubled(client, proxy, echo, prefix, path, target):
    assert client.get(proxy(echo + prefix) + path).json()["target"] == f"{target}?"


def test_a_request_that_names_another_server_still_goes_to_the_upstream(proxy, echo, fake):
    with httpx2.Client(proxy=proxy(echo), verify=NO_TLS) as client:
        assert client.get(f"{fake.base_url}/v1/models").json()["headers"]["host"] == echo.removeprefix("http://")


def test_an_upstream_that_is_down(client, proxy, dialect):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        response = ask(client, proxy(f"http://127.0.0.1:{unused.getsockname()[1]}"), dialect)
    assert response.status_code == 502
    assert "ConnectionRefusedError" in read(dialect, response).error


def test_an_upstream_that_never_answers(client, proxy):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = proxy(f"http://127.0.0.1:{silent.getsockname()[1]}", QUICK.override(stall_seconds=0.05))
        response = ask(client, url, "anthropic")
    assert (response.status_code, response.json()["error"]["type"]) == (504, "timeout_error")


def test_another_services_page_passes(client, proxy, server, dialect, stream):
    response = ask(client, proxy(server.listen(Response("<html>Welcome</html>"))), dialect, stream)
    assert (response.status_code, response.text) == (200, "<html>Welcome</html>")


def test_a_held_call_is_covered_by_keep_alives(client, proxy, server, dialect):
    body, heard = rendered(dialect, True, calls=[WRITE]), threading.Event()

    async def held_back():
        yield body[:-20]
        await asyncio.to_thread(heard.wait, 20)
        yield body[-20:]

    url = proxy(
        server.listen(StreamingResponse(held_back(), media_type="text/event-stream")),
        QUICK.override(keep_alive_seconds=0.01),
    )
    path, request = sample(dialect)
    with client.stream("POST", url + path, json=request) as response:
        received = b"".join(heard.set() or chunk for chunk in response.iter_bytes())
    assert received.endswith(body)
    assert [call.parse() for call in read(dialect, httpx2.Response(200, content=received)).calls] == [ARGS]
    assert dialect != "gemini" or received.removesuffix(body).isspace()


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/other"])
@pytest.mark.parametrize("text", ["", PROSE], ids=["held", "live"])
def test_the_upstream_request_stops_when_the_client_leaves(proxy, server, path, text):
    begun, stopped = threading.Event(), threading.Event()

    async def endless():
        try:
            yield rendered(CHAT, True, text=text, calls=[WRITE])[:-600]
            begun.set()
            await asyncio.Event().wait()
        finally:
            stopped.set()

    url, body = httpx2.URL(proxy(server.listen(StreamingResponse(endless())))), json.dumps(sample(CHAT)[1])
    with socket.create_connection((url.host, url.port)) as leaver:
        leaver.sendall(f"POST {path} HTTP/1.1\r\nhost: x\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode())
        assert begun.wait(20)
    assert stopped.wait(20)


def test_a_websocket_gets_426(client, proxy, echo):
    upgrade = {"connection": "Upgrade", "upgrade": "websocket"}
    assert client.get(f"{proxy(echo)}/v1/responses", headers=upgrade).status_code == 426
    with TestClient(create_app(echo)) as app, pytest.raises(WebSocketDenialResponse) as denial:
        app.websocket_connect("/v1/responses").__enter__()
    assert denial.value.status_code == 426


def test_shutting_down_closes_the_upstream_connections(echo):
    app = create_app(echo)
    with TestClient(app) as client:
        assert client.get("/a%0Ab/", follow_redirects=False).json()["target"] == "/a%0Ab/?"
    assert not app._upstream._idle


def test_an_oversized_request_gets_413(client, proxy, echo, monkeypatch):
    for module in ("app", "downstream"):
        monkeypatch.setattr(f"cutproof.guard.proxy.{module}.MOST_BODY_BYTES", 100)
    response = ask(client, proxy(echo), "anthropic")
    assert (response.status_code, response.json()["error"]["type"]) == (413, "request_too_large")


class Crowd:
    """A fake for each caller, told apart by the key that the proxy passes on."""

    def __init__(self):
        self.fakes = {}

    def handle(self, http):
        return self.fakes[http.headers["authorization"]].handle(http)


def test_200_concurrent_streams_are_never_mixed_up_and_leave_nothing_behind(proxy, server):
    crowd, arrived, everyone = Crowd(), [], 200
    ends = ("output_limit", "eof", "close", "reset", "error_event")
    faults = [None, *({**CUT_CALL, "end": end} for end in ends), {**CUT_CALL, "times": "forever"}]
    fakes, all_here = create_fake(crowd), asyncio.Event()

    async def upstream(scope, receive, send):
        arrived.append(None)
        if len(arrived) == everyone:
            all_here.set()
        await all_here.wait()
        await fakes(scope, receive, send)

    async def one(number):
        dialect, fault = NAMES[number % len(NAMES)], faults[number % len(faults)]
        args, text = {"path": f"{number}.txt", "content": f"Only for caller {number}."}, f"Hello, caller {number}."
        crowd.fakes[f"k{number}"] = Playback(scenario(text=text, calls=[{**WRITE, "args": args}], fault=fault))
        path, body = sample(dialect)
        async with httpx2.AsyncClient(verify=NO_TLS, trust_env=False, timeout=60) as client:
            seen = read(dialect, await client.post(url + path, json=body, headers={"authorization": f"k{number}"}))
        gives_up = fault is faults[-1]
        assert bool(seen.error) is gives_up
        assert text.startswith(seen.text) if gives_up else seen.text == text
        assert [call.parse() for call in seen.calls] == ([] if gives_up else [args])

    async def wave():
        await asyncio.gather(*map(one, range(everyone)))

    async def tasks_left():
        await asyncio.sleep(0.1)
        return sum("cutproof/guard" in repr(task) for task in asyncio.all_tasks())

    url = proxy(server.listen(upstream))
    # Earlier tests may still hold some, as in the traceback of a logged error.
    earlier = per_request_objects()
    asyncio.run(wave())
    assert any(server.run(tasks_left()) == 0 for _ in range(100))
    assert per_request_objects().keys() <= earlier.keys()


def per_request_objects():
    gc.collect()
    kinds = {GuardedRequest, Attempt, Relay, UpstreamRequest, AsyncRunner}
    return {id(kept): kept for kept in gc.get_objects() if type(kept) in kinds}


def test_the_command_guards_and_logs_no_key(client, fake):
    fake.play(scenario(calls=[WRITE], fault=CUT_CALL))
    flags = ["--upstream", fake.base_url, "--port", "0", "--boost", "2", "--hint", "write_file=Be brief."]
    command = [sys.executable, "-m", "cutproof", "guard", *flags, "--log-level", "debug"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"on (http://127\.0\.0\.1:\d+)", process.stdout.readline())[1]
            path, body = sample(CHAT)
            seen = read(CHAT, client.post(f"{url}{path}?key=dummy-secret", json=body))
        finally:
            process.terminate()
        log = process.communicate()[1]
    assert [call.parse() for call in seen.calls] == [ARGS]
    assert fake.journal[1]["limit"] == 2048
    assert fake.journal[1]["feedback"][0].endswith("Be brief.")
    assert re.findall(r"action=(\w+)", log) == ["retried", "passed"]
    assert "dummy-secret" not in log


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--upstream", "127.0.0.1:9"], "http or https URL"),
        (["--upstream", "http://127.0.0.1:99999"], "http or https URL"),
        (["--upstream", "http://me:dummy-secret@127.0.0.1:9"], "no credentials"),
        (["--port", "9"], "this proxy itself"),
        (["--max-retries", "11"], "--max-retries must be"),
        (["--on-cut", "maybe"], "--on-cut must be"),
        (["--hint", "write_file"], "TOOL=TEXT"),
        (["--catalogue", "missing.json"], "cannot use the catalogue"),
        (["--host", ""], "--host is empty"),
    ],
)
def test_the_command_refuses_bad_input(flags, complaint):
    result = CliRunner().invoke(cli, ["guard", "--upstream", "http://127.0.0.1:9", *flags])
    assert (result.exit_code, complaint in result.output, "dummy-secret" in result.output) == (2, True, False)


def test_the_command_says_when_its_port_is_taken(fake):
    port = fake.base_url.rpartition(":")[2]
    result = CliRunner().invoke(cli, ["guard", "--upstream", "http://127.0.0.1:9", "--port", port])
    assert (result.exit_code, "cannot listen" in result.output) == (2, True)


def test_past_its_room_the_proxy_answers_503_and_small_requests_go_on(client, proxy, server, monkeypatch):
    monkeypatch.setattr("cutproof.guard.proxy.room.MOST_HELD_BYTES", 160_000)
    monkeypatch.setattr("cutproof.guard.proxy.room.SMALL_BYTES", 10_000)
    body, go_on = rendered(CHAT, True, text=PROSE), threading.Event()

    async def upstream(scope, receive, send):
        async def frames():
            yield body[:-20]
            await asyncio.to_thread(go_on.wait, 20 if b"AAAA" in asked else 0)
            yield body[-20:]

        asked = await Request(scope, receive).body()
        await StreamingResponse(frames())(scope, receive, send)

    url = proxy(server.listen(upstream))
    path, large = sample(CHAT, prompt="A" * 100_000)
    zipped = {"content": gzip.compress(json.dumps(large).encode()), "headers": {"content-encoding": "gzip"}}
    with client.stream("POST", url + path, json=large) as first:
        others = [client.post(url + path, json=large), client.post(url + path, **zipped), ask(client, url)]
        go_on.set()
        first.read()
    assert [response.status_code for response in others] == [503, 503, 200]
    assert any(client.post(url + path, json=large).status_code == 200 for _ in range(20))


def test_a_held_reply_takes_room_too(client, proxy, server, monkeypatch):
    monkeypatch.setattr("cutproof.guard.proxy.room.MOST_HELD_BYTES", 100_000)
    body = rendered(CHAT, False, calls=[{**WRITE, "args": {"path": "a", "content": "A" * 3000}}]).replace(
        b"A", b"A" * 100
    )
    assert ask(client, proxy(server.listen(Response(body))), stream=False).status_code == 503
