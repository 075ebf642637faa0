"""Recognises keys, so that they reach neither a target nor a report."""

import os
import re
from collections.abc import Iterable, Mapping

DUMMY_KEY = "cutproof-dummy-key"
_PROVIDER_NAME = re.compile(
    r".*API_?KEYS?(_\w+)?|(OPENAI|ANTHROPIC|CLAUDE|AZURE|GEMINI|GOOGLE|AWS|HF|HUGGING_?FACE|REPLICATE|LITELLM|OLLAMA"
    r"|OPENROUTER|DEEPSEEK|MISTRAL|GROQ|COHERE|XAI|CODEX|COPILOT|DATABRICKS)\w*_(KEY|KEY_ID|TOKEN|SECRET|TOKEN_BEDROCK)",
    re.IGNORECASE,
)
_SECRET_NAME = re.compile(r"KEY|TOKEN(?!S)|SECRET|PASSWORD", re.IGNORECASE)
# A key may follow an escaped line break in JSON. After + or /, the same letters are a chance run in base64.
_KEY_SHAPE = re.compile(r"(?:\b|(?<=\\n))(?:sk-|gsk_|xai-|hf_|(?<![+/])(?:AIza|AKIA|ASIA))[\w-]{16,}")
_SHORTEST = 8


def is_provider_key(name: str, value: str) -> bool:
    return bool(_PROVIDER_NAME.fullmatch(name) or _KEY_SHAPE.fullmatch(value))


class Redactor:
    def __init__(self, *more: Mapping[str, str]) -> None:
        """Hides the secrets of this process's environment, and of `more` environments."""
        values = set()
        for environment in (os.environ, *more):
            for name, value in environment.items():
                if _SECRET_NAME.search(name) and len(value) >= _SHORTEST and not value.startswith("/"):
                    values.add(value)
        self.secrets = tuple(sorted(values, key=len, reverse=True))

    def __call__(self, text: str) -> str:
        return redacted(text, self.secrets)


def redacted(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "[redacted]")
    return _KEY_SHAPE.sub("[redacted]", text)
