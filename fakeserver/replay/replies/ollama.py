"""The layout of a reply of Ollama's /api/chat."""

from cutproof.fakeserver.dialects.base import Json
from cutproof.fakeserver.dialects.ollama import DONE_REASON
from cutproof.fakeserver.replay.replies.frames import GONE, Edits
from cutproof.fakeserver.replay.replies.layout import Counts, Layout
from cutproof.fakeserver.values import Reply, Request


class OllamaLayout(Layout):
    counts = Counts(((),), "prompt_eval_count", "eval_count")

    def read(self, data: Json) -> None:
        if self.value("message", "thinking"):
            self.add_piece(self.prose("reasoning"), "message", "thinking")
        if self.value("message", "content"):
            self.add_piece(self.prose("text"), "message", "content")
        for path, call in self.items("message", "tool_calls"):
            part = self.begin(None, "call", call.get("id"), call["function"]["name"])
            self.add_holder(part, *path)
            self.add_piece(part, *path, "function", "arguments")
        if data.get("done"):
            self.stop(data.get("done_reason"))

    def stop_edits(self, data: Json, request: Request, reply: Reply) -> Edits:
        if not data.get("done"):
            return {}
        return {("done",): not reply.dropped, ("done_reason",): DONE_REASON.get(reply.reported or "", GONE)}
