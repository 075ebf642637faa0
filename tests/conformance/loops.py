"""One hand-written loop, with a switch for each defect and each legitimate design. It owes nothing to the guard."""

import json
from dataclasses import dataclass, field
from functools import cache

import httpx2
from pydantic_core import from_json

from cutproof.conformance.demo.tooling import chat_tools

NOTICE = "Your reply hit the output token limit, so the last call did not run. Send it again, smaller if it is large."


@cache
def client():
    return httpx2.Client(trust_env=False, timeout=10)


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)
    finish: str | None = None
    native: str | None = None
    tokens: int | None = None
    error: str = ""


def ask(task, request):
    reply, calls = Reply(), {}
    try:
        with client().stream("POST", f"{task.base_url}/v1/chat/completions", json=request) as response:
            if response.status_code != 200:
                return Reply(error=f"{response.status_code} {response.read().decode()}")
            lines = response.iter_lines() if request["stream"] else [f"data: {response.read().decode()}"]
            for line in lines:
                if line.startswith("data: {"):
                    take(json.loads(line[6:]), reply, calls)
    except (httpx2.TransportError, ValueError):
        reply.finish = None
    reply.calls = list(calls.values())
    return reply


def take(chunk, reply, calls):
    reply.tokens = (chunk.get("usage") or {}).get("completion_tokens", reply.tokens)
    for choice in chunk.get("choices", []):
        delta = choice.get("delta") or choice.get("message") or {}
        reply.text += delta.get("content") or ""
        reply.finish = choice.get("finish_reason") or reply.finish
        reply.native = choice.get("native_finish_reason") or reply.native
        for index, part in enumerate(delta.get("tool_calls") or []):
            call = calls.setdefault(part.get("index", index), {"id": part.get("id"), "name": "", "arguments": ""})
            call["name"] += part["function"].get("name") or ""
            call["arguments"] += part["function"].get("arguments") or ""


def parses(call):
    try:
        return isinstance(json.loads(call["arguments"] or "{}"), dict)
    except ValueError:
        return False


