"""One request never affects another."""

import json
from contextvars import Context

import httpx2

from cutproof.guard import GuardTransport, Policy
from tests.guard.support import CUT_CALL, LIMIT, QUICK, WRITE, Script, error, rendered, sample

CHAT = "openai-chat"


def test_a_resend_after_a_give_up_gets_its_own_attempts(dialect, stream):
    whole = rendered(dialect, stream, calls=[WRITE])
    upstream = Script(*[rendered(dialect, stream, calls=[WRITE], fault=CUT_CALL)] * 5, whole)
    client, (path, body) = upstream.client(), sample(dialect, stream)
    first, second = client.post(path, json=body), client.post(path, json=body)
    assert (first.status_code, first.headers["x-should-retry"], second.content) == (424, "false", whole)


def test_a_guard_leaves_another_guards_give_up_alone(dialect, stream):
    upstream = Script(rendered(dialect, stream, calls=[WRITE], fault=CUT_CALL))
    inner = GuardTransport(QUICK, transport=upstream)
    # A proxy is another process, so the outer guard cannot tell that it is there.
    elsewhere = httpx2.MockTransport(lambda request: Context().run(inner.handle_request, copied(request)))
    path, body = sample(dialect, stream)
    response = httpx2.Client(transport=GuardTransport(QUICK, transport=elsewhere)).post(
        f"http://127.0.0.1{path}", json=body
    )
    assert (response.status_code, len(upstream.requests)) == (424, 3)


def copied(request):
    return httpx2.Request("POST", request.url, json=json.loads(request.content))


def test_usage_is_asked_for_again_after_a_request_that_was_rejected_over_it():
    upstream, (path, body) = (
        Script(error(422, "Bad: stream_options"), rendered(CHAT, True, calls=[WRITE])),
        sample(CHAT),
    )
    del body["stream_options"]
    client = upstream.client()
    assert [client.post(path, json=body).status_code for _ in range(2)] == [200, 200]
    assert ["stream_options" in sent for sent in upstream.bodies] == [True, False, True]


def test_a_limit_in_one_callers_error_does_not_cap_anothers_boost(dialect):
    cut = rendered(dialect, True, calls=[WRITE], fault=CUT_CALL)
    upstream = Script(
        error(400, "You wrote: exceeds the model limit of 7"), cut, rendered(dialect, True, calls=[WRITE])
    )
    client, (path, body) = upstream.client(Policy(boost=2)), sample(dialect)
    assert [client.post(path, json=body).status_code for _ in range(2)] == [400, 200]
    assert b":%d" % (2 * LIMIT) in upstream.requests[-1].read()
