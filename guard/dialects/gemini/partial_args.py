"""Puts together the arguments that Vertex streams under `streamFunctionCallArguments`."""

import re
from itertools import pairwise
from typing import Any

from cutproof.guard.jsontext import Json

_STEP = re.compile(r"""\[(\d+)\]|\[['"](.*?)['"]\]|([^.\[]+)""")


def add_piece(arguments: Json, piece: Json) -> None:
    """Each piece has a path such as `$.files[0].name`, and a value, or a further part of a string."""
    found = _STEP.findall(piece["jsonPath"].removeprefix("$"))
    steps = [int(number) if number else quoted or plain for number, quoted, plain in found]
    holder: Any = arguments
    for step, following in pairwise(steps):
        holder = _member(holder, step, [] if type(following) is int else {})
    before = _member(holder, steps[-1], "")
    if "stringValue" in piece:
        holder[steps[-1]] = before + piece["stringValue"]
    elif piece.keys() & {"numberValue", "boolValue", "nullValue"}:
        holder[steps[-1]] = piece.get("numberValue", piece.get("boolValue"))


def _member(holder: Any, step: int | str, empty: Any) -> Any:
    if type(holder) is dict:
        return holder.setdefault(step, empty)
    if step == len(holder):
        holder.append(empty)
    return holder[step]
