"""DSPy has an HTTP client of its own. It gets the tests that `install` has for the others, and the incident."""

import asyncio
import json
from contextlib import closing, contextmanager
from pathlib import Path

import dspy
import pytest
from dspy._vendor.lm15 import transports as lm15

from cutproof.guard import install, write_file
from tests.guard import test_install as shared
from tests.guard.http_clients import JSON, AsyncClient, Client, Got
from tests.guard.local_servers import Provider


def lm15_request(url, body, headers, timeout):
    return lm15.TransportRequest("POST", url, list(headers.items()), body, read_timeout=timeout)


class Lm15(Client):
    refused, timed_out = lm15.ConnectError, lm15.ReadTimeout

    def __init__(self):
        # With one connection, an attempt that kept its place in the pool would stop the next.
        self.client = lm15.StdlibTransport(max_connections=1, pool_timeout=5)
        self.close = self.client.close

    @contextmanager
    def open(self, url, body, headers=JSON, timeout=10):
        with self.client.stream(lm15_request(url, body, headers, timeout)) as response:
            yield Got(response.status, response.headers, iter(response))


class AsyncLm15(AsyncClient):
    refused, timed_out = lm15.ConnectError, lm15.ReadTimeout

    def __init__(self):
        super().__init__()
        self.client = lm15.StdlibAsyncTransport(max_connections=1, pool_timeout=5)

    def opening(self, *request):
        return self.client.stream(lm15_request(*request))

    def parts(self, response):
        return response.status, aiter(response)

    def close(self):
        self.run(self.client.aclose())
        self.runner.close()


@pytest.fixture(scope="module")
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture(params=[Lm15, AsyncLm15])
def client(request):
    with closing(request.param()) as client:
        yield client


@pytest.fixture(params=[True, False], ids=["stream", "whole"])
def stream(request):
    return request.param


test_retry = shared.test_a_cut_call_is_asked_for_again_until_uninstalled
test_whole_reply = shared.test_a_whole_reply_passes_and_its_connection_is_used_again
test_live_text = shared.test_text_is_live_and_leaving_ends_the_upstream_request
test_torn_reply = shared.test_a_torn_reply_is_asked_for_again
test_observing = shared.test_observing_changes_neither_the_request_nor_a_failure
test_outage = shared.test_an_outage_is_the_clients_own_exception
test_stall = shared.test_a_stall_is_a_drop
test_other_services = shared.test_another_services_request_is_sent_once_as_it_is


@pytest.mark.parametrize("mode", ["sync", "async", "streamed"])
def test_react_finishes_the_incident(provider, tmp_path, monkeypatch, mode):
    monkeypatch.chdir(tmp_path)
    provider.play("limit/incident")
    model = dspy.LM("openai/gpt-4o", api_base=f"{provider.url}/v1", api_key="dummy", max_tokens=1024, cache=False)
    agent = dspy.ReAct("request -> answer", tools=[write_file])

    async def streamed():
        return [part async for part in dspy.streamify(agent)(request="Write the report.")]

    with install(), dspy.context(lm=model):
        if mode == "sync":
            agent(request="Write the report.")
        else:
            asyncio.run(streamed() if mode == "streamed" else agent.acall(request="Write the report."))
    [cut] = provider.playback.journal[0]["calls"]
    assert not cut["whole"]
    assert Path("report.txt").read_text() == json.loads(cut["meant"])["content"]
