"""Embeddings through the official SDKs: the same vector for the same text, of the size that a store expects."""

import json
import math

import openai
import pytest

from tests.fakeserver.sdks import SDKS


def with_openai(client, texts, **more):
    return [
        item.embedding for item in client.embeddings.create(input=texts, model="text-embedding-3-large", **more).data
    ]


def with_azure(url, texts):
    return with_openai(openai.AzureOpenAI(azure_endpoint=url, api_key="dummy", api_version="1"), texts)


def with_gemini(sdk, texts, **config):
    reply = sdk.client.models.embed_content(model="text-embedding-004", contents=texts, config=config)
    return [embedding.values for embedding in reply.embeddings]


def invoke(sdk, model, body):
    return json.load(sdk.client.invoke_model(modelId=model, body=json.dumps(body))["body"])


WAYS = {
    "openai": (3072, "openai-chat", lambda sdk, texts: with_openai(sdk.client, texts)),
    "sized": (8, "openai-chat", lambda sdk, texts: with_openai(sdk.client, texts, dimensions=8)),
    "tokens": (3072, "openai-chat", lambda sdk, texts: with_openai(sdk.client, [list(t.encode()) for t in texts])),
    "azure": (3072, "openai-chat", lambda sdk, texts: with_azure(str(sdk.client.base_url)[:-4], texts)),
    "gemini": (768, "gemini", with_gemini),
    "gemini, sized": (8, "gemini", lambda sdk, texts: with_gemini(sdk, texts, output_dimensionality=8)),
    "titan": (
        1024,
        "bedrock",
        lambda sdk, texts: [invoke(sdk, "amazon.titan-embed-text-v2:0", {"inputText": t})["embedding"] for t in texts],
    ),
    "cohere": (
        1024,
        "bedrock",
        lambda sdk, texts: invoke(sdk, "cohere.embed-english-v3", {"texts": texts})["embeddings"],
    ),
    "ollama": (768, "ollama", lambda sdk, texts: sdk.client.embed("nomic-embed-text", texts).embeddings),
    "old ollama": (384, "ollama", lambda sdk, texts: [sdk.client.embeddings("all-minilm", t).embedding for t in texts]),
}


@pytest.mark.parametrize(("size", "dialect", "embed"), WAYS.values(), ids=WAYS)
def test_a_text_always_gets_the_same_vector(fake, size, dialect, embed):
    sdk = SDKS[dialect](fake.base_url)
    beans, peas = embed(sdk, ["beans", "peas"])
    assert embed(sdk, ["peas"]) == [peas] != [beans]
    assert (len(beans), math.hypot(*beans)) == (size, pytest.approx(1))


def test_base64_holds_the_same_numbers(fake):
    client = SDKS["openai-chat"](fake.base_url).client
    assert with_openai(client, "beans") == with_openai(client, "beans", encoding_format="float")
