"""Points each SDK's base URL at a proxy, which goes on to where the URL pointed before."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from cutproof.guard.clients.signing import SECRET_VARIABLE

Reroute = Callable[[str], str]
"""From a URL to the one that reaches it through the guard. Raises `ValueError` if it is no HTTP or HTTPS URL."""

_DEFAULTS = {
    "OPENAI_BASE_URL": "https://api.openai.com/v1",
    "ANTHROPIC_BASE_URL": "https://api.anthropic.com",
    "GOOGLE_GEMINI_BASE_URL": "https://generativelanguage.googleapis.com",
    "OLLAMA_HOST": "http://127.0.0.1:11434",
    "OPENROUTER_API_BASE": "https://openrouter.ai/api/v1",
}
# Some clients read these too. Giving the main variable a value could outrank the one that the user has set.
_ALIASES = {
    "OPENAI_BASE_URL": ("OPENAI_API_BASE",),
    "ANTHROPIC_BASE_URL": ("ANTHROPIC_API_BASE", "ANTHROPIC_API_URL"),
}
_MAY_BE_SIGNED = (
    *("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_BEDROCK_RUNTIME_ENDPOINT"),
    *("ANTHROPIC_BEDROCK_BASE_URL", "ANTHROPIC_BEDROCK_MANTLE_BASE_URL", "ANTHROPIC_AWS_BASE_URL"),
    "AWS_BEDROCK_BASE_URL",
)
# Their defaults depend on a region, a resource or a client's version, which only the program knows.
_ONLY_IF_SET = (
    *(alias for aliases in _ALIASES.values() for alias in aliases),
    *_MAY_BE_SIGNED,
    *("AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE", "ANTHROPIC_FOUNDRY_BASE_URL"),
    *("ANTHROPIC_VERTEX_BASE_URL", "GOOGLE_VERTEX_BASE_URL", "GEMINI_API_BASE"),
    "ANTHROPIC_GOOGLE_CLOUD_BASE_URL",
    *("OLLAMA_API_BASE", "DEEPSEEK_API_BASE", "GROQ_BASE_URL"),
)
_LOOPBACK = "127.0.0.1"


def through_the_guard(
    environment: Mapping[str, str], reroute: Reroute, warn: Callable[[str], None], upstream: str | None = None
) -> dict[str, str]:
    """The program's environment. `upstream` takes the place of the main variables' values."""
    changed = dict(environment)
    in_dotenv = dotenv_names()
    can_sign = environment.get(SECRET_VARIABLE) or environment.get("AWS_BEARER_TOKEN_BEDROCK")
    for name in (*_DEFAULTS, *_ONLY_IF_SET):
        url = environment.get(name)
        if upstream and name in _DEFAULTS:
            url = at_upstream(upstream, "/v1" if _DEFAULTS[name].endswith("/v1") else "")
        names = (name, *_ALIASES.get(name, ()))
        if not url and name in _DEFAULTS and not any(map(environment.get, names)):
            # A program that loads the file would keep our value, and send its key to the wrong provider.
            listed = in_dotenv.intersection(names)
            if listed:
                warn(f"{min(listed)} is set only in .env, so it is not guarded; export it first")
            else:
                url = _DEFAULTS[name]
        if not url:
            continue
        if name in _MAY_BE_SIGNED and not can_sign:
            warn(f"{name} is not guarded: signing its requests again takes {SECRET_VARIABLE}")
            continue
        try:
            changed[name] = reroute(_ollama_url(url) if name == "OLLAMA_HOST" else url)
        except ValueError:
            warn(f"{name} is no http or https URL, so it is not guarded")
    return changed | _past_any_proxy(environment)


def rerouted(url: str, address_for: Callable[[str], str]) -> str:
    """The URL on the local address that serves its origin. It keeps its path, its query and its credentials."""
    parts = urlsplit(url.strip())
    user, at, host = parts.netloc.rpartition("@")
    return parts._replace(scheme="http", netloc=user + at + address_for(f"{parts.scheme}://{host}")).geturl()


def at_upstream(upstream: str, version: str) -> str:
    """The base URL for an SDK that expects this version in it. An upstream with a path of its own keeps that."""
    upstream = upstream.rstrip("/")
    if not version:
        return upstream.removesuffix("/v1")
    return upstream if urlsplit(upstream).path else upstream + version


def _ollama_url(host: str) -> str:
    if "://" in host:
        return host
    url = urlsplit(f"http://{host}")
    address = url.netloc if url.hostname else _LOOPBACK + url.netloc
    return f"http://{address}{'' if url.port else ':11434'}{url.path}"


def dotenv_names() -> set[str]:
    """The variables in the nearest .env file. Their values are not looked at."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        try:
            text = (folder / ".env").read_text(encoding="utf-8-sig", errors="replace")
        except OSError:
            continue
        return set(re.findall(r"^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=", text, re.MULTILINE))
    return set()


def _past_any_proxy(environment: Mapping[str, str]) -> dict[str, str]:
    """The changes to NO_PROXY by which the program reaches the guard directly. The guard uses the proxy for it."""
    if not any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in environment):
        return {}
    changes = {}
    for name in ("no_proxy", "NO_PROXY"):
        hosts = environment.get(name) or environment.get(name.swapcase())
        if hosts != "*":
            changes[name] = f"{hosts},{_LOOPBACK}" if hosts else _LOOPBACK
    return changes
