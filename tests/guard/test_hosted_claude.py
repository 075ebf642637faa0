"""Claude on Bedrock and on Vertex, through the official clients and over a socket."""

import json

import anthropic
import boto3
import httpx2
import pytest
from botocore.exceptions import ClientError, EventStreamError

from cutproof.guard import GuardTransport, Policy
from tests.guard.support import ARGS, CUT_CALL, CUT_TEXT, PROSE, QUICK, TEXT, WRITE, Script, sample, scenario

ASK = {key: value for key, value in sample("anthropic")[1].items() if key not in ("model", "stream")}
BEDROCK_MODEL = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
INVOKE = {"modelId": BEDROCK_MODEL, "body": json.dumps({**ASK, "anthropic_version": "bedrock-2023-05-31"})}
STRICT = Policy(on_cut="fail")


@pytest.fixture(params=["bedrock", "vertex"])
def ask(request, fake, stream):
    def ask(policy=QUICK):
        with httpx2.Client(transport=GuardTransport(policy, transport=httpx2.HTTPTransport(verify=False))) as http:
            shared = {"base_url": fake.base_url, "http_client": http, "max_retries": 0}
            if request.param == "bedrock":
                client = anthropic.AnthropicBedrock(api_key="dummy", aws_region="us-east-1", **shared)
            else:
                client = anthropic.AnthropicVertex(access_token="dummy", region="global", project_id="p", **shared)
            model = BEDROCK_MODEL if request.param == "bedrock" else "claude-sonnet-4-5@20250929"
            if not stream:
                return client.messages.create(model=model, **ASK)
            with client.messages.stream(model=model, **ASK) as events:
                return events.get_final_message()

    return ask


def test_a_cut_call_is_asked_for_again(fake, ask):
    fake.play(scenario(text=PROSE, calls=[WRITE], fault=CUT_CALL))
    message = ask()
    assert [block.input for block in message.content if block.type == "tool_use"] == [ARGS]
    assert (message.stop_reason, len(fake.journal)) == ("tool_use", 2)
    assert not any(entry["history_problems"] for entry in fake.journal)


def test_cut_text_is_joined_to_its_continuation(fake, ask):
    fake.play(scenario(text=TEXT, fault=CUT_TEXT))
    assert [block.text for block in ask().content] == [TEXT]


@pytest.mark.parametrize("text", ["", PROSE], ids=["before-any-text", "after-text"])
def test_giving_up_is_an_error_that_the_client_can_read(fake, ask, text):
    fake.play(scenario(**({"text": text} if text else {}), calls=[WRITE], fault=CUT_CALL))
    with pytest.raises(anthropic.APIError, match="cut off at the output limit"):
        ask(STRICT)


def boto_client(url):
    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy", "region_name": "us-east-1"}
    return boto3.Session(**keys).client("bedrock-runtime", endpoint_url=url)


def boto_arguments(client, stream):
    if not stream:
        return json.load(client.invoke_model(**INVOKE)["body"])["content"][-1]["input"]
    events = [json.loads(each["chunk"]["bytes"]) for each in client.invoke_model_with_response_stream(**INVOKE)["body"]]
    return json.loads("".join(event.get("delta", {}).get("partial_json", "") for event in events))


def test_boto3_through_the_proxy(fake, proxy, stream):
    fake.play(scenario(calls=[WRITE], fault=CUT_CALL))
    assert boto_arguments(boto_client(proxy(fake.base_url)), stream) == ARGS
    fake.play(scenario(text=PROSE, calls=[WRITE], fault=CUT_CALL))
    with pytest.raises(
        EventStreamError if stream else ClientError, match=r"(validation|ModelError)Exception.*output limit"
    ):
        boto_arguments(boto_client(proxy(fake.base_url, STRICT)), stream)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/model/amazon.nova-pro-v1:0/invoke", {"messages": [{"role": "user", "content": [{"text": "Hi."}]}]}),
        ("/model/anthropic.claude-v2/invoke", {"anthropic_version": "v", "prompt": "Hi.", "max_tokens_to_sample": 5}),
        ("/chain/invoke", json.loads(INVOKE["body"])),
        ("/v1/publishers/anthropic/models/count-tokens:rawPredict", json.loads(INVOKE["body"])),
        ("/v1/publishers/mistralai/models/m:rawPredict", json.loads(INVOKE["body"])),
    ],
)
def test_other_requests_on_these_routes_pass_through(path, body):
    upstream = Script(b'{"torn')
    assert upstream.client().post(path, json=body).content == b'{"torn'
    assert upstream.bodies == [body]
