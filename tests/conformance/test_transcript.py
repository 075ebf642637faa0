from dataclasses import replace

import pytest

from cutproof.scenarios.loader import CONTROL, find_scenario
from tests.conformance.loops import Loop


@pytest.fixture
def play(shared_runner):
    def play(loop, scenario):
        control = shared_runner.play(loop, find_scenario(CONTROL))
        return replace(shared_runner.play(loop, find_scenario(scenario)), control=control)

    return play


def test_the_next_request_is_of_the_same_conversation(play):
    transcript = play(Loop(), "limit/mid-string")
    assert len({exchange.conversation for exchange in transcript.main}) == 1
    transcript.exchanges[1].conversation += 1
    assert [played.next and played.next.number for played in transcript.played] == [2, None, None]
