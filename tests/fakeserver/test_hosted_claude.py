"""Claude on Bedrock and on Vertex, through the official clients, aimed by the variables that `check` sets."""

import json

import anthropic
import boto3
import pytest
from botocore.exceptions import ClientError, EventStreamError

from cutproof.conformance.environment import target_environment
from tests.fakeserver.wires import post, sample

CLOUDS = {
    "bedrock": (anthropic.AnthropicBedrock, "us.anthropic.claude-sonnet-4-5-20250929-v1:0"),
    "vertex": (anthropic.AnthropicVertex, "claude-sonnet-4-5@20250929"),
}
ASK = {key: value for key, value in sample("anthropic")[1].items() if key not in ("model", "stream")}
BODY = ASK | {"anthropic_version": "bedrock-2023-05-31"}
ARN = "arn:aws:bedrock:us-east-1:000000000000:application-inference-profile/abc"


@pytest.fixture(autouse=True)
def aimed(fake, monkeypatch):
    for name, value in target_environment(fake.base_url, "", None).items():
        monkeypatch.setenv(name, value)


@pytest.fixture(params=CLOUDS)
def cloud(request):
    client, model = CLOUDS[request.param]
    return client(max_retries=0).messages, ASK | {"model": model}


@pytest.mark.parametrize("stream", [False, True])
def test_a_cut_and_then_the_whole_call(fake, cloud, stream):
    messages, ask = cloud
    fake.play("limit/thinking-then-call")

    def reply():
        if not stream:
            return messages.create(**ask)
        with messages.stream(**ask) as events:
            return events.get_final_message()

    cut, whole = reply(), reply()
    assert (cut.stop_reason, cut.usage.output_tokens, whole.stop_reason) == ("max_tokens", 256, "tool_use")
    assert whole.content[-1].input == json.loads(fake.journal[-1]["calls"][0]["meant"])
    assert {(e["dialect"], e["model"], e["stream"]) for e in fake.journal} == {("anthropic", ask["model"], stream)}


def test_errors_reach_the_client(fake, cloud):
    messages, ask = cloud
    fake.play("drop/error-event")
    with pytest.raises(anthropic.APIError, match=r"Overloaded|stream failed"):
        list(messages.create(**ask, stream=True))
    fake.play("control/clean-call")
    with pytest.raises(anthropic.BadRequestError, match="non-empty content"):
        messages.create(**ask | {"messages": [{"role": "user", "content": []}]})


def test_counting_tokens_plays_nothing(fake, cloud):
    messages, ask = cloud
    fake.play("limit/mid-string")
    assert messages.count_tokens(model=ask["model"], messages=ask["messages"]).input_tokens > 0
    assert [entry["kind"] for entry in fake.journal] == ["other"]


def test_boto3(fake):
    client = boto3.Session().client("bedrock-runtime")
    ask = {"modelId": ARN, "body": json.dumps(BODY)}
    fake.play("limit/mid-string")
    assert json.load(client.invoke_model(**ask)["body"])["stop_reason"] == "max_tokens"

    events = [json.loads(one["chunk"]["bytes"]) for one in client.invoke_model_with_response_stream(**ask)["body"]]
    pieces = [event["delta"]["partial_json"] for event in events if event["type"] == "content_block_delta"]
    assert "".join(pieces) == fake.journal[-1]["calls"][0]["meant"]
    assert events[-1]["amazon-bedrock-invocationMetrics"]["outputTokenCount"] == fake.journal[-1]["output_tokens"]
    assert "ping" not in [event["type"] for event in events]

    fake.play("drop/error-event")
    with pytest.raises(EventStreamError, match="modelStreamErrorException"):
        list(client.invoke_model_with_response_stream(**ask)["body"])
    with pytest.raises(ClientError, match=r"ValidationException.*anthropic_version"):
        client.invoke_model(modelId=ARN, body=json.dumps(ASK))


def test_another_makers_model_is_not_served(fake):
    assert post(fake.play("limit/text"), "/model/amazon.titan-embed-text-v2:0/invoke", BODY).status == 404
