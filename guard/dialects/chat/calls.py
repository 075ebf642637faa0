"""Puts Chat's calls together from their fragments, which servers label in many ways."""

from typing import Any

from cutproof.guard.dialects.reader import OpenCall, as_text
from cutproof.guard.jsontext import Json, is_filled, word


def drop_echoes(call: OpenCall) -> None:
    """Remove a `{}` before or after the arguments, or a second copy of them. Gateways send these, and clients cope."""
    arguments = "".join(call.pieces)
    if call.freeform or "}{" not in arguments:
        return
    arguments = arguments.removeprefix("{}").removesuffix("{}") or "{}"
    half = arguments[: len(arguments) // 2]
    once = OpenCall(pieces=[half if arguments == half * 2 else arguments])
    if once.has_whole_arguments():
        call.pieces = once.pieces


class CallFragments:
    """The calls of one choice."""

    def __init__(self, calls: list[OpenCall]) -> None:
        self._calls = calls
        self._by_index: dict[Any, OpenCall] = {}
        self._by_id: dict[str, OpenCall] = {}
        self._latest: OpenCall | None = None
        self._named_again: OpenCall | None = None
        """A finished call whose name came once more: an echo, or the start of a second call that has no id."""

    def add(self, index: Any, fragment: Json) -> None:
        call = self._by_index.get(index)
        function = fragment.get("function")
        if call and function and len(function) == 1 and not (fragment.get("id") or self._named_again or call.freeform):
            piece = function.get("arguments")
            if type(piece) is str:
                call.pieces.append(piece)  # Nearly every fragment is only this: more arguments.
                return
        self._add_labelled(index, fragment)

    def _add_labelled(self, index: Any, fragment: Json) -> None:
        custom = is_filled(fragment.get("custom"))
        inner = (fragment["custom"] if custom else fragment.get("function")) or {}
        kind = word(fragment.get("type"))
        if not is_filled(inner) and is_filled(fragment.get(kind)):
            # A vendor's own kind, such as Z.ai's `web_search`. It is held like any call, but has no shape to check.
            custom = True
            inner = {"name": kind, "input": fragment[kind]}
        piece = inner.get("input" if custom else "arguments")
        piece = "" if piece is None else as_text(piece)
        call = self._find(index, word(inner.get("name")), word(fragment.get("id")), piece)
        if call:
            call.freeform = call.freeform or custom
            call.pieces.append(piece)

    def _find(self, index: Any, name: str, call_id: str, piece: str) -> OpenCall | None:
        if not (name or call_id or piece):
            return None
        call = self._by_index.get(index) if index is not None else self._by_id.get(call_id, self._latest)
        if call is not None and call is self._named_again and piece:
            name = name or call.name
        self._named_again = None
        if call is None or self._begins_another(call, name, call_id, piece):
            call = OpenCall()
            self._calls.append(call)
        elif name and not (call_id or piece) and call.has_whole_arguments():
            self._named_again = call
        call.name = call.name or name
        call.id = call.id or call_id
        self._latest = call
        if index is not None:
            self._by_index[index] = call
        if call_id:
            self._by_id[call_id] = call
        return call

    @staticmethod
    def _begins_another(call: OpenCall, name: str, call_id: str, piece: str) -> bool:
        """Whether a fragment begins another call.

        Some servers give every call the same index or none, and some repeat the name or vary the id within one call.
        """
        if not name or not call.name:
            return False
        opens = piece.lstrip().startswith("{")
        if call_id and call.id and call_id != call.id:
            return name != call.name or call.freeform or not piece or (opens and any(call.pieces))
        if name != call.name:
            return opens or call.has_whole_arguments()
        return opens and not call_id and call.has_whole_arguments()
