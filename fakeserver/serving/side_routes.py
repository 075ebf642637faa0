"""Plain answers for what agents ask besides completions: model lists, token counts, conversations, embeddings."""

import re
from typing import Any

from cutproof.fakeserver.serving.embeddings import embedding_answer
from cutproof.fakeserver.values import BYTES_PER_TOKEN, HttpRequest

_MODEL = {"id": "model", "object": "model", "type": "model", "created": 0, "owned_by": "cutproof", "name": "model"}


def side_answer(http: HttpRequest, serial: int) -> dict[str, Any] | None:
    path = http.path.rstrip("/")
    tokens = len(http.body) // BYTES_PER_TOKEN
    if path.endswith(("/models", "/api/tags")):
        return {"object": "list", "data": [_MODEL], "models": [{"name": "model", "model": "model"}], "has_more": False}
    if http.method == "GET" and (found := re.search(r"/models/([^:]+)$", path)):
        return {**_MODEL, "id": found[1], "name": found[1]}
    if path.endswith(("/count_tokens", "/input_tokens", "/count-tokens:rawPredict")):
        return {"object": "response.input_tokens", "input_tokens": tokens}
    if path.endswith((":countTokens", "/count-tokens")):
        return {"totalTokens": tokens, "inputTokens": tokens}
    if path.endswith("/conversations"):
        return {"id": f"conv_{serial}", "object": "conversation", "created_at": 0, "metadata": {}}
    if path.endswith("/api/show"):
        return {"capabilities": ["completion", "tools"], "details": {}, "model_info": {}}
    return {"version": "0.0.0"} if path.endswith("/api/version") else embedding_answer(http)
