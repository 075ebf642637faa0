"""A healthy reply is as timely as without the guard."""

import asyncio
import json

import boto3
import httpx2
import pytest
from starlette.responses import StreamingResponse

from cutproof.guard.dialects import DIALECTS
from tests.guard.support import ARGS, PROSE, QUICK, WRITE, Canned, Script, read, rendered, sample
from tests.guard.wires import candidate, chunk, framed

SEARCH = {"type": "web_search_call", "id": "ws"}
SHOWN_AT_ONCE = [
    ("openai-chat", chunk({"reasoning_content": "Hm."})),
    ("openai-chat", chunk({"reasoning": "Hm."})),
    ("openai-chat", chunk({"refusal": "No."})),
    ("openai-responses", {"type": "response.reasoning_summary_text.delta", "output_index": 0, "delta": "Hm."}),
    ("openai-responses", {"type": "response.output_item.added", "output_index": 0, "item": SEARCH}),
    ("anthropic", {"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": "Hm."}}),
    ("anthropic", {"type": "content_block_start", "index": 0, "content_block": {"type": "server_tool_use"}}),
    ("gemini", candidate({"text": "Hm.", "thought": True})),
    ("bedrock", {"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"reasoningContent": {"text": "Hm."}}}}),
    ("ollama", {"done": False, "message": {"thinking": "Hm."}}),
]


def first_chunks(dialect, frames, **changes):
    path, body = sample(dialect)
    upstream = Script(Canned([*frames, AssertionError("read too far")]))
    with upstream.client().stream("POST", path, json=body | changes) as response:
        chunks = response.iter_bytes()
        return [next(chunks) for _ in frames]


@pytest.mark.parametrize(("dialect", "event"), SHOWN_AT_ONCE)
def test_only_calls_wait(dialect, event):
    frames = [framed(dialect, [event])] * 3
    assert first_chunks(dialect, frames) == frames


def test_another_services_stream_does_not_wait(dialect):
    assert first_chunks(dialect, [b"Refund ", b"booked."]) == [b"Refund ", b"booked."]


def test_a_background_stream_has_its_id_at_once():
    created = framed("openai-responses", [{"type": "response.created", "response": {"id": "resp_1"}}])
    assert first_chunks("openai-responses", [created], background=True) == [created]


def test_reasoning_that_has_gone_out_takes_no_room(monkeypatch):
    monkeypatch.setattr("cutproof.guard.wire.attempt.MOST_BODY_BYTES", 1 << 14)
    frames = [framed("openai-chat", [chunk({"reasoning": "Hm."})])] * 1000 + [rendered("openai-chat", True, text=PROSE)]
    assert Script(Canned(frames)).ask("openai-chat").content == b"".join(frames)


@pytest.mark.parametrize("seconds", [3, 3600, None])
def test_the_clients_timeout_stays_as_it_is(dialect, stream, seconds):
    upstream, (path, body) = Script(rendered(dialect, stream, text=PROSE)), sample(dialect, stream)
    upstream.client().post(path, json=body, timeout=seconds)
    assert upstream.requests[0].extensions["timeout"]["read"] == seconds


def slowly(server, pieces, media_type="text/event-stream", pause=0.02):
    async def frames():
        for piece in pieces:
            yield piece
            await asyncio.sleep(pause)

    return server.listen(StreamingResponse(frames(), media_type=media_type))


def in_pieces(body):
    size = len(body) // 8
    return [body[start : start + size] for start in range(0, len(body), size)]


EAGER = QUICK.override(keep_alive_seconds=0.01)


def test_boto3_skips_the_keep_alives(proxy, server):
    body = rendered("bedrock", True, calls=[WRITE])
    url = proxy(slowly(server, in_pieces(body), "application/vnd.amazon.eventstream"), EAGER)
    path, request = sample("bedrock")
    assert DIALECTS["bedrock"].keep_alive in httpx2.post(url + path, json=request).content
    url = proxy(slowly(server, in_pieces(body), "application/vnd.amazon.eventstream"), EAGER)
    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy", "region_name": "us-east-1"}
    client = boto3.Session(**keys).client("bedrock-runtime", endpoint_url=url)
    events = [
        name for event in client.converse_stream(modelId="m", messages=request["messages"])["stream"] for name in event
    ]
    assert (events[0], events[-2:]) == ("messageStart", ["messageStop", "metadata"])


def test_an_array_stays_an_array_around_its_keep_alives(proxy, server):
    members = [candidate({"functionCall": {"name": "write_file", "args": ARGS}}), candidate(finishReason="STOP")]
    url = proxy(slowly(server, in_pieces(json.dumps(members).encode()), "application/json"), EAGER)
    path, request = sample("gemini")
    content = httpx2.post(url + path.partition("?")[0], json=request).content
    assert (content[:2], json.loads(content)) == (b"[ ", members)


def test_a_gateways_padding_keeps_an_unstreamed_request_alive(proxy, server):
    body = rendered("openai-chat", False, calls=[WRITE])
    url = proxy(slowly(server, [*[b"\n"] * 8, body], "application/json"), EAGER)
    path, request = sample("openai-chat", False)
    response = httpx2.post(url + path, json=request)
    assert response.content.startswith(b" ")
    assert read("openai-chat", response, False).calls[0].parse() == ARGS


def test_a_silent_upstream_still_meets_the_clients_timeout(proxy, server, dialect):
    url = proxy(slowly(server, [rendered(dialect, True, calls=[WRITE])[:-20]], pause=20), EAGER)
    path, request = sample(dialect)
    with pytest.raises(httpx2.ReadTimeout):
        httpx2.post(url + path, json=request, timeout=0.15)
