"""Follows each call of a Responses reply through the up to four copies of it that a stream holds."""

from typing import Any

from cutproof.guard.dialects.reader import OpenCall, as_text
from cutproof.guard.dialects.repeating import runs_in_a_container
from cutproof.guard.jsontext import Json, is_open, word

_SERVER_RUN = {
    *("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call"),
    *("clock_call", "x_search_call"),
}
_ARGUMENT_KEYS = ("arguments", "input", "action", "actions", "operation")


def is_call(item: Json) -> bool:
    """Whether the client is to act on an item. A kind of call that is new to us counts, so that it is held."""
    return word(item.get("type")).endswith(("_call", "_approval_request")) and not is_server_run(item)


def is_server_run(item: Json) -> bool:
    return runs_in_a_container(item) or item.get("type") in _SERVER_RUN or item.get("execution") == "server"


class CallCopies:
    """The calls of one reply. Clients take a call from any of its copies, so it is whole only if none shows it cut."""

    def __init__(self, calls: list[OpenCall]) -> None:
        self._calls = calls
        self._known: dict[tuple[Any, ...], OpenCall] = {}
        self._incomplete: set[OpenCall] = set()
        """The calls that some copy has marked so."""

    def begin(self, index: Any, item: Json) -> OpenCall:
        call = OpenCall(closed=False)
        self._calls.append(call)
        self._describe(call, item)
        self._known.update(dict.fromkeys(_keys(index, item.get("id"), item.get("call_id")), call))
        return call

    def extend(self, event: Json) -> None:
        self._call_of(event).pieces.append(as_text(event["delta"] or ""))

    def end_arguments(self, event: Json) -> None:
        self._restate(self._call_of(event), event.get("arguments") or event.get("input"))

    def finish(self, index: Any, item: Json) -> None:
        call = self._find(index, item.get("id"), item.get("call_id"))
        is_another = call is not None and call.closed and call.id != _id_of(item)
        self._close(self.begin(index, item) if call is None or is_another else call, item)

    def finish_all(self, items: list[Json]) -> None:
        """Take the copies in the reply's last event, or in its body. Gateways may give them fresh ids there."""
        streamed = list(self._calls)
        for position, item in enumerate(items):
            namesakes = [call for call in streamed if call.id == _id_of(item)]
            if len(namesakes) == 1:
                self._close(namesakes[0], item)
            elif len(streamed) == len(items):
                self._close(streamed[position], item)
            else:
                self._close(self.begin(None, item), item)

    def ran_on_server(self, call_id: Any) -> OpenCall | None:
        """Forget a call whose result is in the same reply."""
        call = next((call for call in self._calls if call.id == call_id and call.closed), None)
        self._calls[:] = [other for other in self._calls if other is not call]
        return call

    def _call_of(self, event: Json) -> OpenCall:
        index = event.get("output_index")
        item_id = event.get("item_id")
        call = self._known.get((index, item_id)) or self._find(index, item_id, None)
        if call is None and index is None and self._calls:
            return self._calls[-1]
        return call or self.begin(index, {"id": item_id, "type": "function_call"})

    def _find(self, index: Any, item_id: Any, call_id: Any) -> OpenCall | None:
        return next((self._known[key] for key in _keys(index, item_id, call_id) if key in self._known), None)

    def _close(self, call: OpenCall, item: Json) -> None:
        self._describe(call, item)
        self._restate(call, next((item[key] for key in _ARGUMENT_KEYS if item.get(key)), ""))

    def _describe(self, call: OpenCall, item: Json) -> None:
        call.name = word(item.get("name")) or call.name or item["type"]
        call.id = _id_of(item) or call.id
        call.freeform = item["type"] != "function_call"
        if item.get("status") == "incomplete":
            self._incomplete.add(call)

    def _restate(self, call: OpenCall, arguments: Any) -> None:
        call.closed = call not in self._incomplete
        before = "".join(call.pieces)
        stated = as_text(arguments or "")
        # A gateway may repair the arguments in a closing event, but the earlier copy still shows where they stopped.
        repaired = before != stated and not call.freeform and before.lstrip().startswith("{") and is_open(before)
        call.pieces = [before if repaired or not stated else stated]


def _id_of(item: Json) -> str:
    return word(item.get("call_id")) or word(item.get("id"))


def _keys(index: Any, item_id: Any, call_id: Any) -> list[tuple[Any, ...]]:
    """The keys under which a call is filed, the surest first.

    It takes several, since llama.cpp numbers no item, and Copilot gives an item another id in each event.
    """
    labels = {"call": call_id, "item": item_id, "index": index}
    both = [] if index is None or not item_id else [(index, item_id)]
    return [*both, *((kind, label) for kind, label in labels.items() if label not in (None, ""))]
