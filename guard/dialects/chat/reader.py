"""What a request asks for, and what its reply says."""

from collections import defaultdict
from functools import partial
from typing import Any

from cutproof.guard.dialects.chat.calls import CallFragments, drop_echoes
from cutproof.guard.dialects.facts import NotForAModel, RequestFacts, has_turns
from cutproof.guard.dialects.framing import DONE
from cutproof.guard.dialects.provider_errors import error_in
from cutproof.guard.dialects.reader import Reader, as_text, joined
from cutproof.guard.dialects.stops import CLEAN, classify, graver, spelling_of
from cutproof.guard.jsontext import Json, count, is_filled, mapping, word
from cutproof.guard.reply import Reply, Stop
from cutproof.guard.tool import Tool

LIMIT_KEYS = ("max_completion_tokens", "max_tokens")
_USUAL_KEYS = frozenset(("role", "content", "tool_calls"))


class ChatReader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._fragments: dict[Any, CallFragments] = defaultdict(partial(CallFragments, self.calls))
        """For each choice. Copilot puts text in one and the call in another, though only one was asked for."""
        self._wants_reasoning_back = False
        self._summed_up = False
        """The latest event held usage or the end of audio, which some servers send in place of a stop value."""

    @staticmethod
    def recognises(event: Json) -> bool:
        return "choices" in event or error_in(event) is not None

    def read_event(self, event: Json) -> str:
        if not self.id:
            self.id = event.get("id")
            self.model = event.get("model") or self.model
        text = ""
        if "error" in event and is_filled(event["error"]):
            self.fail(event)
        choices = event.get("choices")
        try:
            for choice in choices or ():
                self._summed_up = False
                if choice.get("finish_reason") or "error" in choice or "native_finish_reason" in choice:
                    self._read_ending(choice)
                if self.has_several_choices:
                    self.note_choice(choice, choice.get("finish_reason"))
                delta = choice.get("delta")
                if delta is None:
                    text += self._read_whole_message(choice)
                    continue
                content = delta.get("content")
                if content:
                    text += content if type(content) is str else self._text_of(content)
                    if len(delta) == 1:
                        continue
                fragments = delta.get("tool_calls")
                if fragments:
                    calls = self._fragments[choice.get("index")]
                    for fragment in fragments:
                        calls.add(fragment.get("index"), fragment)
                if not _USUAL_KEYS.issuperset(delta):
                    self._read_rest(choice, delta)
        finally:
            # Usage can show a cut, so it is read even from an event that is otherwise of the wrong shape.
            if event.get("usage"):
                self._read_usage(mapping(event["usage"]))
            if self.finishing or not choices:
                self._read_vendors_ending(event)
        if text:
            self.text.append(text)
        elif event is DONE:
            self.terminal = self.finishing = True
        return text

    def read_body(self, body: Json) -> None:
        # A blank delta beside the message must not hide it.
        choices = [{**each, "delta": None} if each.get("message") else each for each in body.get("choices") or ()]
        self.read_event({**body, "choices": choices})
        if "choices" not in body and self.error is None:
            raise ValueError("the reply has no choices")

    def ended(self, *, cleanly: bool) -> bool:
        if self.raw_stop is None:
            return self.terminal and self._summed_up
        return self.terminal or cleanly

    def seems_ended(self) -> bool:
        return (self.terminal and bool(self.text or self.refusal or self.media)) or (self.media and self._summed_up)

    def stop(self) -> Stop | None:
        stop = super().stop()
        # Gateways relabel a cut call as `tool_calls`, and keep the truth in the provider's own spelling.
        native = classify(self.native_stop)
        return native if stop in CLEAN and native not in (*CLEAN, Stop.UNKNOWN, Stop.PAUSED) else stop

    def reply(self, status: int, *, terminal: bool) -> Reply:
        for call in self.calls:
            drop_echoes(call)
        if self._wants_reasoning_back:
            self.replayable_reasoning = [{"reasoning_content": joined(self.reasoning)}]
        return super().reply(status, terminal=terminal)

    def _read_ending(self, choice: Json) -> None:
        self.set_stop(choice.get("finish_reason"))
        self.native_stop = graver(self.native_stop, spelling_of(word(choice.get("native_finish_reason"))))
        usage = choice.get("usage")
        if usage:
            self._read_usage(mapping(usage))  # Moonshot puts it here.
        if is_filled(choice.get("error")):
            self.fail(choice)

    def _read_vendors_ending(self, event: Json) -> None:
        usage = mapping(event.get("x_groq")).get("usage")
        if usage:
            self._read_usage(mapping(usage))
        error = error_in(event)
        if error:
            self.fail(error)

    def _read_usage(self, usage: Json) -> None:
        reasoning = mapping(usage.get("completion_tokens_details")).get("reasoning_tokens")
        output, prompt, total = (count(usage.get(f"{kind}_tokens")) for kind in ("completion", "prompt", "total"))
        if output is not None and prompt and total and total > prompt + output:
            # Gemini and xAI leave reasoning out of the completion, so that only the total shows it.
            reasoning = total - prompt - output
            output += reasoning
        cache = mapping(usage.get("prompt_tokens_details"))
        # DeepSeek has a field of its own.
        read = cache.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")
        self.set_cache_usage(read, cache.get("cache_write_tokens"))
        self.set_usage(output=output, reasoning=reasoning, prompt=prompt)
        self._summed_up = self._summed_up or bool(self.output_tokens)

    def _read_whole_message(self, choice: Json) -> str:
        message = choice.get("message") or {}
        for fragment in message.get("tool_calls") or ():
            CallFragments(self.calls).add(None, fragment)
        self._read_rest(choice, message)
        # In a stream, a message may restate what the deltas have said.
        return "" if self.text else self._text_of(message.get("content"))

    def _read_rest(self, choice: Json, message: Json) -> None:
        legacy = message.get("function_call")
        if legacy and not message.get("tool_calls"):
            self._fragments[choice.get("index")].add(0, {"function": legacy})
        reasoning = message.get("reasoning_content")
        if reasoning:
            self._wants_reasoning_back = True
        self.think(reasoning or message.get("reasoning"))
        if message.get("executed_tools"):
            self.note_server_tool("executed_tools")  # Groq's built-in ones.
        refusal = message.get("refusal")
        if refusal:
            self.refuse(refusal)
        media = message.get("audio") or message.get("images")
        if media and is_filled(media):
            self.note_media()
            self._summed_up = bool(mapping(media).get("expires_at"))

    def _text_of(self, content: Any) -> str:
        if type(content) is not list:
            return as_text(content) if content else ""  # Cloudflare sends structured output as an object.
        text = ""
        for part in map(mapping, content):
            kind = part.get("type")
            if kind == "text":
                text += word(part.get("text"))
            elif kind == "refusal":
                self.refuse(part.get("refusal"))
            elif kind == "image_url":
                self.note_media()
            elif kind == "thinking":  # Mistral
                self.has_news = True
        return text


def chat_tools(body: Json) -> list[Tool]:
    if "none" in (body.get("tool_choice"), body.get("function_call")):
        return []
    offered = [tool.get("function") or tool.get("custom") or {} for tool in body.get("tools") or ()]
    offered += body.get("functions") or ()
    return [Tool.from_schema(word(tool.get("name")), tool.get("parameters")) for tool in offered]


def read_request(path: str, body: Json) -> RequestFacts:
    if not has_turns(body):
        raise NotForAModel
    return RequestFacts(
        model=word(body.get("model")),
        stream=bool(body.get("stream")),
        limit=count(body.get(LIMIT_KEYS[0])) or count(body.get(LIMIT_KEYS[1])),
        tools=chat_tools(body),
        choices=int(body.get("n") or 1),
        # Some servers call a remote tool themselves.
        repeatable=all(tool.get("type") != "mcp" for tool in body.get("tools") or ()),
    )
