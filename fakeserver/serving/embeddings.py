"""Answers embedding requests. A vector depends on the text alone, so equal texts match and all others are far apart."""

import base64
import hashlib
import json
import math
import re
import struct
from array import array
from typing import Any

from cutproof.fakeserver.values import BYTES_PER_TOKEN, HttpRequest

_MOST_DIMENSIONS = 8192
_USUAL_DIMENSIONS = 1536
# A vector store rejects any other size than its model's. The first pattern that matches the model's name counts.
_DIMENSIONS = {
    r"3-large|gemini-embedding": 3072,
    r"text-embedding-00\d|embedding-001|multilingual-embedding|nomic|embeddinggemma": 768,
    r"titan-embed-(text-v2|image)|embed-(english|multilingual)-v3|mxbai|bge-(m3|large)|mistral-embed|voyage": 1024,
    r"minilm": 384,
}

Json = dict[str, Any]


def embedding_answer(http: HttpRequest) -> Json | None:
    """The answer in the route's own form, or None if this is no embedding request."""
    if "embed" not in http.path.lower():
        return None
    try:
        return _answer(http.path.rstrip("/"), json.loads(http.body), len(http.body) // BYTES_PER_TOKEN)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def _answer(path: str, body: Json, tokens: int) -> Json | None:
    model = str(body.get("model", ""))

    def vector(text: Any, dimensions: int | None = None) -> list[float]:
        return _vector(text, dimensions or body.get("dimensions") or _dimensions_of(f"{path} {model}"))

    def gemini_values(request: Json) -> Json:
        text = "".join(part.get("text", "") for part in request["content"]["parts"])
        return {"values": vector(text, request.get("outputDimensionality"))}

    if path.endswith("/api/embeddings"):
        return {"embedding": vector(body["prompt"])}
    if path.endswith("/api/embed"):
        return {"model": model, "embeddings": list(map(vector, _inputs(body))), "prompt_eval_count": tokens}
    if path.endswith("/embeddings"):
        return _openai_answer(list(map(vector, _inputs(body))), body, tokens)
    if path.endswith(":embedContent"):
        return {"embedding": gemini_values(body)}
    if path.endswith(":batchEmbedContents"):
        return {"embeddings": list(map(gemini_values, body["requests"]))}
    if path.endswith(":predict"):  # Vertex
        size = body.get("parameters", {}).get("outputDimensionality")
        vectors = [vector(instance["content"], size) for instance in body["instances"]]
        statistics = {"token_count": tokens, "truncated": False}
        return {"predictions": [{"embeddings": {"values": values, "statistics": statistics}} for values in vectors]}
    if path.endswith("/invoke") and "texts" in body:  # Cohere on Bedrock
        vectors = [vector(text, body.get("output_dimension")) for text in body["texts"]]
        return {"id": "cutproof", "embeddings": {"float": vectors} if body.get("embedding_types") else vectors}
    if path.endswith("/invoke"):  # Titan
        values = vector(body["inputText"])
        return {"embedding": values, "embeddingsByType": {"float": values}, "inputTextTokenCount": tokens}
    return None


def _openai_answer(vectors: list[list[float]], body: Json, tokens: int) -> Json:
    data = []
    for index, values in enumerate(vectors):
        packed = base64.b64encode(struct.pack(f"<{len(values)}f", *values)).decode()
        embedding = packed if body.get("encoding_format") == "base64" else values
        data.append({"object": "embedding", "index": index, "embedding": embedding})
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    return {"object": "list", "data": data, "model": body.get("model", "model"), "usage": usage}


def _inputs(body: Json) -> list[Any]:
    """The texts of a request. A list of numbers is one text, in tokens."""
    given = body["input"]
    return given if isinstance(given, list) and not (given and isinstance(given[0], int)) else [given]


def _dimensions_of(model: str) -> int:
    return next((size for name, size in _DIMENSIONS.items() if re.search(name, model.lower())), _USUAL_DIMENSIONS)


def _vector(text: Any, dimensions: int) -> list[float]:
    """A vector of length 1, in numbers that 32 bits hold exactly, so that it is the same in base64."""
    if not 0 < dimensions <= _MOST_DIMENSIONS:
        raise ValueError("no model has that many dimensions")
    values = [byte - 127.5 for byte in hashlib.shake_128(json.dumps(text).encode()).digest(dimensions)]
    length = math.hypot(*values)
    return array("f", [value / length for value in values]).tolist()
