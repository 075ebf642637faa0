"""The layout of a generateContent reply."""

from cutproof.fakeserver.dialects.base import Json
from cutproof.fakeserver.dialects.gemini import FINISH
from cutproof.fakeserver.replay.replies.frames import GONE, Edits, Path
from cutproof.fakeserver.replay.replies.layout import Counts, Layout
from cutproof.fakeserver.values import Reply, Request

# As Vertex sends them under `enum-encoding=int`.
_NUMBERS = {"STOP": 1, "MAX_TOKENS": 2, "SAFETY": 3}
_ABOUT_THE_WHOLE_REPLY = ("finishMessage", "groundingMetadata", "citationMetadata", "logprobsResult")


class GeminiLayout(Layout):
    counts = Counts(
        (("usageMetadata",),), "promptTokenCount", "candidatesTokenCount", "totalTokenCount", ("thoughtsTokenCount",)
    )

    def read(self, data: Json) -> None:
        self.id = self.id or str(data.get("responseId") or "")
        if self.value("promptFeedback", "blockReason"):
            self.obstacle = "it is a refusal"
        for path, candidate in self.items("candidates"):
            if candidate.get("index") or path[-1]:
                self.obstacle = "it has several choices"
            for at, part in self.items(*path, "content", "parts"):
                self._read_part(at, part)
            if candidate.get("finishReason"):
                self.stop(candidate["finishReason"])

    def _read_part(self, path: Path, found: Json) -> None:
        call = found.get("functionCall")
        if call is not None:
            if call.get("willContinue"):
                self.obstacle = "it streams a call's arguments, and no source shows how such a call is cut"
            if not call.get("name"):
                return
            part = self.begin(None, "call", call.get("id"), call["name"])
            self.add_piece(part, *path, "functionCall", "args")
        elif found.get("text"):
            part = self.prose("reasoning" if found.get("thought") else "text")
            self.add_piece(part, *path, "text")
        elif found.keys() - {"text", "thought", "thoughtSignature"}:
            part = self.begin(None, "other")
        else:
            return
        self.add_holder(part, *path)

    def read_usage(self, data: Json) -> None:
        super().read_usage(data)
        if any(self.usages(data)):
            # The count of the candidates leaves the thoughts out.
            self.output_tokens = (self.output_tokens or 0) + self.reasoning_tokens

    def usage_edits(self, data: Json, reply: Reply) -> Edits:
        edits = super().usage_edits(data, reply)
        if edits:
            answer = (reply.output_tokens or 0) - reply.reasoning_tokens
            edits["usageMetadata", "candidatesTokenCount"] = answer or GONE
            if "candidatesTokensDetails" in data["usageMetadata"]:
                edits["usageMetadata", "candidatesTokensDetails"] = [{"modality": "TEXT", "tokenCount": answer}]
        return edits

    def stop_edits(self, data: Json, request: Request, reply: Reply) -> Edits:
        if not data.get("candidates"):
            return {}
        edits: Edits = {("candidates", 0, key): GONE for key in _ABOUT_THE_WHOLE_REPLY}
        recorded = data["candidates"][0].get("finishReason")
        if recorded:
            finish = FINISH.get(reply.reported or "", GONE)
            edits["candidates", 0, "finishReason"] = _NUMBERS.get(finish, GONE) if recorded == 1 else finish
        return edits
