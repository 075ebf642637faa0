"""`cutproof record`, with the fake standing in for the user's provider."""

import json
import shlex
import signal
import subprocess
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import boto3
import pytest

from cutproof.conformance.capture.recordings import load_recording
from cutproof.conformance.recorder.har import as_har, without_keys
from cutproof.conformance.recorder.relay import Relay
from cutproof.conformance.recorder.upstreams import upstream_url
from cutproof.fakeserver.scripted.fake_llm import FakeLLM
from cutproof.fakeserver.scripted.preview import ROLE_TOOLS
from cutproof.fakeserver.serving.delivery import json_wire
from cutproof.fakeserver.serving.server import ServerThread
from tests.cutproof.conftest import CUTPROOF
from tests.fakeserver.sdks import SDKS, Read
from tests.guard.local_servers import SECRETS, Provider

KEY = "private-0123456789"
HELLO = {"choices": [{"message": {"role": "assistant", "content": "Hello."}, "finish_reason": "stop"}]}
VARIABLES = ("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "OLLAMA_HOST")
HI = "[{'role': 'user', 'content': 'Hi'}]"


class Upstream(FakeLLM):
    """Answers with its `first` wires, and then as the fake does."""

    def __init__(self):
        super().__init__()
        self.first = []
        self.sent = []

    def handle(self, http):
        wire = self.first.pop(0) if self.first else super().handle(http)
        self.sent.append((http, b"".join(wire.frames)))
        return wire


@pytest.fixture
def upstream(monkeypatch):
    with Upstream() as fake:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{fake.base_url}/gateway/v1")
        for name in VARIABLES:
            monkeypatch.setenv(name, fake.base_url)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
        yield fake


def stream_of(*texts, finish="stop"):
    choices = [{"delta": {"content": text}} for text in texts] + [{"delta": {}, "finish_reason": finish}]
    frames = [b"data: %b\n\n" % json.dumps({"choices": [choice]}).encode() for choice in choices]
    frames += [b"data: [DONE]\n\n"] if finish else []
    return replace(json_wire({}), frames=frames, streamed=True, headers=[("content-type", "text/event-stream")])


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("dialect", SDKS)
def test_every_dialect_is_relayed_and_saved_byte_for_byte(upstream, tmp_path, dialect, stream):
    with ServerThread() as server:
        relay = Relay(server, print)
        sdk, read = SDKS[dialect](relay.base_url), Read()
        sdk.ask(sdk.start(), [ROLE_TOOLS["write"]], stream, read)
        server.run(relay.aclose())
    text = as_har([without_keys(exchange, str) for exchange in relay.exchanges], "", "")
    (tmp_path / "run.har").write_text(text)
    (exchange,) = load_recording(tmp_path / "run.har").exchanges
    ((asked, said),) = upstream.sent
    assert (exchange.request.path, exchange.request.body, exchange.body) == (asked.path, asked.body, said)
    assert read.calls and "dummy" not in text


@pytest.mark.parametrize("by_variable", [True, False])
def test_a_signed_request_is_signed_again_for_the_provider(monkeypatch, by_variable):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "IN_ENVIRONMENT")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRETS["IN_ENVIRONMENT"])
    with Provider() as aws, ServerThread() as server:
        aws.play("control/clean-call")
        monkeypatch.setenv("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", aws.url)
        relay = Relay(server, print)
        url = relay.environment["AWS_ENDPOINT_URL_BEDROCK_RUNTIME"] if by_variable else relay.base_url
        with closing(boto3.Session().client("bedrock-runtime", "us-east-1", endpoint_url=url)) as client:
            client.converse(modelId="vendor.model-v1:0", messages=[{"role": "user", "content": [{"text": "Hi"}]}])
        server.run(relay.aclose())
    assert (aws.arrivals[0].signer(), aws.arrivals[0].header("host") in aws.url) == ("IN_ENVIRONMENT", True)


def test_a_stream_is_passed_on_before_it_ends(upstream):
    upstream.first = [replace(stream_of("a", finish=None), ending="stall")]
    with ServerThread() as server:
        relay = Relay(server, print)
        client = SDKS["openai-chat"](relay.base_url).client
        with client.chat.completions.create(model="m", messages=[], stream=True, timeout=10) as chunks:
            assert next(chunks).choices[0].delta.content == "a" and not relay.exchanges[0].ended


