"""The layout of a Messages reply, also as Bedrock and Vertex serve it."""

from cutproof.fakeserver.dialects.anthropic import STOP_REASON
from cutproof.fakeserver.dialects.base import Json
from cutproof.fakeserver.replay.replies.frames import Edits, Path
from cutproof.fakeserver.replay.replies.layout import Counts, Kind, Layout
from cutproof.fakeserver.values import Reply, Request

_KINDS: dict[str, Kind] = {
    "text": "text",
    "thinking": "reasoning",
    "redacted_thinking": "reasoning",
    "tool_use": "call",
}
_BEDROCK_METRICS = "amazon-bedrock-invocationMetrics"


class AnthropicLayout(Layout):
    counts = Counts(
        (("usage",), ("message", "usage")),
        "input_tokens",
        "output_tokens",
        reasoning=("output_tokens_details", "thinking_tokens"),
    )
    leaves_cut_call_open = True

    def read(self, data: Json) -> None:
        event = data.get("type")
        self.id = self.id or str(self.value("message", "id") or data.get("id") or "")
        for path, block in (*self.items("content"), *self.items("message", "content")):
            self._read_block(path, None, block)
        if event == "content_block_start":
            self._read_block(("content_block",), data["index"], data["content_block"])
        part = self.begun(data["index"]) if "index" in data else None
        if part:
            self.add_holder(part)
            if event == "content_block_stop":
                part.closing_frames.add(self.now)
            elif part.kind != "other":
                for key in ("text", "thinking", "partial_json"):
                    self.add_piece(part, "delta", key)
        stop = data.get("stop_reason") or self.value("delta", "stop_reason")
        if stop:
            self.stop(stop)

    def _read_block(self, path: Path, index: object, block: Json) -> None:
        part = self.begin(index, _KINDS.get(str(block.get("type")), "other"), block.get("id"), block.get("name"))
        self.add_holder(part, *path)
        if part.kind == "other":
            return
        for key in ("text", "thinking", "input"):
            # A streamed block starts out empty.
            if block.get(key) or not self.streamed:
                self.add_piece(part, *path, key)
        self.blank_if_cut(part, *path, "signature")

    def stop_edits(self, data: Json, request: Request, reply: Reply) -> Edits:
        if _BEDROCK_METRICS in data:
            return {(_BEDROCK_METRICS, "outputTokenCount"): reply.output_tokens}
        path = ("delta",) if "delta" in data else ()
        if "stop_reason" not in data.get("delta", data):
            return {}
        edits: Edits = {(*path, "stop_reason"): STOP_REASON.get(reply.reported or ""), (*path, "stop_sequence"): None}
        if reply.reported == "filtered":
            edits[*path, "stop_details"] = {"type": "refusal"}
        return edits