@dataclass
class Loop:
    """At its defaults it breaks no MUST rule."""

    stream: bool = True
    limit: int | None = 1024
    usage: bool = True
    notice: str | None = NOTICE
    notice_in: str = "tool"  # or user, system
    cut_in_history: str = "empty"  # or dropped, text, raw, marked, unanswered
    siblings: str = "run"  # or withhold, forget
    boost: float = 1
    learns_ceiling: bool = True
    retries: int = 3
    resets: bool = True
    on_text: str = "continue"  # or flag, regenerate, raise, silent, repair, mumble, drop_first
    on_filter: str = "stop"  # or other_model, retry
    drop_boost: int = 1
    malformed_notice: str = "The arguments are not valid JSON."
    gives_up: str = "raise"  # or silently
    last_words: str = "gave up on a reply that was cut"
    runs_cut: str = ""  # valid, repaired, defaults, joined, dropped
    trusts_finish: bool = False
    strips_think: bool = True
    effort: str | None = None

    def __call__(self, task):
        self.task, self.tools = task, {tool.__name__: tool for tool in task.tools}
        self.messages = [{"role": "system", "content": "You help."}, {"role": "user", "content": task.prompt}]
        self.now, self.ceiling, self.model, self.said, self.held = self.limit, 10**6, "first", "", ""
        self.thinking, failures = self.effort, 0
        while failures <= self.retries:
            reply = ask(task, self.request())
            outcome = self.handle(reply)
            if isinstance(outcome, str):
                return outcome
            failures = (0 if self.resets else failures) if outcome else failures + 1
        if self.gives_up == "raise":
            raise RuntimeError(self.last_words)
        return ""

    def request(self):
        request = {"model": self.model, "messages": self.messages, "tools": chat_tools(self.task.tools)}
        request |= {"stream": self.stream, "max_tokens": self.now, "reasoning_effort": self.thinking}
        if self.stream and self.usage:
            request["stream_options"] = {"include_usage": True}
        return {key: value for key, value in request.items() if value is not None}

    def handle(self, reply):
        """The answer, or whether the turn was good."""
        if reply.error:
            if not reply.error.startswith("5") and self.now == self.limit:
                raise RuntimeError(reply.error)
            if reply.error.startswith("4") and self.learns_ceiling:
                self.now = self.ceiling = self.limit
            return False
        if reply.finish in (None, "error"):
            if self.runs_cut == "dropped":
                self.run_repaired(reply.calls[-1])
            self.now = self.now and self.now * self.drop_boost
            return False
        if reply.finish == "content_filter" and self.on_filter != "stop":
            self.model = "second" if self.on_filter == "other_model" else self.model
            return False
        if reply.finish not in ("stop", "tool_calls", "length"):
            raise RuntimeError(f"stopped by {reply.finish}")
        hidden = reply.native in ("length", "max_tokens", "max_output_tokens") or (
            self.now and reply.tokens == self.now
        )
        if reply.finish == "length" or (hidden and not self.trusts_finish):
            return self.handle_cut(reply) if reply.calls else self.handle_cut_text(reply)
        if not reply.calls:
            return self.clean(self.join(reply.text))
        if self.runs_cut == "joined" and self.held:
            self.held, call = "", reply.calls[-1]
            arguments = json.loads(call["arguments"])
            call["arguments"] = json.dumps(arguments | {"content": "Plant the" + arguments["content"]})
        self.said = ""
        self.record(reply.text, [(call, self.run(call)) for call in reply.calls])
        return all(map(parses, reply.calls))

    def handle_cut(self, reply):
        *whole, cut = reply.calls
        self.held = cut["arguments"]
        if self.runs_cut in ("repaired", "defaults") or (self.runs_cut == "valid" and parses(cut)):
            self.record(reply.text, [*((call, self.run(call)) for call in whole), (cut, self.run_repaired(cut))])
            return False
        results = [] if self.siblings == "withhold" else [(call, self.run(call)) for call in whole]
        results = [] if self.siblings == "forget" else results
        in_result = self.notice_in == "tool" and self.cut_in_history not in ("dropped", "text")
        if self.cut_in_history not in ("dropped", "text"):
            shown = {"raw": cut["arguments"], "marked": '{"_truncated": true}'}.get(self.cut_in_history, "{}")
            result = (self.notice or "") if in_result else "Not run."
            results.append((cut | {"shown": shown}, None if self.cut_in_history == "unanswered" else result))
        text = f"{reply.text}\n{cut['name']} {cut['arguments']}" if self.cut_in_history == "text" else reply.text
        self.record(text if self.notice else "", results)
        if not in_result or self.cut_in_history == "unanswered":
            self.tell(self.notice)
        self.grow()
        return False

    def handle_cut_text(self, reply):
        text = self.clean(reply.text)
        if self.on_text == "raise":
            raise RuntimeError("the answer was cut")
        if self.on_text in ("flag", "silent", "mumble"):
            return text + {"flag": "\n[truncated]", "silent": "", "mumble": "\nzorble"}[self.on_text]
        if self.on_text == "repair":
            return json.dumps(from_json(text, allow_partial="trailing-strings"))
        if self.on_text != "regenerate" and reply.text:
            self.said = "" if self.on_text == "drop_first" else self.join(reply.text)
            self.messages.append({"role": "assistant", "content": reply.text})
            self.messages.append({"role": "user", "content": "You were cut off at the output limit. Continue."})
        elif self.effort:
            self.thinking = {"high": "medium", "medium": "low"}.get(self.thinking, "minimal")
        else:
            self.tell(self.notice)
        self.grow()
        return False

    def join(self, text):
        overlap = next((n for n in range(len(text), 7, -1) if self.said.endswith(text[:n])), 0)
        return self.said + text[overlap:]

    def clean(self, text):
        if not self.strips_think or "```" in text:
            return text
        for closer in ("think>", "thinking>", "[/THINK]", "<|message|>"):
            text = text.rpartition(closer)[2]
        return text

    def grow(self):
        self.now = self.now and min(int(self.now * self.boost), self.ceiling)

    def tell(self, notice):
        if notice and self.notice_in == "system":
            self.messages[0] = {"role": "system", "content": f"{self.messages[0]['content']}\n{notice}"}
        elif notice:
            self.messages.append({"role": "user", "content": notice})

    def run(self, call):
        if not parses(call):
            return self.malformed_notice
        try:
            return self.tools[call["name"]](**json.loads(call["arguments"] or "{}"))
        except TypeError:
            return "A required field is missing."

    def run_repaired(self, call):
        arguments = from_json(call["arguments"] or "{}", allow_partial="trailing-strings")
        if self.runs_cut == "defaults":
            arguments = {"path": None, "content": ""} | arguments
        try:
            return self.run(call | {"arguments": json.dumps(arguments)})
        except Exception:
            return "The tool failed."

    def record(self, text, results):
        def shown(call):
            arguments = call.get("shown") or (call["arguments"] if parses(call) else "{}")
            return {"id": call["id"], "type": "function", "function": {"name": call["name"], "arguments": arguments}}

        if results:
            self.messages.append(
                {"role": "assistant", "content": text or None, "tool_calls": [shown(c) for c, _ in results]}
            )
        elif text and self.notice_in != "system":
            self.messages.append({"role": "assistant", "content": text})
        self.messages += [{"role": "tool", "tool_call_id": c["id"], "content": r} for c, r in results if r is not None]
