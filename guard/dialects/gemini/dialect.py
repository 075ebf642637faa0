"""The dialect itself: how to write a retry, a spliced reply and an error."""

from collections.abc import Sequence

from cutproof.guard.dialects.base import Answered, Dialect, Join, Role
from cutproof.guard.dialects.framing import DONE, ServerSentEvents
from cutproof.guard.dialects.gemini.reader import GeminiReader, listed, read_request, spelled
from cutproof.guard.dialects.splice import Splice
from cutproof.guard.jsontext import Json, mapping

_STATUSES = {400: "INVALID_ARGUMENT", 413: "INVALID_ARGUMENT", 504: "DEADLINE_EXCEEDED"}
_RETRY_INFO = "type.googleapis.com/google.rpc.RetryInfo"


class GeminiSplice(Splice):
    _id: str | None = None

    def note(self, event: Json, text: str) -> None:
        self._id = self._id or event.get("responseId")

    def rewrite(self, event: Json, text: str | None) -> list[Json]:
        self.shift.apply(event)
        return [{**event, "responseId": self._id} if self._id and event is not DONE else event]


class Gemini(Dialect):
    name = "gemini"
    routes = (":generateContent", ":streamGenerateContent")
    framing = ServerSentEvents
    streams_arrays = True
    reader = GeminiReader
    splice = GeminiSplice
    # The SDK raises on an SSE comment, but skips blank lines.
    keep_alive = b"\r\n\r\n"
    window_full_words = "The input token count exceeds the maximum number of tokens allowed."
    messages_key = "contents"
    context_keys = ("systemInstruction", "system_instruction", "cachedContent", "cached_content")
    read_request = staticmethod(read_request)

    def set_limit(self, body: Json, limit: int) -> None:
        config = body[key := spelled(body, "generationConfig")]
        body[key] = {**config, spelled(config, "maxOutputTokens"): limit}

    def messages(self, body: Json) -> list[Json]:
        # A lone turn may leave its role out; a conversation may not.
        return [{"role": "user", **content} for content in listed(body["contents"])]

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

    def carry_reasoning(self, earlier: Json, body: Json) -> None:
        # A signature may sit on a text part, whose text has moved into the continuation's.
        kept = [part for part in _parts(earlier) if part.get("thought") or part.get("thoughtSignature")]
        _parts(body)[:0] = [part if part.get("thought") else {**part, "text": ""} for part in kept]

    def cut_body(self, body: Json, stop_value: str | None) -> None:
        reason = stop_value or "MAX_TOKENS"
        for candidate in body.get("candidates") or ():
            kept = [
                part for part in (candidate.get("content") or {}).get("parts") or () if part.get("functionCall") is None
            ]
            candidate["content"] = {"role": "model", **({"parts": kept} if kept else {})}
            # The client may have asked for enums as numbers.
            candidate["finishReason"] = int(reason) if reason.isdecimal() else reason
            candidate.pop("finishMessage", None)

    def cut_event(self, event: Json, stop_value: str | None) -> bool:
        candidates = event.get("candidates")
        if candidates and not any(candidate.get("finishReason") for candidate in candidates):
            return False
        self.cut_body(event, stop_value)
        return True

    def error_body(self, status: int, message: str, code: str) -> Json:
        return {"error": {"code": status, "message": message, "status": _STATUSES.get(status, "UNAVAILABLE")}}

    def with_status(self, error: Json, status: int) -> Json:
        return {**error, "code": status}  # A gateway may put a word here, on which the SDK raises a TypeError.

    def with_retry_after(self, error: Json, seconds: float) -> Json:
        details = error.get("details") or []
        if type(details) is not list or any(mapping(detail).get("@type") == _RETRY_INFO for detail in details):
            return error
        return {**error, "details": [*details, {"@type": _RETRY_INFO, "retryDelay": f"{seconds:g}s"}]}


def _parts(event: Json) -> list[Json]:
    return (event["candidates"][0].get("content") or {}).get("parts") or []


def _is_answer(part: Json) -> bool:
    return "text" in part and not part.get("thought")
