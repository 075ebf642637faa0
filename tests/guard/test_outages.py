"""Promise 5: an outage stays an outage."""

import asyncio
import json
import time
from email.utils import formatdate

import anthropic
import httpx2
import openai
import pytest
from google import genai

from cutproof.guard.dialects import DIALECTS
from cutproof.guard.proxy import create_app
from tests.guard.support import CUT_CALL, PROSE, QUICK, WRITE, Canned, Script, read, rendered, sample

CHAT = "openai-chat"
OVERLOADED = {"type": "overloaded_error", "code": "overloaded_error", "message": "Overloaded"}


def cut(dialect, stream=True, **turn):
    return rendered(dialect, stream, calls=[WRITE], fault=CUT_CALL, **turn)


def refusal(dialect, status):
    body = {"message": "Overloaded"} if dialect == "bedrock" else {"error": OVERLOADED}
    headers = (("retry-after", "20"), ("x-amzn-errortype", "ThrottlingException:http://internal"))
    return Canned([json.dumps(body).encode()], status, headers)


@pytest.mark.parametrize("status", [402, 408, 429, 500, 503, 529])
def test_an_error_on_a_retry_reaches_the_client_as_it_came(dialect, stream, status):
    upstream = Script(cut(dialect, stream), answer := refusal(dialect, status))
    response = upstream.ask(dialect, stream)
    assert (response.status_code, response.headers["retry-after"], response.content) == (status, "20", *answer.chunks)
    assert len(upstream.requests) == 2


def test_once_text_has_gone_out_the_error_keeps_its_code(dialect):
    upstream = Script(cut(dialect, text=PROSE), refusal(dialect, 529))
    seen = read(dialect, upstream.ask(dialect))
    code = {"bedrock": " (throttlingException)", "ollama": ""}.get(dialect, " (overloaded_error)")
    words = ". Please try again in 20s." if dialect in ("openai-responses", "bedrock", "ollama") else ""
    assert (seen.calls, seen.error, len(upstream.requests)) == ((), f"Overloaded{words}{code}", 2)


def test_giving_up_in_a_stream_is_no_outage_to_a_client_that_reads_only_the_message():
    http = Script(*[cut(CHAT, text=PROSE)] * 3).client()
    client = openai.OpenAI(base_url="http://127.0.0.1", api_key="dummy", http_client=http)
    with pytest.raises(openai.APIError) as raised:
        list(client.chat.completions.create(**sample(CHAT)[1]))
    assert "invalid_request_error" in raised.value.message


@pytest.mark.parametrize(("text", "status"), [("", 400), (PROSE, 200)])
def test_codex_is_given_up_on_in_the_way_that_it_leaves_alone(text, status):
    path, body = sample("openai-responses")
    http = Script(*[cut("openai-responses", text=text)] * 3).client()
    response = http.post(path, json=body, headers={"originator": "codex_exec"})
    assert response.status_code == status and '"code":"invalid_prompt"' in response.text


def error_in_the_sdk(dialect, headers):
    """The body of what an official SDK raises, when the retry of a stream that has begun meets an overload."""
    overload = Canned([json.dumps({"error": OVERLOADED}).encode()], 429, headers)
    http = Script(cut(dialect, text=PROSE), overload).client()
    settings = {"base_url": "http://127.0.0.1", "api_key": "dummy", "http_client": http}
    body = sample(dialect)[1]
    google = genai.Client(api_key="dummy", http_options={"httpx_client": http, "base_url": "http://127.0.0.1"})
    streams = {
        CHAT: lambda: openai.OpenAI(**settings).chat.completions.create(**body),
        "openai-responses": lambda: openai.OpenAI(**settings).responses.create(**body),
        "anthropic": lambda: anthropic.Anthropic(**settings).messages.create(**body),
        "gemini": lambda: google.models.generate_content_stream(
            model="m", contents="Go.", config={"tools": [{"function_declarations": [{"name": "write_file"}]}]}
        ),
    }
    with pytest.raises((openai.APIError, anthropic.APIError, genai.errors.APIError)) as raised:
        list(streams[dialect]())
    error = raised.value.details if dialect == "gemini" else raised.value.body
    return error.get("error", error)


@pytest.mark.parametrize("dialect", [CHAT, "openai-responses", "anthropic", "gemini"])
def test_once_text_has_gone_out_the_error_keeps_its_retry_after(dialect):
    error = error_in_the_sdk(dialect, {"retry-after": "20"})
    assert error["details"][0]["retryDelay"] == "20s" if dialect == "gemini" else error["retry_after"] == 20


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "2", "retry-after-ms": "1500"}, 1.5),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, None),
        ({"retry-after": "nan"}, None),
        ({}, None),
    ],
)
def test_the_forms_of_retry_after(headers, seconds):
    assert error_in_the_sdk(CHAT, headers).get("retry_after") == seconds


def test_retry_after_may_be_a_date():
    error = error_in_the_sdk(CHAT, {"retry-after": formatdate(time.time() + 600, usegmt=True)})
    assert error["retry_after"] == pytest.approx(600, abs=60)


