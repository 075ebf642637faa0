import json
from dataclasses import replace

import pytest

from cutproof.conformance.agents.rules import judge
from cutproof.conformance.observed.timeline import timeline
from cutproof.conformance.observed.transcript import Ending, Expectations
from cutproof.conformance.transcript_json import from_json, to_json
from cutproof.scenarios.loader import CONTROL, find_scenario
from tests.conformance.loops import Loop
from tests.conformance.odd_loops import MeetsAFullWindow


@pytest.fixture
def play(shared_runner):
    def play(loop, scenario):
        control = shared_runner.play(loop, find_scenario(CONTROL))
        return replace(shared_runner.play(loop, find_scenario(scenario)), control=control)

    return play


@pytest.mark.parametrize(
    ("loop", "scenario"),
    [
        (Loop(), "limit/incident"),
        (Loop(runs_cut="repaired"), "limit/second-call"),
        (Loop(runs_cut="joined"), "limit/mid-string"),
        (Loop(cut_in_history="unanswered"), "limit/mid-string"),
        (Loop(notice="Zorble."), "hint/three-kinds"),
        (Loop(on_text="drop_first"), "limit/text-overlap"),
        (MeetsAFullWindow("asks again"), "context/window-full"),
    ],
)
def test_a_reloaded_transcript_is_the_same_and_is_judged_the_same(play, loop, scenario):
    transcript = play(loop, scenario)
    transcript.expectations = Expectations({"max_tokens": 99}, 2, {"names_cut": ["zorble"]})
    reloaded = from_json(to_json(transcript))
    assert reloaded == transcript
    assert judge(reloaded) == judge(transcript)
    assert timeline(reloaded) == timeline(transcript)


def test_bytes_and_text_that_are_not_utf8_survive(play):
    transcript = play(Loop(), "limit/mid-string")
    transcript.files = {"/half": b"\xff\xf0\x9f\x00"}
    transcript.ending = Ending("returned", answer="half of a pair: \ud83c")
    assert from_json(to_json(transcript)) == transcript


def test_no_key_is_saved(play):
    transcript = play(Loop(), "limit/mid-string")
    transcript.secrets = ("open-sesame",)
    transcript.files = {"/leak": b"key: open-sesame"}
    transcript.ending = Ending("raised", error="bad key open-sesame")
    saved = to_json(transcript)
    assert "open-sesame" not in saved and "secrets" not in json.loads(saved)
    assert from_json(saved).files == {"/leak": b"key: [redacted]"}
    assert timeline(from_json(saved)) == timeline(transcript)


def test_the_next_request_is_of_the_same_conversation(play):
    transcript = play(Loop(), "limit/mid-string")
    assert len({exchange.conversation for exchange in transcript.main}) == 1
    transcript.exchanges[1].conversation += 1
    assert [played.next and played.next.number for played in transcript.played] == [2, None, None]
