"""Gemini generateContent, on the Gemini API and on Vertex."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, ClassVar

from cutproof.guard.deciding.tool import Tool
from cutproof.guard.dialects.base import Answered, CannotJudge, Dialect, Join, RequestFacts, Role
from cutproof.guard.dialects.reader import OpenCall, Reader, as_text
from cutproof.guard.dialects.splice import Splice
from cutproof.guard.reading.framing import ServerSentEvents
from cutproof.guard.reading.jsontext import Json, count, word
from cutproof.guard.reply import Stop

_FILTERS = (
    *("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR", "ESCALATION"),
    *("PUP_LIMITED_DISABLED", "IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION"),
)
_STATUSES = {400: "INVALID_ARGUMENT", 413: "INVALID_ARGUMENT", 504: "DEADLINE_EXCEEDED"}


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


class GeminiSplice(Splice):
    _id: str | None = None

    def note(self, event: Json, text: str) -> None:
        self._id = self._id or event.get("responseId")

    def rewrite(self, event: Json, text: str | None) -> list[Json]:
        return [{**event, "responseId": self._id} if self._id else event]


class Gemini(Dialect):
    name = "gemini"
    routes = (":generateContent", ":streamGenerateContent")
    framing = ServerSentEvents
    reader = GeminiReader
    splice = GeminiSplice
    # The SDK raises on an SSE comment, but skips blank lines.
    keep_alive = b"\r\n\r\n"
    window_full_words = "The input token count exceeds the maximum number of tokens allowed."
    messages_key = "contents"

    def read_request(self, target: str, body: Json) -> RequestFacts:
        path, _, query = target.partition("?")
        stream = path.endswith(self.routes[1])
        config = _get(body, "generationConfig") or {}
        calling = _get(_get(body, "toolConfig") or {}, "functionCallingConfig") or {}
        if stream and "alt=sse" not in query.split("&"):
            raise CannotJudge("it streams a JSON array and not SSE")
        if (_get(config, "candidateCount") or 1) != 1:
            raise CannotJudge("it asks for several candidates")
        if _get(calling, "streamFunctionCallArguments"):
            raise CannotJudge("it streams function arguments")
        declared = [each for tool in _list(body.get("tools")) for each in _list(_get(tool, "functionDeclarations"))]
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

    def set_limit(self, body: Json, limit: int) -> None:
        config = body[key := _key(body, "generationConfig")]
        body[key] = {**config, _key(config, "maxOutputTokens"): limit}

    def messages(self, body: Json) -> list[Json]:
        # A lone turn may leave its role out; a conversation may not.
        return [{"role": "user", **content} for content in _list(body["contents"])]

    def message(self, role: Role, text: str) -> Json:
        return {"role": "model" if role == "assistant" else role, "parts": [{"text": text}]}

    def call_turn(self, text: str, reasoning: Sequence[Json], answered: Answered) -> list[Json]:
        parts: list[Json] = [{"text": text}] if text else []
        results = []
        for call, result in answered:
            named = {"name": call.name, **({"id": call.id} if call.id else {})}
            signed = {"thoughtSignature": call.signature} if call.signature else {}
            parts.append({"functionCall": {**named, "args": call.parse()}, **signed})
            results.append({"functionResponse": {**named, "response": {"output": result}}})
        return [{"role": "model", "parts": parts}, {"role": "user", "parts": results}]

    def set_text(self, event: Json, text: str) -> None:
        for part in filter(_is_answer, _parts(event)):
            part["text"] = text
            text = ""

    def unfinish(self, event: Json) -> None:
        for candidate in event.get("candidates") or ():
            candidate.pop("finishReason", None)

    def join_text(self, body: Json, join: Join) -> None:
        if part := next(filter(_is_answer, _parts(body)), None):
            part["text"] = join(part["text"])
        else:
            body["candidates"][0]["content"] = {"role": "model", "parts": [{"text": join("")}, *_parts(body)]}

    def cut_body(self, body: Json) -> None:
        self.cut_event(body)

    def cut_event(self, event: Json) -> bool:
        for candidate in event.get("candidates") or ():
            if not candidate.get("finishReason"):
                return False
            kept = [part for part in _parts(event) if "functionCall" not in part]
            candidate.update(finishReason="MAX_TOKENS", content={"role": "model", **({"parts": kept} if kept else {})})
            candidate.pop("finishMessage", None)
        return True

    def error_body(self, status: int, message: str, code: str) -> Json:
        return {"error": {"code": status, "message": message, "status": _STATUSES.get(status, "UNAVAILABLE")}}


@cache
def _snake(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def _key(holder: Json, name: str) -> str:
    """Requests may spell each field either way."""
    return name if name in holder else _snake(name)


def _get(holder: Json, name: str) -> Any:
    return holder.get(_key(holder, name))


def _list(value: Any) -> list[Json]:
    """Requests may give a list of one as that one."""
    return [value] if isinstance(value, dict) else value or []


def _parts(event: Json) -> list[Json]:
    return (event["candidates"][0].get("content") or {}).get("parts") or []


def _is_answer(part: Json) -> bool:
    return "text" in part and not part.get("thought")
