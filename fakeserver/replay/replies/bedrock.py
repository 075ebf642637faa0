"""The layout of a Converse reply."""

from cutproof.fakeserver.dialects.base import Json
from cutproof.fakeserver.dialects.bedrock import STOP_REASON
from cutproof.fakeserver.replay.replies.frames import Edits, Path
from cutproof.fakeserver.replay.replies.layout import Counts, Kind, Layout, PlacedPart
from cutproof.fakeserver.values import Reply, Request

_KINDS: dict[str, Kind] = {
    "text": "text",
    "citationsContent": "text",
    "citation": "text",
    "reasoningContent": "reasoning",
    "toolUse": "call",
}
_CONTENT: tuple[Path, ...] = (
    ("text",),
    ("toolUse", "input"),
    ("reasoningContent", "text"),
    ("reasoningContent", "reasoningText", "text"),
)


class BedrockLayout(Layout):
    counts = Counts((("usage",), ("metadata", "usage")), "inputTokens", "outputTokens", "totalTokens")
    leaves_cut_call_open = True

    def read(self, data: Json) -> None:
        for path, _ in self.items("output", "message", "content"):
            self.add_holder(self._read_block(path, path), *path)
        for event, key in (("contentBlockStart", "start"), ("contentBlockDelta", "delta")):
            if event in data:
                self.add_holder(self._read_block((event, key), data[event]["contentBlockIndex"]))
        closed = self.begun(self.value("contentBlockStop", "contentBlockIndex"))
        if closed:
            self.add_holder(closed)
            closed.closing_frames.add(self.now)
        stop = data.get("stopReason") or self.value("messageStop", "stopReason")
        if stop:
            self.stop(stop)

    def _read_block(self, path: Path, key: object) -> PlacedPart:
        block = self.value(*path)
        call = block.get("toolUse") or {}
        kind: Kind = next((_KINDS[name] for name in block if name in _KINDS), "other")
        if call.get("type") == "server_tool_use":
            kind = "other"
        part = self.begun(key) or self.begin(key, kind, call.get("toolUseId"), call.get("name"))
        if part.kind != "other":
            for inner in _CONTENT:
                self.add_piece(part, *path, *inner)
            for cited, _ in self.items(*path, "citationsContent", "content"):
                self.add_piece(part, *cited, "text")
            self.blank_if_cut(part, *path, "reasoningContent", "reasoningText", "signature")
        return part

    def stop_edits(self, data: Json, request: Request, reply: Reply) -> Edits:
        stop = STOP_REASON.get(reply.reported or "")
        if "messageStop" in data:
            return {("messageStop", "stopReason"): stop}
        return {("stopReason",): stop} if "stopReason" in data else {}
