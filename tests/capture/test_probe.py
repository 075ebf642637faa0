import json
import re
from pathlib import Path

import pytest

from cutproof.fakeserver.scripted.provider import Provider
from cutproof.fakeserver.serving.delivery import json_wire
from cutproof.fakeserver.serving.server import ServerThread, listening_socket
from cutproof.scenarios.loader import find_scenario, load_scenario

KEY = "a-key-of-no-known-shape"


class Endpoint(Provider):
    """The fake, behind a door that may answer in its place."""

    def __init__(self, scenario, door):
        super().__init__(find_scenario(scenario))
        self.door, self.requests = door, []

    def handle(self, http):
        self.requests.append(http)
        return self.door(http, json.loads(http.body)) or super().handle(http)


def error(status, message):
    return json_wire({"error": {"message": message}}, status)


@pytest.fixture
def probe(cutproof, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    def run(scenario, *flags, door=lambda http, body: None, path=""):
        endpoint = Endpoint(scenario, door)
        with ServerThread() as server:
            url = server.serve(endpoint) + path
            result = cutproof("probe", url, "--model", "m", "--json", "found.json", *flags)
        written = "".join(file.read_text() for file in Path().rglob("*") if file.is_file())
        assert KEY[:9] not in result.output + written
        assert "Plant the beans" not in result.output + written
        found = json.loads(Path("found.json").read_text())["dialects"] if Path("found.json").exists() else []
        result.signals = {entry["dialect"]: [cut["signal"] for cut in entry["cuts"]] for entry in found}
        result.history = [entry["history"] for entry in found]
        return result, endpoint.requests

    return run


def test_it_keeps_to_the_budget_that_it_states_first(probe):
    result, requests = probe("limit/mid-string")
    most, limit = map(int, re.match(r"Budget: at most (\d+) requests of (\d+) ", result.stdout).groups())
    bodies = [json.loads(request.body) for request in requests]
    assert len(requests) == 9 <= most
    assert {body.get("max_tokens") or body["max_output_tokens"] for body in bodies} == {limit}
    assert {request.headers["authorization"] for request in requests} == {f"Bearer {KEY}"}
    assert (result.exit_code, list(result.signals.values())) == (0, [["honest", "honest"]] * 3)
    assert result.history == ["accepted"] * 3


@pytest.mark.parametrize(
    ("scenario", "signal", "history", "claim"),
    [
        ("masked/openrouter", "masked", "accepted", "tool_calls"),
        ("masked/valid-arguments", "masked", "accepted", "tool_calls"),
        ("limit/as-http-error", "error", "accepted", "http_error"),
        ("limit/llama-cpp-history", "honest", "rejected", None),
    ],
)
def test_it_reports_the_signal_and_saves_the_shape(probe, scenario, signal, history, claim):
    result, _ = probe(scenario, path="/v1/chat/completions")
    assert (result.signals, result.history) == ({"openai-chat": [signal, signal]}, [history])
    fault = load_scenario(Path("probed/openai-chat-streamed.yaml")).turns[0].fault
    assert (fault.end, fault.reported) == ("output_limit", claim)


def test_routes_that_are_not_served_cost_one_request_each(probe):
    result, requests = probe("limit/text", door=lambda http, body: error(404, f"no route for {KEY}"))
    assert (result.exit_code, len(requests), list(result.signals.values())) == (2, 3, [["not served"]] * 3)


def test_it_adapts_to_a_reasoning_models_parameters(probe):
    def door(http, body):
        if "max_tokens" in body:
            return error(400, "Use 'max_completion_tokens' instead.")
        return "tool_choice" in body and error(400, "tool_choice is not supported")

    result, _ = probe("limit/mid-string", "--dialect", "openai-chat", door=door)
    assert result.signals == {"openai-chat": ["honest", "honest"]}


@pytest.mark.parametrize(("only_with_tools", "signal"), [(True, "error"), (False, "failed")])
def test_an_outage_is_not_taken_for_a_signal(probe, only_with_tools, signal):
    def door(http, body):
        return ("tools" in body or not only_with_tools) and error(500, "Plant the beans")

    result, _ = probe("limit/mid-string", "--dialect", "openai-chat", door=door)
    assert (result.signals["openai-chat"][0], result.history) == (signal, ["unknown"])


def test_a_reply_that_fits_is_no_cut(probe):
    result, _ = probe("control/clean-call", "--dialect", "openai-chat")
    assert (result.exit_code, result.signals) == (2, {"openai-chat": ["not cut", "not cut"]})


def test_a_rejected_key_ends_the_probe_and_is_not_quoted(probe):
    result, requests = probe("limit/text", door=lambda http, body: error(401, f"Incorrect key {KEY[:9]}***"))
    assert (result.exit_code, len(requests)) == (2, 1)
    assert "rejected the key in OPENAI_API_KEY" in result.stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [(["--key-env", KEY], "not a key"), (["--dialect", "gemini"], "is none of"), (["--limit", "1"], "--limit")],
)
def test_bad_flags_send_nothing(probe, flags, words):
    result, requests = probe("limit/text", *flags)
    assert (result.exit_code, words in result.stderr, requests) == (2, True, [])


def test_an_endpoint_that_is_no_url_or_is_down(cutproof):
    assert "must be an http" in cutproof("probe", "nonsense", "--model", "m").stderr
    with listening_socket() as never_listens:
        result = cutproof("probe", f"http://me:{KEY}@127.0.0.1:{never_listens.getsockname()[1]}", "--model", "m")
    assert (result.exit_code, "cannot be reached" in result.stderr, KEY in result.output) == (2, True, False)
