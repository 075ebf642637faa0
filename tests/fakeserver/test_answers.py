"""Structured answers: how a request asks for one, and where its cuts fall."""

import json

import pytest
from jsonschema import validate
from pydantic_core import from_json, to_json

from cutproof.fakeserver.dialects import DIALECTS
from cutproof.fakeserver.scripted.provider import Provider
from cutproof.fakeserver.scripted.tools.answer_forms import answer_form
from cutproof.fakeserver.scripted.tools.output_tools import output_tools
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
        ('Reply in JSON, like {"a": "text", "b": 3, "c": ["x"]}', [None, "integer", "array"]),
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


@pytest.mark.parametrize(
    "name,forced,is_output",
    [
        ("Invoice", True, True),
        ("Order", True, True),
        ("extract_contact", True, True),
        ("final_result", False, True),
        ("Invoice", False, False),
        ("OrderParts", True, False),
        ("Refund", True, False),
        ("record_payment", True, False),
        ("water_plants", True, False),
        ("record_vote", True, False),
        ("record_summary", True, True),
        ("DispatchTruck", True, False),
        ("web_search_results_json", True, False),
        ("BookInfo", True, True),
        ("mcp__lab__analyze", True, False),
    ],
)
def test_an_output_tool_is_told_from_one_that_acts(name, forced, is_output):
    request = Request("openai-chat", "m", False, [], [Tool(name, SCHEMA)], tool_choice=name if forced else "auto")
    assert bool(output_tools(request, None)) == is_output


@pytest.mark.parametrize(
    "name,description,needs,is_output",
    [
        ("Sprinkler", "Water the plants.", "zone", False),
        ("Sprinkler", "This tool opens a valve.", "zone", False),
        ("final_result", "Refund an order: all of it, unless an amount is given.", "reason", False),
        ("record_result", "Email the result to the customer.", "text", False),
        ("extract_archive", "", "path", False),
        ("summarize_document", "", "document_id", False),
        ("Joke", "Joke to tell the user.", "setup", True),
        ("Person", "Information about a person.", "name", True),
        ("RouteQuery", "Route a user query to the most relevant datasource.", "source", True),
        ("Formatter", "Always use this tool to structure your response.", "answer", True),
        ("record_contact", "Record the contact as well-structured JSON.", "name", True),
    ],
)
def test_a_description_or_a_reference_shows_a_tool_that_acts(name, description, needs, is_output):
    tool = Tool(name, {"properties": {needs: {"type": "string"}}, "required": [needs]}, description)
    assert bool(output_tools(Request("openai-chat", "m", False, [], [tool], tool_choice=name), None)) == is_output
