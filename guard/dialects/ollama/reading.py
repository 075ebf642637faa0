"""What a request asks for, and what its reply says."""

from typing import ClassVar

from cutproof.guard.dialects.chat.reading import chat_tools
from cutproof.guard.dialects.facts import RequestFacts
from cutproof.guard.dialects.reader import OpenCall, Reader, as_text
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


def read_request(target: str, body: Json) -> RequestFacts:
    return RequestFacts(
        model=word(body.get("model")),
        stream=body.get("stream") is not False,
        limit=count((body.get("options") or {}).get("num_predict")),
        tools=chat_tools(body),
    )
