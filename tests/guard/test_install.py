"""`install` in each HTTP client, over a socket."""

import asyncio
import gzip
import json
import socket
import ssl
import threading
from contextlib import closing

import aiohttp
import pytest
import trustme

from cutproof.guard import AsyncGuardTransport, GuardTransport, Policy, install, read_reply
from tests.guard.http_clients import CLIENTS
from tests.guard.local_servers import BREAK, Provider, Tunnel
from tests.guard.support import ARGS, CUT_CALL, PROSE, QUICK, WRITE, rendered, sample, scenario
from tests.guard.traffic import TRAFFIC, exchanges

CHAT = "openai-chat"
SSE = {"content-type": "text/event-stream"}
OBSERVE = Policy(observe=True)
HTTPX = [name for name in CLIENTS if name.startswith("httpx")]


def whole(stream=True):
    return rendered(CHAT, stream, text=PROSE, calls=[WRITE])


def cut(stream=True):
    return rendered(CHAT, stream, calls=[WRITE], fault=CUT_CALL)


def asking(provider, dialect=CHAT, stream=True):
    path, body = sample(dialect, stream)
    return provider.url + path, json.dumps(body).encode()


def calls(body, dialect=CHAT, stream=True):
    return [json.loads(call.arguments) for call in read_reply(dialect, body, streamed=stream).calls]


@pytest.fixture(scope="module")
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture(params=CLIENTS)
def client(request):
    """It is made before any `install`."""
    with closing(CLIENTS[request.param]()) as client:
        yield client


@pytest.mark.parametrize("dialect", [CHAT, "bedrock", "gemini"])
def test_a_cut_call_is_asked_for_again_until_uninstalled(provider, client, dialect, stream):
    provider.play(scenario(calls=[WRITE], fault=CUT_CALL))
    with install(QUICK):
        status, body = client.post(*asking(provider, dialect, stream))
    assert (status, calls(body, dialect, stream), len(provider.arrivals)) == (200, [ARGS], 2)
    provider.play(scenario(calls=[WRITE], fault=CUT_CALL))
    client.post(*asking(provider, dialect, stream))
    assert len(provider.arrivals) == 1


@pytest.mark.parametrize("policy", [QUICK, OBSERVE], ids=["enforcing", "observing"])
@pytest.mark.parametrize("framing", ["chunks", "length", "gzip"])
def test_a_whole_reply_passes_and_its_connection_is_used_again(provider, client, policy, framing):
    body = gzip.compress(whole()) if framing == "gzip" else whole()
    headers = SSE | ({} if framing == "chunks" else {"content-length": str(len(body))})
    provider.give((200, headers | ({"content-encoding": "gzip"} if framing == "gzip" else {}), [body[:99], body[99:]]))
    events = []
    with install(policy.override(on_event=events.append)):
        assert [client.post(*asking(provider)) for _ in range(3)] == [(200, whole())] * 3
    assert len({arrival.port for arrival in provider.arrivals}) == 1
    assert len(events) == 3


@pytest.mark.parametrize("headers", [{}, {"connection": "close"}], ids=["chunks", "until-closed"])
def test_text_is_live_and_leaving_ends_the_upstream_request(provider, client, headers):
    left = threading.Event()

    def wait_for_hang_up(connection):
        if not connection.recv(1):
            left.set()

    frames = whole().split(b"\n\n")
    text = b"".join(frame + b"\n\n" for frame in frames[:3])
    provider.give((200, SSE | headers, [text, wait_for_hang_up]))
    with install(QUICK), client.open(*asking(provider)) as got:
        assert b'"content"' in next(got.chunks)
    assert left.wait(5)
    assert len(provider.arrivals) == 1


@pytest.mark.parametrize("headers", [{}, {"content-length": "99999"}], ids=["chunks", "length"])
def test_a_torn_reply_is_asked_for_again(provider, client, headers, stream):
    provider.give((200, headers, [cut(stream)[:300], BREAK]), (200, {}, [whole(stream)]))
    with install(QUICK):
        assert calls(client.post(*asking(provider, stream=stream))[1], stream=stream) == [ARGS]


def test_observing_changes_neither_the_request_nor_a_failure(provider, client):
    def outcome():
        provider.give((200, SSE | {"x-id": "7"}, [cut()[:300], BREAK]))
        with client.open(*asking(provider)) as got, pytest.raises(Exception) as failure:
            list(got.chunks)
        (arrival,) = provider.arrivals
        return arrival.headers, arrival.body, dict(got.headers), failure.type

    try:
        bare = outcome()
        with install(OBSERVE):
            assert outcome() == bare
    finally:
        provider.give()


