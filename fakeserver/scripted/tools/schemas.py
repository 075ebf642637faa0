"""Reads the JSON Schemas that agents send."""

import math
import re
from typing import Any
from urllib.parse import unquote

Schema = dict[str, Any]
_DEEPEST = 8
_IMPLIED_KINDS = {"properties": "object", "items": "array", "minimum": "number", "maximum": "number"}
_KIND_WORDS = {
    "integer": r"(an )?int(eger)?\b|\d+$",
    "number": r"(a )?(float|number)\b|\d+\.\d+$",
    "boolean": r"(a )?(bool(ean)?|true|false)\b",
    "array": r"(an? )?(list|array|sequence)\b|\[.*\]$",
    "object": r"(dict|object)\b",
}


def resolve(schema: Any, root: Schema) -> Schema:
    """The schema behind references, and behind the `anyOf` with null that strict mode makes of an option."""
    for _ in range(_DEEPEST):
        if not isinstance(schema, dict):
            break
        options = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")
        if isinstance(reference := schema.get("$ref"), str):
            inner = referred_to(reference, root)
        elif isinstance(options, list):
            real = [option for option in options if isinstance(option, dict) and option.get("type") != "null"]
            inner = real[0] if real else {}
            if len(real) > 1 and all("const" in option for option in real):
                inner = {"enum": [option["const"] for option in real]}
        else:
            return schema
        outer = {key: value for key, value in schema.items() if key not in ("$ref", "anyOf", "oneOf", "allOf")}
        schema = {**inner, **outer} if isinstance(inner, dict) else outer
    return {}


def referred_to(reference: str, root: Schema) -> Any:
    """What a `$ref` names, or None if that is not in the schema itself. Nothing is ever fetched."""
    if reference != "#" and not reference.startswith("#/"):
        return None
    inner: Any = root
    for step in reference.split("/")[1:]:
        if isinstance(inner, list):
            inner = {str(index): item for index, item in enumerate(inner)}
        inner = inner.get(unquote(step).replace("~1", "/").replace("~0", "~")) if isinstance(inner, dict) else None
    return inner


def is_nullable(schema: Any) -> bool:
    """Whether a schema that has not been resolved allows null."""
    if not isinstance(schema, dict):
        return False
    declared = schema.get("type")
    options = schema.get("anyOf") or schema.get("oneOf")
    return (
        schema.get("nullable") is True
        or "null" in (declared if isinstance(declared, list) else [declared])
        or (isinstance(options, list) and any(isinstance(one, dict) and one.get("type") == "null" for one in options))
    )


def kind(schema: Schema) -> str:
    declared = schema.get("type")
    kinds = declared if isinstance(declared, list) else [declared]
    named = next((name for name in kinds if isinstance(name, str) and name != "null"), None)
    return named or next((implied for key, implied in _IMPLIED_KINDS.items() if key in schema), "string")


def choices(schema: Schema) -> list[Any]:
    values = [schema["const"]] if "const" in schema else schema.get("enum")
    return values if isinstance(values, list) else []


def parameters(schema: Schema, root: Schema | None = None) -> dict[str, Schema]:
    properties = resolve(schema, root or schema).get("properties")
    return {name: resolve(p, root or schema) for name, p in properties.items()} if isinstance(properties, dict) else {}


def required(schema: Schema) -> list[str]:
    names = schema.get("required")
    return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []


def bound(schema: Schema, key: str) -> float | None:
    """The number under a key such as `minimum`, if there is one."""
    value = schema.get(key)
    # Gemini's schemas carry their counts as text.
    if isinstance(value, str) and value.isdecimal():
        return int(value[:18])
    return value if type(value) is int or (type(value) is float and math.isfinite(value)) else None


def count(schema: Schema, key: str, default: int) -> int:
    value = bound(schema, key)
    return default if value is None else int(value)


def kind_in_words(words: str) -> str:
    """The type that a prompt gives a value, by a name such as `list of words` or by an example."""
    return next((kind for kind, pattern in _KIND_WORDS.items() if re.match(pattern, words, re.IGNORECASE)), "string")


def object_of(properties: dict[str, Schema], needed: list[str] | None = None) -> Schema:
    """The schema of an object. All of its keys are required, unless those that are `needed` are given."""
    return {"type": "object", "properties": properties, "required": list(properties) if needed is None else needed}
