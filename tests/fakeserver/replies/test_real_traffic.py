"""Cuts of replies that real providers sent. CUTPROOF_ALL_TRAFFIC=1 takes every reply, which takes minutes."""

import json
import os
import random
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import cache
from urllib.parse import unquote, urlsplit

import pytest

from cutproof.fakeserver.dialects import DIALECTS, find_dialect
from cutproof.fakeserver.replay.cuts import derive_cuts
from cutproof.fakeserver.replay.recording import Recording
from cutproof.fakeserver.replay.steps import read_steps
from cutproof.fakeserver.values import CannotCarry, HttpRequest
from tests.fakeserver.replies.checks import Recorded
from tests.guard.traffic import TRAFFIC, exchanges, reshaped

pytestmark = pytest.mark.skipif(not TRAFFIC.is_dir(), reason="other projects' recordings are not in ../shared")
EVERYTHING = bool(os.environ.get("CUTPROOF_ALL_TRAFFIC"))
# The official SDK cannot read these even whole.
BEYOND_THE_SDK = (
    "instrumentation-vertexai",
    "mistral_hybrid_reasoning_streams",
    "mantle_responses_chat_streams",
    "copilot/reasoning_roundtrip/streaming",
)
by_wire = pytest.mark.parametrize("wire", [(name, mode) for name in DIALECTS for mode in (False, True)], ids=str)


@cache
def by_dialect_and_mode():
    found = defaultdict(list)
    for exchange in exchanges():
        path = unquote(urlsplit(exchange.url).path)
        dialect = find_dialect(path)
        if dialect:
            asked = json.loads(exchange.request).get("stream", dialect.name == "ollama")
            found[dialect.name, bool(asked) or "stream" in path].append((dialect, exchange))
    return found


def recorded(wire, dialect, exchange, body=None):
    return Recorded(dialect, wire[1], list(exchange.headers.items()), body or exchange.body, exchange.status)


def derived_cuts(one, exchange):
    """The cuts that a check would play."""
    request = HttpRequest("POST", unquote(urlsplit(exchange.url).path), "", {}, exchange.request)
    steps = read_steps(Recording("run", [replace(one.exchange, request=request)]))
    return [(plan.part, plan.kept, plan.ending, plan.closed) for plan in derive_cuts(steps).plans]


def sample(items, count):
    return items if EVERYTHING else random.Random(18).sample(items, min(count, len(items)))


@by_wire
def test_the_official_sdk_reads_each_cut_as_the_recorded_reply_up_to_the_cut(wire):
    checked = 0
    for dialect, exchange in sample(by_dialect_and_mode()[wire], 12):
        one = recorded(wire, dialect, exchange)
        assert b"".join(one.reply.whole()[1].frames) == exchange.body
        assert one.reply.obstacle or exchange.expect != "withheld", exchange.source
        if not one.reply.obstacle and not any(mark in exchange.source for mark in BEYOND_THE_SDK):
            checked += sum(one.check(*cut) for cut in sample(derived_cuts(one, exchange), 4))
    assert checked > 10


@by_wire
def test_a_reply_with_a_value_of_another_type_is_read_and_cut_without_an_exception(wire):
    seeded = random.Random(18)
    whole = [pair for pair in by_dialect_and_mode()[wire] if pair[1].status == 200]
    for dialect, exchange in sample(whole, 40):
        body = reshaped(exchange, seeded)
        one = recorded(wire, dialect, exchange, body)
        assert b"".join(one.reply.whole()[1].frames) == body
        one.reply.substituted(dict.fromkeys(one.reply.ids, "fresh"))
        cuts = one.cuts()
        for cut in seeded.sample(cuts, min(len(cuts), 4)):
            with suppress(CannotCarry):
                one.cut(*cut)
