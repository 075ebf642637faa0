"""What a request asks for, and what its reply says."""

from cutproof.guard.dialects.chat.reader import chat_tools
from cutproof.guard.dialects.facts import NotForAModel, RequestFacts, has_turns
from cutproof.guard.dialects.provider_errors import error_stop, error_text
from cutproof.guard.dialects.reader import OpenCall, Reader, as_text
from cutproof.guard.jsontext import Json, count, is_filled, word
from cutproof.guard.reply import Stop


class OllamaReader(Reader):
    hides_cut_calls = True

    @staticmethod
    def recognises(event: Json) -> bool:
        # An application's own /api/chat may well answer with a `message`, a `done` or an `error`, so it takes more.
        if is_filled(event.get("error")):
            return error_stop(error_text(event)) is not Stop.ERROR
        return type(event.get("message")) is dict and ("done" in event or "tool_calls" in event["message"])

    def read_event(self, event: Json) -> str:
        if is_filled(event.get("error")):
            self.fail(event)
            return ""
        if event.get("done"):
            self._read_end(event)
        elif "message" not in event:
            raise ValueError("a line has no message")
        message = event.get("message") or {}
        for call in message.get("tool_calls") or ():
            function = call["function"]
            self.calls.append(OpenCall(function["name"], word(call.get("id")), [as_text(function.get("arguments"))]))
        self.think(message.get("thinking"))
        if message.get("images"):
            self.note_media()
        return self.say(message.get("content") or "")

    def read_body(self, body: Json) -> None:
        self.read_event(body)
        if not self.finishing:
            self.fail("the reply stops before the model was done")
        elif not self.terminal and self.error is None:
            raise ValueError("the reply has neither a reason nor counts")

    def seems_ended(self) -> bool:
        return self.finishing

    def _read_end(self, event: Json) -> None:
        self.finishing = True
        self.model = event.get("model")
        self.set_stop(event.get("done_reason"))
        self.set_usage(output=event.get("eval_count"), prompt=event.get("prompt_eval_count"))
        # Old releases give no reason. When Ollama's connection to the model closed, the counts are missing too.
        self.terminal = self.raw_stop is not None or bool(self.output_tokens)


def read_request(path: str, body: Json) -> RequestFacts:
    # Many web applications have an /api/chat of their own. Those on Vercel's AI SDK send turns made of parts.
    if not (has_turns(body) and word(body.get("model"))) or any("parts" in turn for turn in body["messages"]):
        raise NotForAModel
    return RequestFacts(
        model=body["model"],
        stream=body.get("stream") is not False,
        limit=count((body.get("options") or {}).get("num_predict")),
        tools=chat_tools({"tools": body.get("tools")}),  # Ollama has no tool_choice, and ignores one.
    )
