"""Real providers' replies: the whole ones pass untouched, and no cut one lets a call out."""

import random

import pytest

from cutproof.guard import Step, decide, read_reply
from cutproof.guard.dialects.facts import CannotJudge
from tests.guard.traffic import TRAFFIC, exchanges, replay, reshaped

pytestmark = pytest.mark.skipif(
    not TRAFFIC.is_dir(), reason="the traffic is other people's data and is not in ../shared/traffic"
)


def labelled(expect):
    found = [exchange for exchange in exchanges() if exchange.expect == expect]
    assert found
    return found


def judge(exchange, body):
    facts = exchange.facts()
    reply = read_reply(exchange.dialect.name, body, streamed=facts.stream, status=exchange.status)
    return reply, decide(reply, limit=facts.limit, tools=facts.tools)


@pytest.fixture(scope="module")
def judged():
    """Each whole reply that the guard would look at, with the library's reading of it and its decision."""
    found = []
    for exchange in labelled("unchanged"):
        try:
            found.append((exchange, *judge(exchange, exchange.body)))
        except CannotJudge:
            continue
    assert len(found) > 0.98 * len(labelled("unchanged"))
    return [(exchange, reply, decision) for exchange, reply, decision in found if exchange.status == 200]


def test_whole_replies_pass_byte_for_byte_after_one_request():
    touched = [each.source for each in labelled("unchanged") if replay(each) != (each.status, each.body, 1)]
    assert touched == []


def test_the_library_keeps_whole_replies_and_runs_their_calls(judged):
    for exchange, reply, decision in judged:
        assert decision.step in (Step.PROCEED, Step.END_PARTIAL), exchange.source
        assert decision.run == reply.calls, exchange.source


def test_cut_calls_are_withheld():
    for exchange in labelled("withheld"):
        reply, decision = judge(exchange, exchange.body)
        assert decision.run == reply.calls[:-1] != reply.calls, exchange.source
        _, seen, _ = replay(exchange)
        assert judge(exchange, seen)[0].calls == (), exchange.source


def test_no_cut_text_reaches_the_client_as_it_is():
    cut_texts = [each for each in exchanges() if each.cut_text]
    assert cut_texts
    for exchange in cut_texts:
        status, seen, _ = replay(exchange)
        assert status == 424 or b"cutproof guard" in seen, exchange.source


def test_a_stream_that_stops_at_any_byte_lets_no_unfinished_call_out(judged):
    streams = [(each, reply) for each, reply, _ in judged if reply.calls and each.facts().stream]
    assert {each.dialect.name for each, _ in streams} >= {"openai-chat", "openai-responses", "anthropic", "gemini"}
    seeded = random.Random(11)
    for exchange, whole in streams:
        anywhere = seeded.randrange(len(exchange.body))
        between_frames = exchange.body.rfind(b"\n", 0, seeded.randrange(len(exchange.body))) + 1
        for end in (anywhere, between_frames):
            part = exchange.body[:end]
            _, seen, _ = replay(exchange, part, max_retries=0)
            assert judge(exchange, seen)[0].calls in ((), whole.calls), (exchange.source, end)
            assert judge(exchange, part)[1].run in ((), whole.calls), (exchange.source, end)


def test_a_stream_that_drops_and_starts_again_gives_its_whole_answer_once_or_an_error(judged):
    streams = [(each, reply) for each, reply, _ in judged if reply.text and each.facts().stream and not reply.refusal]
    seeded = random.Random(13)
    recovered = 0
    for exchange, whole in (tried := seeded.sample(streams, 300)):
        end = seeded.randrange(len(exchange.body))
        _, content, _ = replay(exchange, exchange.body[:end], exchange.body)
        seen, _ = judge(exchange, content)
        if not seen.error:
            recovered += 1
            assert (seen.text, seen.calls, seen.stop) == (whole.text, whole.calls, whole.stop), (exchange.source, end)
    assert recovered > len(tried) / 2


def test_no_reshaping_of_a_reply_makes_the_reader_raise_or_the_guard_fail(judged):
    seeded = random.Random(17)
    for exchange, _, _ in seeded.sample([each for each in judged if len(each[0].body) < 8000], 600):
        body = reshaped(exchange, seeded)
        _, decision = judge(exchange, body)
        status, seen, requests = replay(exchange, body)
        assert requests <= 3, exchange.source
        if decision.step is Step.PROCEED and b"include_usage" in exchange.request:
            assert (status, seen, requests) == (200, body, 1), exchange.source
