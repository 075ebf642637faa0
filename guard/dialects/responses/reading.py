"""What a request asks for, and what its reply says."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from cutproof.guard.deciding.tool import Tool
from cutproof.guard.dialects.facts import CannotJudge, RequestFacts
from cutproof.guard.dialects.reader import OpenCall, Reader, as_text
from cutproof.guard.reading.framing import DONE
from cutproof.guard.reading.jsontext import Json, count, is_unfinished, word
from cutproof.guard.reply import Stop

TERMINAL_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_SERVER_RUN = {"web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call"}
_ARGUMENT_DELTAS = ("response.function_call_arguments.delta", "response.custom_tool_call_input.delta")
_REASONING_DELTAS = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")


def is_call(item: Json) -> bool:
    """Whether the client is to act on an item. A kind of call that is new to us counts, so that it is held."""
    return not _is_server_run(item) and item["type"].endswith(("_call", "_approval_request"))


def _is_server_run(item: Json) -> bool:
    return item["type"] in _SERVER_RUN or item.get("execution") == "server"


class ResponsesReader(Reader):
    stops: ClassVar = {
        "completed": Stop.END,
        "max_output_tokens": Stop.OUTPUT_LIMIT,
        "max_tokens": Stop.OUTPUT_LIMIT,
        "content_filter": Stop.FILTERED,
        "failed": Stop.ERROR,
        **dict.fromkeys(("queued", "in_progress", "steered"), Stop.PAUSED),
    }

    def __init__(self) -> None:
        super().__init__()
        self._by_index: dict[Any, OpenCall] = {}
        self._done: set[str] = set()

    def read_event(self, event: Json) -> str:
        kind = event.get("type")
        if kind == "response.output_text.delta":
            return self.say(event["delta"])
        if kind in _ARGUMENT_DELTAS:
            self._by_index[event.get("output_index")].pieces.append(event["delta"])
        elif kind == "response.refusal.delta":
            self.refusal.append(event["delta"])
        elif kind in _REASONING_DELTAS:
            self.reasoning.append(event["delta"])
        elif kind in ("response.output_item.added", "response.output_item.done"):
            self._read_item(event.get("output_index"), event["item"], done=kind.endswith("done"))
        elif kind == "response.created":
            self.id = event["response"].get("id")
            self.model = event["response"].get("model")
        elif kind in TERMINAL_EVENTS:
            self._read_end({"status": kind.removeprefix("response."), **event["response"]})
            self.terminal = True
        elif kind == "error" or event.get("error"):
            self.fail(event)
        elif kind is None and event is not DONE:
            raise ValueError("an event has no type")
        return ""

    def read_body(self, body: Json) -> None:
        if body.get("error") and "output" not in body:
            self.fail(body)
            return
        for item in body["output"]:
            if item["type"] == "message":
                self.text += [part["text"] for part in item["content"] if part["type"] == "output_text"]
                self.refusal += [part["refusal"] for part in item["content"] if part["type"] == "refusal"]
            elif item["type"] == "reasoning":
                self.reasoning += [part["text"] for part in item.get("summary") or item.get("content") or ()]
            if not is_call(item):
                self._read_item(None, item, done=True)
        self._read_end(body)

    def _read_item(self, index: Any, item: Json, *, done: bool) -> None:
        if is_call(item):
            call = self._by_index.get(index)
            if call is None or not done:
                call = self._by_index[index] = OpenCall()
                self.calls.append(call)
            _fill(call, item, done=done)
            if done:
                self._done.add(call.id)
        elif _is_server_run(item) and item["type"] not in self.server_tools:
            self.server_tools.append(item["type"])
        elif done and item["type"] == "reasoning" and item.get("encrypted_content"):
            self.replayable_reasoning.append(item)

    def _read_end(self, response: Json) -> None:
        self.id = response.get("id") or self.id
        self.model = response.get("model") or self.model
        self.set_stop((response.get("incomplete_details") or {}).get("reason") or response.get("status"))
        usage = response.get("usage") or {}
        self.output_tokens = usage.get("output_tokens")
        self.input_tokens = usage.get("input_tokens")
        if isinstance(details := usage.get("output_tokens_details"), dict):
            self.reasoning_tokens = details.get("reasoning_tokens")
        if response.get("error"):
            self.fail(response)
        # Clients take calls from the events or from here, so a call is whole only if both show it whole.
        streamed = {call.id: call for call in self.calls}
        for item in filter(is_call, response.get("output") or ()):
            final = _fill(OpenCall(), item, done=True)
            if (call := streamed.get(final.id)) is None:
                self.calls.append(final)
            elif call.id in self._done:
                call.closed = call.closed and final.closed
            else:
                _fill(call, item, done=True)


def _fill(call: OpenCall, item: Json, *, done: bool) -> OpenCall:
    call.name = item.get("name") or item["type"]
    call.id = item.get("call_id") or item.get("id") or ""
    call.freeform = item["type"] != "function_call"
    call.closed = done and item.get("status") != "incomplete"
    arguments = next((item[key] for key in ("arguments", "input", "action", "operation") if key in item), "")
    streamed = "".join(call.pieces)
    stated = as_text(arguments or "")
    # A gateway may repair the arguments in the closing event, but the deltas still show where they stopped.
    repaired = streamed and streamed != stated and not call.freeform and is_unfinished(streamed)
    call.pieces = [streamed if repaired else stated]
    return call


def _tools(offered: Sequence[Json]) -> Iterator[Tool]:
    for tool in offered:
        if tool.get("type") == "namespace":
            yield from _tools(tool.get("tools") or ())
        else:
            yield Tool.from_schema(word(tool.get("name") or tool.get("type")), tool.get("parameters"))


def read_request(target: str, body: Json) -> RequestFacts:
    if body.get("background"):
        raise CannotJudge("it runs in the background")
    tools = list(_tools(body.get("tools") or ()))
    return RequestFacts(
        model=word(body.get("model")),
        stream=bool(body.get("stream")),
        limit=count(body.get("max_output_tokens")),
        tools=tools or (None if body.get("prompt") or _has_inline_tools(body) else []),
        repeatable=not body.get("conversation"),
    )


def _has_inline_tools(body: Json) -> bool:
    items = body.get("input")
    return type(items) is list and any("additional_tools" in (item.get("type"), *item) for item in items)
