"""`install` as a guest in a process: beside itself, other guards, other instrumentation, and unknown versions."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import wraps
from inspect import iscoroutinefunction
from unittest.mock import patch

import aiohttp
import httpx
import httpx2
import pytest
import requests
import respx
import vcr
from botocore.endpoint import Endpoint
from opentelemetry.instrumentation.aiohttp_client import AioHttpClientInstrumentor
from opentelemetry.instrumentation.httpx import HTTPXClientInstrumentor
from opentelemetry.instrumentation.requests import RequestsInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from cutproof.guard import GuardTransport, install
from tests.guard.http_clients import CLIENTS
from tests.guard.local_servers import Provider
from tests.guard.support import ARGS, QUICK
from tests.guard.test_install import SSE, asking, calls, cut, whole

ONE_RETRY = QUICK.override(max_retries=1)


@pytest.fixture(scope="module")
def provider():
    with Provider() as provider:
        yield provider


def attempts(provider, client):
    """How many requests an endless cut costs."""
    provider.give((200, SSE, [cut()]))
    client.post(*asking(provider))
    return len(provider.arrivals)


def test_installing_twice_is_installing_once(provider):
    def state():
        return [dict(vars(each)) for each in (httpx.Client, aiohttp.ClientSession, requests.Session, Endpoint)]

    before, finders = state(), list(sys.meta_path)
    with closing(CLIENTS["httpx2"]()) as client:
        first = install(QUICK)
        with install(), install(QUICK):
            assert attempts(provider, client) == 3
        with install(ONE_RETRY):
            assert attempts(provider, client) == 2
        assert attempts(provider, client) == 3
        install().uninstall()
        assert attempts(provider, client) == 1
        with install(QUICK):
            first.uninstall()
            assert attempts(provider, client) == 3
    assert (state(), sys.meta_path) == (before, finders)


def test_what_is_wrapped_keeps_its_kind():
    """`mock.patch` and other instrumentation go by these."""
    with install(), requests.Session() as session:
        assert iscoroutinefunction(aiohttp.ClientSession._request)
        assert iscoroutinefunction(httpx.AsyncClient._send_handling_redirects)
        assert isinstance(session.get_adapter("http://127.0.0.1/v1/messages"), requests.adapters.HTTPAdapter)


def test_a_wrong_policy_installs_nothing(provider):
    with pytest.raises(TypeError, match="must be a Policy"):
        install({"observe": True})
    with closing(CLIENTS["httpx2"]()) as client:
        assert attempts(provider, client) == 1


class ThroughRequests(httpx2.BaseTransport):
    def __init__(self, run=lambda send: send(), change=lambda body: body):
        self.run, self.change = run, change

    def handle_request(self, request):
        response = self.run(lambda: requests.post(str(request.url), self.change(request.content)))
        return httpx2.Response(response.status_code, content=response.content)


def on_a_thread(send):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(send).result()


class Wrapping(httpx2.BaseTransport):
    def __init__(self, inner):
        self.handle_request = inner.handle_request


@pytest.mark.parametrize(
    "transport,expected",
    [
        (lambda policy: GuardTransport(policy.override(max_retries=3)), 4),
        (lambda policy: Wrapping(GuardTransport(policy)), 2),
        (lambda policy: ThroughRequests(change=lambda body: body + b" "), 2),
        (lambda policy: ThroughRequests(run=on_a_thread), 2),
        (lambda policy: GuardTransport(policy, transport=ThroughRequests()), 2),
    ],
    ids=["own-policy", "wrapped", "other-client", "other-thread", "transport-over-other-client"],
)
def test_a_request_is_guarded_once(provider, transport, expected):
    events = []
    policy = ONE_RETRY.override(on_event=events.append)
    with closing(CLIENTS["httpx2"](transport=transport(policy))) as client, install(policy):
        assert attempts(provider, client) == len(events) == expected


def test_observing_does_not_switch_off_a_guard_inside(provider):
    client = CLIENTS["httpx2"](transport=Wrapping(GuardTransport(QUICK)))
    with closing(client), install(QUICK.override(observe=True)):
        assert attempts(provider, client) == 3


def test_the_model_call_of_an_application_in_the_process_is_guarded(provider):
    def app(environ, start_response):
        seen.extend(calls(requests.post(*asking(provider)).content))
        start_response("200 OK", [])
        return [whole()]

    seen = []
    provider.give((200, SSE, [cut()]), (200, SSE, [whole()]))
    with closing(CLIENTS["httpx2"](transport=httpx2.WSGITransport(app))) as client, install(QUICK):
        client.post(*asking(provider))
    assert seen == [ARGS]


@contextmanager
def in_order(neighbour, guard_first, guard_leaves_first):
    """Gives a function that removes the one that leaves first."""
    with ExitStack() as guard, ExitStack() as other:
        for is_guard in (guard_first, not guard_first):
            guard.enter_context(install(QUICK)) if is_guard else other.enter_context(neighbour)
        yield (guard if guard_leaves_first else other).close


ORDERS = pytest.mark.parametrize("guard_first,guard_leaves_first", [(a, b) for a in (1, 0) for b in (1, 0)])
INSTRUMENTORS = {
    "httpx": HTTPXClientInstrumentor,
    "requests": RequestsInstrumentor,
    "aiohttp": AioHttpClientInstrumentor,
}


@ORDERS
@pytest.mark.parametrize("name", INSTRUMENTORS)
def test_beside_opentelemetry(provider, name, guard_first, guard_leaves_first):
    spans, tracing = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    tracing.add_span_processor(SimpleSpanProcessor(spans))

    @contextmanager
    def instrumented():
        INSTRUMENTORS[name]().instrument(tracer_provider=tracing, skip_dep_check=True)
        yield
        INSTRUMENTORS[name]().uninstrument()

    def outcome():
        spans.clear()
        with closing(CLIENTS[name]()) as client:
            return attempts(provider, client), bool(spans.get_finished_spans())

    with in_order(instrumented(), guard_first, guard_leaves_first) as remove_one:
        assert outcome() == (3, True)
        remove_one()
        assert outcome() == ((1, True) if guard_leaves_first else (3, False))
    assert outcome() == (1, False)


@ORDERS
@pytest.mark.parametrize("using", ["httpcore", "httpx"])
def test_beside_respx(provider, using, guard_first, guard_leaves_first):
    router = respx.mock(using=using, assert_all_called=False)
    route = router.post(asking(provider)[0]).respond(content=cut())
    with closing(CLIENTS["httpx"]()) as client:
        with in_order(router, guard_first, guard_leaves_first) as remove_one:
            assert (attempts(provider, client), route.call_count) == (0, 3)
            remove_one()
            assert attempts(provider, client) == (0 if guard_leaves_first else 3)
        assert attempts(provider, client) == 1


@ORDERS
@pytest.mark.parametrize("name", ["httpx2", "aiohttp", "requests", "botocore"])
def test_beside_vcr(provider, tmp_path, name, guard_first, guard_leaves_first):
    def ask():
        with closing(CLIENTS[name]()) as client:
            return calls(client.post(*asking(provider))[1])

    provider.give((200, SSE, [cut()]), (200, SSE, [whole()]))
    for _ in ("recording", "replaying"):
        with in_order(vcr.use_cassette(tmp_path / "tape.yaml"), guard_first, guard_leaves_first) as remove_one:
            assert (ask(), len(provider.arrivals)) == ([ARGS], 2)
            remove_one()
            if not guard_leaves_first:
                with closing(CLIENTS[name]()) as client, Provider() as other:
                    assert attempts(other, client) == 3
    with closing(CLIENTS[name]()) as client:
        assert attempts(provider, client) == 1
        with install(QUICK):
            assert attempts(provider, client) == 3


@ORDERS
@pytest.mark.parametrize("name", ["httpx", "httpx-async"])
def test_beside_a_mock_that_never_asks_a_transport(provider, name, guard_first, guard_leaves_first):
    """VCR 7 is one."""
    asked = []

    @wraps(httpx.Client._send_single_request)
    def play(client, request):
        asked.append(request)
        return httpx.Response(200, content=cut(), request=request)

    @wraps(httpx.AsyncClient._send_single_request)
    async def play_async(client, request):
        return play(client, request)

    owner, stub = (httpx.Client, play) if name == "httpx" else (httpx.AsyncClient, play_async)
    with closing(CLIENTS[name]()) as client:
        with in_order(patch.object(owner, "_send_single_request", stub), guard_first, guard_leaves_first) as remove_one:
            assert (attempts(provider, client), len(asked)) == (0, 3)
            remove_one()
            assert attempts(provider, client) == (0 if guard_leaves_first else 3)
        assert attempts(provider, client) == 1


def test_an_unknown_version_is_left_alone_with_one_warning(provider, monkeypatch, caplog):
    def get_adapter(session, url, *, novelty):
        raise NotImplementedError

    monkeypatch.setattr(requests.Session, "get_adapter", get_adapter)
    monkeypatch.delattr(httpx.AsyncClient, "_send_single_request")
    with install(QUICK), install(QUICK), closing(CLIENTS["httpx"]()) as old, closing(CLIENTS["httpx2"]()) as known:
        assert requests.Session.get_adapter is get_adapter
        warnings = [record.getMessage().split(" cannot")[0] for record in caplog.records]
        assert warnings == ["this version of httpx", "this version of requests"]
        assert (attempts(provider, old), attempts(provider, known)) == (1, 3)


PROGRAM = """
import sys
from cutproof.guard import Policy, install

def loaded():
    return [name for name in ("httpx2", "httpx", "aiohttp", "requests", "botocore", "urllib3") if name in sys.modules]

install(Policy(backoff=0))
assert loaded() == []
import requests
assert loaded() == ["requests", "urllib3"]
assert type(requests.__loader__) is type(requests.__spec__.loader) is type(requests.utils.__loader__)
sys.modules["httpx"] = type(sys)("httpx")
install().uninstall()
install(Policy(backoff=0))
print(requests.post(sys.argv[1], sys.argv[2]).status_code)
"""


def test_no_client_is_imported_and_one_imported_later_is_guarded(provider):
    provider.give((200, SSE, [cut()]))
    done = subprocess.run([sys.executable, "-c", PROGRAM, *asking(provider)], capture_output=True, text=True)
    assert (done.stdout, len(provider.arrivals)) == ("424\n", 3), done.stderr
    # The warning about a client is seen although the program has set up no logging.
    assert [line.split(" cannot")[0] for line in done.stderr.splitlines()] == ["cutproof guard: this version of httpx"]
