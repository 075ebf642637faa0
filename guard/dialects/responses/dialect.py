"""The dialect itself: how to write a retry, a spliced reply and an error."""

from collections.abc import Sequence
from itertools import takewhile

from cutproof.guard.dialects.base import Answered, Role, TextSlot, with_delay_in_words
from cutproof.guard.dialects.chat.dialect import OpenAI
from cutproof.guard.dialects.framing import NamedEvents
from cutproof.guard.dialects.responses.calls import is_call
from cutproof.guard.dialects.responses.reader import TERMINAL_EVENTS, ResponsesReader, read_request
from cutproof.guard.dialects.responses.splice import ResponsesSplice
from cutproof.guard.jsontext import Json


class Responses(OpenAI):
    name = "openai-responses"
    routes = ("/responses",)
    framing = NamedEvents
    reader = ResponsesReader
    splice = ResponsesSplice
    window_full_words = "Your input exceeds the context window of this model."
    messages_key = "input"
    read_request = staticmethod(read_request)

    def set_limit(self, body: Json, limit: int) -> None:
        body["max_output_tokens"] = limit

    def messages(self, body: Json) -> list[Json]:
        said = body.get("input") or []
        return [self.message("user", said)] if type(said) is str else list(said)

    def message(self, role: Role, text: str) -> Json:
        # OpenAI infers the type, but llama.cpp rejects an assistant's message without one.
        return {"type": "message", "role": role, "content": text}

    def is_models(self, message: Json) -> bool:
        return super().is_models(message) or message.get("type") == "reasoning"

    def call_turn(self, text: str, reasoning: Sequence[Json], answered: Answered) -> list[Json]:
        # The calls go back without their item ids, which would oblige the reasoning items to come too.
        calls = []
        results = []
        for call, result in answered:
            kind = "custom_tool_call" if call.freeform else "function_call"
            payload = {"input": call.arguments} if call.freeform else {"arguments": call.arguments.strip() or "{}"}
            calls.append({"type": kind, "call_id": call.id, "name": call.name, **payload})
            results.append({"type": f"{kind}_output", "call_id": call.id, "output": result})
        return [*reasoning, *([self.message("assistant", text)] if text else []), *calls, *results]

    def text_slots(self, document: Json) -> list[TextSlot]:
        if document.get("type") == "response.output_text.delta":
            return [(document, "delta")]
        slots = []
        for item in document.get("output") or ():
            if item["type"] == "message":
                slots += [(part, "text") for part in item["content"] if part["type"] == "output_text"]
        return slots

    def drop_thinking(self, body: Json) -> None:
        # A gateway presents Claude's thinking as reasoning items.
        body["output"] = [item for item in body["output"] if item["type"] != "reasoning"]

    def cut_body(self, body: Json, stop_value: str | None) -> None:
        body["output"] = list(takewhile(lambda item: not is_call(item), body.get("output") or ()))
        body.update(status="incomplete", incomplete_details={"reason": stop_value or "max_output_tokens"})

    def cut_event(self, event: Json, stop_value: str | None) -> bool:
        if event.get("type") not in TERMINAL_EVENTS:
            return False
        event["type"] = "response.incomplete"
        self.cut_body(event["response"], stop_value)
        return True

    def error_events(self, message: str, code: str) -> list[Json]:
        return self.provider_error_events(self.error_body(400, message, code)["error"])

    def with_retry_after(self, error: Json, seconds: float) -> Json:
        # A failed response has room for a code and a message only.
        return with_delay_in_words(super().with_retry_after(error, seconds), seconds)

    def provider_error_events(self, error: Json) -> list[Json]:
        # Some clients read only the nested error, some only the flat one, and some only the failed response.
        summary = {"code": error.get("code") or error.get("type"), "message": error.get("message")}
        failed = {"id": "resp_cutproof", "object": "response", "status": "failed", "output": []}
        return [
            {**error, "type": "error", "error": error},
            {"type": "response.failed", "response": {**failed, "error": summary}},
        ]
