"""A malformed request gets its dialect's 400, and the server carries on."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cutproof.fakeserver.dialects import DIALECTS
from cutproof.fakeserver.scripted.fake_llm import Playback
from cutproof.scenarios.loader import find_scenario
from tests.fakeserver.histories import HISTORY_KEY, MORE_SETTINGS, call, result, user
from tests.fakeserver.wires import ask, post, sample

SCENARIO = find_scenario("limit/thinking-then-call")
ODD_VALUES = [None, True, -1, 1.5, 10**30, "", "x", "{0}", [], [None], [[]], [{}], {}, {"type": {}}, {"text": 1}]


def full_request(dialect):
    path, body = sample(dialect)
    history = [user(dialect), call(dialect), result(dialect)]
    return path, body | {HISTORY_KEY[dialect]: history} | MORE_SETTINGS[dialect]


def places(value, path=()):
    for key, inner in value.items() if type(value) is dict else enumerate(value if type(value) is list else []):
        yield (*path, key)
        yield from places(inner, (*path, key))


def changed(body, place, value):
    holder = body = copy.deepcopy(body)
    for key in place[:-1]:
        holder = holder[key]
    if value is ...:
        del holder[place[-1]]
    else:
        holder[place[-1]] = value
    return body


def assert_answered(fake, dialect, path, body):
    wire = post(fake, path, body)
    assert wire.status in (200, 400, 404)
    if wire.status != 200:
        assert json.loads(wire.frames[0]).keys() == DIALECTS[dialect].envelope(400, "").keys()


@pytest.mark.parametrize("dialect", DIALECTS)
def test_any_one_value_can_be_wrong_or_missing(dialect):
    path, body = full_request(dialect)
    assert post(Playback(SCENARIO), path, body).status == 200
    for place in places(body):
        for value in [..., *ODD_VALUES]:
            assert_answered(Playback(SCENARIO), dialect, path, changed(body, place, value))


@pytest.mark.parametrize("dialect", DIALECTS)
@settings(max_examples=20)
@given(data=st.data())
def test_a_conversation_survives_requests_with_parts_swapped(dialect, data):
    (path, body), fake = full_request(dialect), Playback(SCENARIO)
    words = st.sampled_from(sorted({key for place in places(body) for key in place if type(key) is str}))
    values = st.recursive(st.sampled_from(ODD_VALUES) | words, lambda v: st.dictionaries(words, v), max_leaves=4)
    for _ in range(4):
        body = changed(body, data.draw(st.sampled_from(list(places(body)))), data.draw(values))
        assert_answered(fake, dialect, path, body)


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"[]", b"{}", b"\xff\xfe", b'{"a": NaN}', b"[" * 100_000, b'{"a":' + b"9" * 9000 + b"}"],
    ids=lambda body: repr(body[:10]),
)
def test_what_is_no_request_gets_a_400_and_does_not_advance_the_scenario(dialect, body):
    fake = Playback(SCENARIO)
    assert post(fake, sample(dialect)[0], body).status == 400
    assert ask(fake, dialect)[0] == 200
    assert [entry.get("end") for entry in fake.journal] == [None, "output_limit"]
