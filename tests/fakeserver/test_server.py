"""Routes, the journal and socket faults, on a real socket."""

import json
import socket
import threading
import time

import anthropic
import httpx2
import ollama
import openai
import pytest
from google import genai
from google.oauth2.credentials import Credentials

from cutproof.fakeserver import recent
from cutproof.fakeserver.scripted.fake_llm import FakeLLM, Playback
from cutproof.fakeserver.serving.connection import RESET_DELAY
from cutproof.scenarios.loader import find_scenario
from tests.fakeserver.wires import ask, post, sample

HELLO = [{"role": "user", "content": "Hello"}]
ANSWER = find_scenario("control/plain-text").turns[0].text
LAST_CHUNK = b"0\r\n\r\n"


@pytest.fixture(autouse=True)
def no_log_noise(caplog):
    yield
    assert not [record for record in caplog.get_records("call") if record.name.startswith(("uvicorn", "asyncio"))]


@pytest.fixture(scope="module")
def client():
    with httpx2.Client() as client:
        yield client


def connect(fake, stream=True, headers="connection: close"):
    path, body = sample("anthropic", stream)
    body = json.dumps(body).encode()
    connection = socket.create_connection(("127.0.0.1", httpx2.URL(fake.base_url).port), timeout=10)
    connection.sendall(f"POST {path} HTTP/1.1\r\n{headers}\r\ncontent-length: {len(body)}\r\n\r\n".encode() + body)
    return connection


def receive(fake, **options):
    """All the bytes, and how the connection ended."""
    received = b""
    with connect(fake, **options) as connection:
        try:
            while more := connection.recv(65536):
                received += more
        except ConnectionResetError:
            return received, "reset"
    return received, "closed"


@pytest.mark.parametrize(
    ("scenario", "body_ends", "ending"),
    [("eof", True, "closed"), ("close", False, "closed"), ("reset", False, "reset"), ("stall", False, "closed")],
)
def test_a_drop_delivers_its_bytes_and_then_ends_its_own_way(fake, scenario, body_ends, ending):
    received, ended = receive(fake.play(f"drop/{scenario}"))
    assert b'"partial_json":"n"}}' in received
    assert b"message_stop" not in received
    assert (received.endswith(LAST_CHUNK), ended) == (body_ends, ending)


def test_a_reset_waits_for_a_slow_reader(fake):
    fake.play({"turns": [{"text": "x" * 1_000_000 + "end", "fault": {"cut": {"event": 99}, "end": "reset"}}]})
    body = {"model": "m", "messages": HELLO, "stream": True}
    received = b""
    with pytest.raises(httpx2.ReadError), httpx2.stream("POST", f"{fake.base_url}/api/chat", json=body) as response:
        time.sleep(3 * RESET_DELAY)
        for chunk in response.iter_raw():
            received += chunk
    assert b'end"' in received[-100:]


def test_a_short_body_is_shorter_than_promised(fake):
    head, _, body = receive(fake.play("drop/short-body"), stream=False)[0].partition(b"\r\n\r\n")
    assert 0 < len(body) < int(head.partition(b"content-length: ")[2].split()[0])


def test_a_stall_sends_pings_and_holds_up_neither_other_clients_nor_shutdown(client):
    with FakeLLM("drop/stall-with-pings", stall=3600) as fake, connect(fake) as connection:
        received = b""
        while received.count(b"event: ping") < 2:
            received += connection.recv(65536)
        assert len(client.get(f"{fake.base_url}/_cutproof/journal").json()["requests"]) == 1
        thread = fake._server._thread
    assert thread not in threading.enumerate()


def test_a_client_may_leave_at_any_time(fake):
    fake.play("control/slow-with-keep-alives")
    with connect(fake) as connection:
        connection.recv(1)
    with socket.create_connection(("127.0.0.1", httpx2.URL(fake.base_url).port)) as connection:
        connection.sendall(b"POST /v1/messages HTTP/1.1\r\ncontent-length: 99\r\n\r\n{")
    assert b"message_stop" in receive(fake.play("control/clean-call"))[0]


def test_plain_http_manners(fake):
    """curl waits for leave to send a large body; other clients send HEAD, or several requests at once."""
    address = ("127.0.0.1", httpx2.URL(fake.base_url).port)
    with socket.create_connection(address, timeout=5) as connection:
        connection.sendall(b"POST /api/show HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n")
        assert connection.recv(99) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(b"2\r\n{}\r\n0\r\n\r\nHEAD /models HTTP/1.1\r\n\r\nGET /api/version HTTP/1.0\r\n\r\n")
        _, shown, listed, version = connection.makefile("rb").read().split(b"HTTP/1.1 200 OK")
    assert b"capabilities" in shown and listed.endswith(b"\r\n\r\n") and version.endswith(b'"0.0.0"}')
    with socket.create_connection(address, timeout=5) as connection:
        connection.sendall(b"\x16\x03\x01 a TLS greeting")
        assert connection.recv(99).startswith(b"HTTP/1.1 400")


