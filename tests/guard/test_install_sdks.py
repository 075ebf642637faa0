"""With `install()` as the only change, a loop on each SDK that runs whatever it gets finishes the incident."""

import asyncio
import json
from contextlib import closing

import anthropic
import boto3
import pytest
from google import genai

from cutproof.guard import install, write_file
from tests.guard.local_servers import SECRETS, Provider
from tests.guard.support import LIMIT, SCHEMA

PROMPT = "Write the report."
TOOL = {"name": "write_file", "description": "Write text to a file."}
KEY = "IN_CODE"
BLOCKING = pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])


@pytest.fixture(scope="module")
def running():
    with Provider() as provider:
        yield provider


@pytest.fixture
def provider(running, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    running.play("limit/incident")
    with install():
        yield running


def assert_finished(provider, answer, signer=None):
    [cut] = provider.playback.journal[0]["calls"]
    assert not cut["whole"]
    with open("report.txt") as report:
        assert (answer, report.read()) == ("Done.", json.loads(cut["meant"])["content"])
    assert {arrival.signer() for arrival in provider.arrivals} == {signer}


@BLOCKING
@pytest.mark.parametrize("host", ["Bedrock", "Vertex"])
def test_hosted_claude(provider, host, is_async, stream):
    access = {
        "Bedrock": {"aws_access_key": KEY, "aws_secret_key": SECRETS[KEY], "aws_region": "us-east-1"},
        "Vertex": {"access_token": "dummy", "region": "global", "project_id": "p"},
    }
    kind = getattr(anthropic, f"{'Async' if is_async else ''}Anthropic{host}")
    client = kind(base_url=provider.url, max_retries=0, **access[host])
    history = [{"role": "user", "content": PROMPT}]
    ask = {"model": "claude-test-v1:0", "max_tokens": LIMIT, "tools": [{**TOOL, "input_schema": SCHEMA}]}

    async def reply():
        if not stream:
            message = client.messages.create(**ask, messages=history)
            return await message if is_async else message
        if is_async:
            async with client.messages.stream(**ask, messages=history) as events:
                return await events.get_final_message()
        with client.messages.stream(**ask, messages=history) as events:
            return events.get_final_message()

    async def loop():
        while (blocks := (await reply()).content)[-1].type == "tool_use":
            calls = [block for block in blocks if block.type == "tool_use"]
            results = [{"type": "tool_result", "tool_use_id": c.id, "content": write_file(**c.input)} for c in calls]
            history.append({"role": "assistant", "content": [call.to_dict() for call in calls]})
            history.append({"role": "user", "content": results})
        await client.close() if is_async else client.close()
        return blocks[-1].text

    assert_finished(provider, asyncio.run(loop()), KEY if host == "Bedrock" else None)


def test_boto3(provider, stream):
    session = boto3.Session(aws_access_key_id=KEY, aws_secret_access_key=SECRETS[KEY], region_name="us-east-1")
    history = [{"role": "user", "content": [{"text": PROMPT}]}]
    tools = {"tools": [{"toolSpec": {**TOOL, "inputSchema": {"json": SCHEMA}}}]}
    ask = {"modelId": "vendor.model-v1:0", "toolConfig": tools, "inferenceConfig": {"maxTokens": LIMIT}}

    def reply():
        if not stream:
            return client.converse(**ask, messages=history)["output"]["message"]["content"]
        call, pieces = None, []
        for event in client.converse_stream(**ask, messages=history)["stream"]:
            if start := event.get("contentBlockStart"):
                call, pieces = start["start"]["toolUse"], []
            elif delta := event.get("contentBlockDelta", {}).get("delta"):
                pieces.append(delta["toolUse"]["input"] if call else delta["text"])
        return [{"toolUse": {**call, "input": json.loads("".join(pieces))}} if call else {"text": "".join(pieces)}]

    with closing(session.client("bedrock-runtime", endpoint_url=provider.url)) as client:
        while call := (blocks := reply())[-1].get("toolUse"):
            result = {"toolUseId": call["toolUseId"], "content": [{"text": write_file(**call["input"])}]}
            history += [{"role": "assistant", "content": blocks}, {"role": "user", "content": [{"toolResult": result}]}]
    assert_finished(provider, blocks[-1]["text"], KEY)


@BLOCKING
def test_google_genai(provider, is_async, stream):
    """Its own loop runs the calls. The async client sends with aiohttp."""

    # google-genai cannot check an argument against a Literal.
    def write(path: str, content: str, mode: str = "overwrite") -> str:
        """Write text to a file. Mode "append" adds to its end."""
        return write_file(path, content, mode)

    client = genai.Client(api_key="dummy", http_options={"base_url": provider.url})
    ask = {"model": "m", "contents": PROMPT, "config": {"tools": [write], "max_output_tokens": LIMIT}}

    async def chunks():
        async with client.aio as aio:
            if stream:
                return [chunk async for chunk in await aio.models.generate_content_stream(**ask)]
            return [await aio.models.generate_content(**ask)]

    if is_async:
        replies = asyncio.run(chunks())
        assert not provider.arrivals[0].header("connection")  # httpx would have sent this header.
    else:
        replies = client.models.generate_content_stream(**ask) if stream else [client.models.generate_content(**ask)]
    assert_finished(provider, "".join(part.text or "" for reply in replies for part in reply.parts or ()))
