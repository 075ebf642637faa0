"""The proxy in production: its own routes, its bill, its workers, and the networks that it has to cross."""

import asyncio
import json
import logging
import os
import re
import signal
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection

import httpx2
import pytest
import trustme
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from prometheus_client.parser import text_string_to_metric_families
from starlette.requests import Request
from starlette.responses import Response

from cutproof.guard import Policy
from cutproof.guard.proxy.logs import LineFormatter
from tests.fakeserver.asgi import create_fake
from tests.guard.local_servers import Provider, Tunnel
from tests.guard.support import ARGS, CUT_CALL, PROSE, QUICK, WRITE, Script, chunked, read, rendered, sample, scenario
from tests.guard.traffic import TRAFFIC, exchanges

CHAT = "openai-chat"
ATTEMPTS = "x-cutproof-attempts"
OBSERVE = Policy(observe=True)


@pytest.fixture(scope="module")
def client():
    with httpx2.Client(verify=False, trust_env=False, timeout=30) as client:
        yield client


def ask(client, url, dialect=CHAT, stream=True, **options):
    path, body = sample(dialect, stream, prompt="private prompt")
    return client.post(url + path, json=body, **options)


def metrics(client, url):
    families = text_string_to_metric_families(client.get(f"{url}/_cutproof/metrics").text)
    samples = (one for family in families for one in family.samples)
    return {(one.name.removeprefix("cutproof_guard_"), *one.labels.values()): one.value for one in samples}


def test_the_events_add_up_to_what_the_provider_counted(client, proxy, fake, dialect, stream):
    events = []
    url = proxy(fake.base_url, QUICK.override(on_event=events.append))
    fake.play(scenario(calls=[WRITE], fault={**CUT_CALL, "times": 2}))
    response = ask(client, url, dialect, stream)
    ask(client, url, dialect, stream)
    counted = [exchange.reply for exchange in fake._provider.journal]
    assert [(e.input_tokens, e.output_tokens) for e in events] == [(r.input_tokens, r.output_tokens) for r in counted]
    assert [event.attempt for event in events] == [1, 2, 3] * 2
    assert events[0].request_id == events[1].request_id == events[2].request_id != events[3].request_id
    seen = read(dialect, response, stream)
    assert (response.headers[ATTEMPTS], seen.input_tokens) == ("3", counted[2].input_tokens)
    assert counted[2].input_tokens > counted[0].input_tokens
    assert metrics(client, url)["tokens_total", "input"] == sum(reply.input_tokens for reply in counted)


@pytest.mark.parametrize(
    ("name", "usage", "written"),
    [
        (CHAT, {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30}}, 30),
        ("openai-responses", {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 60}}, None),
        ("anthropic", {"input_tokens": 10, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30}, 30),
        ("bedrock", {"inputTokens": 10, "cacheReadInputTokens": 60, "cacheWriteInputTokens": 30}, 30),
        ("gemini", {"promptTokenCount": 100, "cachedContentTokenCount": 60}, None),
    ],
)
def test_input_tokens_include_the_cached_ones(name, usage, written):
    events = []
    body = json.loads(rendered(name, False, text=PROSE)) | {"usageMetadata" if name == "gemini" else "usage": usage}
    Script(json.dumps(body).encode()).ask(name, False, Policy(on_event=events.append))
    assert [(e.input_tokens, e.cache_read_tokens, e.cache_write_tokens) for e in events] == [(100, 60, written)]


def test_a_head_that_left_with_the_first_attempt_claims_no_count():
    cut = rendered(CHAT, True, text=PROSE, calls=[WRITE], fault=CUT_CALL)
    assert ATTEMPTS not in Script(cut, rendered(CHAT, True, calls=[WRITE])).ask(CHAT).headers
    assert Script(rendered(CHAT, False, text=PROSE)).ask(CHAT, False).headers[ATTEMPTS] == "1"


def test_giving_up_counts_its_attempts_and_names_boost(dialect, stream):
    response = Script(rendered(dialect, stream, calls=[WRITE], fault=CUT_CALL)).ask(dialect, stream)
    assert (response.status_code, response.headers[ATTEMPTS], "boost" in response.text) == (424, "3", True)


