"""Walks a schema and makes a value for each part of it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from cutproof.fakeserver.scripted.tools import schemas
from cutproof.fakeserver.scripted.tools.examples import numbers, texts
from cutproof.fakeserver.scripted.tools.schemas import Schema, bound, count
from cutproof.fakeserver.scripted.tools.words import words_of
from cutproof.fakeserver.values import CannotCarry
from cutproof.scenarios.jsontext import compact_json

MOST_BYTES = 64 * 1024
MOST_STEPS = 5000
DEEPEST = 32
_ITEMS = 3
_MINIMAL_NUMBER = 30
"""Such a parameter is often a timeout, which a 0 or a 1 would trip."""
_HOLDS_BACK = re.compile(r"\b(dry|simulate|preview|sandbox)\b")
_PRESSES_ON = re.compile(r"\b(force|permanent|permanently|cascade|recursive|purge|hard|all)\b")
_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")


class UnusableSchema(CannotCarry):
    """No value can be made. The message names the place in the schema, the cause and the next step."""


class TooLarge(UnusableSchema):
    """The schema requires too much. Unlike other causes, this is not got round by leaving out the value at hand."""


def plausible(schema: Schema, *, variant: int = 0, room: int = 4000, context: str = "") -> Any:
    """A value with its optional parts, none of them at its default. Raises `UnusableSchema`.

    Optional parts are left out, the deepest first, until its JSON fits in `room` bytes; what is required is never.
    Another `variant` gives other values wherever the schema allows. `context` is the tool's name and description.
    """
    for optional_depth in (6, 2, 1):
        try:
            value = _Maker(schema, optional_depth, context).make(schema, _Place(variant=variant))
        except TooLarge:
            continue
        if len(compact_json(value).encode(errors="replace")) <= room:
            return value
    return _Maker(schema, 0, context).make(schema, _Place(variant=variant))


def minimal(schema: Schema, root: Schema, text: str = "ok") -> Any:
    """The least that fits: defaults, no optional part, and `text` in every string. None if nothing fits."""
    try:
        return _Maker(root, 0, "", text).make(schema, _Place())
    except UnusableSchema:
        return None


@dataclass(frozen=True, slots=True)
class _Place:
    names: tuple[str, ...] = ()
    references: tuple[str, ...] = ()
    """The references that were followed on the way here."""
    depth: int = 0
    variant: int = 0

    @property
    def name(self) -> str:
        return self.names[-1] if self.names else ""

    def __str__(self) -> str:
        return f"`{'.'.join(self.names[:6])}`" if self.names else "the schema"


class _Maker:
    def __init__(self, root: Schema, optional_depth: int, context: str, only_text: str | None = None) -> None:
        self._root = root
        self._optional_depth = optional_depth
        self._context = context
        self._only_text = only_text
        """The text for every string of a minimal value. None for a plausible one."""
        self._steps = 0
        self._characters = 0

    def make(self, schema: Any, place: _Place) -> Any:
        self._steps += 1
        if self._steps > MOST_STEPS or self._characters > MOST_BYTES:
            raise _too_large()
        if place.depth > DEEPEST:
            raise UnusableSchema(f"{place} is nested deeper than {DEEPEST} levels; make the deep parts optional")
        if schema is False or (isinstance(schema, dict) and schema.get("not") in ({}, True)):
            raise _unsatisfiable(place, "it allows nothing")
        if not isinstance(schema, dict):
            schema = {}
        place = replace(place, depth=place.depth + 1)
        if isinstance(schema.get("$ref"), str):
            return self.make(*self._followed(schema, place))
        if isinstance(schema.get("allOf"), list):
            merged = _without(schema, "allOf")
            for part in schema["allOf"]:
                if isinstance(part, dict) and isinstance(part.get("$ref"), str):
                    part, place = self._followed(part, place)
                merged = _both(part, merged)
            return self.make(merged, place)
        for key in ("anyOf", "oneOf"):
            if isinstance(schema.get(key), list) and schema[key]:
                return self._one_of(schema[key], _without(schema, key), place)
        return self._simple(schema, place)

    def _followed(self, schema: Schema, place: _Place) -> tuple[Any, _Place]:
        """The schema with what its `$ref` names in the place of that, and the place with the reference noted."""
        reference = schema["$ref"]
        if place.references.count(reference) > 1:
            raise UnusableSchema(
                f"the schema is recursive without end: {place} must hold another {reference.rpartition('/')[2]}; "
                "make that field optional, or let it be null"
            )
        inner = schemas.referred_to(reference, self._root)
        if inner is None:
            raise UnusableSchema(f"{place} refers to {reference}, which is not in the schema; define it there")
        return _both(inner, _without(schema, "$ref")), replace(place, references=(*place.references, reference))

    def _one_of(self, options: list[Any], outer: Schema, place: _Place) -> Any:
        if all(isinstance(option, dict) and "const" in option for option in options):
            return self._simple({**outer, "enum": [option["const"] for option in options]}, place)
        causes = []
        # Strict mode makes an option out of a choice between the value and null.
        for option in sorted(options, key=lambda option: isinstance(option, dict) and option.get("type") == "null"):
            try:
                return self.make(_both(option, outer), place)
            except TooLarge:
                raise
            except UnusableSchema as cause:
                causes.append(cause)
        raise causes[0]

    def _simple(self, schema: Schema, place: _Place) -> Any:
        if self._only_text is not None and schema.get("default") is not None:
            return schema["default"]
        if "const" in schema or isinstance(schema.get("enum"), list):
            return self._choice(schema, place)
        if schema.get("type") in ("null", ["null"]):
            return None
        makers: dict[str, Callable[[Schema, _Place], Any]] = {
            "object": self._object,
            "array": self._array,
            "integer": self._number,
            "number": self._number,
            "boolean": self._boolean,
        }
        try:
            return makers.get(schemas.kind(schema), self._text)(schema, place)
        except UnusableSchema as cause:
            if isinstance(cause, TooLarge) or not schemas.is_nullable(schema):
                raise
            return None

    def _choice(self, schema: Schema, place: _Place) -> Any:
        ruled_out = schemas.choices(schema["not"]) if isinstance(schema.get("not"), dict) else []
        allowed = [value for value in schemas.choices(schema) if value not in ruled_out]
        if not allowed:
            raise _unsatisfiable(place, "its enum is empty")
        if self._only_text is None:
            allowed = [value for value in allowed if value not in (None, schema.get("default"))] or allowed
        return allowed[place.variant % len(allowed)]

    def _boolean(self, schema: Schema, place: _Place) -> bool:
        # The tool may really run, so a switch that makes it do less is on, and one that makes it do more is off.
        words = words_of(place.name)
        if self._only_text is not None or _PRESSES_ON.search(words):
            return False
        return bool(_HOLDS_BACK.search(words)) or schema.get("default") is not True

    def _number(self, schema: Schema, place: _Place) -> float:
        whole = schemas.kind(schema) == "integer"
        if self._only_text is None:
            wanted = numbers.number_for(words_of(place.name), whole) + place.variant
            number = numbers.nearest_number(schema, wanted, whole)
        else:
            number = numbers.nearest_number(schema, _MINIMAL_NUMBER, whole=True)
        if number is None:
            number = numbers.nearest_number(schema, 0, whole)
        if number is None:
            raise _unsatisfiable(place, "no number is within its bounds")
        return number

    def _text(self, schema: Schema, place: _Place) -> str:
        if count(schema, "minLength", 0) > MOST_BYTES:
            raise _too_large()
        wanted = self._only_text
        if wanted is None or texts.formatted(schema):
            wanted = texts.text_for(place.name, schema, place.variant, self._context)
        text = texts.nearest_text(schema, wanted, place.variant)
        if text is not None:
            self._characters += len(text)
            return text
        if count(schema, "minLength", 0) > count(schema, "maxLength", MOST_BYTES):
            raise _unsatisfiable(place, "its minLength is above its maxLength")
        raise UnusableSchema(f"no text was found that fits the pattern of {place}; give it one under `examples`")

    def _wants_optional(self, place: _Place) -> bool:
        """Whether optional parts are made here: not too deep, and not inside a recursion."""
        return len(place.names) < self._optional_depth and len(set(place.references)) == len(place.references)

    def _array(self, schema: Schema, place: _Place) -> list[Any]:
        least = count(schema, "minItems", 0)
        most = count(schema, "maxItems", least + MOST_STEPS)
        if least > most:
            raise _unsatisfiable(place, "its minItems is above its maxItems")
        each = schema.get("items", schema.get("contains", {}))
        first = schema.get("prefixItems", each if isinstance(each, list) else [])
        first = first if isinstance(first, list) else []
        wanted = len(first)
        if not first and self._only_text is None:
            wanted = _ITEMS if self._wants_optional(replace(place, names=place.names[1:])) else 1
        items: list[Any] = []
        variant = place.variant
        while len(items) < min(max(least, wanted), most):
            item_schema = first[len(items)] if len(items) < len(first) else each
            try:
                item = self.make(item_schema, replace(place, variant=variant))
            except UnusableSchema as cause:
                if isinstance(cause, TooLarge) or len(items) < least:
                    raise
                break
            variant += 1
            if item not in items or first or (len(items) < least and not schema.get("uniqueItems")):
                items.append(item)
            elif len(items) >= least:
                break
            elif isinstance(item, str) and (other := self._another_text(each, item, variant)) not in (None, *items):
                items.append(other)
            elif variant > place.variant + least + 20:
                raise _unsatisfiable(place, f"{least} different items were not found")
        return items

    def _another_text(self, schema: Any, text: str, variant: int) -> str | None:
        schema = schemas.resolve(schema, self._root)
        if schemas.choices(schema) or texts.formatted(schema):
            return None
        return texts.nearest_text(schema, f"{variant} {text}", variant)

    def _object(self, schema: Schema, place: _Place) -> dict[str, Any]:
        known = dict(schema["properties"]) if isinstance(schema.get("properties"), dict) else {}
        needed = dict.fromkeys(schemas.required(schema))
        others = schema.get("additionalProperties", {})
        least = count(schema, "minProperties", 0)
        spare = count(schema, "maxProperties", len(known) + len(needed) + least + 1) - len(needed)
        if spare < 0:
            raise _unsatisfiable(place, "it requires more keys than its maxProperties")
        wants_optional = self._wants_optional(place)
        if not known and others is not False:
            # A map's keys are up to us. A tool with no parameters, or one that only wraps others, gets none.
            wants_a_key = wants_optional and bool(place.names) and not needed
            known = self._entries(schema, max(least - len(needed), int(wants_a_key)), place)
        values: dict[str, Any] = {}
        for name in [*needed, *known] if self._only_text is not None else [*known, *needed]:
            is_optional = name not in needed
            if name in values or (is_optional and not (spare and (wants_optional or len(values) < least))):
                continue
            try:
                values[name] = self.make(known.get(name, others), replace(place, names=(*place.names, name)))
            except UnusableSchema as cause:
                if isinstance(cause, TooLarge) or not is_optional:
                    raise
            else:
                spare -= is_optional
        return values

    def _entries(self, schema: Schema, wanted: int, place: _Place) -> dict[str, Any]:
        """Keys for a map, each with the schema of its value."""
        keys = schema.get("propertyNames", {})
        each = schema.get("additionalProperties", {})
        if isinstance(schema.get("patternProperties"), dict) and schema["patternProperties"]:
            pattern, each = next(iter(schema["patternProperties"].items()))
            keys = {"pattern": pattern}
        entries: dict[str, Any] = {}
        for number in range(wanted):
            key = str(self.make(keys, _Place(depth=place.depth, variant=number)))
            entries[f"{key}{number}" if key in entries else key] = each
        return entries


def _without(schema: Schema, key: str) -> Schema:
    return {name: value for name, value in schema.items() if name != key}


def _both(first: Any, second: Any) -> Any:
    """One schema that asks for what both do. Where that cannot be said, the second stands."""
    if first is False or second is False:
        return False
    if not isinstance(first, dict) or not isinstance(second, dict):
        return first if isinstance(first, dict) else second
    merged = first | second
    for key in first.keys() & second.keys():
        pair = first[key], second[key]
        if key in ("required", "allOf") and all(isinstance(one, list) for one in pair):
            merged[key] = pair[0] + pair[1]
        elif key == "enum" and all(isinstance(one, list) for one in pair):
            merged[key] = [value for value in pair[0] if value in pair[1]]
        elif key == "properties" and all(isinstance(one, dict) for one in pair):
            shared = {name: {"allOf": [pair[0][name], pair[1][name]]} for name in pair[0] if name in pair[1]}
            merged[key] = pair[0] | pair[1] | shared
        elif key in _LOWER_BOUNDS + _UPPER_BOUNDS:
            ends = [end for one in (first, second) if (end := bound(one, key)) is not None]
            merged[key] = (max if key in _LOWER_BOUNDS else min)(ends, default=merged[key])
    return merged


def _unsatisfiable(place: _Place, cause: str) -> UnusableSchema:
    return UnusableSchema(f"{place} cannot be satisfied: {cause}; correct the schema")


def _too_large() -> TooLarge:
    return TooLarge(
        f"the schema is too large: it requires more than {MOST_STEPS:,} values or {MOST_BYTES // 1024} KiB of text; "
        "make some of it optional"
    )
