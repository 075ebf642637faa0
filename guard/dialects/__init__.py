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
ROUTES = tuple(route for dialect in DIALECTS.values() for route in dialect.routes)


def find_dialect(name: str) -> Dialect:
    if name not in DIALECTS:
        raise ValueError(f"unknown dialect {name!r}; choose from {', '.join(DIALECTS)}")
    return DIALECTS[name]


def dialect_of(path: str) -> Dialect | None:
    if not path.endswith(ROUTES):
        return None  # Under `install`, every POST of the process comes by here.
    served = (each for each in DIALECTS.values() if path.endswith(each.routes) and each.path_holds in path)
    return next(served, None)
