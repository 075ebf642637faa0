"""The tools that a prompt describes: by a schema, a signature, a list of parameters, or a sentence."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from cutproof.fakeserver.scripted.tools import roles, schemas
from cutproof.fakeserver.scripted.tools.loose_json import ShownObject
from cutproof.fakeserver.values import Tool
from cutproof.scenarios.jsontext import members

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
_ALLOWED_VALUES = re.compile(r"(?:allowed values|one of|Literal)\W{0,2}[\[`]([^\n\]]+)", re.IGNORECASE)
_HAS_A_DEFAULT = ("mode", "append")


def described_tools(text: str, objects: list[ShownObject]) -> Iterator[Tool]:
    """The tools that the text describes, the surest descriptions first. A tool may come several times."""
    after = 0
    for shown in objects:
        yield from _defined(shown.value)
        schema = _as_schema(shown.value)
        name = schema and _entry_name(text[after : shown.start])
        if schema and name:
            yield Tool(name, schema)
            after = shown.end
    yield from _with_signatures(text)
    for listed in _PARAMETER_LIST.finditer(text):
        lines = dict(_LISTED.findall(re.split(r"(?m)^(?:Usage|Example|#|--)", listed[1])[0]))
        # The name stands between the entry before and this list.
        name = _entry_name(text[after if after < listed.start() else 0 : listed.start()])
        if lines and name:
            yield tool_like(name, {key: line.lstrip(":( ") for key, line in lines.items()})
            after = listed.end(0) - len(listed[1])


def _with_signatures(text: str) -> list[Tool]:
    """The tools that are shown as functions: first those that are defined, then those that are called."""
    defined = []
    called = []
    assigned = []
    for found in _SIGNATURE.finditer(text):
        tool = _from_signature(found[1], found[2])
        if not tool or tool.name == "print":
            continue
        if text.endswith("def ", 0, found.start()):
            defined.append(tool)
        elif text.endswith("= ", 0, found.start()) and not roles.file_writer(tool):
            assigned.append(tool)
        else:
            called.append(tool)
    # Beside definitions, example programs call tools that the agent does not have.
    return defined + called if defined else called + assigned


def tools_in_sentences(text: str) -> Iterator[Tool]:
    for name, listed in _SENTENCE.findall(text):
        words = re.findall(r"\w+", re.sub(r"\([^()]*\)", "", listed))
        yield tool_like(name, {word: "" for word in words if word not in ("a", "an", "and")})


def tool_like(name: str, shown: Mapping[str, Any]) -> Tool:
    """A tool with these parameters, each given with what the prompt puts beside it: a type, a remark, or a value."""
    properties = {}
    needed = []
    for key, beside in shown.items():
        properties[key] = _schema_like(key, str(beside))
        if "optional" not in str(beside).lower() and (key not in _HAS_A_DEFAULT or "required" in str(beside)):
            needed.append(key)
    return Tool(name, schemas.object_of(properties, needed))


def _schema_like(key: str, beside: str) -> schemas.Schema:
    beside = re.sub(r"^(required|optional)\W+", "", beside.strip(), flags=re.IGNORECASE)
    if allowed := _ALLOWED_VALUES.search(beside):
        return {"type": "string", "enum": [word for word in re.findall(r"\w+", allowed[1]) if word != "or"]}
    if key == "mode" and re.search(r"""["']w["']""", beside):
        return {"type": "string", "default": "w"}
    return {"type": "boolean" if key == "append" else schemas.kind_in_words(beside)}


def _defined(shown: dict[str, Any]) -> Iterator[Tool]:
    """The tools that an object defines in the form that the APIs take."""
    for _, value in members(shown):
        if isinstance(value, dict) and isinstance(value.get("name"), str):
            for item in value.values():
                if isinstance(item, dict) and (schema := _as_schema(item)):
                    yield Tool(value["name"], schema, str(value.get("description", "")))


def _as_schema(value: dict[str, Any]) -> schemas.Schema | None:
    """The schema that the object is, or whose properties it holds."""
    if isinstance(value.get("properties"), dict):
        return value
    properties = {}
    for key, item in value.items():
        if not isinstance(item, dict) or not {"type", "anyOf", "title"} & item.keys():
            return None
        # Some frameworks print Python's names for the types.
        properties[key] = item | _schema_like(key, item["type"]) if isinstance(item.get("type"), str) else item
    return schemas.object_of(properties, [key for key in value if "default" not in value[key]]) if value else None


def _entry_name(before: str) -> str | None:
    """The name of the tool whose entry the text ends in."""
    for entry in _ENTRIES:
        if names := entry.findall(before[-4000:]):
            return str(names[-1])
    return None


def _from_signature(name: str, listed: str) -> Tool | None:
    """The tool that a definition shows, or a call that names its arguments."""
    shown = {}
    for part in _OUTSIDE_BRACKETS.findall(listed):
        if part.strip() in ("", "*", "/", "...") or part.strip().startswith("**"):
            continue
        parameter = _PARAMETER.fullmatch(part)
        if not parameter:
            return None
        key, question_mark, annotation, value = parameter.groups("")
        is_optional = question_mark or (value and annotation)
        shown[key] = f"{annotation} {value} optional" if is_optional else annotation or value
    return tool_like(name, shown)
