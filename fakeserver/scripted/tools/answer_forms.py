"""The form of structured answer that a request asks for: by a schema, by a tool, or in its prompt."""

import re
from dataclasses import dataclass
from typing import Any

from cutproof.fakeserver.scripted.agent import AttachedAgent
from cutproof.fakeserver.scripted.tools import schemas
from cutproof.fakeserver.scripted.tools.examples import UnusableSchema, plausible
from cutproof.fakeserver.scripted.tools.loose_json import objects_in
from cutproof.fakeserver.scripted.tools.output_tools import STRUCTURED_OUTPUT, output_tools
from cutproof.fakeserver.scripted.tools.schemas import Schema
from cutproof.fakeserver.values import BYTES_PER_TOKEN, CannotCarry, Request, Tool
from cutproof.scenarios.format import Call
from cutproof.scenarios.jsontext import compact_json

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
_FENCE = re.compile(r"```json|json code ?block", re.IGNORECASE)
_ASKS_FOR_A_LIST = re.compile(r"json (array|list)\b|\b(array|list) of json\b", re.IGNORECASE)
_ANSWER_TAG = re.compile(r"<(answer|json|output|result|response|final_answer)>", re.IGNORECASE)
_FORBIDS = re.compile(r"\b(no|not|never|without)\b|n't", re.IGNORECASE)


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
    """What the request demands, or else what its prompt asks for. None if the answer is prose."""
    if form := declared_form(request, agent):
        return form
    prompt = "\n".join(request.instructions)
    # The last counts, since LangChain shows a schema of its own as an example before the real one.
    shown = [one.value for one in objects_in(prompt) if _is_a_schema(one.value)]
    if request.answer_schema is None and not shown and not _ASKS_FOR_JSON.search(prompt):
        return None
    schema = shown[-1] if shown else _described_schema(prompt)
    if request.answer_schema is not None:
        return AnswerForm(schema, guessed=not shown)
    if not shown and _asks_for_a_list(prompt):
        schema = {"type": "array", "items": schema or {"type": "string"}}
    orders = "\n".join(line for line in prompt.splitlines() if not _FORBIDS.search(line))
    tag = _ANSWER_TAG.search(orders)
    return AnswerForm(schema, fenced=bool(_FENCE.search(orders)), tag=tag[1] if tag else "", guessed=not shown)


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


def _is_a_schema(value: dict[str, Any]) -> bool:
    properties = value.get("properties")
    has_properties = isinstance(properties, dict) and {type(one) for one in properties.values()} == {dict}
    return has_properties or "$defs" in value or {"type", "items"} <= value.keys()


def _described_schema(prompt: str) -> Schema:
    """A schema made from the example or the list of keys that follows the word JSON. Empty if there is neither."""
    text = prompt[max(prompt.lower().find("json"), 0) :]
    if examples := objects_in(text):
        return _schema_of(examples[0].value)
    listed = _LISTS_KEYS.search(text)
    keys = {}
    for entry in _BETWEEN_KEYS.split(listed[1]) if listed else ():
        if key := _LISTED_KEY.fullmatch(entry):
            keys[key[1]] = (key[2] or "").strip()
    return _schema_of(keys) if keys else {}


def _asks_for_a_list(prompt: str) -> bool:
    """Whether an example opens with a bracket, or words ask for a list before any example."""
    before, brace, _ = prompt[max(prompt.lower().find("json") - len("array of "), 0) :].partition("{")
    asks = bool(_ASKS_FOR_A_LIST.search(before)) and not re.search(r"json object\b", before, re.IGNORECASE)
    return asks or (bool(brace) and before.rstrip().endswith("["))


def _schema_of(example: Any) -> Schema:
    if isinstance(example, dict):
        return schemas.object_of({key: _schema_of(value) for key, value in example.items()})
    if isinstance(example, list):
        return {"type": "array", "items": _schema_of(example[0] if example else "")}
    return {"type": schemas.kind_in_words(str(example))}
