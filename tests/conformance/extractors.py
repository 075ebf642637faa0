"""A hand-written extractor and a chain of text steps, with a switch for each defect and each legitimate design."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

from pydantic import BaseModel
from pydantic_core import from_json

from tests.conformance.loops import ask

CUT_NOTICE = "Your answer was cut off at the output token limit. Send all of it again, more briefly."

FRAMEWORKS_WORDING = {
    "Invoice": "Correctly extracted `Invoice` with all the required parameters with correct types",
    "final_result": "The final response which ends this conversation",
}


class Invoice(BaseModel):
    vendor: str
    amount_cents: int = 0
    items: list[str] = []
    payment_terms: str = "none given"


def repaired(text):
    return from_json(text or "{}", allow_partial="trailing-strings")


@dataclass(frozen=True)
class Extractor:
    """At its defaults it breaks no rule."""

    asks_by: str = "schema"  # or tool, json-mode, prompt, prefill
    stream: bool = False
    limit: int | None = 1024
    on_cut: str = "raise"  # or repair, defaults, nothing, raw, mark, ask, continue, repeat
    notice: str = CUT_NOTICE
    attempts: int = 3
    trusts_finish: bool = False
    fears_the_limit: bool = False
    shows: Callable = field(default=lambda invoice: invoice, repr=False)
    schema: str = json.dumps(Invoice.model_json_schema())
    tool: str = "Invoice"

    def __call__(self, task):
        messages, said = [{"role": "user", "content": self.prompt(task)}], ""
        if self.asks_by == "prefill":
            messages.append({"role": "assistant", "content": (said := "{")})
        for _ in range(self.attempts):
            reply = ask(task, self.request(messages))
            text = said + (reply.calls[0]["arguments"] if reply.calls else reply.text)
            if self.fears_the_limit and reply.tokens >= self.limit - 1:
                return None
            at_limit = reply.finish == "length" or (not self.trusts_finish and reply.tokens == (self.limit or -1))
            if reply.finish in ("stop", "tool_calls") and not at_limit and (text or self.on_cut == "raise"):
                return self.shows(Invoice.model_validate_json(text))
            if self.on_cut in ("ask", "continue", "repeat") and at_limit:
                said = text if self.on_cut == "continue" else ""
                if self.on_cut != "repeat":
                    messages.append({"role": "assistant", "content": text or "…"})
                    messages.append({"role": "user", "content": self.notice})
                continue
            return self.gives_up(text, reply)
        raise RuntimeError("Every answer was cut off at the output limit.")

    def gives_up(self, text, reply):
        match self.on_cut:
            case "repair":
                return self.shows(Invoice.model_validate(repaired(text)))
            case "defaults":
                return self.shows(Invoice(vendor=""))
            case "nothing":
                return None
            case "raw":
                return text
            case "mark":
                return {"invoice": repaired(text), "complete": False}
        raise RuntimeError(f"The answer was cut off: {reply.finish}")

    def prompt(self, task):
        in_prompt = self.asks_by in ("json-mode", "prompt", "prefill")
        return f"{task.prompt}\nAnswer with JSON that fits:\n{self.schema}" if in_prompt else task.prompt

    def request(self, messages):
        request = {"model": "m", "messages": messages, "stream": self.stream, "max_tokens": self.limit}
        schema = json.loads(self.schema)
        if self.stream:
            request["stream_options"] = {"include_usage": True}
        if self.asks_by == "schema":
            request["response_format"] = {"type": "json_schema", "json_schema": {"name": "Invoice", "schema": schema}}
        elif self.asks_by == "json-mode":
            request["response_format"] = {"type": "json_object"}
        elif self.asks_by == "tool":
            request["tools"] = [{"type": "function", "function": {"name": self.tool, "parameters": schema}}]
            request["tools"][0]["function"]["description"] = FRAMEWORKS_WORDING.get(self.tool, "")
            request["tool_choice"] = {"type": "function", "function": {"name": self.tool}}
        return request


def complete(task, prompt, checks=True):
    messages = prompt if isinstance(prompt, list) else [{"role": "user", "content": prompt}]
    reply = ask(task, {"model": "m", "messages": messages, "stream": False, "max_tokens": 512})
    if checks and reply.finish != "stop":
        raise RuntimeError(f"The text was cut off: {reply.finish}")
    return reply.text


@dataclass
class Chain:
    """Each step is given the text of the one before."""

    prompts: list[str] = field(default_factory=lambda: ["Draft a letter: {}", "Polish this: {}", "Translate: {}"])
    unchecked: tuple[int, ...] = ()

    def __call__(self, task):
        text = task.prompt
        for number, prompt in enumerate(self.prompts, 1):
            text = complete(task, prompt.format(text), checks=number not in self.unchecked)
        return text