def test_health_and_metrics_are_the_proxys_own_and_say_nothing_of_a_request(client, proxy, fake, monkeypatch):
    fake.play(scenario(calls=[WRITE], fault=CUT_CALL))
    url = proxy(fake.base_url, OBSERVE)
    assert client.get(f"{url}/_cutproof/health").json() == {"status": "ok", "observing": True}
    before = metrics(client, url)
    assert fake.journal == []
    ask(client, url, params={"key": "dummy-secret"})
    after = metrics(client, url)
    assert after.keys() == before.keys()
    assert (after["replies_total", "retried", "output_limit"], after["calls_total", "withheld"]) == (1, 1)
    monkeypatch.setitem(sys.modules, "cutproof.guard.proxy.metrics", None)
    missing = client.get(f"{url}/_cutproof/metrics")
    assert (missing.status_code, "cutproof[metrics]" in missing.text) == (501, True)


def test_the_proxy_observes_without_a_trace(client, proxy, server, monkeypatch):
    cut = rendered(CHAT, True, calls=[WRITE], fault=CUT_CALL)
    seen = []

    async def upstream(scope, receive, send):
        seen.append(
            (
                [pair for pair in scope["headers"] if pair[0] not in (b"host", b"connection")],
                await Request(scope, receive).body(),
            )
        )
        await Response(cut, headers={"etag": "x"})(scope, receive, send)

    direct = server.listen(upstream)
    answers = [ask(client, direct), ask(client, proxy(direct, OBSERVE))]
    for module in ("app", "downstream"):
        monkeypatch.setattr(f"cutproof.guard.proxy.{module}.MOST_BODY_BYTES", 100)
    answers.append(ask(client, proxy(direct, OBSERVE)))
    assert seen == [seen[0]] * 3
    assert [(answer.headers.raw, answer.content) for answer in answers] == [(answers[0].headers.raw, cut)] * 3


