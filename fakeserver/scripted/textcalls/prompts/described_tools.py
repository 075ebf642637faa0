"""The tools that a prompt describes: by a schema, a signature, a list of parameters, or a sentence."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from cutproof.fakeserver.scripted.textcalls.prompts.loose_json import ShownObject
from cutproof.fakeserver.scripted.tools import roles
from cutproof.fakeserver.values import Tool

_NAME = r"[A-Za-z_][\w.-]{0,63}"
_PART_OF_AN_ENTRY = r"(?:args|arguments|parameters|description|inputs?|returns)\b"
# Where a tool's entry begins, the surest first.
_ENTRIES = [
    re.compile(pattern, re.MULTILINE | re.IGNORECASE)
    for pattern in (
        rf"(?:(?:tool|function)(?: name)?|function #\d+|name): *[`*]*({_NAME})",
        rf"({_NAME}), whose description is",
        rf"^#+ +(?:\d+\. +)?`?({_NAME})`?:? *$",
        rf"^(?:[-*>] |\d+[.)] )?[`*]*(?!{_PART_OF_AN_ENTRY})({_NAME})[`*]*[:(]",
    )
]
_SIGNATURE = re.compile(r"(?<![\w.])([A-Za-z_]\w{1,63})\(((?:[^()]|\([^()]{0,80}\)){0,600})\)")
_PARAMETER = re.compile(r"\s*([A-Za-z_]\w*)(\??)\s*(?::\s*([^=]+?))?\s*(?:=\s*(.+?))?\s*", re.DOTALL)
_OUTSIDE_BRACKETS = re.compile(r"""(?:"[^"]*"|'[^']*'|\[[^]]*\]|\([^)]*\)|\{[^}]*\}|[^,])+""")
_PARAMETER_LIST = re.compile(r"(?:parameters|arguments|args)\W{0,3}\n((?:.+\n?){1,40})", re.IGNORECASE)
_LISTED = re.compile(r"^ *(?:[-*]|\(\d+\)) +[`*]*(\w+)[`*]* *([:(].*)", re.MULTILINE)
_SENTENCE = re.compile(
    r"\b([a-z]+_\w+)`?[^\n]{0,80}?\b(?:takes|parameters?|arguments?|args|keys|inputs?)\b(?: are)?:? "
    r"((?:(?:an? )?[`\"']?\w+[`\"']?(?: \([^()\n]*\))?(?:,? and |, )?)+)"
)
_TYPES = {
    "integer": r"int(eger)?\b|\d+$",
    "number": r"(float|number)\b|\d+\.\d+$",
    "boolean": r"(bool(ean)?|true|false)\b",
    "array": r"(list|array|sequence)\b|\[.*\]$",
    "object": r"(dict|object)\b",
}
_HAS_A_DEFAULT = ("mode", "append")


def described_tools(text: str, objects: list[ShownObject]) -> Iterator[Tool]:
    """The surest descriptions first. A tool may come several times."""
    after = 0
    for shown in objects:
        yield from _defined(shown.value)
        if (schema := _as_schema(shown.value)) and (name := _entry_name(text[after : shown.start])):
            yield Tool(name, schema)
            after = shown.end
    yield from _with_signatures(text)
    for listed in _PARAMETER_LIST.finditer(text):
        lines = dict(_LISTED.findall(re.split(r"(?m)^(?:Usage|Example|#|--)", listed[1])[0]))
        if lines and (name := _entry_name(text[after if after < listed.start() else 0 : listed.start()])):
            yield tool_like(name, {key: line.lstrip(":( ") for key, line in lines.items()})
            after = listed.end(0) - len(listed[1])


