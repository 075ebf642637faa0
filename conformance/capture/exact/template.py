"""Rewrites a capture's events with a slot wherever the reply's content stood, and filler for all other content."""

import json
from collections import defaultdict
from itertools import accumulate, groupby
from typing import Any

from cutproof.conformance.capture.captured import CapturedReply, Event
from cutproof.conformance.capture.exact.scrubbing import is_field_name, is_users_own, is_word, scrubbed
from cutproof.guard.dialects.framing import DONE
from cutproof.guard.jsontext import Json
from cutproof.scenarios.jsontext import members
from cutproof.scenarios.slots import SERIAL

KeyPath = tuple[str, ...]

_MOST_DEPTH = 24
_NUMBER_SLOTS = {
    **dict.fromkeys(("completion_tokens", "output_tokens", "outputTokens", "eval_count"), "output_tokens"),
    **dict.fromkeys(("prompt_tokens", "input_tokens", "inputTokens", "prompt_eval_count"), "input_tokens"),
    **dict.fromkeys(("total_tokens", "totalTokens", "totalTokenCount"), "total_tokens"),
    **dict.fromkeys(("reasoning_tokens", "thoughtsTokenCount"), "reasoning_tokens"),
    "promptTokenCount": "input_tokens",
    "candidatesTokenCount": "answer_tokens",
    "max_output_tokens": "limit",
}
_SIGNATURES = ("signature", "thoughtSignature", "thought_signature", "encrypted_content")
_ID_KEYS = ("id", "item_id", "call_id", "tool_use_id", "toolUseId", "responseId")
_ITEM_PREFIXES = {"message": "msg", "reasoning": "rs", "function_call": "fc"}
_CALL_FIELDS = {
    "name": "name",
    "arguments": "arguments",
    "partial_json": "arguments",
    "args": "input",
    "input": "input",
}
# Where content stands, as the last keys of its path.
_PROSE: dict[str, dict[KeyPath, str]] = {
    "openai-chat": {
        **{(holder, "content"): "text" for holder in ("delta", "message")},
        **{(holder, key): "reasoning" for holder in ("delta", "message") for key in ("reasoning", "reasoning_content")},
        ("content", "text"): "text",
        ("thinking", "text"): "reasoning",
    },
    "anthropic": {
        **{(holder, "text"): "text" for holder in ("delta", "content", "content_block")},
        **{(holder, "thinking"): "reasoning" for holder in ("delta", "content", "content_block")},
    },
    "gemini": {("parts", "text"): "text"},
    "bedrock": {
        ("content", "text"): "text",
        ("delta", "text"): "text",
        ("reasoningText", "text"): "reasoning",
        ("reasoningContent", "text"): "reasoning",
    },
    "ollama": {("message", "content"): "text", ("message", "thinking"): "reasoning"},
}


def template(capture: CapturedReply) -> dict[str, Any]:
    """The keys of a scenario's `wire`."""
    wire: dict[str, Any] = {"dialect": capture.dialect}
    if capture.reply.status != 200:
        wire["status"] = capture.reply.status
    rewriter = _Rewriter(capture)
    events = [rewriter.event(event) for event in capture.events]
    if not capture.streamed:
        return wire | {"body": events[0]["data"]}
    runs = [(event, len(list(run))) for event, run in groupby(events)]
    wire["events"] = [event | {"times": times} if times > 1 else event for event, times in runs]
    if capture.torn:
        wire["events"].append(next(event for event in reversed(events) if "data" in event) | {"torn": True})
    return wire