@pytest.mark.parametrize(
    "place", ["clients.signing.Signer.verified", "wire.guarded.UpstreamRequest", "wire.guarded.decide"]
)
def test_a_fault_in_the_guard_breaks_no_observed_call(provider, client, place, monkeypatch, caplog):
    monkeypatch.setattr(f"cutproof.guard.{place}", lambda *given, **named: 1 / 0)
    provider.give((200, SSE, [cut()]))
    with install(OBSERVE):
        assert client.post(*asking(provider)) == (200, cut())
    assert (len(provider.arrivals), caplog.text.count("ZeroDivisionError")) == (1, 1)


def test_an_outage_is_the_clients_own_exception(provider, client):
    with closing(socket.socket()) as unused, install(QUICK), pytest.raises(client.refused):
        unused.bind(("127.0.0.1", 0))
        client.post(f"http://127.0.0.1:{unused.getsockname()[1]}/chat/completions", asking(provider)[1])
    with socket.create_server(("127.0.0.1", 0)) as silent, install(QUICK), pytest.raises(client.timed_out):
        client.post(f"http://127.0.0.1:{silent.getsockname()[1]}/chat/completions", asking(provider)[1], timeout=0.05)


def test_a_stall_is_a_drop(provider, client):
    provider.give((200, SSE, [cut()[:300], lambda connection: connection.recv(1)]), (200, SSE, [whole()]))
    with install(QUICK.override(stall_seconds=0.3)):
        assert calls(client.post(*asking(provider))[1]) == [ARGS]


def test_giving_up_is_an_error_and_a_resend_starts_afresh(provider, client):
    provider.give((200, SSE, [cut()]))
    with install(Policy(backoff=0)):
        first, second = client.post(*asking(provider)), client.post(*asking(provider))
    assert (first[0], second[0], len(provider.arrivals)) == (424, 424, 6)
    assert b"output limit" in second[1]


@pytest.mark.parametrize("path", ["/upload", "/v1/messages"])
@pytest.mark.parametrize("body", [b'{"to": "+1555", "text": "hi"}', b"to=1555"])
def test_another_services_request_is_sent_once_as_it_is(provider, client, path, body):
    provider.give((200, {}, [b"{"]))
    client.post(provider.url + path, body)
    with install(QUICK):
        assert client.post(provider.url + path, body) == (200, b"{")
    bare, guarded = provider.arrivals
    assert guarded == bare


@pytest.mark.parametrize("name", [*HTTPX, "aiohttp", "requests"])
@pytest.mark.parametrize("headers", [{}, {"content-type": "audio/wav"}], ids=["untyped", "typed"])
def test_an_upload_still_streams_and_a_streamed_model_request_is_guarded(provider, name, headers):
    def upload():
        yield b"RIFF"
        assert provider.upload_began.wait(5)
        yield b"rest"

    with closing(CLIENTS[name]()) as client, install(QUICK):
        provider.give((200, {}, [b"ok"]))
        assert client.post(f"{provider.url}/v1/messages", upload(), headers=headers) == (200, b"ok")
        assert [arrival.body for arrival in provider.arrivals] == [b"RIFFrest"]
        provider.give((200, SSE, [cut()]), (200, SSE, [whole()]))
        url, body = asking(provider)
        assert calls(client.post(url, iter([body[:9], body[9:]]))[1]) == [ARGS]


@pytest.mark.parametrize("name", [*HTTPX, "aiohttp", "requests"])
def test_cookies_are_kept(provider, name):
    provider.give((200, SSE | {"set-cookie": "affinity=7; Path=/"}, [whole()]))
    with closing(CLIENTS[name]()) as client, install(QUICK):
        client.post(*asking(provider))
        client.post(*asking(provider))
    assert provider.arrivals[1].header("cookie") == "affinity=7"


@pytest.mark.parametrize("name", ["httpx2-async", "httpx-async", "aiohttp"])
def test_cancelling_ends_the_upstream_request(provider, name):
    waiting, left = threading.Event(), threading.Event()
    provider.give((200, SSE, [lambda _: waiting.set(), lambda connection: connection.recv(1) or left.set()]))

    async def cancel():
        task = asyncio.ensure_future(client.opening(*asking(provider), {}, 10).__aenter__())
        await asyncio.to_thread(waiting.wait, 5)
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled(), await asyncio.to_thread(left.wait, 5)

    with closing(CLIENTS[name]()) as client, install(QUICK):
        assert client.run(cancel()) == (True, True)
    assert len(provider.arrivals) == 1


