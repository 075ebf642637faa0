"""What a request asks for, and what its reply says."""

import re
from functools import cache
from typing import Any
from urllib.parse import unquote

from cutproof.guard.dialects.facts import NotForAModel, RequestFacts
from cutproof.guard.dialects.gemini.partial_args import add_piece
from cutproof.guard.dialects.reader import OpenCall, Reader, as_text
from cutproof.guard.jsontext import Json, count, is_filled, mapping, word
from cutproof.guard.reply import Reply, Stop
from cutproof.guard.tool import Tool

_UNSPECIFIED = "FINISH_REASON_UNSPECIFIED"
_NO_CALLS = ("NONE", "none", 3)


class GeminiReader(Reader):
    hides_cut_calls = True

    def __init__(self) -> None:
        super().__init__()
        self._blocked = False
        self._arguments: Json = {}
        """Those of the latest call, while they are streamed."""

    @staticmethod
    def recognises(event: Json) -> bool:
        return bool(event.keys() & {"candidates", "usageMetadata", "promptFeedback", "responseId", "error"})

    def read_event(self, event: Json) -> str:
        if "error" in event and is_filled(event["error"]):
            self.fail(event)
        if not self.id:
            self.id = event.get("responseId")
            self.model = event.get("modelVersion")
        candidates = event.get("candidates") or ()
        for candidate in candidates:
            if self.raw_stop is not None or "finishReason" in candidate:
                self._read_stop(candidate)
            if self.has_several_choices:
                self.note_choice(candidate, candidate.get("finishReason"))
            if "continuationToken" in candidate:
                self.resumable = self.has_news = True
        usage = event.get("usageMetadata")
        if usage:
            self._read_usage(mapping(usage))
        if not candidates and mapping(event.get("promptFeedback")).get("blockReason"):
            self._blocked = True
            self.set_stop(event["promptFeedback"]["blockReason"])
        text = ""
        for candidate in candidates:
            for part in (candidate.get("content") or {}).get("parts") or ():
                text += self._read_part(part)
        return text

    def read_body(self, body: Json | list[Json]) -> None:
        if isinstance(body, list):
            # Without `alt=sse` a stream is one JSON array.
            for event in body:
                self.read_event(event)
        else:
            self.read_event(body)
        if not self.finishing and (isinstance(body, list) or not body.keys() & {"candidates", "usageMetadata"}):
            raise ValueError("the reply has no ending, candidates or usage")

    def ended(self, *, cleanly: bool) -> bool:
        return self.raw_stop is not None and cleanly

    def stop(self) -> Stop | None:
        return Stop.FILTERED if self._blocked else super().stop()

    def reply(self, status: int, *, terminal: bool) -> Reply:
        if self.calls and not self.calls[-1].closed:
            self.calls[-1].pieces = [as_text(self._arguments)]
        return super().reply(status, terminal=terminal)

    def _read_stop(self, candidate: Json) -> None:
        if self.raw_stop is not None and self.error is None and not self.has_several_choices:
            # With code execution, STOP can come in mid-stream. It counts only if no more content follows.
            goes_on = self.stop() is Stop.END and _has_substance(candidate)
            if goes_on or self.raw_stop == _UNSPECIFIED:
                self.raw_stop = None
                self.finishing = False
        self.set_stop(candidate.get("finishReason"))

    def _read_usage(self, usage: Json) -> None:
        # Thoughts count against the limit, but not among the candidates' tokens.
        thoughts = count(usage.get("thoughtsTokenCount")) or 0
        output = (count(usage.get("candidatesTokenCount")) or 0) + thoughts
        if self.input_tokens and not self.finishing:
            # Every event has usage. Between the first and the last, only this count matters.
            self.output_tokens = max(output, self.output_tokens or 0) or None
            return
        self.set_cache_usage(usage.get("cachedContentTokenCount"))
        self.set_usage(output=output or None, reasoning=thoughts, prompt=usage.get("promptTokenCount"))

    def _read_part(self, part: Json) -> str:
        if part.get("functionCall") is not None:
            self._read_call(part["functionCall"], word(part.get("thoughtSignature")))
        if part.get("thought"):
            self.think(part.get("text"))
        elif part.get("text"):
            return self.say(part["text"])
        elif part.get("executableCode") or part.get("codeExecutionResult"):
            self.note_server_tool("code_execution")
        elif part.get("toolCall"):
            self.note_server_tool("tool_call")
        elif part.get("inlineData") or part.get("fileData"):
            self.note_media()
        return ""

    def _read_call(self, part: Json, signature: str) -> None:
        name = word(part.get("name"))
        call = self.calls[-1] if self.calls and not self.calls[-1].closed else None
        if call is None or name:
            if not is_filled(part):
                return
            call = OpenCall(name, word(part.get("id")), signature=signature)
            self.calls.append(call)
            self._arguments = part.get("args") or {}
        pieces = part.get("partialArgs") or ()
        for piece in pieces:
            add_piece(self._arguments, piece)
        call.closed = not (part.get("willContinue") or (pieces and pieces[-1].get("willContinue")))
        if call.closed:
            call.pieces = [as_text(self._arguments)]


def _has_substance(candidate: Json) -> bool:
    """Whether a candidate has content. Some gateways send usage after the stop value, beside an empty text."""
    parts = mapping(candidate.get("content")).get("parts") or ()
    return any(value for part in parts for key, value in part.items() if key != "thoughtSignature")


@cache
def _snake(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def spelled(holder: Json, name: str) -> str:
    """The key for a field, which a request may spell in camel case or in snake case."""
    return name if name in holder else _snake(name)


def _get(holder: Json, name: str) -> Any:
    return holder.get(spelled(holder, name))


def listed(value: Any) -> list[Json]:
    """The value as a list, since a request may give a lone member in place of one."""
    return [value] if isinstance(value, dict) else value or []


def read_request(path: str, body: Json) -> RequestFacts:
    path = unquote(path)  # Some clients encode the colon.
    if "contents" not in body and "/models/" not in path:
        raise NotForAModel
    stream = path.endswith(":streamGenerateContent")
    config = _get(body, "generationConfig") or {}
    calling = _get(_get(body, "toolConfig") or {}, "functionCallingConfig") or {}
    tools = []
    repeatable = not _get(body, "continuationToken")
    for group in listed(body.get("tools")):
        repeatable = repeatable and not _get(group, "mcpServers")
        for function in listed(_get(group, "functionDeclarations")):
            schema = _get(function, "parametersJsonSchema") or function.get("parameters")
            tools.append(Tool.from_schema(word(function.get("name")), schema))
    offered = tools or (None if _get(body, "cachedContent") else [])
    return RequestFacts(
        model=path.rpartition("/")[2].rpartition(":")[0],
        stream=stream,
        limit=count(_get(config, "maxOutputTokens")),
        tools=[] if calling.get("mode") in _NO_CALLS else offered,
        choices=int(_get(config, "candidateCount") or 1),
        repeatable=repeatable,
    )
