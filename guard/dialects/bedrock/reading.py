"""What a request asks for, and what its reply says."""

from typing import Any, ClassVar
from urllib.parse import unquote

from cutproof.guard.deciding.tool import Tool
from cutproof.guard.dialects.facts import RequestFacts
from cutproof.guard.dialects.reader import OpenCall, Reader, as_text
from cutproof.guard.reading.jsontext import Json, count, word
from cutproof.guard.reply import Stop


class BedrockReader(Reader):
    stops: ClassVar = {
        "end_turn": Stop.END,
        "stop_sequence": Stop.END,
        "tool_use": Stop.TOOL_CALLS,
        "max_tokens": Stop.OUTPUT_LIMIT,
        "model_context_window_exceeded": Stop.WINDOW_FULL,
        "guardrail_intervened": Stop.FILTERED,
        "content_filtered": Stop.FILTERED,
        "malformed_model_output": Stop.MALFORMED,
        "malformed_tool_use": Stop.MALFORMED,
    }

    def __init__(self) -> None:
        super().__init__()
        self._calls: dict[Any, OpenCall] = {}
        self._thinking_from = 0

    def read_event(self, event: Json) -> str:
        [(kind, payload)] = event.items()
        index = payload.get("contentBlockIndex")
        if kind == "contentBlockDelta":
            return self._read_delta(index, payload["delta"])
        if kind == "contentBlockStart" and (use := payload["start"].get("toolUse")):
            self._start_call(index, use)
        elif kind == "contentBlockStop" and (call := self._calls.get(index)):
            call.closed = True
            call.pieces = call.pieces if any(call.pieces) else ["{}"]
        elif kind == "messageStop":
            self.set_stop(payload["stopReason"])
        elif kind == "metadata":
            self._read_usage(payload)
            self.terminal = self.raw_stop is not None
        elif kind == "error":
            self.fail(event)
        return ""

    def read_body(self, body: Json) -> None:
        for index, block in enumerate(body["output"]["message"]["content"]):
            if use := block.get("toolUse"):
                call = self._start_call(index, use)
                call.closed = True
                call.pieces = [as_text(use.get("input"))]
            elif thought := block.get("reasoningContent"):
                self._read_reasoning(thought.get("reasoningText") or thought)
            elif "text" in block:
                self.say(block["text"])
        self.set_stop(body.get("stopReason"))
        self._read_usage(body)

    def _start_call(self, index: Any, use: Json) -> OpenCall:
        call = self._calls[index] = OpenCall(use["name"], use["toolUseId"], closed=False)
        if use.get("type") == "server_tool_use":
            self.server_tools.append("server_tool_use")
        else:
            self.calls.append(call)
        return call

    def _read_delta(self, index: Any, delta: Json) -> str:
        if "text" in delta:
            return self.say(delta["text"])
        if "toolUse" in delta:
            self._calls[index].pieces.append(delta["toolUse"]["input"])
        elif "reasoningContent" in delta:
            self._read_reasoning(delta["reasoningContent"])
        return ""

    def _read_reasoning(self, thought: Json) -> None:
        self.reasoning.append(thought.get("text") or "")
        if signature := thought.get("signature"):
            signed = {"text": "".join(self.reasoning[self._thinking_from :]), "signature": signature}
            self.replayable_reasoning.append({"reasoningContent": {"reasoningText": signed}})
            self._thinking_from = len(self.reasoning)
        elif "redactedContent" in thought:
            self.replayable_reasoning.append({"reasoningContent": thought})

    def _read_usage(self, holder: Json) -> None:
        usage = holder.get("usage") or {}
        self.output_tokens = usage.get("outputTokens")
        self.input_tokens = usage.get("inputTokens")


def read_request(target: str, body: Json) -> RequestFacts:
    head, _, route = target.partition("?")[0].rpartition("/")
    specs = [tool["toolSpec"] for tool in (body.get("toolConfig") or {}).get("tools") or () if "toolSpec" in tool]
    return RequestFacts(
        model=unquote(head.partition("/model/")[2]),
        stream=route == "converse-stream",
        limit=count((body.get("inferenceConfig") or {}).get("maxTokens")),
        tools=[Tool.from_schema(word(s.get("name")), (s.get("inputSchema") or {}).get("json")) for s in specs],
    )
