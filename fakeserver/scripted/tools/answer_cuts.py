"""Moves a cut from a scenario's sample object to a like place in the answer that an agent's schema gave."""

from itertools import pairwise
from typing import Any

from cutproof.fakeserver.scripted.tools import schemas
from cutproof.fakeserver.scripted.tools.calls.bound_call import spans_of
from cutproof.fakeserver.scripted.tools.leaves import Leaf, Steps, leaves_of
from cutproof.fakeserver.scripted.tools.schemas import Schema
from cutproof.fakeserver.values import CannotCarry
from cutproof.scenarios.format import Cut
from cutproof.scenarios.jsontext import compact_json


def position_in(answer: Any, schema: Schema, sample: dict[str, Any], cut: Cut | None) -> int:
    """The characters of the answer's compact JSON that arrive. Raises `CannotCarry`.

    Of several like places the last is taken, since a repaired object that lacks a required field fails by itself.
    """
    length = len(compact_json(answer))
    leaves = list(leaves_of(answer))
    if not cut:
        return _in_a_string(leaves) or length // 2
    if cut.at is not None:
        return min(cut.at * length // len(compact_json(sample)), length - 1)
    if answer == sample:
        span = spans_of(sample)[cut.before_key or cut.inside or ""]
        return span.before if cut.before_key else span.after(len(span.value) // 2 if cut.keep is None else cut.keep)
    if cut.before_key:
        return _found(_before_an_option(leaves, schema), "second field")
    match sample[cut.inside or ""]:
        case list():
            return _found(_in_a_list(leaves), "list of two items")
        case int() | float():
            return _found(_in_a_number(leaves), "number of two digits")
    return _found(_in_a_string(leaves), "text")


def _found(position: int | None, what: str) -> int:
    if position is None:
        raise CannotCarry(f"the answer has no {what} to cut")
    return position


def _in_a_string(leaves: list[Leaf]) -> int | None:
    texts = [(leaf, leaf.value) for leaf in leaves if isinstance(leaf.value, str) and len(leaf.value) > 1]
    # Half a sentence is still a valid value, where half a date or an enum's member is not.
    for leaf, text in reversed([one for one in texts if " " in one[1]] or texts):
        return leaf.start + len(compact_json(text[: len(text) // 2])) - 1
    return None


def _in_a_number(leaves: list[Leaf]) -> int | None:
    for leaf in reversed(leaves):
        if isinstance(leaf.value, int | float) and not isinstance(leaf.value, bool):
            text = compact_json(leaf.value)
            for kept in range(max(len(text) // 2, 1), len(text)):
                if text[kept - 1].isdigit() and float(text[:kept]) != leaf.value:
                    return leaf.start + kept
    return None


def _in_a_list(leaves: list[Leaf]) -> int | None:
    """Before the last item of an outermost list, so that the items which arrive are whole."""
    for path, position in reversed(_joints(leaves)):
        if isinstance(path[-1], int) and all(isinstance(step, str) for step in path[:-1]):
            return position
    return None


def _before_an_option(leaves: list[Leaf], schema: Schema) -> int | None:
    """Strict mode and many prompts call every field required, so the last field stands in for an optional one."""
    keys = [(path, position) for path, position in _joints(leaves) if isinstance(path[-1], str)]
    optional = [position for path, position in keys if _is_optional(path, schema)]
    outermost = [position for path, position in keys if len(path) == 1]
    return next(reversed(optional or outermost or [position for _, position in keys]), None)


def _joints(leaves: list[Leaf]) -> list[tuple[Steps, int]]:
    """Each key or item that follows another, with the place of the comma before it."""
    joints = []
    for before, leaf in pairwise(leaves):
        depth = next(n for n, steps in enumerate(zip(before.path, leaf.path, strict=False), 1) if steps[0] != steps[1])
        joints.append((leaf.path[:depth], before.end + len(before.path) - depth))
    return joints


def _is_optional(path: Steps, root: Schema) -> bool:
    schema = schemas.resolve(root, root)
    for step in path[:-1]:
        inner = schema.get("items") if isinstance(step, int) else schemas.parameters(schema, root).get(step)
        schema = schemas.resolve(inner, root)
    return path[-1] not in schemas.required(schema)