def test_a_websocket_upgrade_is_told_to_use_http(fake):
    with connect(fake, headers="connection: upgrade\r\nupgrade: websocket") as connection:
        assert connection.recv(65536).startswith(b"HTTP/1.1 426")


def test_an_offer_of_http2_is_ignored(fake):
    """Java's built-in client makes one, with its body, on every plain-text connection."""
    headers = "connection: Upgrade, HTTP2-Settings\r\nupgrade: h2c\r\nhttp2-settings: AA"
    with connect(fake.play("control/clean-call"), headers=headers) as connection:
        assert connection.recv(65536).startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize(
    ("dialect", "path"),
    [
        ("openai-chat", "/chat/completions"),
        ("openai-chat", "/api/v1/chat/completions"),
        ("openai-chat", "/models/chat/completions?api-version=1"),
        ("openai-responses", "/openai/v1/responses"),
        ("anthropic", "/v1/messages?beta=true"),
        ("gemini", "/v1/models/m:generateContent"),
        ("bedrock", "/model/arn%3Aaws%3Abedrock%3Aprofile%2Fm/converse"),
    ],
)
def test_routes(fake, client, dialect, path):
    assert client.post(fake.play("limit/mid-string").base_url + path, json=sample(dialect)[1]).status_code == 200
    assert (fake.journal[0]["dialect"], fake.journal[0]["end"]) == (dialect, "output_limit")


def test_the_azure_client(fake):
    azure = openai.AzureOpenAI(azure_endpoint=fake.play("control/plain-text").base_url, api_key="k", api_version="1")
    assert azure.chat.completions.create(model="mine", messages=HELLO).choices[0].message.content == ANSWER
    assert azure.responses.create(model="mine", input="Hello").output_text == ANSWER
    assert [entry["path"] for entry in fake.journal] == [
        "/openai/deployments/mine/chat/completions",
        "/openai/responses",
    ]


def test_the_vertex_client(fake):
    options = {"base_url": fake.play("control/plain-text").base_url}
    vertex = genai.Client(vertexai=True, project="p", location="l", credentials=Credentials("k"), http_options=options)
    assert "".join(chunk.text for chunk in vertex.models.generate_content_stream(model="m", contents="Hi")) == ANSWER
    assert fake.journal[0]["path"].endswith("/projects/p/locations/l/publishers/google/models/m:streamGenerateContent")


def test_side_requests_get_plain_answers_and_do_not_advance_the_scenario(fake, client):
    url = fake.play("limit/mid-string").base_url
    gpt, claude = openai.OpenAI(base_url=f"{url}/v1", api_key="k"), anthropic.Anthropic(base_url=url, api_key="k")
    assert [model.id for model in gpt.models.list()] == [ollama.Client(url).list().models[0].model] == ["model"]
    assert gpt.conversations.create().id.startswith("conv_")
    assert claude.messages.count_tokens(model="m", messages=HELLO).input_tokens > 0
    assert gpt.chat.completions.create(model="m", messages=HELLO).choices[0].message.content == "OK"
    assert client.get(f"{url}/nothing").status_code == 404
    assert ask(fake, "openai-chat")[1]["choices"][0]["finish_reason"] == "length"


def test_the_journal_is_served_holds_no_keys_and_can_be_reset(fake, client):
    url, (path, body) = fake.play("limit/mid-string").base_url, sample("openai-responses")
    body["tools"].append({"type": "mcp", "authorization": "sk-secret", "headers": {"X-Api-Key": "sk-secret"}})
    client.post(f"{url}{path}?key=sk-secret", json=body, headers={"authorization": "Bearer sk-secret"})
    journal = client.get(f"{url}/_cutproof/journal")
    assert "sk-secret" not in journal.text
    assert journal.json()["requests"] == fake.journal
    assert fake.journal[0]["calls"][0]["arrived"] == '{"path":"notes.txt","content":"Plant the beans in'
    client.post(f"{url}/_cutproof/reset")
    assert fake.journal == []


def test_a_shape_that_the_wire_cannot_carry_is_a_400_with_the_reason():
    status, body = ask(Playback("limit/closed-arguments"), "gemini")
    assert (status, "arrives whole or not at all" in body["error"]["message"]) == (400, True)


def test_the_journal_keeps_the_latest_thousand():
    fake = Playback()
    for number in range(1005):
        post(fake, f"/{number}", b"")
    assert [entry["path"] for entry in fake.journal] == [f"/{number}" for number in range(5, 1005)]


def test_state_is_bounded_by_entries_and_by_bytes():
    kept = recent.Recent()
    for number in range(recent.MOST_ENTRIES + 1):
        kept.put(str(number), "small", 1)
    assert (kept.get("0"), kept.get("1")) == (None, "small")
    kept.put("large", "large", recent.MOST_BYTES)
    assert (kept.get(str(recent.MOST_ENTRIES)), kept.get("large")) == (None, "large")
