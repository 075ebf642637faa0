"""SigV4 in process. The server checks each attempt's signature, and answers a wrong one with 403."""

import asyncio
import inspect
import io
import json
from contextlib import closing
from datetime import datetime, timedelta

import anthropic
import boto3
import httpx2
import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.credentials import Credentials
from botocore.exceptions import ClientError, ConnectionClosedError

from cutproof.guard import GuardTransport, install
from cutproof.guard.clients import signing
from tests.guard.http_clients import CLIENTS, JSON
from tests.guard.local_servers import BREAK, SECRETS, Provider
from tests.guard.support import ARGS, CUT_CALL, QUICK, WRITE, sample, scenario

MODEL = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
# Anthropic's SDK keeps the first credentials that it finds for a region, so no other test may use this one.
REGION = "us-west-2"
ASK = {key: value for key, value in sample("anthropic")[1].items() if key not in ("model", "stream")}
CONVERSE = {"modelId": MODEL, **sample("bedrock")[1]}
CONVERSE["toolConfig"]["tools"][0]["toolSpec"]["description"] = "Write text to a file."
INVOKE = json.dumps({**ASK, "anthropic_version": "bedrock-2023-05-31"}).encode()


@pytest.fixture(scope="module")
def running():
    with Provider() as provider:
        yield provider


@pytest.fixture
def provider(running, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "IN_ENVIRONMENT")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRETS["IN_ENVIRONMENT"])
    running.play(scenario(calls=[WRITE], fault=CUT_CALL))
    return running


def assert_told_and_signed(provider, key):
    first, retry = provider.arrivals
    assert (first.signer(), retry.signer()) == (key, key)
    assert b"cut off" in retry.body


@pytest.fixture(scope="module")
def boto(running):
    keys = {"aws_access_key_id": "IN_CODE", "aws_secret_access_key": SECRETS["IN_CODE"], "aws_session_token": "token"}
    config = Config(retries={"total_max_attempts": 1})
    session = boto3.Session(**keys, region_name="us-east-1")
    with closing(session.client("bedrock-runtime", endpoint_url=running.url, config=config)) as client:
        yield client


def test_boto3_converse(provider, boto, stream):
    with install(QUICK):
        reply = (
            list(boto.converse_stream(**CONVERSE)["stream"])[-2]["messageStop"] if stream else boto.converse(**CONVERSE)
        )
    assert reply["stopReason"] == "tool_use"
    assert_told_and_signed(provider, "IN_CODE")
    assert provider.arrivals[1].header("x-amz-security-token") == "token"


@pytest.mark.parametrize("body", [bytes, io.BytesIO, lambda data: io.BufferedReader(io.BytesIO(data))])
def test_boto3_invoke(provider, boto, stream, body):
    with install(QUICK):
        if stream:
            events = boto.invoke_model_with_response_stream(modelId=MODEL, body=body(INVOKE))["body"]
            reply = json.loads(list(events)[-2]["chunk"]["bytes"])["delta"]
        else:
            reply = json.load(boto.invoke_model(modelId=MODEL, body=body(INVOKE))["body"])
    assert reply["stop_reason"] == "tool_use"
    assert_told_and_signed(provider, "IN_CODE")


def test_boto3_gets_errors_of_its_own(provider, boto):
    with install(QUICK.override(on_cut="fail")), pytest.raises(ClientError, match="output limit"):
        boto.converse(**CONVERSE)
    provider.give((200, {}, [b"{", BREAK]))
    with install(QUICK.override(observe=True)), pytest.raises(ConnectionClosedError):
        boto.converse(**CONVERSE)


@pytest.mark.parametrize("key", ["IN_CODE", "IN_ENVIRONMENT"])
@pytest.mark.parametrize(
    "name", ["AnthropicBedrock", "AnthropicBedrockMantle", "AnthropicAWS", "AsyncAnthropicBedrock"]
)
def test_anthropics_clients(provider, name, key):
    options = {"base_url": provider.url, "aws_region": REGION, "max_retries": 0}
    if key == "IN_CODE":
        options |= {"aws_access_key": key, "aws_secret_key": SECRETS[key]}
    if name == "AnthropicAWS":
        options["workspace_id"] = "dummy"
    client = getattr(anthropic, name)(**options)

    async def streamed():
        async with client, client.messages.stream(model=MODEL, **ASK) as events:
            return await events.get_final_message()

    with install(QUICK):
        message = asyncio.run(streamed()) if name.startswith("Async") else client.messages.create(model=MODEL, **ASK)
    assert [block.input for block in message.content] == [ARGS]
    assert_told_and_signed(provider, key)


def test_a_transport_signs_again_too(provider):
    with httpx2.Client(transport=GuardTransport(QUICK)) as http:
        client = anthropic.AnthropicBedrock(base_url=provider.url, aws_region=REGION, http_client=http)
        client.messages.create(model=MODEL, **ASK)
    assert_told_and_signed(provider, "IN_ENVIRONMENT")


@pytest.mark.parametrize("name", CLIENTS)
@pytest.mark.parametrize("key,is_seen", [("IN_CODE", True), ("IN_ENVIRONMENT", False), ("UNKNOWN", False)])
def test_signed_headers_stay_and_a_request_with_an_unknown_secret_goes_again_unchanged(provider, name, key, is_seen):
    path, document = sample("openai-chat")
    body = json.dumps({**document, "user": f"{name} {is_seen}"}).encode()
    kept = {"accept-encoding": "identity", "idempotency-key": "k"}
    request = AWSRequest("POST", f"{provider.url}{path}?v=1", JSON | kept | {"content-length": str(len(body))}, body)
    with closing(CLIENTS[name]()) as client, install(QUICK):
        sign = SigV4Auth.add_auth if is_seen else inspect.unwrap(SigV4Auth.add_auth)
        sign(SigV4Auth(Credentials(key, SECRETS[key]), "bedrock", "us-east-1"), request)
        assert client.post(request.url, body, headers=dict(request.headers))[0] == 200
    first, retry = provider.arrivals
    assert (first.signer(), retry.signer()) == (key, key)
    assert {header: retry.header(header) for header in kept} == kept
    assert (retry.body == body) is (key == "UNKNOWN")


def test_a_retry_after_a_slow_reply_bears_its_own_time(provider, boto, monkeypatch):
    day = timedelta(days=1)
    monkeypatch.setattr(signing, "time", iter([0, day.total_seconds()]).__next__)
    with install(QUICK):
        boto.converse(**CONVERSE)
    assert_told_and_signed(provider, "IN_CODE")
    first, retry = (datetime.fromisoformat(arrival.header("x-amz-date")) for arrival in provider.arrivals)
    assert retry - first == day
    assert f"/{retry:%Y%m%d}/" in provider.arrivals[1].header("authorization")
