import pytest

from cutproof.conformance.adapters.diagnosis import obstacle
from cutproof.conformance.adapters.trial import CallSettings, Route, Trial
from cutproof.conformance.agents.controls.diagnosis import unusable
from cutproof.conformance.observed.transcript import Ending, Transcript
from cutproof.fakeserver.scripted.provider import Provider
from cutproof.fakeserver.values import HttpRequest
from cutproof.scenarios.loader import CONTROL, find_scenario


@pytest.mark.parametrize(
    ("method", "path", "headers", "name"),
    [
        ("POST", "/v2/chat", {}, "Cohere's API"),
        ("GET", "/v1/responses", {"upgrade": "websocket"}, "a WebSocket"),
        ("POST", "/v1/messages/batches", {}, "a batch API"),
        ("POST", "/v1beta/models/m:batchGenerateContent", {}, "a batch API"),
        ("POST", "/v1/completions", {}, "legacy completions"),
        ("POST", "/v9/novel", {}, "POST /v9/novel"),
    ],
)
def test_a_route_that_is_not_served_is_named(method, path, headers, name):
    provider = Provider(find_scenario(CONTROL))
    provider.handle(HttpRequest(method, path, "", headers, b"{}"))
    control = Transcript(provider.scenario, "/work", list(provider.journal), Ending("raised", error="404"))
    for told in (unusable(control), obstacle(Trial(Route(False), CallSettings(), control))):
        assert (name in told, "not served" in told, "never called" in told) == (True, True, False)
