"""No model call slips past in silence."""

import asyncio
import gzip
import json
import sys
import urllib.request
from io import BufferedReader, BytesIO
from types import ModuleType, SimpleNamespace

import aiohttp
import httpx2
import pytest
import requests
import urllib3
import zstandard
from starlette.responses import Response

from cutproof.guard import Policy, install
from tests.guard.local_servers import Provider
from tests.guard.support import CUT_CALL, CUT_TEXT, QUICK, TEXT, WRITE, Script, rendered, sample

RESPONSES = "openai-responses"


def cut_then_whole(dialect, stream):
    whole = rendered(dialect, stream, calls=[WRITE])
    return Script(rendered(dialect, stream, calls=[WRITE], fault=CUT_CALL), whole), whole


def test_a_trailing_slash(dialect, stream):
    (upstream, whole), (target, body) = cut_then_whole(dialect, stream), sample(dialect, stream)
    path, mark, query = target.partition("?")
    assert upstream.client().post(f"{path}/{mark}{query}", json=body).content == whole


@pytest.mark.parametrize(("name", "compress"), [("gzip", gzip.compress), ("zstd", zstandard.compress)])
def test_a_compressed_request(dialect, name, compress):
    (upstream, whole), (path, body) = cut_then_whole(dialect, True), sample(dialect)
    content = compress(json.dumps(body).encode())
    assert upstream.client().post(path, content=content, headers={"content-encoding": name}).content == whole
    first, retry = upstream.requests
    assert (first.read(), first.headers["content-encoding"]) == (content, name)
    assert ("content-encoding" in retry.headers, b"cut off" in retry.read()) == (False, True)


def stored(turn, **settings):
    return json.dumps(json.loads(rendered(RESPONSES, False, **turn)) | {"background": True} | settings).encode()


@pytest.mark.parametrize(
    ("turn", "settings", "status"),
    [
        ({"calls": [WRITE]}, {}, 200),
        ({"calls": [WRITE], "fault": CUT_CALL}, {}, 424),
        ({"calls": [WRITE], "fault": CUT_CALL}, {"status": "in_progress", "incomplete_details": None}, 200),
        ({"calls": [WRITE], "fault": CUT_CALL}, {"background": False}, 200),
        ({"text": TEXT, "fault": CUT_TEXT}, {"tools": []}, 424),
        ({"text": TEXT, "fault": CUT_TEXT}, {"tools": [], "max_output_tokens": 100}, 200),
    ],
)
def test_a_background_response_is_judged_when_it_is_polled(turn, settings, status):
    upstream = Script(body := stored(turn, **settings))
    response = upstream.client().get("/v1/responses/resp_1")
    assert (response.status_code, [request.method for request in upstream.requests]) == (status, ["GET"])
    assert (response.content == body) is (status == 200)


def test_a_poll_is_judged_in_every_client_and_in_the_proxy(server, proxy):
    async def in_aiohttp():
        async with aiohttp.ClientSession() as session, session.get(url) as response:
            return response.status

    upstream = server.listen(Response(stored({"calls": [WRITE], "fault": CUT_CALL})))
    url = f"{upstream}/v1/responses/resp_1"
    assert httpx2.get(f"{proxy(upstream)}/v1/responses/resp_1").status_code == 424
    with install(QUICK):
        assert [httpx2.get(url).status_code, requests.get(url).status_code, asyncio.run(in_aiohttp())] == [424] * 3
        assert httpx2.get(f"{url}/input_items").status_code == 200


def test_a_file_as_aiohttps_body():
    async def post():
        async with aiohttp.ClientSession() as session:
            file = BufferedReader(BytesIO(json.dumps(body).encode()))
            async with session.post(provider.url + path, data=file) as response:
                return response.status

    path, body = sample("openai-chat")
    with Provider() as provider, install(QUICK):
        provider.give((200, {}, [rendered("openai-chat", True, calls=[WRITE], fault=CUT_CALL)]))
        assert asyncio.run(post()) == 424


@pytest.mark.parametrize(
    ("path", "content", "headers"),
    [
        ("/v1beta/interactions", b'{"model": "m", "input": "Go."}', {}),
        ("/v1/completions", b'{"model": "m", "prompt": "Go."}', {}),
        ("/api/generate", b'{"model": "m", "prompt": "Go."}', {}),
        ("/model/llama/invoke", b'{"prompt": "Go."}', {}),
        ("/v1/chat/completions", b'{"messages": [], "tools": 1}', {}),
        ("/v1/chat/completions", b"not gzip", {"content-encoding": "gzip"}),
        ("/api/chat", b'{"model": "m", "messages": []}', {}),
    ],
)
def test_what_cannot_be_judged_gets_an_event_each_time_and_one_warning(caplog, path, content, headers):
    events, upstream = [], Script(b"As it is.")
    client = upstream.client(Policy(on_event=events.append))
    assert [client.post(path, content=content, headers=headers).text for _ in range(2)] == ["As it is."] * 2
    assert [request.read() for request in upstream.requests] == [content] * 2
    assert ([event.action for event in events], caplog.text.count("passes through unguarded")) == (["unjudged"] * 2, 1)


@pytest.mark.parametrize(
    ("path", "content"),
    [("/messages", b"To=1&Body=Hi"), ("/interactions", b"{}"), ("/model/e/invoke", b'{"texts": []}')],
)
def test_a_request_that_is_no_model_call_gets_neither(caplog, path, content):
    events = []
    Script(b"ok").client(Policy(on_event=events.append)).post(path, content=content)
    assert (events, caplog.text) == ([], "")


def test_a_client_with_no_driver_is_reported():
    events, (path, body) = [], sample("openai-chat")
    with Provider() as provider, install(Policy(on_event=events.append)):
        provider.give((200, {}, [rendered("openai-chat", True, text=TEXT)]))
        urllib.request.urlopen(provider.url + path, json.dumps(body).encode()).close()
        urllib3.PoolManager().request("POST", provider.url + path, json=body)
        requests.post(provider.url + path, json=body)
    assert [event.action for event in events] == ["unjudged", "unjudged", "passed"]


def test_litellms_native_route_goes_through_python_while_the_guard_is_installed(monkeypatch):
    catalog = ModuleType("litellm.rust_bridge.catalog")
    catalog.Route, catalog.Rollout = SimpleNamespace(MESSAGES="messages"), SimpleNamespace(PYTHON_ONLY="python")
    catalog.rollout = lambda context, rules=None: "rust"
    monkeypatch.setitem(sys.modules, catalog.__name__, catalog)
    messages, other = SimpleNamespace(route="messages"), SimpleNamespace(route="ocr")
    with install():
        assert [catalog.rollout(messages), catalog.rollout(other)] == ["python", "rust"]
    assert catalog.rollout(messages) == "rust"
