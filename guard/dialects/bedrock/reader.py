"""What a request asks for, and what its reply says."""

from typing import Any
from urllib.parse import unquote

from cutproof.guard.dialects.facts import NotForAModel, RequestFacts
from cutproof.guard.dialects.reader import OpenCall, Reader, as_text
from cutproof.guard.jsontext import Json, count, mapping, word
from cutproof.guard.tool import Tool


class BedrockReader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._calls: dict[Any, OpenCall] = {}
        self._thinking_from = 0
        self._stopped = False

    @staticmethod
    def recognises(event: Json) -> bool:
        return "stopReason" in event or "message" in mapping(event.get("output"))

    def read_event(self, event: Json) -> str:
        [(kind, payload)] = event.items()
        index = payload.get("contentBlockIndex")
        if kind == "contentBlockDelta":
            return self._read_delta(index, payload["delta"])
        if kind == "contentBlockStart" and mapping(payload.get("start")).get("toolUse"):
            self._start_call(index, payload["start"]["toolUse"])
        elif kind == "contentBlockStop" and index in self._calls:
            call = self._calls[index]
            call.closed = True
            call.pieces = call.pieces if any(call.pieces) else ["{}"]
        elif kind == "messageStop":
            self.set_stop(payload.get("stopReason"))
            self._stopped = self.finishing = True
        elif kind == "metadata":
            self._read_usage(payload)
            self.terminal = True  # After a guardrail has stepped in, this can come before the stop value.
        elif kind == "error":
            self.fail(event)
        return ""

    def read_body(self, body: Json) -> None:
        self.set_stop(body.get("stopReason"))
        self._read_usage(body)
        for index, block in enumerate(body["output"]["message"]["content"] or ()):
            use = block.get("toolUse")
            if use:
                call = self._start_call(index, use)
                call.closed = True
                call.pieces = [as_text(use.get("input"))]
            elif thought := block.get("reasoningContent"):
                self._read_reasoning(thought.get("reasoningText") or thought)
            elif cited := block.get("citationsContent"):
                self.text += [word(part.get("text")) for part in cited.get("content") or ()]
            elif block.get("image") or block.get("audio"):
                self.note_media()
            else:
                self.say(word(block.get("text")))

    def ended(self, *, cleanly: bool) -> bool:
        return self.terminal and self._stopped

    def _start_call(self, index: Any, use: Json) -> OpenCall:
        call = self._calls[index] = OpenCall(word(use.get("name")), word(use.get("toolUseId")), closed=False)
        if use.get("type") == "server_tool_use":
            self.note_server_tool("server_tool_use")
        else:
            self.calls.append(call)
        return call

    def _read_delta(self, index: Any, delta: Json) -> str:
        use = delta.get("toolUse")
        if use:
            self._calls[index].pieces.append(as_text(use.get("input") or ""))
        elif text := delta.get("text"):
            return self.say(text)
        elif thought := delta.get("reasoningContent"):
            self._read_reasoning(thought)
        elif delta.get("image"):
            self.note_media()
        return ""

    def _read_reasoning(self, thought: Json) -> None:
        self.think(thought.get("text"))
        signature = thought.get("signature")
        if signature:
            signed = {"text": "".join(self.reasoning[self._thinking_from :]), "signature": signature}
            self.replayable_reasoning.append({"reasoningContent": {"reasoningText": signed}})
            self._thinking_from = len(self.reasoning)
            self.has_news = bool(self.reasoning)
        elif "redactedContent" in thought:
            self.replayable_reasoning.append({"reasoningContent": thought})

    def _read_usage(self, holder: Json) -> None:
        usage = mapping(holder.get("usage"))
        self.set_cache_usage(usage.get("cacheReadInputTokens"), usage.get("cacheWriteInputTokens"))
        self.set_usage(output=usage.get("outputTokens"), prompt=self.with_cached(usage.get("inputTokens")))


def read_request(path: str, body: Json) -> RequestFacts:
    head, _, route = path.rpartition("/")
    if "/model/" not in head:
        raise NotForAModel
    specs = [tool["toolSpec"] for tool in (body.get("toolConfig") or {}).get("tools") or () if "toolSpec" in tool]
    tools = [Tool.from_schema(word(spec.get("name")), mapping(spec.get("inputSchema")).get("json")) for spec in specs]
    return RequestFacts(
        model=unquote(head.partition("/model/")[2]),
        stream=route == "converse-stream",
        limit=count((body.get("inferenceConfig") or {}).get("maxTokens")),
        # A stored prompt brings its own tools.
        tools=tools or (None if "promptVariables" in body else []),
    )
