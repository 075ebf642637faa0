"""Moves a cut from a scenario's sample object to a like place in the answer that an agent's schema gave."""

from typing import Any

from cutproof.fakeserver.scripted.tools.calls.arguments import parameters_of
from cutproof.fakeserver.scripted.tools.calls.bound_call import spans_of
from cutproof.fakeserver.scripted.tools.schemas import Schema
from cutproof.fakeserver.values import CannotCarry, Tool
from cutproof.scenarios.format import Cut
from cutproof.scenarios.jsontext import compact_json
from cutproof.scenarios.places import Place, places_in

_SORTS = {list: "list", int: "number", float: "number"}
_WHAT_IS_MISSING = {
    "key": "second field",
    "list": "list of two items",
    "number": "number of two digits",
    "string": "text",
}


def position_in(answer: Any, schema: Schema, sample: dict[str, Any], cut: Cut | None) -> int:
    """How many characters of the answer's compact JSON arrive. Raises `CannotCarry`."""
    text = compact_json(answer)
    if cut and cut.at is not None:
        return min(cut.at * len(text) // len(compact_json(sample)), len(text) - 1)
    if cut and answer == sample:
        span = spans_of(sample)[cut.before_key or cut.inside or ""]
        return span.before if cut.before_key else span.after(len(span.value) // 2 if cut.keep is None else cut.keep)
    sort = "string"
    if cut:
        sort = "key" if cut.before_key else _SORTS.get(type(sample[cut.inside or ""]), "string")
    parameters = {one.name: one for one in parameters_of(Tool("", schema), answer)}

    def rank(place: Place) -> tuple[bool, bool, int]:
        # The last place is best, since a repaired object that lacks a required field fails by itself.
        parameter = parameters.get(place.path.removesuffix("item").rstrip("."))
        if sort == "string":
            # Half a sentence is still a valid value, where half a date or an enum's member is not.
            return parameter is not None and " " in str(parameter.value), False, place.at
        return sort == "key" and parameter is not None and parameter.is_optional, "." not in place.path, place.at

    # A cut before an object's first key would leave nothing of it.
    places = [place for place in places_in(text) if place.sort == sort and text[place.at - 1] != "{"]
    if places:
        return max(places, key=(lambda place: place.at) if sort == "number" else rank).at
    if cut:
        raise CannotCarry(f"the answer has no {_WHAT_IS_MISSING[sort]} to cut")
    return len(text) // 2
