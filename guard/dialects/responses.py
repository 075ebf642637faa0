"""OpenAI Responses."""

from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from typing import Any, ClassVar

from cutproof.guard.deciding.tool import Tool
from cutproof.guard.dialects.base import Answered, CannotJudge, Join, RequestFacts, Role
from cutproof.guard.dialects.chat import OpenAI
from cutproof.guard.dialects.reader import OpenCall, Reader, as_text
from cutproof.guard.dialects.responses_splice import TERMINAL_EVENTS, ResponsesSplice
from cutproof.guard.reading.framing import DONE, NamedEvents
from cutproof.guard.reading.jsontext import Json, count, is_unfinished, word
from cutproof.guard.reply import Stop

_SERVER_RUN = {"web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call"}
_ARGUMENT_DELTAS = ("response.function_call_arguments.delta", "response.custom_tool_call_input.delta")
_REASONING_DELTAS = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")


def _is_call(item: Json) -> bool:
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
            if not _is_call(item):
                self._read_item(None, item, done=True)
        self._read_end(body)

    def _read_item(self, index: Any, item: Json, *, done: bool) -> None:
        if _is_call(item):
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
        for item in filter(_is_call, response.get("output") or ()):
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


class Responses(OpenAI):
    name = "openai-responses"
    routes = ("/responses",)
    framing = NamedEvents
    reader = ResponsesReader
    splice = ResponsesSplice
    window_full_words = "Your input exceeds the context window of this model."
    messages_key = "input"

    def read_request(self, target: str, body: Json) -> RequestFacts:
        if body.get("background"):
            raise CannotJudge("it runs in the background")
        tools = list(_tools(body.get("tools") or ()))
        return RequestFacts(
            model=word(body.get("model")),
            stream=bool(body.get("stream")),
            limit=count(body.get("max_output_tokens")),
            tools=tools or (None if body.get("prompt") or self._has_inline_tools(body) else []),
            repeatable=not body.get("conversation"),
        )

    def _has_inline_tools(self, body: Json) -> bool:
        return any("additional_tools" in (item.get("type"), *item) for item in self.messages(body))

    def set_limit(self, body: Json, limit: int) -> None:
        body["max_output_tokens"] = limit

    def redirect(self, body: Json, real_id: Callable[[str], str | None]) -> bool:
        if real := real_id(word(body.get("previous_response_id"))):
            body["previous_response_id"] = real
        return bool(real)

    def messages(self, body: Json) -> list[Json]:
        said = body.get("input") or []
        return [self.message("user", said)] if type(said) is str else list(said)

    def message(self, role: Role, text: str) -> Json:
        # OpenAI infers the type, but llama.cpp rejects an assistant's message without one.
        return {"type": "message", "role": role, "content": text}

    def call_turn(self, text: str, reasoning: Sequence[Json], answered: Answered) -> list[Json]:
        # The calls go back without their item ids, which would oblige the reasoning items to come too.
        calls = []
        results = []
        for call, result in answered:
            kind = "custom_tool_call" if call.freeform else "function_call"
            payload = {"input": call.arguments} if call.freeform else {"arguments": call.arguments.strip() or "{}"}
            calls.append({"type": kind, "call_id": call.id, "name": call.name, **payload})
            results.append({"type": f"{kind}_output", "call_id": call.id, "output": result})
        return [*reasoning, *([self.message("assistant", text)] if text else []), *calls, *results]

    def set_text(self, event: Json, text: str) -> None:
        event["delta"] = text

    def join_text(self, body: Json, join: Join) -> None:
        parts = (part for item in body["output"] if item["type"] == "message" for part in item["content"])
        if part := next((part for part in parts if part["type"] == "output_text"), None):
            part["text"] = join(part["text"])
        else:
            content = [{"type": "output_text", "text": join(""), "annotations": []}]
            item = {"type": "message", "role": "assistant", "status": "completed", "content": content}
            body["output"].insert(0, {"id": f"msg_{word(body.get('id')).removeprefix('resp_')}", **item})

    def cut_body(self, body: Json) -> None:
        body["output"] = list(takewhile(lambda item: not _is_call(item), body.get("output") or ()))
        body.update(status="incomplete", incomplete_details={"reason": "max_output_tokens"})

    def cut_event(self, event: Json) -> bool:
        if event.get("type") not in TERMINAL_EVENTS:
            return False
        event["type"] = "response.incomplete"
        self.cut_body(event["response"])
        return True

    def error_events(self, message: str, code: str) -> list[Json]:
        # Some clients read only the nested error, some only the flat one, and some only the failed response.
        error = self.error_body(400, message, code)["error"]
        failed = {"id": "resp_cutproof", "object": "response", "status": "failed", "output": []}
        return [
            {**error, "type": "error", "error": error},
            {"type": "response.failed", "response": {**failed, "error": {"code": code, "message": message}}},
        ]


def _tools(offered: Sequence[Json]) -> Iterator[Tool]:
    for tool in offered:
        if tool.get("type") == "namespace":
            yield from _tools(tool.get("tools") or ())
        else:
            yield Tool.from_schema(word(tool.get("name") or tool.get("type")), tool.get("parameters"))
