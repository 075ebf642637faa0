"""Structured answers: how a request asks for one, and where its cuts fall."""

import json

import pytest
from jsonschema import validate
from pydantic_core import from_json, to_json

from cutproof.fakeserver.dialects import DIALECTS
from cutproof.fakeserver.scripted.provider import Provider
from cutproof.fakeserver.scripted.tools.answer_forms import answer_form
from cutproof.fakeserver.values import HttpRequest, Message, Request, Tool
from cutproof.scenarios.loader import find_scenario

TEXT = {"type": "string"}
LINE = {"type": "object", "properties": {"note": TEXT, "cents": {"type": "integer"}}, "required": ["note", "cents"]}
SCHEMA = {
    "type": "object",
    "properties": {"vendor": TEXT, "lines": {"type": "array", "items": LINE}, "paid": {"type": "boolean"}},
    "required": ["vendor", "lines"],
}
FORMAT = {"type": "json_schema", "schema": SCHEMA}
ASKS = {
    "openai-chat": {"response_format": {"type": "json_schema", "json_schema": {"name": "A", "schema": SCHEMA}}},
    "openai-responses": {"text": {"format": FORMAT | {"name": "A"}}},
    "anthropic": {"output_config": {"format": FORMAT}},
    "gemini": {"generationConfig": {"responseMimeType": "application/json", "responseJsonSchema": SCHEMA}},
    "bedrock": {"outputConfig": {"textFormat": {"structure": {"jsonSchema": {"schema": json.dumps(SCHEMA)}}}}},
    "ollama": {"format": SCHEMA},
}


def played(scenario, dialect="openai-chat", tools=()):
    target, body = DIALECTS[dialect].sample("Go.", list(tools), False, 1024)
    provider = Provider(find_scenario(f"structured/{scenario}"))
    body |= {} if tools else ASKS[dialect]
    provider.handle(HttpRequest("POST", target.partition("?")[0], "", {}, to_json(body)))
    return provider.journal[-1]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_answer_fits_the_schema_as_text_and_as_a_call(dialect):
    answer = json.loads(played("clean", dialect).reply.text)
    validate(answer, SCHEMA)
    assert "paid" in answer and len(answer["lines"]) > 1
    assert played("clean", dialect, [Tool("final_result", SCHEMA)]).meant_calls[0].args == answer


def test_each_cut_falls_where_its_name_says():
    whole = json.loads(played("clean").reply.text)
    *earlier, last = whole["lines"]

    def arrived(scenario):
        return from_json(played(scenario).reply.text, allow_partial="trailing-strings")

    assert arrived("before-optional") == {"vendor": whole["vendor"], "lines": whole["lines"]}
    assert arrived("inside-list")["lines"] == earlier
    assert 0 < arrived("inside-number")["lines"][-1]["cents"] < last["cents"] / 9
    assert arrived("inside-string")["lines"][-1] == {"note": last["note"][: len(last["note"]) // 2]}


def prompted(prompt):
    return answer_form(Request("openai-chat", "m", False, [Message("user", prompt)], []), None)


@pytest.mark.parametrize(
    "prompt,kinds",
    [
        ('As an example, {"properties": {"foo": {}}}. The schema: {"properties": {"a": {"type": "null"}}}', ["null"]),
        ('Reply in JSON, like {"a": "text", "b": 3, "c": ["x"]}', ["string", "integer", "array"]),
        ('Respond with JSON: {"a": <name>, "b": int, "c": [...]}', ["string", "integer", "array"]),
        ("Return a JSON object with keys a, `b` (integer) and c (list of words).", ["string", "integer", "array"]),
        (f"Fit this: { ({'properties': {'a': {'type': 'number', 'default': None, 'title': '}'}}}) }", ["number"]),
        ("Return only JSON.", []),
    ],
)
def test_a_schema_is_read_from_the_prompt(prompt, kinds):
    properties = prompted(prompt).schema.get("properties", {})
    assert {name: one.get("type") for name, one in properties.items()} == dict(zip("abc", kinds, strict=False))


def test_a_prompt_that_only_holds_json_asks_for_none():
    assert prompted('Summarise this record: {"name": "Ada"}') is None


def test_a_code_block_is_sent_only_where_it_is_asked_for():
    assert prompted("Return JSON in a ```json block.").fenced
    assert not prompted("Return JSON. Do not wrap it in ```json.").fenced
