"""The layout of a Chat Completions reply."""

from cutproof.fakeserver.dialects.base import Json
from cutproof.fakeserver.dialects.chat import FINISH
from cutproof.fakeserver.replay.replies.frames import GONE, Edits, Path
from cutproof.fakeserver.replay.replies.layout import Counts, Layout
from cutproof.fakeserver.values import Reply, Request


class ChatLayout(Layout):
    counts = Counts(
        (("usage",), ("x_groq", "usage")),
        "prompt_tokens",
        "completion_tokens",
        "total_tokens",
        ("completion_tokens_details", "reasoning_tokens"),
    )
    _last_choice_frame = -1
    _clean_stop_of_a_call = "tool_calls"

    def read(self, data: Json) -> None:
        self.id = self.id or str(data.get("id") or "")
        for path, choice in self.items("choices"):
            if choice.get("index") or path[-1]:
                self.obstacle = "it has several choices"
            if self.opening_frame < 0:
                # It gives the role, without which the SDKs' accumulators fail.
                self.opening_frame = self.now
            self._last_choice_frame = self.now
            self._read_message((*path, "delta" if self.streamed and "delta" in choice else "message"))
            if self.streamed and choice.get("delta") and self.parts:
                # Perplexity repeats all the text so far.
                self.add_piece(self.parts[-1], *path, "message", "content", copy=self.now)
            self.shows_native_stop |= "native_finish_reason" in choice
            # DashScope writes the word "null" until the end.
            if choice.get("finish_reason") not in (None, "", "null") or not self.streamed:
                self.stop(choice.get("finish_reason"), choice.get("native_finish_reason"))
        if self.stop_frame < 0 and b"[DONE]" in self.frames[-1].raw and not data:
            # Some vendors give no stop value at all.
            self.stop_frame = self._last_choice_frame

    def _read_message(self, path: Path) -> None:
        message = self.value(*path) or {}
        if message.get("refusal"):
            self.obstacle = "it is a refusal"
            self.add_piece(self.prose("text"), *path, "refusal")
        for key in ("reasoning_content", "reasoning"):
            if message.get(key):
                self.add_piece(self.prose("reasoning"), *path, key, copy=key)
        for at, detail in self.items(*path, "reasoning_details"):
            part = self.prose("reasoning")
            self.add_holder(part, *at)
            self.add_piece(part, *at, "summary" if "summary" in detail else "text", copy="details")
            self.blank_if_cut(part, *at, "signature")
        self._read_content(path, message.get("content"))
        for at, call in self.items(*path, "tool_calls"):
            self._read_call(
                at, call, "custom" if call.get("type") == "custom" or "function" not in call else "function"
            )
        if any((message.get("function_call") or {}).values()):
            self._clean_stop_of_a_call = "function_call"
            part = self.begun("function") or self.begin("function", "call", name=message["function_call"].get("name"))
            self.add_holder(part, *path, "function_call")
            self.add_piece(part, *path, "function_call", "arguments")

    def _read_content(self, path: Path, content: object) -> None:
        if isinstance(content, list):
            # Mistral's blocks.
            for at, block in self.items(*path, "content"):
                part = self.prose("reasoning" if "thinking" in block else "text")
                self.add_holder(part, *at)
                self.add_piece(part, *at, "text")
                for inner, _ in self.items(*at, "thinking"):
                    self.add_piece(part, *inner, "text")
        elif content:
            part = self.prose("text")
            self.add_piece(part, *path, "content")
            self.blank_if_cut(part, *path, "annotations")

    def _read_call(self, path: Path, call: Json, holder: str) -> None:
        key = (path[1], call.get("index"))
        name = self.value(*path, holder, "name")
        part = self.begun(key) if self.streamed else None
        # Some vendors give every call the same index, or none.
        if part is None or (name and part.name and (call.get("id") != part.call_id or name != part.name)):
            part = self.begin(key, "call", call.get("id"))
        part.name = part.name or str(name or "")
        part.freeform |= bool(name) and holder == "custom"
        self.add_holder(part, *path)
        self.add_piece(part, *path, holder, "input" if holder == "custom" else "arguments")

    def stop_edits(self, data: Json, request: Request, reply: Reply) -> Edits:
        if not data.get("choices"):
            return {}
        choice = data["choices"][0]
        finish = self._clean_stop_of_a_call if reply.reported == "tool_calls" else FINISH.get(reply.reported or "")
        edits: Json = {}
        if choice.get("finish_reason") or data is self.frames[self.stop_frame].data:
            edits["finish_reason"] = finish
            if self.shows_native_stop:
                edits["native_finish_reason"] = "length" if reply.end == "output_limit" else finish
        if choice.get("logprobs"):
            # They spell out the whole text.
            edits["logprobs"] = None
        no_usage: Edits = {("usage",): GONE} if reply.dropped and "finish_reason" in edits else {}
        return {("choices", 0, key): value for key, value in edits.items()} | no_usage

    def body_with_usage(self, wanted: bool, input_tokens: int, output_tokens: int) -> bytes:
        """The stream with or without the chunk of usage, which comes only when a request asks for it."""
        frames = [frame.raw for frame in self.frames]
        if not wanted:
            return b"".join(f.raw for f in self.frames if f.data.get("choices") or not f.data.get("usage"))
        if self.output_tokens is None:
            stop = self.frames[self.stop_frame]
            usage = {"prompt_tokens": input_tokens, "completion_tokens": output_tokens}
            usage["total_tokens"] = input_tokens + output_tokens
            frames.insert(self.stop_frame + 1, stop.holding(stop.data | {"choices": [], "usage": usage}))
        return b"".join(frames)
