import pytest

from cutproof.fakeserver.scripted.fake_llm import FakeLLM
from cutproof.fakeserver.serving.server import ServerThread
from cutproof.guard.proxy import create_app
from tests.guard.support import NAMES, QUICK


@pytest.fixture(params=NAMES)
def dialect(request):
    return request.param


@pytest.fixture(params=[True, False], ids=["stream", "whole"])
def stream(request):
    return request.param


@pytest.fixture(scope="module")
def fake():
    with FakeLLM(stall=0.3) as fake:
        yield fake


@pytest.fixture(scope="module")
def server():
    with ServerThread() as server:
        yield server


@pytest.fixture(scope="module")
def proxy(server):
    """Starts a proxy in front of a URL, and returns the proxy's own."""
    apps = []

    def start(upstream, policy=QUICK):
        apps.append(create_app(upstream, policy))
        return server.listen(apps[-1])

    yield start
    for app in apps:
        server.run(app.aclose())