def _with_signatures(text: str) -> Iterator[Tool]:
    defined = []
    mentioned = []
    for found in _SIGNATURE.finditer(text):
        if found[1] != "print" and (tool := _from_signature(found[1], found[2])):
            is_defined = text.endswith("def ", 0, found.start())
            is_assigned = text.endswith("= ", 0, found.start())
            if is_defined:
                defined.append(tool)
            else:
                mentioned.append((tool, is_assigned))
    yield from defined
    # Beside definitions, example programs call tools that the agent does not have.
    yield from (tool for tool, is_assigned in mentioned if not (defined and is_assigned) or roles.file_writer(tool))


def tools_in_sentences(text: str) -> Iterator[Tool]:
    for name, listed in _SENTENCE.findall(text):
        words = re.findall(r"\w+", re.sub(r"\([^()]*\)", "", listed))
        yield tool_like(name, {word: "" for word in words if word not in ("a", "an", "and")})


def tool_like(name: str, shown: Mapping[str, Any]) -> Tool:
    """From its parameters, each with what the prompt puts beside it: a type, a remark, or a value."""
    properties = {key: _schema_like(key, str(beside)) for key, beside in shown.items()}
    required = [
        key
        for key, beside in shown.items()
        if "optional" not in str(beside).lower() and (key not in _HAS_A_DEFAULT or "required" in str(beside))
    ]
    return Tool(name, {"type": "object", "properties": properties, "required": required})


def _schema_like(key: str, beside: str) -> dict[str, Any]:
    beside = re.sub(r"^(required|optional)\W+", "", beside.strip(), flags=re.IGNORECASE)
    if allowed := re.search(r"(?:allowed values|one of|Literal)\W{0,2}[\[`]([^\n\]]+)", beside, re.IGNORECASE):
        return {"type": "string", "enum": [word for word in re.findall(r"\w+", allowed[1]) if word != "or"]}
    kind = next((kind for kind, pattern in _TYPES.items() if re.match(pattern, beside, re.IGNORECASE)), "string")
    if key == "append":
        return {"type": "boolean"}
    if key == "mode" and (default := re.search(r"""["'](w)["']""", beside)):
        return {"type": "string", "default": default[1]}
    return {"type": kind}


def _defined(value: Any) -> Iterator[Tool]:
    """Definitions in the form that the APIs take."""
    if isinstance(value, list):
        for item in value:
            yield from _defined(item)
    elif isinstance(value, dict):
        schemas = [_as_schema(item) for item in value.values() if isinstance(item, dict)]
        schema = next(filter(None, schemas), None)
        if isinstance(name := value.get("name"), str) and schema:
            yield Tool(name, schema, str(value.get("description", "")))
        else:
            yield from _defined(list(value.values()))


def _as_schema(value: dict[str, Any]) -> dict[str, Any] | None:
    if isinstance(value.get("properties"), dict):
        return value
    if value and all(isinstance(item, dict) and {"type", "anyOf", "title"} & item.keys() for item in value.values()):
        required = [key for key, item in value.items() if "default" not in item]
        properties = {key: _with_json_type(key, item) for key, item in value.items()}
        return {"type": "object", "properties": properties, "required": required}
    return None


def _with_json_type(key: str, schema: dict[str, Any]) -> dict[str, Any]:
    """Some frameworks print Python's names for the types."""
    kind = schema.get("type")
    return schema | _schema_like(key, kind) if isinstance(kind, str) and kind not in (*_TYPES, "string") else schema


def _entry_name(before: str) -> str | None:
    return next((names[-1] for entry in _ENTRIES if (names := entry.findall(before[-4000:]))), None)


def _from_signature(name: str, listed: str) -> Tool | None:
    """A definition, or a call that names its arguments."""
    shown = {}
    for part in _OUTSIDE_BRACKETS.findall(listed):
        if part.strip() in ("", "*", "/", "...") or part.strip().startswith("**"):
            continue
        if not (parameter := _PARAMETER.fullmatch(part)):
            return None
        key, question_mark, annotation, value = parameter.groups("")
        is_optional = question_mark or (value and annotation)
        shown[key] = f"{annotation} {value} optional" if is_optional else annotation or value
    return tool_like(name, shown)
