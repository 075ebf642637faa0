"""Explains a run in which the client asked for a model on a route that the fake does not serve."""

import re

from cutproof.conformance.observed.transcript import Transcript

_UPGRADE_REQUIRED = 426
_SERVED = "Chat Completions, Responses, Messages, Gemini's generateContent, Bedrock's Converse and Ollama's /api/chat"
_ROUTES = {
    "a batch API": r"/batches\b|:batchGenerateContent|/batchPredictionJobs|/model-invocation-job",
    "a file upload, with which a batch begins": r"/files$",
    "Ollama's generate API": r"/api/generate$",
    "Cohere's API": r"(?:^|/v[12])/(?:chat|generate)$",
    "legacy completions": r"(?<!/chat)/completions?$|/v1/complete$",
    "the Assistants API": r"/(?:assistants|threads)\b",
    "Gemini's Interactions API": r"/interactions$",
    "a Bedrock model's own body format": r"/model/.+/invoke",
    "a prediction API": r":(?:predict|rawPredict|streamRawPredict|generateText)$|/generate_stream$",
}
_COHERE_HOST = r"(?:^|\.)cohere\.(?:com|ai)$"


def unserved_route(transcript: Transcript, noun: str) -> str | None:
    """The cause and the next step, for a run in which no model request was read."""
    tried = _tried(transcript)
    if not tried:
        return None
    return (
        f"The {noun} tried {tried}, and that route is not served. The fake serves {_SERVED}, over plain HTTP. "
        f"Set the {noun} to one of those for this run."
    )


def _tried(transcript: Transcript) -> str | None:
    refused = [exchange for exchange in transcript.exchanges if not exchange.request and not exchange.rejected]
    for exchange in refused:
        if exchange.status == _UPGRADE_REQUIRED:
            return f"a WebSocket ({exchange.method} {exchange.path})"
    posts = [exchange.path for exchange in refused if exchange.method == "POST" and exchange.status == 404]
    for name, pattern in _ROUTES.items():
        for path in posts:
            if re.search(pattern, path.rstrip("/")):
                return f"{name} (POST {path})"
    for host in transcript.refused_hosts:
        if re.search(_COHERE_HOST, host):
            return f"Cohere's API (at {host})"
    # Beside a blocked host, an unknown route is more likely telemetry than the model.
    return f"POST {posts[0]}" if posts and not transcript.refused_hosts else None
