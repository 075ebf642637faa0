"""Lets the OpenAI SDK's `responses.stream()` take a spliced reply.

That helper raises if the last event has another id than the first, or lacks an item that was begun. A spliced reply
ends under the id of the attempt that finished, and without the reasoning of a call that was cut.
"""

from contextlib import suppress
from types import ModuleType
from typing import Any

from cutproof.guard.clients.patches import Method, Patch


def patches(streaming: ModuleType, installed_gate: object) -> list[Patch]:
    def wrap(accumulate: Method) -> Method:
        def accumulate_a_splice(state: Any, event: Any) -> Any:
            with suppress(AttributeError):  # Other versions keep their state elsewhere, and check less.
                if event.type in ("response.completed", "response.incomplete"):
                    _adopt(state, event.response.id)
            return accumulate(state, event)

        return accumulate_a_splice

    return [Patch(streaming.ResponseStreamState, "accumulate_event", 2, wrap)]


def _adopt(state: Any, response_id: str) -> None:
    snapshot = state._ResponseStreamState__current_snapshot
    if snapshot.id != response_id:
        snapshot.id = response_id
        for index, item in list(state._output_items.items()):
            if item.type == "reasoning" and index not in state._completed_output:
                del state._output_items[index]
