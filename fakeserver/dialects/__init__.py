"""The wire formats. A new dialect is one module, listed here and named in the scenario format."""

from cutproof.fakeserver.dialects.anthropic import Anthropic
from cutproof.fakeserver.dialects.base import Dialect
from cutproof.fakeserver.dialects.bedrock import Bedrock
from cutproof.fakeserver.dialects.chat import Chat
from cutproof.fakeserver.dialects.gemini import Gemini
from cutproof.fakeserver.dialects.hosted_claude import ClaudeOnBedrock, ClaudeOnVertex
from cutproof.fakeserver.dialects.ollama import Ollama
from cutproof.fakeserver.dialects.responses import Responses

DIALECTS: dict[str, Dialect] = {
    dialect.name: dialect for dialect in (Chat(), Responses(), Anthropic(), Gemini(), Bedrock(), Ollama())
}
_SERVED = (*DIALECTS.values(), ClaudeOnBedrock(), ClaudeOnVertex())


def find_dialect(path: str) -> Dialect | None:
    return next((dialect for dialect in _SERVED if dialect.serves(path)), None)
