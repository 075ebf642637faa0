"""The wire formats that the guard speaks. A new one is a folder here and an entry in `DIALECTS`."""

from cutproof.guard.dialects.anthropic.dialect import Anthropic
from cutproof.guard.dialects.base import Dialect
from cutproof.guard.dialects.bedrock.dialect import Bedrock
from cutproof.guard.dialects.chat.dialect import Chat
from cutproof.guard.dialects.gemini.dialect import Gemini
from cutproof.guard.dialects.hosted_claude.bedrock import ClaudeOnBedrock
from cutproof.guard.dialects.hosted_claude.vertex import ClaudeOnVertex
from cutproof.guard.dialects.ollama.dialect import Ollama
from cutproof.guard.dialects.responses.dialect import Responses

DIALECTS: dict[str, Dialect] = {
    dialect.name: dialect
    for dialect in (
        Chat(),
        Responses(),
        Anthropic(),
        Gemini(),
        Bedrock(),
        Ollama(),
        ClaudeOnBedrock(),
        ClaudeOnVertex(),
    )
}
UNKNOWN_ROUTES = ("/interactions", "/completions", "/api/generate", "/v2/chat", ":rawPredict", ":streamRawPredict")
"""The paths of model requests in no dialect of the guard's: Gemini's Interactions, plain completions, and others."""
_ROUTES = (*UNKNOWN_ROUTES, *(route for dialect in DIALECTS.values() for route in dialect.routes))
_STORED_RESPONSE = "/responses/resp_"


def find_dialect(name: str) -> Dialect:
    if name not in DIALECTS:
        raise ValueError(f"unknown dialect {name!r}; choose from {', '.join(DIALECTS)}")
    return DIALECTS[name]


def dialect_of(path: str) -> Dialect | None:
    """The dialect of a POST to this decoded path."""
    path = path.rstrip("/")
    for dialect in DIALECTS.values():
        if path.endswith(dialect.routes) and dialect.path_holds in path:
            return dialect
    return None


def is_model_call(method: str, path: str) -> bool:
    """Whether a request may get a model's reply. Under `install`, every request of the process comes by here."""
    path = path.rstrip("/")
    if method == "GET":
        # This is how the reply to a background request is fetched.
        return _STORED_RESPONSE in path and "/" not in path.rpartition(_STORED_RESPONSE)[2]
    return method == "POST" and path.endswith(_ROUTES) and (path.endswith(UNKNOWN_ROUTES) or bool(dialect_of(path)))
