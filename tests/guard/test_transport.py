import gzip
import json

import httpx2
import pytest

from cutproof.guard import GuardTransport, Limits, Policy, decide
from cutproof.guard.proxy.upstream import environment_proxy
from cutproof.guard.wire import attempt
from tests.guard.support import (
    ARGS,
    CUT_CALL,
    CUT_TEXT,
    LIMIT,
    PROSE,
    QUICK,
    TEXT,
    THOUGHT,
    WRITE,
    Canned,
    Script,
    error,
    read,
    rendered,
    sample,
)

CHAT = "openai-chat"


def cut(dialect=CHAT, stream=True, **turn):
    return rendered(dialect, stream, calls=[WRITE], fault=CUT_CALL, **turn)


def clean(dialect=CHAT, stream=True, **turn):
    return rendered(dialect, stream, calls=[WRITE], **turn)


def test_a_cut_before_any_text_leaves_no_trace(dialect, stream):
    upstream = Script(cut(dialect, stream, text="\n\n"), clean(dialect, stream))
    assert upstream.ask(dialect, stream).content == clean(dialect, stream)


def test_endless_cuts_end_in_a_424_and_no_two_requests_are_alike(dialect, stream):
    upstream = Script(cut(dialect, stream))
    response = upstream.ask(dialect, stream)
    assert (response.status_code, response.headers["x-should-retry"]) == (424, "false")
    assert [request.read().count(b"output token limit") for request in upstream.requests] == [0, 1, 2]


def test_each_client_request_starts_afresh():
    upstream, (path, body) = Script(cut(), cut(), clean(), cut(), cut(), clean()), sample(CHAT)
    client = upstream.client()
    assert [client.post(path, json=body).content for _ in range(2)] == [clean()] * 2


def test_text_is_live_and_a_call_is_not(dialect):
    body, pulled = clean(dialect, text=PROSE), []

    def bytewise():
        for position in range(len(body)):
            pulled.append(position)
            yield body[position : position + 1]

    path, request = sample(dialect)
    with Script(Canned(bytewise())).client().stream("POST", path, json=request) as response:
        early = b"".join(chunk for chunk in response.iter_bytes() if len(pulled) < len(body))
    seen = read(dialect, httpx2.Response(200, content=early))
    assert (seen.text, seen.calls) == (PROSE, ())


def test_closing_the_response_closes_the_upstream():
    upstream, (path, body) = Script(Canned([clean(text=PROSE), b""])), sample(CHAT)
    with upstream.client().stream("POST", path, json=body):
        assert not upstream.streams[0].closed
    assert upstream.streams[0].closed


def test_buffering_discards_a_cut_reply_whole(dialect):
    upstream = Script(cut(dialect, text=PROSE), clean(dialect, text="Again."))
    seen = read(dialect, upstream.ask(dialect, policy=Policy(buffer=True)))
    # Gemini and Ollama show nothing of a cut call, so there the reply is cut text.
    assert seen.text == (f"{PROSE}\n\nAgain." if dialect in ("gemini", "ollama") else "Again.")


def test_a_second_preamble_begins_a_new_paragraph():
    assert read(CHAT, Script(cut(text=PROSE), clean(text="Again.")).ask(CHAT)).text == f"{PROSE}\n\nAgain."


def test_off_ends_on_the_partial_answer(dialect, stream):
    upstream = Script(rendered(dialect, stream, text=PROSE, calls=[WRITE, WRITE], fault=CUT_CALL))
    seen = read(dialect, upstream.ask(dialect, stream, Policy(on_cut="off")), stream)
    assert (seen.text, seen.calls, seen.stop, seen.terminal) == (PROSE, (), "output_limit", True)


def test_siblings_are_withheld_whatever_the_policy(caplog):
    upstream = Script(rendered(CHAT, True, calls=[WRITE, WRITE], fault=CUT_CALL), clean())
    assert upstream.ask(CHAT, policy=Policy(siblings="run")).content == clean()
    assert "withheld" in caplog.text