@pytest.mark.parametrize(
    "kind", [httpx2.ConnectError, httpx2.ReadError, httpx2.RemoteProtocolError, httpx2.ReadTimeout]
)
@pytest.mark.parametrize("earlier", [[], [cut(CHAT)], [cut(CHAT, text=PROSE)]], ids=["first", "retry", "spliced"])
def test_a_request_with_no_answer_raises_the_clients_own_error(kind, earlier):
    upstream = Script(*earlier, failure := kind("down"))
    with pytest.raises(kind) as raised:
        upstream.ask(CHAT)
    assert (raised.value, len(upstream.requests)) == (failure, len(earlier) + 1)


@pytest.mark.parametrize(
    ("dialect", "frame"),
    [
        (CHAT, b'data: {"error": {"code": 402, "message": "Top up."}}\n\n'),
        (CHAT, b'data: {"error": {"type": "invalid_request_error", "message": "No such field."}}\n\n'),
        (CHAT, b'data: {"object": "error", "code": 503, "message": "Busy."}\n\n'),
        (CHAT, b'data: {"base_resp": {"status_code": 1008, "status_msg": "insufficient balance"}}\n\n'),
        (CHAT, b'error: {"code": 503, "message": "Loading."}\n\n'),
        ("anthropic", b'event:error\ndata:{"code": "Throttling", "message": "Slow down."}\n\n'),
    ],
)
def test_a_request_that_is_turned_away_under_status_200_is_not_sent_again(dialect, frame):
    upstream = Script(frame)
    response = upstream.ask(dialect)
    assert (response.status_code, response.content, len(upstream.requests)) == (200, frame, 1)


def test_an_overload_under_status_200_passes_at_once(dialect):
    wire = DIALECTS[dialect]
    body = b"".join(map(wire.framing.encode, wire.provider_error_events(OVERLOADED)))
    upstream = Script(body)
    assert (upstream.ask(dialect).content, len(upstream.requests)) == (body, 1)


@pytest.mark.parametrize("text", ["", PROSE])
def test_endless_error_events_end_in_the_providers_own_without_the_call(dialect, text):
    body = rendered(dialect, True, text=text, calls=[WRITE], fault={**CUT_CALL, "end": "error_event"})
    seen = read(dialect, Script(body).ask(dialect))
    assert (seen.calls, seen.error) == ((), read(dialect, httpx2.Response(200, content=body)).error)


def test_endless_broken_connections_cost_two_more_requests_and_refuse_no_resend(dialect, stream):
    clean = rendered(dialect, stream, calls=[WRITE])
    upstream = Script(*[Canned([clean[:40], httpx2.ReadError("reset")])] * 6, clean)
    client = upstream.client()
    path, body = sample(dialect, stream)
    for _ in range(2):
        with client.stream("POST", path, json=body) as response, pytest.raises(httpx2.ReadError):
            response.read()
    assert len(upstream.requests) == 6
    assert read(dialect, client.post(path, json=body), stream).calls


@pytest.mark.parametrize("header", [{"x-stainless-retry-count": "1"}, {"amz-sdk-request": "attempt=2; max=5"}])
def test_an_sdks_own_resend_after_a_broken_connection_gets_one_attempt(dialect, header):
    upstream, (path, body) = Script(Canned([b"{", httpx2.ReadError("reset")])), sample(dialect, False)
    with pytest.raises(httpx2.ReadError):
        upstream.client().post(path, json=body, headers=header)
    assert len(upstream.requests) == 1


def through_the_proxy(batches, answers_per_connection):
    """The statuses that batches of requests get, and the upstream's count of requests."""
    path, body = sample(CHAT, False)
    reply = rendered(CHAT, False, calls=[WRITE])
    requests = []

    async def serve(reader, writer):
        for number in range(answers_per_connection + 1):
            if not (request := await reader.read(1 << 16)):
                break
            while not request.endswith(b"}"):
                request += await reader.read(1 << 16)
            requests.append(request)
            if number < answers_per_connection:
                await asyncio.sleep(0.02)  # So that each request of a batch needs a connection.
                writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%b" % (len(reply), reply))
        writer.close()

    async def main():
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as upstream:
            app = create_app(f"http://127.0.0.1:{upstream.sockets[0].getsockname()[1]}", QUICK)
            statuses = []
            async with httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://127.0.0.1") as client:
                for size in batches:
                    responses = await asyncio.gather(*(client.post(path, json=body) for _ in range(size)))
                    statuses += [response.status_code for response in responses]
            await app.aclose()
            await asyncio.sleep(0.02)
            return statuses

    return asyncio.run(main()), len(requests)


def test_stale_connections_to_a_healthy_upstream_fail_no_request():
    statuses, requests = through_the_proxy([8, 1, 1, 8], answers_per_connection=1)
    assert (statuses, requests > len(statuses)) == ([200] * 18, True)


def test_an_upstream_that_never_answers_is_a_502_after_one_request():
    assert through_the_proxy([1, 1], answers_per_connection=0) == ([502, 502], 2)
