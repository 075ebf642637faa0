"""The dialect itself: how to write a retry, a spliced reply and an error."""

from collections.abc import Iterator, Sequence

from cutproof.guard.dialects.base import Answered, Dialect, TextSlot
from cutproof.guard.dialects.chat.reader import LIMIT_KEYS, ChatReader, read_request
from cutproof.guard.dialects.framing import ServerSentEvents
from cutproof.guard.dialects.splice import Splice
from cutproof.guard.dialects.stops import spelling_of
from cutproof.guard.jsontext import Json, mapping
from cutproof.guard.reply import Call

_SIGNED_THINKING = ("thinking_blocks", "reasoning_details")
"""Where LiteLLM and OpenRouter put Claude's thinking blocks."""
_REASONING = ("reasoning_content", "reasoning", *_SIGNED_THINKING)


class ChatSplice(Splice):
    _id: str | None = None

    def note(self, event: Json, text: str) -> None:
        self._id = self._id or event.get("id")

    def without_thinking(self, events: list[Json]) -> list[Json]:
        for event in events:
            _drop_signed_thinking(event)
        return events

    def rewrite(self, events: list[Json], *, is_retry: bool) -> list[Json]:
        if not self._id:
            return events
        chunks = [event for event in events if event.get("id")]
        # Some clients skip a chunk under another id than the first. The last one names the attempt that finished.
        for chunk in chunks[:-1]:
            chunk["id"] = self._id
        for chunk in chunks:
            for message in _messages(chunk):
                message.pop("role", None)  # The SDK concatenates the strings of all deltas, the role among them.
        return events


class OpenAI(Dialect):
    """What Chat and Responses share."""

    keep_alive = b": keep-alive\n\n"

    def error_body(self, status: int, message: str, code: str) -> Json:
        kind = "server_error" if status >= 500 else "invalid_request_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": code}}


class Chat(OpenAI):
    name = "openai-chat"
    routes = ("/chat/completions",)
    framing = ServerSentEvents
    reader = ChatReader
    splice = ChatSplice
    window_full_words = "This model's maximum context length was reached: the input exceeds the context window."
    read_request = staticmethod(read_request)

    def error_events(self, message: str, code: str) -> list[Json]:
        # An error in a stream has no status. LiteLLM takes it for an outage to retry, unless its words name the type.
        return super().error_events(f"{message} (invalid_request_error)", code)

    def set_limit(self, body: Json, limit: int) -> None:
        body.update({key: limit for key in LIMIT_KEYS if body.get(key)})

    def ask_for_usage(self, body: Json) -> bool:
        options = body.get("stream_options") or {}
        if options.get("include_usage") or mapping(body.get("usage")).get("include"):  # The latter is OpenRouter's.
            return False
        body["stream_options"] = {**options, "include_usage": True}
        return True

    def is_usage(self, event: Json) -> bool:
        return bool(event.get("usage")) and not event.get("choices") and not event.get("error")

    def models_turn(self, history: list[Json], text: str) -> Json:
        # DeepSeek and Kimi want this field in each of the model's turns once they have begun to think.
        thinks = any("reasoning_content" in message for message in history)
        return self.message("assistant", text) | ({"reasoning_content": " "} if thinks else {})

    def call_turn(self, text: str, reasoning: Sequence[Json], answered: Answered) -> list[Json]:
        turn = {"role": "assistant", "content": text or None, "tool_calls": [_call(call) for call, _ in answered]}
        results = [{"role": "tool", "tool_call_id": call.id, "content": result} for call, result in answered]
        return [{**turn, **(reasoning[0] if reasoning else {})}, *results]

    def text_slots(self, document: Json) -> list[TextSlot]:
        slots = []
        for message in _messages(document):
            content = message.get("content")
            if type(content) is list:
                slots += [(part, "text") for part in content if part.get("type") == "text"]
            elif content:
                slots.append((message, "content"))
        return slots

    def carry_reasoning(self, earlier: Json, body: Json) -> None:
        message = body["choices"][0]["message"]
        for key in _REASONING:
            reasoning = earlier["choices"][0]["message"].get(key)
            if reasoning:
                message[key] = reasoning + message[key] if message.get(key) else reasoning

    def drop_thinking(self, body: Json) -> None:
        _drop_signed_thinking(body)

    def cut_body(self, body: Json, stop_value: str | None) -> None:
        for choice in body.get("choices") or ():
            choice["finish_reason"] = stop_value or "length"
        for message in _messages(body):
            message.pop("tool_calls", None)
            message.pop("function_call", None)

    def cut_event(self, event: Json, stop_value: str | None) -> bool:
        choices = event.get("choices")
        if choices and not any(spelling_of(choice.get("finish_reason")) for choice in choices):
            return False
        self.cut_body(event, stop_value)
        return True


def _messages(document: Json) -> Iterator[Json]:
    """The delta or the message of each choice."""
    for choice in document.get("choices") or ():
        yield from filter(None, (choice.get("delta"), choice.get("message")))


def _drop_signed_thinking(document: Json) -> None:
    for message in _messages(document):
        for holder in (message, message.get("provider_specific_fields") or {}):
            for key in _SIGNED_THINKING:
                holder.pop(key, None)


def _call(call: Call) -> Json:
    if call.freeform:
        return {"id": call.id, "type": "custom", "custom": {"name": call.name, "input": call.arguments}}
    function = {"name": call.name, "arguments": call.arguments.strip() or "{}"}
    return {"id": call.id, "type": "function", "function": function}
