"""A target's environment: every SDK aimed at the fake, no real key, and no way out."""

import os

from cutproof.conformance.redaction import DUMMY_KEY, is_provider_key

BASE_URLS = {
    "OPENAI_BASE_URL": "/v1",
    "OPENAI_API_BASE": "/v1",
    "AZURE_OPENAI_ENDPOINT": "",
    "AZURE_API_BASE": "",
    "ANTHROPIC_BASE_URL": "",
    "ANTHROPIC_API_BASE": "",
    "ANTHROPIC_API_URL": "",
    "ANTHROPIC_BEDROCK_BASE_URL": "",
    "ANTHROPIC_BEDROCK_MANTLE_BASE_URL": "",
    "ANTHROPIC_VERTEX_BASE_URL": "/v1",
    "ANTHROPIC_AWS_BASE_URL": "",
    "GOOGLE_GEMINI_BASE_URL": "",
    "GOOGLE_VERTEX_BASE_URL": "",
    "GEMINI_API_BASE": "",
    "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": "",
    "AWS_ENDPOINT_URL_BEDROCK": "",
    "OLLAMA_HOST": "",
    "OLLAMA_API_BASE": "",
    "OPENROUTER_API_BASE": "/v1",
    "DEEPSEEK_API_BASE": "/v1",
    # Cohere is not served. Its clients are aimed here so that they can be told so.
    "CO_API_URL": "",
    "COHERE_API_BASE": "/v2/chat",
    "CUTPROOF_BASE_URL": "",
}
# SDKs refuse to start without these.
KEYS = (
    "OPENAI_API_KEY",
    "AZURE_OPENAI_API_KEY",
    "ANTHROPIC_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "CO_API_KEY",
    "COHERE_API_KEY",
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
)
DEFAULTS = {
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "CLOUD_ML_REGION": "us-east5",
    "ANTHROPIC_VERTEX_PROJECT_ID": "cutproof",
    "CLAUDE_CODE_SKIP_VERTEX_AUTH": "1",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
}
LOOPBACK = "127.0.0.1,localhost"


def aimed_at(base_url: str) -> dict[str, str]:
    # `AnthropicVertex` has no variable for a token, but looks for Google credentials only if this header is missing.
    keys = dict.fromkeys(KEYS, DUMMY_KEY) | {"ANTHROPIC_CUSTOM_HEADERS": f"Authorization: Bearer {DUMMY_KEY}"}
    return keys | {name: base_url + suffix for name, suffix in BASE_URLS.items()}


def target_environment(base_url: str, effect_url: str, refusing_proxy: str | None) -> dict[str, str]:
    environment = DEFAULTS | {
        name: DUMMY_KEY if value and is_provider_key(name, value) else value for name, value in os.environ.items()
    }
    environment |= aimed_at(base_url) | {"CUTPROOF_EFFECT_URL": effect_url}
    if refusing_proxy:
        proxies = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"), refusing_proxy) | {"NO_PROXY": LOOPBACK}
        environment["NODE_USE_ENV_PROXY"] = "1"
    else:
        exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        proxies = {"NO_PROXY": exempt if exempt == "*" else ",".join(filter(None, (exempt, LOOPBACK)))}
    return environment | proxies | {name.lower(): value for name, value in proxies.items()}
