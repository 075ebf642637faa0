"""Ollama's native /api/chat."""

from collections.abc import Sequence
from typing import ClassVar

from cutproof.guard.dialects.base import Answered, Dialect, Join, RequestFacts
from cutproof.guard.dialects.chat import chat_tools
from cutproof.guard.dialects.reader import OpenCall, Reader, as_text
from cutproof.guard.dialects.splice import Splice
from cutproof.guard.reading.framing import JsonLines
from cutproof.guard.reading.jsontext import Json, count, word
from cutproof.guard.reply import Stop


class OllamaReader(Reader):
    stops: ClassVar = {"stop": Stop.END, "load": Stop.END, "unload": Stop.END, "length": Stop.OUTPUT_LIMIT}

    def read_event(self, event: Json) -> str:
        if "error" in event:
            self.fail(event)
            return ""
        if event["done"]:
            # Ollama leaves the reason out when its connection to the model closed.
            self.set_stop(event.get("done_reason"))
            self.terminal = self.raw_stop is not None
            self.finishing = True
            self.model = event.get("model")
            self.output_tokens = event.get("eval_count")
            self.input_tokens = event.get("prompt_eval_count")
        message = event.get("message") or {}
        for call in message.get("tool_calls") or ():
            function = call["function"]
            self.calls.append(OpenCall(function["name"], word(call.get("id")), [as_text(function.get("arguments"))]))
        if thinking := message.get("thinking"):
            self.reasoning.append(thinking)
        return self.say(content) if (content := message.get("content")) else ""

    def read_body(self, body: Json) -> None:
        self.read_event(body)
        if not self.terminal:
            self.fail("the reply stops before the model was done")


class Ollama(Dialect):
    name = "ollama"
    routes = ("/api/chat",)
    framing = JsonLines
    reader = OllamaReader
    splice = Splice
    # Clients fail on an empty line, but white space may come before any JSON.
    keep_alive = b" "
    window_full_words = "the prompt is longer than the context length."

    def read_request(self, target: str, body: Json) -> RequestFacts:
        return RequestFacts(
            model=word(body.get("model")),
            stream=body.get("stream") is not False,
            limit=count((body.get("options") or {}).get("num_predict")),
            tools=chat_tools(body),
        )

    def set_limit(self, body: Json, limit: int) -> None:
        body["options"] = {**body["options"], "num_predict": limit}

    def call_turn(self, text: str, reasoning: Sequence[Json], answered: Answered) -> list[Json]:
        calls = [{"function": {"name": call.name, "arguments": call.parse()}} for call, _ in answered]
        results = [{"role": "tool", "tool_name": call.name, "content": result} for call, result in answered]
        return [{"role": "assistant", "content": text, "tool_calls": calls}, *results]

    def set_text(self, event: Json, text: str) -> None:
        event["message"]["content"] = text

    def unfinish(self, event: Json) -> None:
        event["done"] = False
        event.pop("done_reason", None)

    def join_text(self, body: Json, join: Join) -> None:
        body["message"]["content"] = join(body["message"].get("content") or "")

    def cut_body(self, body: Json) -> None:
        body.get("message", {}).pop("tool_calls", None)
        body["done_reason"] = "length"

    def cut_event(self, event: Json) -> bool:
        self.cut_body(event)
        return bool(event["done"])

    def error_body(self, status: int, message: str, code: str) -> Json:
        return {"error": message}
