"""The dialect itself: how to write a retry, a spliced reply and an error."""

from collections.abc import Sequence

from cutproof.guard.dialects.base import GAVE_UP, Answered, Dialect, Role, TextSlot
from cutproof.guard.dialects.framing import ServerSentEvents
from cutproof.guard.dialects.gemini.reader import GeminiReader, listed, read_request, spelled
from cutproof.guard.jsontext import Json, mapping

_STATUSES = {400: "INVALID_ARGUMENT", 413: "INVALID_ARGUMENT", GAVE_UP: "FAILED_PRECONDITION", 504: "DEADLINE_EXCEEDED"}
_RETRY_INFO = "type.googleapis.com/google.rpc.RetryInfo"


class Gemini(Dialect):
    name = "gemini"
    routes = (":generateContent", ":streamGenerateContent")
    framing = ServerSentEvents
    streams_arrays = True
    reader = GeminiReader
    # The SDK raises on an SSE comment, but skips blank lines.
    keep_alive = b"\r\n\r\n"
    window_full_words = "The input token count exceeds the maximum number of tokens allowed."
    messages_key = "contents"
    read_request = staticmethod(read_request)

    def set_limit(self, body: Json, limit: int) -> None:
        key = spelled(body, "generationConfig")
        body[key] = {**body[key], spelled(body[key], "maxOutputTokens"): limit}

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

    def text_slots(self, document: Json) -> list[TextSlot]:
        return [(part, "text") for part in _parts(document) if "text" in part and not part.get("thought")]

    def new_text_slot(self, document: Json) -> TextSlot:
        part = {"text": ""}
        document["candidates"][0]["content"] = {"role": "model", "parts": [part, *_parts(document)]}
        return part, "text"

    def carry_reasoning(self, earlier: Json, body: Json) -> None:
        # A signature may sit on a text part, whose text has moved into the continuation's.
        kept = [part for part in _parts(earlier) if part.get("thought") or part.get("thoughtSignature")]
        _parts(body)[:0] = [part if part.get("thought") else {**part, "text": ""} for part in kept]

    def cut_body(self, body: Json, stop_value: str | None) -> None:
        reason = stop_value or "MAX_TOKENS"
        for candidate in body.get("candidates") or ():
            parts = (candidate.get("content") or {}).get("parts") or ()
            kept = [part for part in parts if part.get("functionCall") is None]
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
    candidate = (event.get("candidates") or [{}])[0]
    return (candidate.get("content") or {}).get("parts") or []
