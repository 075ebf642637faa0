import pytest

from cutproof.fakeserver.scripted.fake_llm import FakeLLM


@pytest.fixture(scope="session")
def fake():
    """One server for all tests; each starts with `fake.play(...)`."""
    with FakeLLM(stall=0.02) as server:
        yield server
