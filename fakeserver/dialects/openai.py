"""What Chat Completions shares with Responses, and in part with Ollama."""

from dataclasses import replace
from typing import Any

from cutproof.fakeserver.dialects.base import Dialect, Json
from cutproof.fakeserver.dialects.common.fields import need, section, word
from cutproof.fakeserver.values import Rejection, Reply, Request, Role, Tool

CREATED = 1_767_225_600
TOO_LARGE = (
    " is too large: {asked}. This model supports at most {allowed} completion tokens, whereas you provided {asked}."
)
DONE = b"data: [DONE]\n\n"
ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
}


class OpenAI(Dialect):
    def envelope(self, status: int, message: str, param: str | None = None, code: str | None = None) -> Json:
        kind = "server_error" if status >= 500 else "invalid_request_error"
        return {"error": {"message": message, "type": kind, "param": param, "code": code}}

    def closing_marker(self, request: Request) -> bytes:
        # On Responses, only OpenRouter sends it.
        return DONE

    def fit_reason(self, reply: Reply) -> Reply:
        """The reply with a stop value that these APIs have."""
        if reply.cut_in == "signature":
            raise self.refuse("a thinking signature")
        if reply.end == "refused":
            return replace(reply, reported="stop")
        if reply.reported == "context_full":
            return replace(reply, reported="output_limit")
        if reply.reported == "malformed":
            if reply.end != "malformed":
                raise self.refuse("a stop value for a malformed call")
            return replace(reply, reported="tool_calls")
        return reply


def read_role(message: Json) -> Role:
    role = ROLES.get(need(message, "role", str))
    if role is None:
        raise Rejection("bad_request", f"Invalid value for 'role': {message['role']!r}", param="role")
    return role


def read_tool(tool: Json) -> Tool:
    inner = section(tool, word(tool, "type") or "function")
    return Tool(word(inner, "name"), section(inner, "parameters"), word(inner, "description"), "custom" in tool)


def read_tool_choice(choice: Any) -> str:
    if isinstance(choice, dict):
        return word(section(choice, "function") or choice, "name") or word(choice, "mode") or "auto"
    return choice if isinstance(choice, str) else "auto"


def read_answer_schema(form: Json) -> Json | None:
    if word(form, "type") not in ("json_schema", "json_object"):
        return None
    return section(section(form, "json_schema") or form, "schema")


def chat_tool(tool: Tool) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    return {"type": "function", "function": function}
