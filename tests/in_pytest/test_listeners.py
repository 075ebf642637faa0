"""An answer from memory looks to each client as the same answer from a socket does."""

import gzip
import json
from contextlib import closing

import pytest

from cutproof.fakeserver.values import Wire
from cutproof.guard.clients.installation import listening
from cutproof.in_pytest.listeners import Listener
from tests.guard.http_clients import CLIENTS
from tests.guard.local_servers import BREAK, Provider
from tests.in_pytest.shop import asking

BODY = json.dumps(asking()).encode()
SSE = {"content-type": "text/event-stream"}


@pytest.fixture(scope="module")
def provider():
    with Provider() as provider:
        yield provider


@pytest.mark.parametrize("name", CLIENTS)
def test_a_reply_is_recorded_decoded_and_without_keys(provider, name):
    provider.give((200, SSE | {"content-encoding": "gzip"}, [gzip.compress(b"data: 1\n\n")]))
    listener = Listener(list, lambda: "app.py:1")
    with listening(listener), closing(CLIENTS[name]()) as client:
        got = client.post(f"{provider.url}/v1/chat/completions?key=secret", BODY, headers={"x-api-key": "secret"})
    (exchange,) = (attempt.exchange() for attempt in listener.attempts)
    assert got == (exchange.status, exchange.body) == (200, b"data: 1\n\n")
    assert (exchange.request.body, exchange.place) == (BODY, "app.py:1")
    assert "secret" not in repr(exchange)


# botocore checks the length of a streamed download above the layer that these clients use.
@pytest.mark.parametrize("name,streamed", [(n, s) for n in CLIENTS for s in (True, False) if s or n != "botocore"])
def test_a_drop_raises_what_a_real_one_does(provider, name, streamed):
    def error():
        with closing(CLIENTS[name]()) as client, pytest.raises(Exception) as raised:
            client.post(f"{provider.url}/v1/chat/completions", BODY)
        return raised.type

    provider.give((200, SSE if streamed else {"content-length": "99"}, [b"data: 1\n\n", BREAK]))
    real = error()
    listener = Listener(list, str)
    wire = Wire(200, [*SSE.items()], [b"data: 1\n\n"], streamed, "close", None if streamed else 99)
    listener.answer = lambda http: wire
    with listening(listener):
        assert (error(), len(provider.arrivals)) == (real, 1)
