"""Gemini without `alt=sse`, as Google's REST clients ask for it: the stream is one JSON array."""

import json

import pytest

from cutproof.guard import Policy, Stop, read_reply
from cutproof.guard.dialects.framing import ServerSentEvents
from tests.guard.support import (
    ARGS,
    CUT_CALL,
    CUT_TEXT,
    PROSE,
    QUICK,
    TEXT,
    WRITE,
    Canned,
    Script,
    going_on,
    rendered,
    sample,
)

AWKWARD = 'A brace }, a "quote {" and a backslash \\'


def array(**turn):
    frames = ServerSentEvents().split(rendered("gemini", True, **turn))
    return b"[%b\n]" % b"\n,\r\n".join(json.dumps(ServerSentEvents.decode(each), indent=2).encode() for each in frames)


def ask(upstream, policy=QUICK):
    path, body = sample("gemini")
    return upstream.client(policy).stream("POST", path.partition("?")[0], json=body)


def seen_through(upstream, policy=QUICK):
    with ask(upstream, policy) as response:
        assert type(json.loads(response.read())) is list
    return read_reply("gemini", response.content, streamed=True)


@pytest.mark.parametrize("size", [1, 7, 100_000])
def test_a_whole_reply_passes_byte_for_byte(size):
    body = array(text=AWKWARD, calls=[WRITE])
    upstream = Script(Canned([body[start : start + size] for start in range(0, len(body), size)]))
    with ask(upstream) as response:
        assert (response.read(), len(upstream.requests)) == (body, 1)


def test_text_streams_live():
    first = array(text=TEXT).partition(b"\n,")[0]
    with ask(Script(Canned([first, AssertionError("read too far")]))) as response:
        assert next(response.iter_bytes()) == first


@pytest.mark.parametrize("policy", [QUICK, Policy(buffer=True)])
@pytest.mark.parametrize("text", ["", PROSE])
def test_a_cut_call_is_asked_for_again(text, policy):
    seen = seen_through(
        Script(array(text=text, calls=[WRITE], fault=CUT_CALL), array(text=text, calls=[WRITE])), policy
    )
    assert (seen.text, [call.parse() for call in seen.calls]) == (text, [ARGS])


@pytest.mark.parametrize(("text", "keep"), [(TEXT, 45), ("Hi there", 4)])
def test_cut_text_is_joined_into_one_array(text, keep):
    fault = {"cut": {**CUT_TEXT["cut"], "keep": keep}}
    seen = seen_through(Script(array(text=text, fault=fault), array(text=going_on(text[:keep], text[keep:]))))
    assert (seen.text, seen.stop) == (text, Stop.END)


def test_giving_up_leaves_the_array_open_since_googles_clients_skip_an_error_in_it():
    with ask(Script(array(text=PROSE, calls=[WRITE], fault=CUT_CALL))) as response:
        events = json.loads(response.read() + b"]")
    assert events[-1]["error"]["message"].startswith("cutproof guard")
    assert b"functionCall" not in response.content


def test_an_array_that_stops_early_lets_no_call_out():
    body = array(text=PROSE, calls=[WRITE])
    for end in range(0, body.rindex(b"}"), 29):
        with ask(Script(body[:end])) as response:
            assert b"functionCall" not in response.read()


def test_a_server_that_sends_events_all_the_same_is_understood():
    body = rendered("gemini", True, text=PROSE, calls=[WRITE])
    with ask(Script(body)) as response:
        assert response.read() == body


def test_observing_changes_nothing_and_reports_the_cut():
    events = []
    body = array(text=PROSE, calls=[WRITE], fault=CUT_CALL)
    with ask(Script(body), Policy(observe=True, on_event=events.append)) as response:
        assert response.read() == body
    assert [(event.action, event.cause) for event in events] == [("retried", "output_limit")]