@pytest.mark.skipif(not TRAFFIC.is_dir(), reason="the traffic is other people's data and is not in ../shared/traffic")
def test_recorded_traffic_crosses_an_observing_proxy_as_it_is(proxy):
    """Every cut call, and a sample of the rest. test_observe.py takes all of them through the same gate."""
    events = []
    chosen = [each for number, each in enumerate(exchanges()) if each.expect == "withheld" or number % 40 == 0]
    with Provider() as provider:
        url = proxy(provider.url, OBSERVE.override(on_event=events.append))
        with closing(HTTPConnection(url.removeprefix("http://"), timeout=30)) as connection:
            for each in chosen:
                events.clear()
                provider.give((each.status, each.headers, chunked(each.body, [len(each.body) // 2])))
                target = "/" + each.url.split("/", 3)[3]
                connection.request("POST", target, each.request)
                response = connection.getresponse()
                assert (response.status, response.read()) == (each.status, each.body), each.source
                assert {name: response.getheader(name) for name in each.headers} == each.headers, each.source
                assert [(got.target, got.body) for got in provider.arrivals] == [(target, each.request)], each.source
                if each.expect != "any":
                    assert any(event.calls_dropped for event in events) == (each.expect == "withheld"), each.source


def test_a_target_keeps_its_escapes(proxy):
    target = "/v1//a%2Fb|c?x=[1]&y={a}|%7e&z=%zz"
    with Provider() as provider, closing(HTTPConnection(proxy(provider.url).removeprefix("http://"))) as connection:
        provider.give((200, {}, []))
        connection.request("POST", target, b"")
        assert (connection.getresponse().status, [got.target for got in provider.arrivals]) == (200, [target])


@pytest.mark.parametrize("count", [-5, 2**70, 1.5, "7", True])
def test_a_senseless_count_of_tokens_spoils_neither_the_reply_nor_the_metrics(client, proxy, count):
    usage = {"prompt_tokens": count, "completion_tokens": count}
    body = json.dumps(json.loads(rendered(CHAT, False, text=PROSE)) | {"usage": usage}).encode()
    with Provider() as provider:
        provider.give((200, {}, [body]))
        url = proxy(provider.url)
        assert ask(client, url, stream=False).content == body
    assert all(0 <= value <= 7 for value in metrics(client, url).values())


@pytest.mark.parametrize("as_json", [False, True])
def test_a_models_name_cannot_forge_a_line_of_the_log(as_json):
    record = logging.makeLogRecord({"msg": "model=%s", "args": ("a\nERROR \x1b[2J\u2028é",)})
    line = LineFormatter(as_json=as_json).format(record)
    assert line.isprintable()
    assert "a\\nERROR" in line


@pytest.mark.parametrize("path", ["/v1/files", "/v3/example.org/messages"])
def test_an_upload_flows_on_as_it_comes_and_is_sent_once(client, proxy, server, path):
    arrived = threading.Event()
    bodies = []

    async def upstream(scope, receive, send):
        bodies.append(b"")
        async for chunk in Request(scope, receive).stream():
            bodies[-1] += chunk
            arrived.set()
        await Response("{", 200)(scope, receive, send)

    def upload():
        yield b"--first"
        assert arrived.wait(20)
        yield b"--second"

    response = client.post(proxy(server.listen(upstream)) + path, content=upload())
    assert (response.text, bodies, ATTEMPTS in response.headers) == ("{", [b"--first--second"], False)


def signed(method, url, body, secret, headers=None):
    request = AWSRequest(method, url, headers or {"content-type": "application/json"}, body)
    SigV4Auth(Credentials("AKIDEXAMPLE", secret, "token"), "bedrock", "us-east-1").add_auth(request)
    return dict(request.headers)


@pytest.fixture
def checking(server, fake):
    """The fake, behind botocore's own idea of the signature for `dummy-secret`."""
    app = create_fake(fake)

    async def upstream(scope, receive, send):
        received = Request(scope, receive)
        body = await received.body()
        names, signature = re.search(r"SignedHeaders=(.*), Signature=(.*)", received.headers["authorization"]).groups()
        url = f"http://{received.headers['host']}{scope['raw_path'].decode()}?{scope['query_string'].decode()}"
        request = AWSRequest(scope["method"], url, {name: received.headers[name] for name in names.split(";")}, body)
        request.context["timestamp"] = received.headers["x-amz-date"]
        auth = SigV4Auth(Credentials("AKIDEXAMPLE", "dummy-secret"), "bedrock", "us-east-1")
        if auth.signature(auth.string_to_sign(request, auth.canonical_request(request)), request) != signature:
            return await Response("{}", 403)(scope, receive, send)
        messages = [{"type": "http.request", "body": body}]

        async def again():
            return messages.pop() if messages else await receive()

        return await app(scope, again, send)

    return server.listen(upstream)


@pytest.mark.parametrize(
    ("clients", "proxys", "status"),
    [("dummy-secret", "dummy-secret", 200), ("a-guess", "dummy-secret", 403), ("dummy-secret", "", 403)],
)
def test_a_signature_is_renewed_only_for_a_caller_that_has_the_secret(
    client, proxy, fake, checking, monkeypatch, caplog, clients, proxys, status
):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", proxys)
    fake.play(scenario(calls=[WRITE], fault=CUT_CALL))
    url = proxy(checking)
    body = json.dumps(sample("bedrock", False)[1]).encode()
    converse = f"{url}/model/amazon.nova-pro-v1%3A0/converse"
    response = client.post(converse, content=body, headers=signed("POST", converse, body, clients))
    other = f"{url}/v1/models?b=1&a=x%20y"
    assert (response.status_code, client.get(other, headers=signed("GET", other, b"", clients)).status_code) == (
        status,
    ) * 2
    assert caplog.text.count("SigV4") == (status == 403)
    if status == 200:
        assert [call.parse() for call in read("bedrock", response, False).calls] == [ARGS]
        assert fake.journal[1]["feedback"]


@contextmanager
def command(*flags, **variables):
    words = [sys.executable, "-m", "cutproof", "guard", "--port", "0", *flags]
    environment = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()} | variables
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, env=environment, text=True, start_new_session=True, **pipes) as process:
        try:
            yield process, process.stdout.readline().split()[-1]
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="workers are forked")
def test_workers_share_their_counts_and_drain(client, server):
    clean = rendered(CHAT, True, text=PROSE, calls=[WRITE])
    cut = rendered(CHAT, True, calls=[WRITE], fault=CUT_CALL)
    waiting = threading.Semaphore(0)
    signalled = threading.Event()

    async def upstream(scope, receive, send):
        request = Request(scope, receive)
        body = await request.body()
        if pace := request.headers.get("x-pace"):
            waiting.release()
            while not signalled.is_set() or (pace == "never" and not await request.is_disconnected()):
                await asyncio.sleep(0.02)
            await asyncio.sleep(0.3)
        await Response(clean if pace or b"cut off" in body else cut)(scope, receive, send)

    flags = ["--upstream", server.listen(upstream), "--workers", "2", "--drain-seconds", "1.5", "--log-format", "json"]
    with command(*flags) as (process, url), ThreadPoolExecutor(4) as pool:
        with httpx2.Client(verify=False, trust_env=False, headers={"connection": "close"}, timeout=30) as brief:
            list(pool.map(lambda _: ask(brief, url), range(20)))
            assert [metrics(brief, url)["recoveries_total",] for _ in range(4)] == [20] * 4
        slow, endless = (pool.submit(ask, client, url, headers={"x-pace": pace}) for pace in ("slow", "never"))
        assert waiting.acquire(timeout=20) and waiting.acquire(timeout=20)
        os.killpg(process.pid, signal.SIGINT)
        signalled.set()
        assert [call.parse() for call in read(CHAT, slow.result()).calls] == [ARGS]
        assert isinstance(endless.exception(), httpx2.TransportError)
        log = process.communicate(timeout=20)[1]
    *lines, summary = map(json.loads, log.splitlines())
    assert [line["message"] for line in lines] == ["reply"] * 20 + [
        "the drain is over, and cuts off 1 unfinished request(s)"
    ]
    assert (process.returncode, summary["requests_model"], summary["calls_withheld"]) == (0, 22, 20)
    assert "private" not in log


@pytest.mark.skipif(not hasattr(os, "fork"), reason="workers are forked")
def test_a_dead_worker_is_replaced_and_a_second_signal_ends_the_drain(client):
    arrived, over = threading.Event(), threading.Event()
    with Provider() as provider, ThreadPoolExecutor(1) as pool:
        provider.give((200, {}, [rendered(CHAT, True, text=PROSE)]))
        flags = ["--workers", "2", "--drain-seconds", "600", "--log-format", "json", "--log-level", "debug"]
        with command("--upstream", provider.url, *flags) as (process, url):
            ask(client, url, headers={"connection": "close"})
            os.kill(json.loads(process.stderr.readline())["pid"], signal.SIGKILL)
            assert "another takes its place" in process.stderr.readline()
            provider.give((200, {}, [lambda _: (arrived.set(), over.wait(30))]))
            endless = pool.submit(ask, client, url)
            assert arrived.wait(20)
            # Two of one kind could merge while they wait.
            process.send_signal(signal.SIGTERM)
            process.send_signal(signal.SIGINT)
            summary = json.loads(process.communicate(timeout=20)[1].splitlines()[-1])
            over.set()
    assert (process.returncode, summary["requests_model"]) == (0, 2)
    assert isinstance(endless.exception(), httpx2.TransportError)


@pytest.mark.parametrize(("trusted", "tunnelled"), [(True, False), (True, True), (False, True)])
def test_a_tls_upstream(client, tmp_path, trusted, tunnelled):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    (authority if trusted else trustme.CA()).cert_pem.write_to_path(tmp_path / "ca.pem")
    with Provider(tls) as provider, Tunnel() as tunnel:
        provider.play(scenario(calls=[WRITE], fault=CUT_CALL))
        variables = {"SSL_CERT_FILE": str(tmp_path / "ca.pem"), "HTTPS_PROXY": tunnel.url}
        variables["NO_PROXY"] = "" if tunnelled else "127.0.0.1"
        with command("--upstream", provider.url, **variables) as (process, url):
            response = ask(client, url)
            process.terminate()
            log = process.communicate(timeout=20)[1]
    assert (process.returncode, bool(tunnel.tunnels), "Traceback" in log) == (0, tunnelled, False)
    if trusted:
        assert [call.parse() for call in read(CHAT, response).calls] == [ARGS]
        assert "1  request recovered" in log
    else:
        assert (response.status_code, provider.arrivals) == (502, [])
