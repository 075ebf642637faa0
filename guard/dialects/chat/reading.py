"""What a request asks for, and what its reply says."""

from typing import Any, ClassVar

from cutproof.guard.deciding.tool import Tool
from cutproof.guard.dialects.facts import CannotJudge, RequestFacts
from cutproof.guard.dialects.reader import OpenCall, Reader, as_text, joined
from cutproof.guard.reading.framing import DONE
from cutproof.guard.reading.jsontext import Json, count, word
from cutproof.guard.reply import Reply, Stop

_CLEAN = (None, Stop.END, Stop.TOOL_CALLS)
LIMIT_KEYS = ("max_completion_tokens", "max_tokens")
# Gateways relabel a cut call as `tool_calls`, and keep the truth in the provider's own spelling.
_NATIVE_STOPS = {
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens"), Stop.OUTPUT_LIMIT),
    **dict.fromkeys(("content_filter", "refusal", "safety"), Stop.FILTERED),
    "model_context_window_exceeded": Stop.WINDOW_FULL,
    "malformed_function_call": Stop.MALFORMED,
}


class ChatReader(Reader):
    stops: ClassVar = {
        "stop": Stop.END,
        "tool_calls": Stop.TOOL_CALLS,
        "function_call": Stop.TOOL_CALLS,
        "length": Stop.OUTPUT_LIMIT,
        "model_length": Stop.WINDOW_FULL,
        "content_filter": Stop.FILTERED,
        "repetition": Stop.MALFORMED,
        **dict.fromkeys(("error", "abort", "aborted", "insufficient_system_resource"), Stop.ERROR),
    }

    def __init__(self) -> None:
        super().__init__()
        self._by_index: dict[Any, OpenCall] = {}
        self._wants_reasoning_back = False

    def read_event(self, event: Json, key: str = "delta") -> str:
        if not self.id:
            self.id = event.get("id")
            self.model = event.get("model") or self.model
        if usage := event.get("usage"):
            self.output_tokens = usage.get("completion_tokens")
            self.input_tokens = usage.get("prompt_tokens")
            if isinstance(details := usage.get("completion_tokens_details"), dict):
                self.reasoning_tokens = details.get("reasoning_tokens")
        if event.get("error"):
            self.fail(event)
        if not (choices := event.get("choices")):
            if event is DONE:
                self.terminal = self.finishing = True
            return ""
        [choice] = choices
        if reason := choice.get("finish_reason"):
            # The value can come twice, and a later clean one does not undo a cut.
            if super().stop() in _CLEAN:
                self.set_stop(reason)
            if (self.native_stop or "").lower() not in _NATIVE_STOPS:
                self.native_stop = word(choice.get("native_finish_reason")) or self.native_stop
            if choice.get("error"):
                self.fail(choice)
        message = choice.get(key) or {}
        content = message.get("content")
        if fragments := message.get("tool_calls"):
            for fragment in fragments:
                self._read_call(fragment.get("index") if key == "delta" else len(self.calls), fragment)
        if len(message) > 1 or not (content or fragments):
            self._read_rest(message)
        if type(content) is list:
            content = "".join(part["text"] for part in content if part.get("type") == "text")
        return self.say(content) if content else ""

    def read_body(self, body: Json) -> None:
        self.read_event(body, "message")
        if not body.get("choices") and self.error is None:
            raise ValueError("the reply has no choices")

    def ended(self, *, cleanly: bool) -> bool:
        return self.raw_stop is not None and (self.terminal or cleanly)

    def stop(self) -> Stop | None:
        stop = super().stop()
        return _NATIVE_STOPS.get((self.native_stop or "").lower(), stop) if stop in _CLEAN else stop

    def reply(self, status: int, *, terminal: bool) -> Reply:
        if self._wants_reasoning_back:
            self.replayable_reasoning = [{"reasoning_content": joined(self.reasoning)}]
        return super().reply(status, terminal=terminal)

    def _read_rest(self, message: Json) -> None:
        if (legacy := message.get("function_call")) and not message.get("tool_calls"):
            self._read_call(0, {"function": legacy})
        if reasoning := message.get("reasoning_content"):
            self._wants_reasoning_back = True
        if type(reasoning := reasoning or message.get("reasoning")) is str:
            self.reasoning.append(reasoning)
        if refusal := message.get("refusal"):
            self.refusal.append(refusal)

    def _read_call(self, index: Any, fragment: Json) -> None:
        custom = fragment.get("custom")
        inner = custom or fragment.get("function") or {}
        call = self._by_index.get(index)
        call_id = fragment.get("id")
        name = inner.get("name")
        # Some servers give every call the same index, or none; then only a new id with a name begins another.
        if call is None or (name and call_id and call.id and call_id != call.id):
            call = self._by_index[index] = OpenCall(freeform=bool(custom))
            self.calls.append(call)
        if name or call_id:
            call.name = call.name or word(name)
            call.id = call.id or word(call_id)
        if (piece := inner.get("input" if custom else "arguments")) is not None:
            call.pieces.append(piece if type(piece) is str else as_text(piece))


def chat_tools(body: Json) -> list[Tool]:
    offered = [tool.get("function") or tool.get("custom") or {} for tool in body.get("tools") or ()]
    offered += body.get("functions") or ()
    return [Tool.from_schema(word(tool.get("name")), tool.get("parameters")) for tool in offered]


def read_request(target: str, body: Json) -> RequestFacts:
    if (body.get("n") or 1) != 1:
        raise CannotJudge("it asks for several choices")
    return RequestFacts(
        model=word(body.get("model")),
        stream=bool(body.get("stream")),
        limit=count(body.get(LIMIT_KEYS[0])) or count(body.get(LIMIT_KEYS[1])),
        tools=chat_tools(body),
    )