def test_a_request_goes_to_its_own_provider_or_to_none():
    signed = {"authorization": "AWS4-HMAC-SHA256 Credential=A/20270101/eu-west-3/bedrock/aws4_request"}
    assert upstream_url("/model/m/converse", signed, {}).startswith("https://bedrock-runtime.eu-west-3.amazonaws.com/")
    urls = {"OPENAI_BASE_URL": "https://a.test/v1beta/openai/", "ANTHROPIC_API_URL": "https://b.test"}
    assert upstream_url("/v1/models", {}, urls) == "https://a.test/v1beta/openai/models"
    assert upstream_url("/v1/models", {"anthropic-version": "1"}, urls) == "https://b.test/v1/models"
    for path in ("/v2/chat", "/openai/deployments/d/chat/completions"):
        with pytest.raises(LookupError):
            upstream_url(path, {}, urls)


@pytest.mark.parametrize("target", [["agent.py:careful"], ["--", CUTPROOF[0], "agent.py", "{prompt}"]])
def test_a_run_is_saved_with_its_prompt_and_the_next_command(project, upstream, target):
    upstream.play(
        {
            "id": "own/a",
            "summary": "A.",
            "turns": [{"calls": [{"tool": "save", "args": {"filePath": "a", "text": "b"}}]}],
        }
    )
    outcome = project.run("record", "-o", "my run.har", "--prompt", "Tidy {workdir}", *target)
    recording = load_recording(project.path / "my run.har")
    assert (outcome.code, len(recording.exchanges), recording.prompt) == (0, 2, f"Tidy {recording.workdir}")
    assert f"cutproof check --recording 'my run.har' --call save {shlex.join(target)}\n" in outcome.output
    assert (project.path / "a").read_text() == "b"


def test_no_key_is_saved(project, upstream):
    said = json_wire(json.loads(json.dumps(HELLO).replace("Hello.", f"{KEY}-a {KEY}-b {KEY}-cookie")))
    upstream.first = [json_wire({"data": []}), replace(said, headers=[("set-cookie", f"s={KEY}-cookie; Path=/")])]
    target = project.function(f"""
        post(task.base_url + "/v1/embeddings", {{"input": "a"}})
        body = {{"messages": {HI}, "mcp_servers": [{{"authorization_token": "{KEY}-c"}}]}}
        headers = {{"authorization": "Bearer {KEY}-a", "x-gateway": "{KEY}-d"}}
        urlopen(Request(task.base_url + "/v1/chat/completions?key={KEY}-b", json.dumps(body).encode(), headers)).read()
    """)
    assert project.run("record", "-o", "run.har", target).code == 0
    assert KEY not in (project.path / "run.har").read_text()
    assert len(load_recording(project.path / "run.har").exchanges) == 2
    assert upstream.sent[1][0].headers["authorization"] == f"Bearer {KEY}-a"


def test_an_error_that_was_retried_is_no_failure(project, upstream):
    upstream.first = [json_wire({}, 429), json_wire(HELLO)]
    target = project.function(f"try: ask({HI})\nexcept OSError: ask({HI})")
    assert project.run("record", "-o", "run.har", target).code == 0
    assert [exchange.status for exchange in load_recording(project.path / "run.har").exchanges] == [200]


SWALLOWS = f"try: ask({HI})\nexcept Exception: pass"
FAILURES = {
    "got status 401": ([json_wire({"error": {"message": f"bad key {KEY}"}}, 401)], SWALLOWS),
    "got no whole reply": ([stream_of("Hel", finish=None)], SWALLOWS),
    "repeats a key": ([stream_of(KEY[:5], KEY[5:])], SWALLOWS),
    "ZeroDivisionError": ([json_wire(HELLO)], f"ask({HI})\n1 / 0"),
    "made no model request": ([], "pass"),
}


@pytest.mark.parametrize("words", FAILURES)
def test_a_failure_leaves_the_old_file(project, upstream, monkeypatch, words):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    upstream.first, body = FAILURES[words]
    project.write("run.har", "old")
    outcome = project.run("record", "-o", "run.har", project.function(body))
    assert (outcome.code, (project.path / "run.har").read_text()) == (2, "old")
    assert words in outcome.output and KEY not in outcome.output


def test_an_interruption_leaves_the_old_file(project, upstream):
    project.write("run.har", "old")
    target = project.function(f"ask({HI})\ntime.sleep(60)")
    with subprocess.Popen([*CUTPROOF, "record", "-o", "run.har", target], cwd=project.path) as process:
        while not upstream.sent and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
    assert (process.returncode, (project.path / "run.har").read_text()) == (130, "old")


def test_the_first_format_still_loads():
    recording = load_recording(Path(__file__).with_name("format-1-recordings") / "notes.har")
    assert recording.prompt == f"Save a note in {recording.workdir}"
    assert [exchange.request.path for exchange in recording.exchanges] == [
        "/v1/chat/completions",
        "/model/m/converse-stream",
    ]
    assert b"choices" in recording.exchanges[0].body and recording.exchanges[1].body.startswith(b"\0\0")
