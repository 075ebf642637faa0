"""The respx mount behaves as the socket does."""

import asyncio
import subprocess
import sys

import httpx
import httpx2
import pytest
import respx

from cutproof.fakeserver.scripted.fake_llm import Playback
from cutproof.fakeserver.scripted.preview import ROLE_TOOLS
from cutproof.fakeserver.scripted.respx_mount import RespxLLM, mounted
from tests.fakeserver.sdks import SDKS, Read
from tests.fakeserver.wires import sample


def fetch(library, url, stream, timeout=10):
    path, body = sample("anthropic", stream)
    received = bytearray()
    try:
        with library.stream("POST", url + path, json=body, timeout=timeout, verify=False) as response:
            for chunk in response.iter_raw():
                received += chunk
    except library.TransportError as error:
        return received, type(error)
    return received, response.status_code


def fetch_async(library, url, stream, timeout=10):
    path, body = sample("anthropic", stream)
    received = bytearray()

    async def run():
        client = library.AsyncClient(timeout=timeout, verify=False)
        async with client, client.stream("POST", url + path, json=body) as response:
            async for chunk in response.aiter_raw():
                received.extend(chunk)
        return response.status_code

    try:
        return received, asyncio.run(run())
    except library.TransportError as error:
        return received, type(error)


clients = pytest.mark.parametrize(
    ("library", "get"), [(lib, f) for lib in (httpx, httpx2) for f in (fetch, fetch_async)]
)


@clients
@pytest.mark.parametrize(
    "scenario",
    ["control/multibyte", "limit/after-503", "drop/eof", "drop/close", "drop/reset", "drop/stall", "drop/short-body"],
)
def test_the_same_bytes_and_errors_as_over_a_socket(fake, scenario, library, get):
    stream = scenario != "drop/short-body"
    real = get(library, fake.play(scenario).base_url, stream)
    with RespxLLM(scenario, stall=0.001) as llm:
        assert get(library, llm.base_url, stream) == real
    assert llm.journal == fake.journal


@clients
def test_a_stall_trips_the_read_timeout(library, get):
    with RespxLLM("drop/stall", stall=3600) as llm:
        assert get(library, llm.base_url, True, timeout=0.01)[1] is library.ReadTimeout


def test_pings_keep_the_read_timeout_away():
    with RespxLLM("drop/stall-with-pings", stall=0.3) as llm:
        received, ending = fetch(httpx2, llm.base_url, True, timeout=0.25)
    assert (received.count(b"event: ping"), ending) == (2, httpx2.RemoteProtocolError)


@pytest.mark.parametrize("dialect", [name for name in SDKS if name != "bedrock"])
def test_the_sdks_that_use_httpx_reach_it(dialect):
    with RespxLLM("limit/text") as llm:
        sdk, read = SDKS[dialect](llm.base_url), Read()
        sdk.ask(sdk.start(), [ROLE_TOOLS["write"]], True, read)
    assert read.text == llm.journal[0]["text"] != ""


def test_any_responder_mounts_at_any_url_beside_the_users_own_routes(fake):
    responder = Playback()
    with mounted(responder, "https://llm.test:8443") as url, respx.mock() as own:
        own.get("https://other.test/").respond(204)
        assert (fetch(httpx2, url, False)[1], httpx.get("https://other.test/").status_code) == (200, 204)
        with pytest.raises(AssertionError, match="not mocked"):
            fetch(httpx2, fake.base_url, False)
    assert len(responder.journal) == 1
    assert fetch(httpx2, fake.play("control/clean-call").base_url, False)[1] == 200


def test_without_respx_the_error_gives_the_install_command():
    code = "import sys; sys.modules['respx'] = None; import cutproof.fakeserver.scripted.respx_mount"
    assert (
        'pip install ".[respx]"' in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )
