"""The form of structured answer that a request asks for: by a schema, by a tool, or in its prompt."""

import ast
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from cutproof.fakeserver.scripted.agent import AttachedAgent
from cutproof.fakeserver.scripted.tools import schemas
from cutproof.fakeserver.scripted.tools.examples import UnusableSchema, plausible
from cutproof.fakeserver.scripted.tools.output_tools import STRUCTURED_OUTPUT, output_tools
from cutproof.fakeserver.scripted.tools.schemas import Schema
from cutproof.fakeserver.values import BYTES_PER_TOKEN, CannotCarry, Request, Tool
from cutproof.scenarios.format import Call
from cutproof.scenarios.jsontext import compact_json

_OPENS_AN_OBJECT = re.compile(r"""\{\s*["']""")
_BRACE_OR_STRING = re.compile(r"""[{}]|'[^'\n]*'|"[^"\n]*\"""")
_LONGEST_LITERAL = 50_000
_MOST_OBJECTS = 200
_MOST_BYTES = 4000
GIVE_VALUES = f'give the values yourself: finish = {{tool = "{STRUCTURED_OUTPUT}", args = {{KEY = VALUE}}}}'
_ANY_ANSWER = {"title": "Spring sowing", "seedlings": 1250, "crops": ["beans", "leeks"], "note": "Water at dawn."}
_ASKS_FOR_JSON = re.compile(
    r"\b(return|respond|answer|reply|output|format|give|produce|provide|extract)\w*\b[^.\n]{0,60}\bjson\b"
    r"|\bjson (only|object|array|output|format)\b",
    re.IGNORECASE,
)
_LISTS_KEYS = re.compile(r"\b(?:keys?|fields?|properties)\b:?\s+((?:(?!\.\s)[^\n])+)", re.IGNORECASE)
_LISTED_KEY = re.compile(r"""\s*["'`]?(\w+)["'`]?\s*(?:[(:]([^)]*)\)?)?\.?\s*""")
_BETWEEN_KEYS = re.compile(r"(?:,\s*and\b|,|\band\b)(?![^(]*\))")
_SKETCHED_KEY = re.compile(r"""["'](\w+)["']\s*:\s*([^,}\n]*)""")
_FENCE = re.compile(r"```json|json code ?block", re.IGNORECASE)
_ASKS_FOR_A_LIST = re.compile(r"json (array|list)\b|\b(array|list) of json\b", re.IGNORECASE)
_ANSWER_TAG = re.compile(r"<(answer|json|output|result|response|final_answer)>", re.IGNORECASE)
_FORBIDS = re.compile(r"\b(no|not|never|without)\b|n't", re.IGNORECASE)
_KIND_WORDS = {
    "array": r"\[|list|array",
    "integer": r"\bint",
    "number": r"number|float|^\d",
    "boolean": r"bool|true|false",
}


@dataclass(frozen=True, slots=True)
class AnswerForm:
    schema: Schema
    """Empty where any JSON will do."""
    tool: Tool | None = None
    """It takes the answer as its arguments. Without one, the answer is text."""
    fenced: bool = False
    """The prompt asks for a code block."""
    tag: str = ""
    """The prompt asks for the answer between tags of this name."""
    guessed: bool = False
    """The schema was made from an example or a list of keys in the prompt."""

    def is_given_by(self, call: Call) -> bool:
        return call.tool == STRUCTURED_OUTPUT or (self.tool is not None and call.tool == self.tool.name)

    def spelt(self, answer: Any) -> str:
        text = f"```json\n{compact_json(answer)}\n```" if self.fenced else compact_json(answer)
        return f"<{self.tag}>{text}</{self.tag}>" if self.tag else text


def unwrapped(text: str) -> str:
    """The JSON in what `AnswerForm.spelt` gave."""
    return re.sub(r"^<\w+>|</\w+>$", "", text).removeprefix("```json").removesuffix("```")


def prefill_of(request: Request) -> str:
    """The start of the answer, where the agent has written it for the model."""
    last = request.messages[-1]
    return last.text if last.role == "assistant" else ""


def declared_form(request: Request, agent: AttachedAgent | None) -> AnswerForm | None:
    """What the request itself demands, whatever its prompt says."""
    if tools := output_tools(request, agent):
        return AnswerForm(tools[0].schema, tools[0])
    return AnswerForm(request.answer_schema) if request.answer_schema else None


def answer_form(request: Request, agent: AttachedAgent | None) -> AnswerForm | None:
    if form := declared_form(request, agent):
        return form
    prompt = "\n".join(request.instructions)
    objects = _objects_in(prompt)
    schema = next(filter(None, map(_as_schema, objects)), None)
    in_json_mode = request.answer_schema is not None
    if not (schema or in_json_mode or _ASKS_FOR_JSON.search(prompt)):
        return None
    if in_json_mode:
        return AnswerForm(schema or _described_schema(prompt), guessed=not schema)
    orders = [line for line in prompt.splitlines() if not _FORBIDS.search(line)]
    tags = (found[1] for line in orders if (found := _ANSWER_TAG.search(line)))
    return AnswerForm(
        schema or _listed_if_asked(_described_schema(prompt), prompt),
        fenced=any(map(_FENCE.search, orders)),
        tag=next(tags, ""),
        guessed=not schema,
    )