def test_a_drop_repeats_the_same_request(dialect, stream):
    upstream = Script(clean(dialect, stream)[:90], clean(dialect, stream))
    assert upstream.ask(dialect, stream, Policy(boost=2, backoff=0)).content == clean(dialect, stream)
    assert upstream.requests[0].read() == upstream.requests[1].read()


def test_usage_is_asked_for_and_hidden_again():
    masked = rendered(CHAT, True, calls=[WRITE], fault={**CUT_CALL, "arguments": "closed", "reported": "tool_calls"})
    upstream = Script(masked, clean())
    seen = read(CHAT, upstream.ask(CHAT, stream_options=None))
    assert upstream.bodies[0]["stream_options"] == {"include_usage": True}
    assert (seen.calls[0].parse(), seen.output_tokens) == (ARGS, None)


def test_boost_and_its_rejection(dialect):
    upstream = Script(cut(dialect), error(400, "exceeds the model limit of 1500"), cut(dialect), clean(dialect))
    assert upstream.ask(dialect, policy=Policy(boost=2)).content == clean(dialect)
    for request, limit in zip(upstream.requests, (LIMIT, 2 * LIMIT, 1500, 1500), strict=True):
        assert b":%d" % limit in request.read()


def test_the_catalogue_bounds_a_boost():
    upstream, (path, body) = Script(cut(), clean()), sample(CHAT)
    upstream.client(Policy(boost=4), limits=Limits({"model": {"max_output_tokens": 2000}})).post(path, json=body)
    assert upstream.bodies[1]["max_tokens"] == 2000


@pytest.mark.parametrize("status", [400, 401, 429, 503])
def test_the_providers_own_errors_pass(status):
    upstream = Script(error(status, "maximum context length is 8 tokens"))
    response = upstream.ask(CHAT)
    assert (response.status_code, len(upstream.requests)) == (status, 1)
    assert response.json() == {"error": {"message": "maximum context length is 8 tokens"}}


def test_the_wait_for_bytes_is_the_shorter_of_the_clients_and_the_policys():
    upstream, (path, body) = Script(clean()), sample(CHAT)
    for seconds in (3, 30, None):
        upstream.client(Policy(stall_seconds=7)).post(path, json=body, timeout=seconds)
    timeouts = [request.extensions["timeout"] for request in upstream.requests]
    assert [(timeout["read"], timeout["connect"]) for timeout in timeouts] == [(3, 3), (7, 30), (7, None)]


def test_a_percent_encoded_route_is_guarded():
    upstream, (path, body) = Script(cut("gemini", False), clean("gemini", False)), sample("gemini", False)
    assert upstream.client().post(path.replace(":", "%3A"), json=body).content == clean("gemini", False)


def test_an_error_on_a_retry_after_live_text_ends_the_stream(dialect):
    seen = read(dialect, Script(cut(dialect, text=PROSE), error(401, "The key expired")).ask(dialect))
    assert (seen.calls, "The key expired" in seen.error) == ((), True)


def test_closing_under_a_reader_stops_the_retries():
    def closed_while_being_read():
        yield clean(text=PROSE)[:-600]
        response.close()

    upstream, (path, body) = Script(Canned(closed_while_being_read())), sample(CHAT)
    with upstream.client().stream("POST", path, json=body) as response, pytest.raises(httpx2.ReadError):
        response.read()
    assert (upstream.streams[0].closed, len(upstream.requests)) == (True, 1)


@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "anthropic", "bedrock"])
def test_a_retry_with_no_text_closes_the_text_that_went_out(dialect):
    upstream = Script(cut(dialect, text=PROSE), clean(dialect, reasoning=THOUGHT))
    content = upstream.ask(dialect).content
    seen = read(dialect, httpx2.Response(200, content=content))
    assert (seen.text, [call.parse() for call in decide(seen).run]) == (PROSE, [ARGS])
    closer = {"openai-responses": b"event: response.output_item.done", "anthropic": b"event: content_block_stop"}
    blocks = {CHAT: 0, "openai-responses": 3}.get(dialect, 2)  # The retry's signed thinking is left out.
    assert content.count(closer.get(dialect, b"contentBlockStop")) == blocks


