"""The dialect itself: how to write a retry, a spliced reply and an error."""

from collections.abc import Sequence

from cutproof.guard.dialects.base import Answered, Dialect, TextSlot, with_delay_in_words
from cutproof.guard.dialects.framing import JsonLines
from cutproof.guard.dialects.ollama.reader import OllamaReader, read_request
from cutproof.guard.jsontext import Json


class Ollama(Dialect):
    name = "ollama"
    routes = ("/api/chat",)
    framing = JsonLines
    reader = OllamaReader
    # Clients fail on an empty line, but white space may come before any JSON.
    keep_alive = b" "
    window_full_words = "the prompt is longer than the context length."
    read_request = staticmethod(read_request)

    def set_limit(self, body: Json, limit: int) -> None:
        body["options"] = {**body["options"], "num_predict": limit}

    def call_turn(self, text: str, reasoning: Sequence[Json], answered: Answered) -> list[Json]:
        calls = [{"function": {"name": call.name, "arguments": call.parse()}} for call, _ in answered]
        results = [{"role": "tool", "tool_name": call.name, "content": result} for call, result in answered]
        return [{"role": "assistant", "content": text, "tool_calls": calls}, *results]

    def text_slots(self, document: Json) -> list[TextSlot]:
        return [(document["message"], "content")] if "message" in document else []

    def carry_reasoning(self, earlier: Json, body: Json) -> None:
        thinking = earlier["message"].get("thinking")
        if thinking:
            body["message"]["thinking"] = thinking + (body["message"].get("thinking") or "")

    def cut_body(self, body: Json, stop_value: str | None) -> None:
        body.get("message", {}).pop("tool_calls", None)
        body["done_reason"] = stop_value or "length"

    def cut_event(self, event: Json, stop_value: str | None) -> bool:
        self.cut_body(event, stop_value)
        return bool(event["done"])

    def error_body(self, status: int, message: str, code: str) -> Json:
        return {"error": message}

    def with_retry_after(self, error: Json, seconds: float) -> Json:
        return with_delay_in_words(error, seconds)

    def provider_error_events(self, error: Json) -> list[Json]:
        return [{"error": error.get("message")}]