def test_aiohttps_own_options_hold(provider):
    path, body = sample(CHAT, stream=False)

    async def ask():
        async with aiohttp.ClientSession(provider.url, headers={"x-team": "a"}, raise_for_status=True) as session:
            provider.play(scenario(calls=[WRITE], fault=CUT_CALL))
            async with session.post(path, json=body, params={"v": "1"}) as response:
                assert (await response.json())["choices"][0]["finish_reason"] == "tool_calls"
            sent = {(each.target, each.header("x-team"), each.header("content-type")) for each in provider.arrivals}
            assert sent == {(f"{path}?v=1", "a", "application/json")}

            provider.give((200, {}, [cut(stream=False)]))
            with pytest.raises(aiohttp.ClientResponseError, match="424"):
                await session.post(path, json=body)

            provider.give((200, {}, [b"{", lambda connection: connection.recv(1)]))
            with pytest.raises(TimeoutError):
                await session.post(path, json=body, timeout=aiohttp.ClientTimeout(total=0.2))
            assert len(provider.arrivals) <= 1

    with install(QUICK):
        asyncio.run(ask())


def test_a_long_reply_passes_aiohttps_buffer(provider):
    long = rendered(CHAT, False, text="Done.").replace(b"Done.", b"word " * 400_000)
    provider.give((200, {}, [long]))
    with closing(CLIENTS["aiohttp"]()) as client, install(OBSERVE):
        assert client.post(*asking(provider, stream=False)) == (200, long)


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with Provider(tls) as provider:
        provider.ca = str(tmp_path_factory.mktemp("tls") / "ca.pem")
        authority.cert_pem.write_to_path(provider.ca)
        yield provider


@pytest.fixture
def tunnel(secure, monkeypatch):
    secure.play(scenario(calls=[WRITE], fault=CUT_CALL))
    with Tunnel() as tunnel:
        monkeypatch.setenv("HTTPS_PROXY", tunnel.url)
        monkeypatch.setenv("SSL_CERT_FILE", secure.ca)
        yield tunnel


def with_transport(name):
    return CLIENTS[name](transport=(AsyncGuardTransport if "async" in name else GuardTransport)(QUICK))


@pytest.mark.parametrize("name", CLIENTS)
def test_install_works_over_tls_through_a_proxy(secure, tunnel, name):
    with closing(CLIENTS[name](ca=secure.ca)) as client, install(QUICK):
        assert calls(client.post(*asking(secure))[1]) == [ARGS]
    assert tunnel.tunnels == [secure.url.removeprefix("https://")]


@pytest.mark.parametrize("name", HTTPX)
@pytest.mark.parametrize("exempt", ["", "127.0.0.1"])
def test_a_transport_follows_the_proxy_and_certificate_variables(secure, tunnel, name, exempt, monkeypatch):
    monkeypatch.setenv("NO_PROXY", exempt)
    with closing(with_transport(name)) as client:
        assert calls(client.post(*asking(secure))[1]) == [ARGS]
    assert len(tunnel.tunnels) == (0 if exempt else 1)


@pytest.mark.parametrize("name", ["httpx2", "httpx-async"])
def test_a_transport_uses_http_proxy_and_refuses_an_unknown_certificate(provider, secure, name, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", provider.url)
    provider.play(scenario(calls=[WRITE], fault=CUT_CALL))
    with closing(with_transport(name)) as client:
        url, body = asking(provider)
        assert calls(client.post(url, body)[1]) == [ARGS]
        assert [arrival.target for arrival in provider.arrivals] == [url, url]
        with pytest.raises(client.refused, match="CERTIFICATE_VERIFY_FAILED"):
            client.post(*asking(secure))


def test_the_guards_proxy_reaches_its_upstream_over_tls_through_a_proxy(secure, tunnel, proxy):
    with closing(CLIENTS["httpx2"]()) as client:
        url, body = asking(secure)
        assert calls(client.post(url.replace(secure.url, proxy(secure.url)), body)[1]) == [ARGS]
    assert len(tunnel.tunnels) == 1


def observe_traffic(provider, client, chosen):
    """Each recorded request reaches a local server as it is, and its reply the client."""
    events = []
    with install(OBSERVE.override(on_event=events.append)):
        for exchange in chosen:
            kept = {name: value for name, value in exchange.headers.items() if name.lower() == "content-type"}
            provider.give((exchange.status, kept, [exchange.body[:500], exchange.body[500:]]))
            events.clear()
            url = f"{provider.url}/{exchange.url.split('/', 3)[3]}"
            assert client.post(url, exchange.request) == (exchange.status, exchange.body), exchange.source
            assert [arrival.body for arrival in provider.arrivals] == [exchange.request], exchange.source
            if exchange.expect == "withheld":
                assert [event for event in events if event.cause], exchange.source


@pytest.mark.skipif(not TRAFFIC.is_dir(), reason="the traffic is other people's data and is not in ../shared/traffic")
def test_recorded_traffic_is_observed_byte_for_byte(provider, client, request):
    """Each client takes another share. All of it through all of them takes minutes."""
    share = list(CLIENTS).index(request.node.callspec.params["client"])
    observe_traffic(provider, client, exchanges()[share::100])
