"""The dialect itself: how to write a retry, a spliced reply and an error."""

from collections.abc import Callable, Sequence

from cutproof.guard.dialects.base import Answered, Dialect, Join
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

    def rewrite(self, event: Json, text: str | None) -> list[Json]:
        if self._id and event.get("id"):
            event["id"] = self._id
        for choice in event.get("choices") or ():
            # The SDK concatenates the strings of all deltas, the role among them.
            (choice.get("delta") or {}).pop("role", None)
        self.shift.apply(event)
        return [event]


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

    def set_text(self, event: Json, text: str) -> None:
        event["choices"][0]["delta"]["content"] = text

    def unfinish(self, event: Json) -> None:
        event.pop("usage", None)
        for choice in event.get("choices") or ():
            choice["finish_reason"] = None
            choice.pop("native_finish_reason", None)

    def join_text(self, body: Json, join: Join) -> None:
        message = body["choices"][0]["message"]
        if type(content := message.get("content")) is list:
            content.insert(0, {"type": "text", "text": join("")})
        else:
            message["content"] = join(content or "")

    def carry_reasoning(self, earlier: Json, body: Json) -> None:
        message = body["choices"][0]["message"]
        for key in _REASONING:
            if reasoning := earlier["choices"][0]["message"].get(key):
                message[key] = reasoning + message[key] if message.get(key) else reasoning

    def drop_thinking(self, body: Json) -> None:
        _without_signed_thinking(body)

    def thinking_filter(self) -> Callable[[Json], bool]:
        return _without_signed_thinking

    def cut_body(self, body: Json, stop_value: str | None) -> None:
        for choice in body.get("choices") or ():
            choice["finish_reason"] = stop_value or "length"
            for message in filter(None, (choice.get("delta"), choice.get("message"))):
                message.pop("tool_calls", None)
                message.pop("function_call", None)

    def cut_event(self, event: Json, stop_value: str | None) -> bool:
        choices = event.get("choices")
        if choices and not any(spelling_of(choice.get("finish_reason")) for choice in choices):
            return False
        self.cut_body(event, stop_value)
        return True


def _without_signed_thinking(event: Json) -> bool:
    for choice in event.get("choices") or ():
        message = choice.get("delta") or choice.get("message") or {}
        for holder in (message, message.get("provider_specific_fields") or {}):
            for key in _SIGNED_THINKING:
                holder.pop(key, None)
    return True


def _call(call: Call) -> Json:
    if call.freeform:
        return {"id": call.id, "type": "custom", "custom": {"name": call.name, "input": call.arguments}}
    function = {"name": call.name, "arguments": call.arguments.strip() or "{}"}
    return {"id": call.id, "type": "function", "function": function}
