"""What a request asks for, and what its reply says."""

from collections.abc import Iterator, Sequence
from typing import Any

from cutproof.guard.dialects.facts import NotForAModel, RequestFacts
from cutproof.guard.dialects.framing import DONE
from cutproof.guard.dialects.reader import Reader
from cutproof.guard.dialects.repeating import responses_may_be_repeated
from cutproof.guard.dialects.responses.calls import CallCopies, is_call, is_server_run
from cutproof.guard.jsontext import Json, count, is_filled, mapping, word
from cutproof.guard.tool import Tool

TERMINAL_EVENTS = ("response.completed", "response.incomplete", "response.failed", "response.done")
_ARGUMENT_DELTAS = ("response.function_call_arguments.delta", "response.custom_tool_call_input.delta")
_ARGUMENT_ENDS = ("response.function_call_arguments.done", "response.custom_tool_call_input.done")
_REASONING_DELTAS = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")
_MEDIA_DELTAS = ("response.audio.delta", "response.output_audio.delta", "response.image_generation_call.partial_image")
_REQUEST_KEYS = {
    *("model", "input", "instructions", "messages", "prompt", "tools", "stream", "max_output_tokens"),
    *("previous_response_id", "conversation", "agent_reference"),
}


class ResponsesReader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._copies = CallCopies(self.calls)

    @staticmethod
    def recognises(event: Json) -> bool:
        is_event = word(event.get("type")).startswith(("response.", "error", "keepalive"))
        return is_event or event.get("object") == "response" or type(event.get("output")) is list

    def read_event(self, event: Json) -> str:
        kind = event.get("type")
        if kind == "response.output_text.delta":
            return self.say(event["delta"])
        if kind in _ARGUMENT_DELTAS:
            self._copies.extend(event)
        elif kind in _REASONING_DELTAS:
            self.think(event.get("delta"))
        elif kind in _ARGUMENT_ENDS:
            self._copies.end_arguments(event)
        elif kind == "response.refusal.delta":
            self.refuse(event.get("delta"))
        elif kind in _MEDIA_DELTAS:
            self.note_media()
        elif kind in ("response.output_item.added", "response.output_item.done"):
            self._read_item(event.get("output_index"), event["item"], done=kind.endswith("done"))
        elif kind == "response.created":
            self._identify(event["response"])
        elif kind in TERMINAL_EVENTS:
            self._read_last_event(kind, mapping(event.get("response")))
        elif kind == "error" or is_filled(event.get("error")):
            self.fail(event)
        elif kind is None and event is not DONE:
            raise ValueError("an event has no type")
        elif self.server_tools and "_call" in word(kind):
            self.has_news = True  # The progress of a server's tool.
        return ""

    def read_body(self, body: Json) -> None:
        if is_filled(body.get("error")) and "output" not in body:
            self.fail(body)
            return
        self._read_end(body)
        for item in body["output"] or ():
            if item.get("type") == "message":
                self.text += _parts(item, "output_text", "text")
            elif item.get("type") == "reasoning":
                self.reasoning += [word(mapping(part).get("text")) for part in _thoughts(item)]
                self._read_item(None, item, done=True)

    def _read_item(self, index: Any, item: Json, *, done: bool) -> None:
        if not is_call(item):
            self._note_server_tool(item)
            if done and item.get("type") == "reasoning" and item.get("encrypted_content"):
                self.replayable_reasoning.append(item)
        elif done:
            self._copies.finish(index, item)
        else:
            self._copies.begin(index, item)

    def _note_server_tool(self, item: Json) -> None:
        kind = word(item.get("type"))
        ran = is_server_run(item)
        if kind.endswith("_call_output") and self._copies.ran_on_server(item.get("call_id")):
            kind = kind.removesuffix("_output")
            ran = True
        if ran:
            self.note_server_tool(kind)

    def _identify(self, response: Json) -> None:
        self.id = response.get("id") or self.id
        self.model = response.get("model") or self.model

    def _read_last_event(self, kind: str, response: Json) -> None:
        status = kind.removeprefix("response.").replace("done", "completed")
        # The event's name is evidence too: a status inside it that says "completed" does not undo it.
        stated = response.get("status") if status == "completed" else None
        self._read_end({**response, "status": stated or status})
        self.terminal = True

    def _read_end(self, response: Json) -> None:
        self._identify(response)
        self.set_stop(mapping(response.get("incomplete_details")).get("reason") or response.get("status"))
        usage = mapping(response.get("usage"))
        reasoning = mapping(usage.get("output_tokens_details")).get("reasoning_tokens")
        cache = mapping(usage.get("input_tokens_details"))
        self.set_cache_usage(cache.get("cached_tokens"), cache.get("cache_write_tokens"))
        self.set_usage(output=usage.get("output_tokens"), reasoning=reasoning, prompt=usage.get("input_tokens"))
        if is_filled(response.get("error")):
            self.fail(response)
        items = [mapping(item) for item in response.get("output") or ()]
        self._copies.finish_all(list(filter(is_call, items)))
        for item in items:
            self._note_server_tool(item)
        self.refusal = self.refusal or [text for item in items for text in _parts(item, "refusal", "refusal")]


def _parts(item: Json, kind: str, key: str) -> list[str]:
    content = item.get("content")
    parts = map(mapping, content) if type(content) is list else ()
    return [word(part.get(key)) for part in parts if part.get("type") == kind]


def _thoughts(item: Json) -> list[Any]:
    parts = item.get("summary") or item.get("content")
    return parts if type(parts) is list else []


def _tools(offered: Sequence[Json]) -> Iterator[Tool]:
    for tool in offered:
        if tool.get("type") == "namespace":
            yield from _tools(tool.get("tools") or ())
        else:
            yield Tool.from_schema(word(tool.get("name") or tool.get("type")), tool.get("parameters"))


def read_request(path: str, body: Json) -> RequestFacts:
    # Forms and surveys take answers at this path too. No one key is required here, so it takes two.
    keys = mapping(body).keys()
    named = keys & {"model", "input"} and len(keys & _REQUEST_KEYS) > 1
    if not (named or ("prompt" in keys and "id" in mapping(body["prompt"]))):
        raise NotForAModel
    return read_settings(body)


def read_settings(body: Json) -> RequestFacts:
    """The facts in a request, or in a response, which repeats the settings of its request."""
    tools = list(_tools(body.get("tools") or ()))
    offered = tools or (None if body.get("prompt") or body.get("agent_reference") or _has_inline_tools(body) else [])
    return RequestFacts(
        model=word(body.get("model")),
        stream=bool(body.get("stream")),
        limit=count(body.get("max_output_tokens")),
        tools=[] if body.get("tool_choice") == "none" else offered,
        repeatable=responses_may_be_repeated(body),
        background=bool(body.get("background")),
    )


def _has_inline_tools(body: Json) -> bool:
    items = body.get("input")
    return type(items) is list and any("additional_tools" in (item.get("type"), *item) for item in items)