class _Rewriter:
    def __init__(self, capture: CapturedReply) -> None:
        self._dialect = capture.dialect
        self._streamed = capture.streamed
        self._is_refusal = bool(capture.reply.refusal) and not capture.reply.text
        self._reply_id = capture.reply.id
        self._event: Json = {}
        self._pieces: dict[str, list[str]] = defaultdict(list)
        self._call_count = 0
        self._calls: dict[str, int] = {}
        """By each id and index that a call has gone by."""
        self._ids: dict[str, str] = {}
        data = [event.data for event in capture.events]
        self._final_counts = {key: value for key, value in members(data) if key in _NUMBER_SLOTS and value}

    def event(self, event: Event) -> dict[str, Any]:
        if event.data is None:
            return {"raw": ": keep-alive\n\n"}
        if event.data is DONE:
            return {"data": "[DONE]"}
        name = event.name
        self._event = event.data
        if self._dialect == "bedrock" and self._streamed:
            name, payload = next(iter(event.data.items()), ("", {}))
            if name == "error" and isinstance(payload, dict):
                name = payload.get("type")
                payload = {"message": payload.get("message")}
            self._event = payload if isinstance(payload, dict) else {}
        data = self._object(self._event, (), None)
        if event.bare:
            return {"raw": json.dumps(data) + "\n"}
        return {"event": name, "data": data} if is_word(name) else {"data": data}

    def _object(self, node: Json, path: KeyPath, call: int | None) -> Json:
        call = self._call_of(node, path) or call
        return {
            key: self._member(node, (*path, key), call) for key in node if is_field_name(key) and key != "namespace"
        }

    def _member(self, node: Json, path: KeyPath, call: int | None) -> Any:
        key = path[-1]
        value = node[key]
        if call and (slot := self._call_slot(node, key, call)):
            return slot
        if value and isinstance(value, str) and (slot := self._text_slot(node, path)):
            return slot
        if key == "sequence_number":
            return "{sequence}"
        if key in _NUMBER_SLOTS and value and value == self._final_counts[key] and type(value) is int:
            is_all_output = key == "thoughtsTokenCount" and not node.get("candidatesTokenCount")
            return "{output_tokens}" if is_all_output else f"{{{_NUMBER_SLOTS[key]}}}"
        if isinstance(value, dict | list) and (is_users_own(key) or len(path) > _MOST_DEPTH):
            return None if key.endswith("logprobs") and isinstance(value, dict) else type(value)()
        return self._value(value, path, call)

    def _value(self, value: Any, path: KeyPath, call: int | None) -> Any:
        if isinstance(value, dict):
            return self._object(value, path, call)
        if not isinstance(value, list):
            return scrubbed(value, path)
        # Lists of numbers are tokens or bytes, whose count is content too.
        items = value if any(isinstance(item, dict) for item in value) else value[:1]
        return [[] if isinstance(item, list) else self._value(item, path, call) for item in items]

    def _call_of(self, node: Json, path: KeyPath) -> int | None:
        """The number of the call that this object begins or goes on with."""
        holder = path[-1] if path else ""
        kind = str(node.get("type"))
        places = [self._event.get(key) for key in ("index", "contentBlockIndex", "output_index")]
        place = next((f"index {place}" for place in places if place is not None), "")
        if holder == "tool_calls" and self._dialect == "openai-chat" and self._streamed:
            index = f"index {node.get('index')}"
            names = [str(node["id"])] if node.get("id") else [index]
            is_named = isinstance(node.get("function"), dict) and node["function"].get("name")
            return self._call(names if is_named else [*names, index], [index])
        if holder == "function_call":
            return self._call(["the only one"])
        if holder in ("tool_calls", "functionCall"):
            return self._call([])
        if kind == "function_call":
            ids = [str(node[key]) for key in ("id", "call_id") if node.get(key)]
            return self._call([place] if place else ids, ids)
        if kind == "tool_use" or (holder == "toolUse" and "name" in node and kind != "server_tool_use"):
            return self._call([], [place])
        if kind == "input_json_delta" or holder == "toolUse" or kind.startswith("response.function_call_arguments."):
            return self._calls.get(place) or self._calls.get(str(node.get("item_id")))
        return None

    def _call(self, known_by: list[str], aliases: list[str] | None = None) -> int:
        number = next((self._calls[name] for name in known_by if name in self._calls), None)
        if number is None:
            self._call_count += 1
            number = self._call_count
        self._calls |= dict.fromkeys([*known_by, *(aliases or [])], number)
        return number

    def _call_slot(self, node: Json, key: str, call: int) -> str | None:
        value = node[key]
        is_responses = self._dialect == "openai-responses"
        if key in (("call_id",) if is_responses else ("id", "toolUseId")):
            return f"{{id {call}}}" if value else None
        kind = "arguments" if is_responses and key == "delta" else _CALL_FIELDS.get(key)
        if kind == "name":
            return f"{{name {call}}}" if value else None
        if kind and isinstance(value, dict):
            comes_later = not value and self._streamed and self._dialect in ("anthropic", "bedrock")
            return None if comes_later else f"{{input {call}}}"
        if kind and value and isinstance(value, str):
            return self._piece(f"arguments {call}", value, may_repeat=is_responses and key != "delta")
        return None

    def _text_slot(self, node: Json, path: KeyPath) -> str | None:
        key = path[-1]
        value = node[key]
        if kind := self._prose_kind(node, path):
            repeats_stream = self._dialect == "openai-responses" and self._streamed and key != "delta"
            # Some servers send each piece of reasoning under both keys.
            repeats_key = kind == "reasoning" and node.get("reasoning") == node.get("reasoning_content") == value
            is_second = repeats_key and key == [one for one in node if one in ("reasoning", "reasoning_content")][-1]
            if is_second:
                return f"{{reasoning {len(self._pieces[kind])}-{len(self._pieces[kind])}}}"
            return self._piece(kind, value, may_repeat=repeats_stream)
        if key in _SIGNATURES:
            return "{signature}"
        if key in ("model", "modelVersion"):
            return "{model}"
        if key not in _ID_KEYS:
            return None
        is_outermost = path[:-1] in ((), ("response",), ("message",))
        if value == self._reply_id or (key in ("id", "responseId") and is_outermost):
            return "{reply_id}"
        # The fake finds a Responses item again by an id of this form.
        prefix = _ITEM_PREFIXES.get(str(node.get("type")), "id")
        return self._ids.setdefault(value, f"{prefix}_{SERIAL}_{len(self._ids)}")

    def _prose_kind(self, node: Json, path: KeyPath) -> str | None:
        key = path[-1]
        kind = str(node.get("type"))
        if key == "refusal" or (key == "delta" and kind == "response.refusal.delta"):
            return "text" if self._is_refusal else None
        if self._dialect == "openai-responses":
            if key not in ("text", "delta") or "instructions" in path:
                return None
            if "reasoning" in kind or kind == "summary_text":
                return "reasoning"
            return "text" if "output_text" in kind else None
        # What a server's tool returned is laid out as the reply is, one level further in.
        if path.count("content") > 1 and "citationsContent" not in path:
            return None
        found = _PROSE[self._dialect].get(path[-2:])
        return "reasoning" if found and node.get("thought") else found

    def _piece(self, name: str, text: str, may_repeat: bool) -> str:
        pieces = self._pieces[name]
        if may_repeat:
            bounds = {bound: number for number, bound in enumerate(accumulate(map(len, pieces), initial=0))}
            whole = "".join(pieces)
            for start in reversed(bounds):
                if start + len(text) in bounds and whole.startswith(text, start):
                    return f"{{{name} {bounds[start] + 1}-{bounds[start + len(text)]}}}"
        pieces.append(text)
        return f"{{{name}}}"
