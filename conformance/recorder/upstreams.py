"""Finds the real provider of a request that came to `task.base_url`, which stands for all of them."""

import os
import re
from collections.abc import Mapping

# Each row has a sign in the path or the header names, and the variables that may hold that provider's URL.
# There is no default row, so that a request for an unknown provider never takes its key to another.
_PROVIDERS = (
    (r"^/model/", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "ANTHROPIC_BEDROCK_BASE_URL", "AWS_ENDPOINT_URL"),
    (r"/publishers/anthropic/", "ANTHROPIC_VERTEX_BASE_URL"),
    (r"/publishers/|^/\w+/projects/", "GOOGLE_VERTEX_BASE_URL"),
    (r"^/openai/", "AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE"),
    (r"^/v1/messages| anthropic-version", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL"),
    (r"^/v1beta/|/models/[^/ ]+:\w+Content| x-goog-api-key", "GOOGLE_GEMINI_BASE_URL"),
    (r"^/api/", "OLLAMA_HOST"),
    (
        r"^(/v1)?/(chat/completions|responses|conversations|embeddings|models|moderations|audio|images|files|vector_)",
        "OPENAI_BASE_URL",
        "OPENAI_API_BASE",
    ),
)
_SIGNED_REGION = re.compile(r"Credential=[^/]+/\d+/([a-z0-9-]+)/")


def upstream_url(path: str, headers: Mapping[str, str], base_urls: Mapping[str, str]) -> str:
    """The URL that the request goes on to. Raises `LookupError`, with the next step, if there is none."""
    signs = " ".join([path, *headers])
    variables = next((names for sign, *names in _PROVIDERS if re.search(sign, signs)), None)
    if not variables:
        raise LookupError(f"no provider is known for {path}; let its client read its own base URL variable")
    base_url = next(filter(None, map(base_urls.get, variables)), None)
    if not base_url and path.startswith("/model/"):
        base_url = _bedrock_url(headers)
    if not base_url:
        raise LookupError(f"the provider of {path} has no known address; export {variables[0]}")
    # These base URLs hold the API's version, which the client has put in its path too.
    if variables[0] in ("OPENAI_BASE_URL", "ANTHROPIC_VERTEX_BASE_URL"):
        path = path.removeprefix("/v1")
    elif variables[0] == "GOOGLE_GEMINI_BASE_URL" and path.startswith("/models/"):
        path = "/v1beta" + path  # LiteLLM expects the version in its base URL.
    return base_url.strip().rstrip("/") + path


def _bedrock_url(headers: Mapping[str, str]) -> str | None:
    signed = _SIGNED_REGION.search(headers.get("authorization", ""))
    region = signed[1] if signed else os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    return f"https://bedrock-runtime.{region}.amazonaws.com" if region else None
