"""What a request asks for, and what its reply says."""

import re
from functools import cache
from typing import Any, ClassVar

from cutproof.guard.deciding.tool import Tool
from cutproof.guard.dialects.facts import CannotJudge, RequestFacts
from cutproof.guard.dialects.reader import OpenCall, Reader, as_text
from cutproof.guard.reading.jsontext import Json, count, word
from cutproof.guard.reply import Stop

_FILTERS = (
    *("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR", "ESCALATION"),
    *("PUP_LIMITED_DISABLED", "IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION"),
)


class GeminiReader(Reader):
    stops: ClassVar = {
        "STOP": Stop.END,
        "MAX_TOKENS": Stop.OUTPUT_LIMIT,
        "CONTINUATION": Stop.PAUSED,
        **dict.fromkeys(_FILTERS, Stop.FILTERED),
        **dict.fromkeys(("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "MALFORMED_RESPONSE"), Stop.MALFORMED),
    }
    _blocked = False

    def read_event(self, event: Json) -> str:
        if "error" in event:
            self.fail(event)
        if not self.id:
            self.id = event.get("responseId")
            self.model = event.get("modelVersion")
        if usage := event.get("usageMetadata"):
            # Thoughts count against the limit, but not among the candidates' tokens.
            self.output_tokens = usage.get("candidatesTokenCount", 0) + usage.get("thoughtsTokenCount", 0) or None
            self.reasoning_tokens = usage.get("thoughtsTokenCount")
            self.input_tokens = usage.get("promptTokenCount")
        if not (candidates := event.get("candidates")):
            if reason := (event.get("promptFeedback") or {}).get("blockReason"):
                self._blocked = True
                self.set_stop(reason)
            return ""
        [candidate] = candidates
        text = ""
        for part in (candidate.get("content") or {}).get("parts") or ():
            text += self._read_part(part)
        if reason := candidate.get("finishReason"):
            self.set_stop(reason)
        elif self.raw_stop == "STOP" and self.error is None and (text or candidate.get("content")):
            # With code execution, STOP can come in mid-stream. Only the last one counts.
            self.raw_stop = None
            self.finishing = False
        return text

    def read_body(self, body: Json) -> None:
        self.read_event(body)
        if not body.get("candidates") and not self.finishing:
            raise ValueError("the reply has no candidates")

    def ended(self, *, cleanly: bool) -> bool:
        return self.raw_stop is not None and cleanly

    def stop(self) -> Stop | None:
        return Stop.FILTERED if self._blocked else super().stop()

    def _read_part(self, part: Json) -> str:
        if (call := part.get("functionCall")) is not None:
            closed = not ("partialArgs" in call or call.get("willContinue"))
            signature = word(part.get("thoughtSignature"))
            pieces = [as_text(call.get("args"))]
            self.calls.append(OpenCall(word(call.get("name")), word(call.get("id")), pieces, closed, False, signature))
        elif part.get("thought"):
            self.reasoning.append(part.get("text", ""))
        elif "text" in part:
            return self.say(part["text"])
        elif "executableCode" in part:
            self.server_tools.append("code_execution")
        return ""


@cache
def _snake(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def spelled(holder: Json, name: str) -> str:
    """Requests may spell each field either way."""
    return name if name in holder else _snake(name)


def _get(holder: Json, name: str) -> Any:
    return holder.get(spelled(holder, name))


def listed(value: Any) -> list[Json]:
    """Requests may give a list of one as that one."""
    return [value] if isinstance(value, dict) else value or []


def read_request(target: str, body: Json) -> RequestFacts:
    path, _, query = target.partition("?")
    stream = path.endswith(":streamGenerateContent")
    config = _get(body, "generationConfig") or {}
    calling = _get(_get(body, "toolConfig") or {}, "functionCallingConfig") or {}
    if stream and "alt=sse" not in query.split("&"):
        raise CannotJudge("it streams a JSON array and not SSE")
    if (_get(config, "candidateCount") or 1) != 1:
        raise CannotJudge("it asks for several candidates")
    if _get(calling, "streamFunctionCallArguments"):
        raise CannotJudge("it streams function arguments")
    declared = [each for tool in listed(body.get("tools")) for each in listed(_get(tool, "functionDeclarations"))]
    tools = [
        Tool.from_schema(word(each.get("name")), _get(each, "parametersJsonSchema") or each.get("parameters"))
        for each in declared
    ]
    return RequestFacts(
        model=path.rpartition("/")[2].rpartition(":")[0],
        stream=stream,
        limit=count(_get(config, "maxOutputTokens")),
        tools=tools or (None if _get(body, "cachedContent") else []),
    )