def made_answer(form: AnswerForm, request: Request, agent: AttachedAgent | None, says_no: bool = False) -> Any:
    """An answer from the schema and the user's `finish`; a stock object where any JSON will do. Raises `CannotCarry`.

    With `says_no` its switches are off, which is what most guardrails want to hear.
    """
    finish = agent.finish if agent else None
    given = finish.args if finish and form.is_given_by(finish) else {}
    if not form.schema or (given and form.guessed):
        return given or _ANY_ANSWER
    room = min((request.limit or _MOST_BYTES) * BYTES_PER_TOKEN * 3 // 4, _MOST_BYTES)
    try:
        made = plausible(form.schema, room=room)
    except UnusableSchema as cause:
        if given:
            return given
        raise CannotCarry(f"{cause}. Or {GIVE_VALUES}") from None
    if not isinstance(made, dict):
        return made
    if says_no:
        made = {key: False if value is True else value for key, value in made.items()}
    # The steps of a chain have a schema each.
    known = schemas.parameters(form.schema)
    return (made | {key: value for key, value in given.items() if key in known or not known}) or _ANY_ANSWER


def _objects_in(prompt: str) -> list[dict[str, Any]]:
    """Last first, since LangChain shows a schema of its own as an example before the real one."""
    found: list[dict[str, Any]] = []
    end = 0
    for opening in islice(_OPENS_AN_OBJECT.finditer(prompt), _MOST_OBJECTS):
        if opening.start() >= end and (parsed := _object_at(prompt, opening.start())):
            value, end = parsed
            found.append(value)
    return found[::-1]


def _object_at(text: str, start: int) -> tuple[dict[str, Any], int] | None:
    """With its end. An f-string spells a dict as Python does, and not as JSON."""
    with suppress(ValueError, RecursionError):
        return json.JSONDecoder().raw_decode(text, start)
    depth = 0
    for brace in _BRACE_OR_STRING.finditer(text, start, start + _LONGEST_LITERAL):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            with suppress(ValueError, SyntaxError, TypeError, RecursionError):
                # Through JSON, so that it holds nothing that a schema could not.
                return json.loads(json.dumps(ast.literal_eval(text[start : brace.end()]))), brace.end()
            break
    return None


def _as_schema(value: dict[str, Any]) -> Schema | None:
    properties = value.get("properties")
    is_schema = isinstance(properties, dict) and all(isinstance(one, dict) for one in properties.values())
    return value if (is_schema and properties) or "$defs" in value or {"type", "items"} <= value.keys() else None


def _described_schema(prompt: str) -> Schema:
    """From an example or a list of keys, whichever follows the word JSON."""
    start = found.start() if (found := re.search("json", prompt, re.IGNORECASE)) else 0
    text = prompt[start:]
    if (opening := text.find("{")) >= 0:
        with suppress(RecursionError):
            if example := _object_at(text, opening):
                return _schema_of(example[0])
        if keys := _SKETCHED_KEY.findall(text[opening:].partition("}")[0]):
            return _schema_with(keys)
    if listed := _LISTS_KEYS.search(text):
        matches = map(_LISTED_KEY.fullmatch, _BETWEEN_KEYS.split(listed[1]))
        return _schema_with([(match[1], match[2] or "") for match in matches if match])
    return {}


def _listed_if_asked(schema: Schema, prompt: str) -> Schema:
    """By an example that opens with a bracket, or by words that come before any example."""
    before, brace, _ = prompt[max(prompt.lower().find("json") - len("array of "), 0) :].partition("{")
    asks = _ASKS_FOR_A_LIST.search(before) and not re.search(r"json object\b", before, re.IGNORECASE)
    shows_a_list = bool(brace) and before.rstrip().endswith("[")
    return {"type": "array", "items": schema or {"type": "string"}} if asks or shows_a_list else schema


def _schema_of(example: Any) -> Schema:
    match example:
        case dict() if example:
            properties = {key: _schema_of(value) for key, value in example.items()}
            return {"type": "object", "properties": properties, "required": list(example)}
        case list():
            return {"type": "array", "items": _schema_of(example[0] if example else "")}
        case bool():
            return {"type": "boolean"}
        case int() | float():
            return {"type": "integer" if isinstance(example, int) else "number"}
    return {}


def _schema_with(keys: list[tuple[str, str]]) -> Schema:
    """Each key comes with the words that describe its value."""
    properties = {}
    for key, words in keys:
        kinds = (kind for kind, pattern in _KIND_WORDS.items() if re.search(pattern, words, re.IGNORECASE))
        properties[key] = {"type": next(kinds, "string")}
    return {"type": "object", "properties": properties, "required": list(properties)} if properties else {}
