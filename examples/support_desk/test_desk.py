"""Ordinary cassette tests, which know nothing of cutproof. Run them with `pytest --cutproof`.

For a green run, add a conftest.py that calls `cutproof.guard.install()`. The cassettes are model-written.
"""

from pathlib import Path

import desk
import openai
import pytest
import vcr


@pytest.fixture(scope="session")
def client():
    with openai.OpenAI(api_key="none") as client:
        yield client


@pytest.fixture(autouse=True)
def cassette(request):
    desk.LEDGER.clear()
    with vcr.use_cassette(Path(__file__).with_name("cassettes") / f"{request.node.name}.yaml", record_mode="none"):
        yield


def test_refund(client):
    letter = desk.answer(client, "The kettle of order A-1042 came broken. I paid $129.50.")
    assert desk.LEDGER == [("A-1042", 12950)]
    assert "five working days" in letter


def test_question(client):
    letter = desk.answer(client, "Can I return a kettle that I have used?")
    assert not desk.LEDGER
    assert "30 days" in letter