def test_dropped_text_is_not_continued_if_cut_text_is_to_fail():
    upstream = Script(rendered(CHAT, True, text=TEXT, fault={**CUT_TEXT, "end": "eof"}))
    assert "dropped" in read(CHAT, upstream.ask(CHAT, policy=Policy(on_text_cut="fail"))).error
    assert len(upstream.requests) == 1


@pytest.mark.parametrize("dialect", ["anthropic", "bedrock"])
def test_a_full_window_becomes_the_providers_overflow_error(dialect, stream):
    upstream = Script(rendered(dialect, stream, calls=[WRITE], fault={**CUT_CALL, "end": "context_full"}))
    response = upstream.ask(dialect, stream)
    assert (response.status_code, read(dialect, response).stop, len(upstream.requests)) == (400, "window_full", 1)


def test_a_compressed_reply_is_judged_and_sent_on_plain():
    answers = [Canned([gzip.compress(body)], 200, [("content-encoding", "gzip")]) for body in (cut(), clean())]
    response = Script(*answers).ask(CHAT)
    assert (response.content, response.headers.get("content-encoding")) == (clean(), None)


def test_one_json_body_in_place_of_a_stream_is_judged_too():
    assert Script(cut(stream=False), clean(stream=False)).ask(CHAT).content == clean(stream=False)


def test_endless_keep_alives_are_a_stall():
    def pings():
        while True:
            yield b": ping\n\n"

    assert Script(Canned(pings()), clean()).ask(CHAT, policy=QUICK.override(stall_seconds=0.02)).content == clean()


@pytest.mark.parametrize("flood", [b'data: {"choices":[{"delta":{"tool_calls":[{"index":0}]}}]}\n\n', b"data: x"])
def test_a_reply_too_large_to_hold_is_an_error(monkeypatch, flood):
    monkeypatch.setattr(attempt, "MOST_BODY_BYTES", 1 << 16)
    upstream = Script(Canned(iter(lambda: flood * 100, None)))
    response = upstream.ask(CHAT)
    assert (response.status_code, len(upstream.requests)) == (424, 1)
    assert "larger than" in response.text


def test_a_retry_has_its_own_idempotency_key():
    upstream, (path, body) = Script(cut(), clean()), sample(CHAT)
    upstream.client().post(path, json=body, headers={"Idempotency-Key": "k", "authorization": "Bearer dummy"})
    assert [request.headers["idempotency-key"] for request in upstream.requests] == ["k", "k-1"]
    assert {request.headers["authorization"] for request in upstream.requests} == {"Bearer dummy"}


def test_proxy_variables_apply_except_on_loopback(monkeypatch):
    monkeypatch.setenv("http_proxy", "127.0.0.1:9")
    monkeypatch.setenv("no_proxy", "exempt.invalid")
    hosts = ("provider.invalid", "exempt.invalid", "localhost", "127.0.0.1", "::1")
    assert [environment_proxy("http", host) for host in hosts] == ["http://127.0.0.1:9", *[None] * 4]


def test_something_else_in_place_of_a_policy_is_refused():
    with pytest.raises(TypeError, match="must be a Policy"):
        GuardTransport(httpx2.MockTransport(print))


def test_replayed_text_on_responses_names_its_type_as_llama_cpp_requires():
    upstream = Script(cut("openai-responses", text=PROSE), clean("openai-responses"))
    upstream.ask("openai-responses", True)
    assert {"type": "message", "role": "assistant", "content": PROSE} in json.loads(upstream.requests[1].read())[
        "input"
    ]
