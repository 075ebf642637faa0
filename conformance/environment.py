"""A target's environment: every SDK aimed at the fake, no real key, and no way out."""

import os
from collections.abc import Collection
from dataclasses import dataclass, field

from cutproof.conformance.redaction import DUMMY_KEY, is_provider_key


@dataclass(frozen=True, slots=True)
class _Variables:
    """What a provider's clients read from the environment."""

    base_urls: dict[str, str]
    """The path that each URL must end in."""
    keys: tuple[str, ...] = ()
    """SDKs refuse to start without these."""
    defaults: dict[str, str] = field(default_factory=dict)


PROVIDERS = {
    "openai": _Variables({"OPENAI_BASE_URL": "/v1", "OPENAI_API_BASE": "/v1"}, ("OPENAI_API_KEY",)),
    "azure": _Variables({"AZURE_OPENAI_ENDPOINT": "", "AZURE_API_BASE": ""}, ("AZURE_OPENAI_API_KEY",)),
    "anthropic": _Variables(
        {"ANTHROPIC_BASE_URL": "", "ANTHROPIC_API_BASE": "", "ANTHROPIC_API_URL": ""}, ("ANTHROPIC_API_KEY",)
    ),
    "gemini": _Variables({"GOOGLE_GEMINI_BASE_URL": "", "GEMINI_API_BASE": ""}, ("GEMINI_API_KEY", "GOOGLE_API_KEY")),
    "vertex": _Variables(
        {"GOOGLE_VERTEX_BASE_URL": "", "ANTHROPIC_VERTEX_BASE_URL": "/v1"},
        defaults={
            "CLOUD_ML_REGION": "us-east5",
            "ANTHROPIC_VERTEX_PROJECT_ID": "cutproof",
            "CLAUDE_CODE_SKIP_VERTEX_AUTH": "1",
        },
    ),
    "bedrock": _Variables(
        {
            "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": "",
            "AWS_ENDPOINT_URL_BEDROCK": "",
            "ANTHROPIC_BEDROCK_BASE_URL": "",
            "ANTHROPIC_BEDROCK_MANTLE_BASE_URL": "",
            "ANTHROPIC_AWS_BASE_URL": "",
        },
        ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
        {"AWS_DEFAULT_REGION": "us-east-1"},
    ),
    "ollama": _Variables({"OLLAMA_HOST": "", "OLLAMA_API_BASE": ""}),
    "openrouter": _Variables({"OPENROUTER_API_BASE": "/v1"}),
    "deepseek": _Variables({"DEEPSEEK_API_BASE": "/v1"}),
    # Cohere is not served. Its clients are aimed here so that they can be told so.
    "cohere": _Variables({"CO_API_URL": "", "COHERE_API_BASE": "/v2/chat"}, ("CO_API_KEY", "COHERE_API_KEY")),
}
# These keep libraries from asking other hosts for credentials, prices and traces.
_QUIET = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
}
LOOPBACK = "127.0.0.1,localhost"


def aimed_at(base_url: str, providers: Collection[str] = tuple(PROVIDERS)) -> dict[str, str]:
    """The base URLs and dummy keys that send these providers' clients to the fake."""
    aimed = {"CUTPROOF_BASE_URL": base_url}
    for provider, variables in PROVIDERS.items():
        for name, path in variables.base_urls.items():
            # A URL that the user has set leads to a real provider, so it is replaced in any case.
            if provider in providers or os.environ.get(name):
                aimed[name] = base_url + path
        if provider in providers:
            aimed |= dict.fromkeys(variables.keys, DUMMY_KEY)
    # `AnthropicVertex` has no variable for a token, but looks for Google credentials only if this header is missing.
    if "vertex" in providers or os.environ.get("ANTHROPIC_CUSTOM_HEADERS"):
        aimed["ANTHROPIC_CUSTOM_HEADERS"] = f"Authorization: Bearer {DUMMY_KEY}"
    return aimed


def target_environment(
    base_url: str, effect_url: str, refusing_proxy: str | None, providers: Collection[str] = tuple(PROVIDERS)
) -> dict[str, str]:
    environment = dict(_QUIET)
    for provider in providers:
        environment |= PROVIDERS[provider].defaults
    for name, value in os.environ.items():
        environment[name] = DUMMY_KEY if value and is_provider_key(name, value) else value
    environment |= aimed_at(base_url, providers) | {"CUTPROOF_EFFECT_URL": effect_url}
    if refusing_proxy:
        proxies = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"), refusing_proxy) | {"NO_PROXY": LOOPBACK}
        environment["NODE_USE_ENV_PROXY"] = "1"
    else:
        exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        proxies = {"NO_PROXY": exempt if exempt == "*" else ",".join(filter(None, (exempt, LOOPBACK)))}
    for name, value in proxies.items():
        environment[name] = environment[name.lower()] = value
    return environment


def variables_in_words(providers: Collection[str]) -> str:
    """The variables that were set for the target, in words. They may explain why it works only when run by hand."""
    keys = [key for provider in providers for key in PROVIDERS[provider].keys]
    return (
        f"base URLs for {', '.join(providers) or 'no provider'}; dummy keys in {', '.join(keys) or 'none'}. "
        'To choose the providers, put a line such as providers = ["openai"] under [tool.cutproof]'
    )
