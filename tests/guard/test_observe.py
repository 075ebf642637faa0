"""Observe mode changes no byte, holds nothing back, and says what the guard would have done."""

import gzip
import json
import zlib

import httpx2
import pytest
import zstandard

from cutproof.guard import GuardTransport, Policy
from cutproof.guard.wire import attempt, guarded, request
from tests.guard.support import CUT_CALL, PROSE, WRITE, Canned, Script, chunked, rendered, sample
from tests.guard.traffic import TRAFFIC, exchanges

CHAT = "openai-chat"
HEADERS = [(b"Host", b"127.0.0.1"), (b"Accept-Encoding", b"br, zstd"), (b"Idempotency-Key", b"k"), (b"X-A", b"1")]


def cut(dialect=CHAT, stream=True):
    return rendered(dialect, stream, text=PROSE, calls=[WRITE], fault=CUT_CALL)


def observe(script, events, dialect=CHAT, stream=True, *, encode=bytes, headers=HEADERS):
    path, body = sample(dialect, stream)
    body.pop("stream_options", None)
    content = encode(json.dumps(body, indent=1).encode())
    sent = httpx2.Request("POST", f"http://127.0.0.1{path}", headers=headers, stream=httpx2.ByteStream(content))
    response = GuardTransport(Policy(observe=True, on_event=events.append), transport=script).handle_request(sent)
    [received] = script.requests
    assert (received.headers.raw, received.read()) == (headers, content)
    return response


def outcomes(events):
    return [(event.action, event.cause, event.observed) for event in events]


def test_a_cut_reply_passes_as_it_is_and_is_reported(dialect, stream):
    events = []
    headers = [(b"ETag", b"x"), (b"Content-Length", b"%d" % len(cut(dialect, stream)))]
    script = Script(Canned([cut(dialect, stream)], headers=headers))
    response = observe(script, events, dialect, stream)
    assert (response.headers.raw, response.read(), len(script.requests)) == (headers, cut(dialect, stream), 1)
    assert [(event.action, event.observed) for event in events] == [("retried", True)]


def test_each_piece_goes_out_before_the_next_is_read():
    pieces = chunked(cut(), range(0, 2000, 97))
    unread = list(pieces)
    response = observe(Script(Canned(unread.pop(0) for _ in pieces)), [])
    assert unread == pieces
    assert [(piece, len(unread)) for piece in response.iter_raw()] == [
        (piece, len(pieces) - number) for number, piece in enumerate(pieces, 1)
    ]


def in_two_frames(data):
    return zstandard.compress(data[:100]) + zstandard.compress(data[100:])


@pytest.mark.parametrize(
    ("name", "encode"), [(b"gzip", gzip.compress), (b"deflate", zlib.compress), (b"zstd", in_two_frames)]
)
def test_compressed_bodies_stay_compressed_and_are_judged(name, encode):
    events = []
    body = encode(cut())
    headers = [(b"Content-Encoding", name)]
    response = observe(Script(Canned(chunked(body, [1, 50]), headers=headers)), events, encode=encode, headers=headers)
    assert (response.headers.raw, b"".join(response.iter_raw())) == (headers, body)
    assert outcomes(events) == [("retried", "output_limit", True)]


@pytest.mark.parametrize("name", [b"gzip", b"unheard-of"])
def test_a_body_that_cannot_be_decoded_passes_with_a_warning(name, caplog):
    events = []
    response = observe(Script(Canned([b"not that", b"at all"], headers=[(b"content-encoding", name)])), events)
    assert (b"".join(response.iter_raw()), [event.action for event in events]) == (b"not thatat all", ["unjudged"])
    assert caplog.text.count("passes through unguarded") == 1


@pytest.mark.parametrize(
    ("owner", "name"),
    [(request, "loads"), (guarded, "Attempt"), (attempt.Attempt, "feed"), (guarded, "decide")],
)
def test_a_fault_in_the_guard_breaks_no_call(monkeypatch, caplog, owner, name):
    def broken(*args, **kwargs):
        raise RuntimeError("private")

    monkeypatch.setattr(owner, name, broken)
    assert observe(Script(Canned(chunked(cut(), [300]))), []).read() == cut()
    assert "RuntimeError" in caplog.text
    assert "private" not in caplog.text


def test_a_broken_connection_reaches_the_client_after_its_bytes():
    events = []
    pieces = observe(Script(Canned([cut()[:700], httpx2.ReadError("reset")])), events).iter_raw()
    assert next(pieces) == cut()[:700]
    with pytest.raises(httpx2.ReadError, match="reset"):
        next(pieces)
    assert outcomes(events) == [("retried", "dropped", True)]


@pytest.mark.parametrize(
    ("until", "outcome"),
    [(b"[DONE]", ("retried", "output_limit")), (b'"length"', ("retried", "output_limit")), (b"", ("abandoned", None))],
)
def test_a_client_that_stops_reading_is_no_dropped_reply(until, outcome):
    events = []
    response = observe(Script(Canned([frame + b"\n\n" for frame in cut().split(b"\n\n")[:-1]])), events)
    next(piece for piece in response.iter_raw() if until in piece)
    response.close()
    assert outcomes(events) == [(*outcome, True)]


def test_nothing_is_given_up_on():
    script = Script(cut())
    client = script.client(Policy(observe=True, on_cut="fail"))
    path, body = sample(CHAT)
    assert [client.post(path, json=body).content for _ in range(3)] == [cut()] * 3


@pytest.mark.skipif(not TRAFFIC.is_dir(), reason="the traffic is other people's data and is not in ../shared/traffic")
def test_all_recorded_traffic_passes_and_its_cut_calls_are_reported():
    events = []
    script = Script()
    transport = GuardTransport(Policy(observe=True, on_event=events.append), transport=script)
    for each in exchanges():
        events.clear()
        script.requests.clear()
        script.answers = [Canned(chunked(each.body, [len(each.body) // 2]), each.status, each.headers)]
        sent = httpx2.Request("POST", each.url, headers=HEADERS, stream=httpx2.ByteStream(each.request))
        response = transport.handle_request(sent)
        assert [(got.headers.raw, got.read()) for got in script.requests] == [(HEADERS, each.request)], each.source
        assert (response.status_code, response.headers) == (each.status, httpx2.Headers(each.headers)), each.source
        assert b"".join(response.iter_raw()) == each.body, each.source
        if each.expect != "any":
            assert any(event.calls_dropped for event in events) == (each.expect == "withheld"), each.source
