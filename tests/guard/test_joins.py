"""Promise 3: what the client gets is something that the model could have said."""

import json

import pytest

from cutproof.guard import Policy, Reply, Step, Stop, decide, join_text
from cutproof.guard.dialects import DIALECTS
from cutproof.guard.dialects.prose import asks_for_structure, has_attachments
from cutproof.guard.text.joining import looks_structured
from tests.guard.support import CUT_CALL, CUT_TEXT, PROSE, TEXT, THOUGHT, WRITE, Script, read, rendered, sample

OBJECT = '{"summary": "The invoice is overdue by a month and a half", "approve": false}'
FORMATS = [
    ("openai-chat", {"response_format": {"type": "json_object"}}),
    ("openai-chat", {"guided_regex": "[a-z ]+"}),
    ("openai-responses", {"text": {"format": {"type": "json_schema", "name": "a", "schema": {}}}}),
    ("anthropic", {"output_config": {"format": {"type": "json_schema", "schema": {}}}}),
    ("anthropic", {"output_format": {"type": "json_schema", "schema": {}}}),
    ("gemini", {"generationConfig": {"responseMimeType": "text/x.enum"}}),
    ("gemini", {"generationConfig": {"response_json_schema": {"type": "string"}}}),
    ("bedrock", {"outputConfig": {"textFormat": {"type": "json_schema"}}}),
    ("ollama", {"format": "json"}),
]


def cut_then_whole(dialect, stream, text, fault=CUT_TEXT, **turn):
    return Script(rendered(dialect, stream, text=text, fault=fault, **turn), rendered(dialect, stream, text=text))


def altered(dialect, stream, body, alter):
    """The body, with `alter` applied to each of its events."""
    framing = DIALECTS[dialect].framing
    if not stream:
        alter(whole := json.loads(body))
        return json.dumps(whole).encode()
    frames = []
    for frame in framing().split(body):
        if event := framing.decode(frame):
            alter(event)
        frames.append(framing.encode(event) if event else frame)
    return b"".join(frames)


@pytest.mark.parametrize(("dialect", "options"), FORMATS)
def test_a_constrained_answer_is_never_continued_whatever_it_looks_like(dialect, options, stream):
    upstream = cut_then_whole(dialect, stream, TEXT)
    seen = read(dialect, upstream.ask(dialect, stream, **options), stream)
    assert (seen.text, seen.stop is Stop.OUTPUT_LIMIT) == ((TEXT[:45], True) if stream else (TEXT, False))
    assert TEXT[:45] not in json.dumps(upstream.bodies[-1])


@pytest.mark.parametrize("text", [OBJECT, f"Here it is:\n```json\n{OBJECT}\n```"])
def test_json_that_has_not_gone_out_is_asked_for_afresh(dialect, stream, text):
    upstream = cut_then_whole(dialect, stream, text)
    assert read(dialect, upstream.ask(dialect, stream, Policy(buffer=True)), stream).text == text
    assert "Give all of it again" in json.dumps(upstream.bodies[1])


def test_json_that_has_gone_out_ends_in_the_providers_limit_stop(dialect):
    upstream = cut_then_whole(dialect, True, OBJECT)
    seen = read(dialect, upstream.ask(dialect))
    assert (seen.text, seen.stop, len(upstream.requests)) == (OBJECT[:45], Stop.OUTPUT_LIMIT, 1)


def test_json_that_has_gone_out_and_drops_ends_in_an_error(dialect):
    upstream = cut_then_whole(dialect, True, OBJECT, {**CUT_TEXT, "end": "eof"})
    seen = read(dialect, upstream.ask(dialect))
    assert (seen.text, "dropped" in seen.error, len(upstream.requests)) == (OBJECT[:45], True, 1)


def test_a_cut_call_after_json_is_withheld_and_not_spliced(dialect):
    upstream = Script(rendered(dialect, True, text=OBJECT, calls=[WRITE], fault=CUT_CALL))
    seen = read(dialect, upstream.ask(dialect))
    assert (seen.text, seen.calls, seen.stop, len(upstream.requests)) == (OBJECT, (), Stop.OUTPUT_LIMIT, 1)


@pytest.mark.parametrize(
    "options",
    [
        {"response_format": {"type": "text"}},
        {"text": {"format": {"type": "text"}, "verbosity": "low"}},
        {"output_config": {"effort": "high"}},
        {"generationConfig": {"responseMimeType": "text/plain"}},
        {"format": "", "response_format": None, "metadata": {"format": "json"}},
    ],
)
def test_these_options_leave_the_answer_prose(options):
    assert not asks_for_structure(options)


@pytest.mark.parametrize(
    ("text", "structured"),
    [
        *[(text, True) for text in (" {", '[{"a"', "[1, 2", '["a', 'Action Input: {"a": "}', "So:\n```JSON\n3")],
        *[(text, False) for text in ("[1] says", "[A link](", 'Use {"a": 1} and', "```json\n{}\n```\nSo", "a {b")],
    ],
)
def test_what_looks_structured(text, structured):
    assert looks_structured(text) is structured


def test_the_library_asks_for_structured_output_afresh():
    half = Reply(text="rive", stop=Stop.OUTPUT_LIMIT)
    assert [decide(half, structured=structured).step for structured in (False, True)] == [Step.CONTINUE, Step.RETRY]


def cite(event):
    """Adds a source wherever the event's dialect keeps them."""
    source = [{"type": "url_citation", "url": "https://example.com/rivers"}]
    for choice in event.get("choices", ()):
        (choice.get("delta") or choice.get("message") or {})["annotations"] = source
    for candidate in event.get("candidates", ()):
        candidate["groundingMetadata"] = {"groundingChunks": source}
    for block in (*event.get("content", ()), event.get("content_block", {})):
        block["citations"] = source
    for item in event.get("response", event).get("output", ()):
        item["content"][0]["annotations"] = source


CITING = ["openai-chat", "openai-responses", "anthropic", "gemini"]


@pytest.mark.parametrize("dialect", CITING)
def test_cited_text_is_handed_over_as_the_provider_cut_it(dialect, stream):
    first = altered(dialect, stream, rendered(dialect, stream, text=TEXT, fault=CUT_TEXT), cite)
    upstream = Script(first)
    response = upstream.ask(dialect, stream, stream_options={"include_usage": True})
    assert (response.content, len(upstream.requests)) == (first, 1)


@pytest.mark.parametrize("dialect", CITING)
def test_no_text_is_put_in_front_of_a_cited_continuation(dialect):
    rest = altered(dialect, False, rendered(dialect, False, text=TEXT[45:]), cite)
    upstream = Script(rendered(dialect, False, text=TEXT, fault=CUT_TEXT), rest)
    seen = read(dialect, upstream.ask(dialect, False), False)
    assert (seen.text, seen.stop) == (TEXT[:45], Stop.OUTPUT_LIMIT)


def test_a_cited_continuation_keeps_a_block_of_its_own_in_a_stream():
    rest = altered("anthropic", True, rendered("anthropic", True, text=TEXT[45:]), cite)
    response = Script(rendered("anthropic", True, text=TEXT, fault=CUT_TEXT), rest).ask("anthropic")
    assert read("anthropic", response).text == TEXT
    assert (response.text.count("event: content_block_stop"), response.text.count("example.com")) == (2, 1)


def test_blank_fields_and_a_calls_own_keys_are_no_attachments():
    assert not has_attachments({"annotations": [], "logprobs": {"content": None}, "input": {"image": "a.png"}})
    assert has_attachments({"output": {"message": {"content": [{"citationsContent": {"content": [1]}}]}}})


def test_a_join_keeps_the_reasoning_or_does_not_happen(dialect, stream):
    first = rendered(dialect, stream, reasoning=THOUGHT, text=TEXT, fault=CUT_TEXT)
    seen = read(dialect, Script(first, rendered(dialect, stream, text=TEXT[45:])).ask(dialect, stream), stream)
    assert seen.text == (TEXT[:45] if dialect == "openai-responses" else TEXT)
    assert seen.reasoning == read(dialect, Script(first).ask(dialect, stream, tools=False), stream).reasoning


def test_each_reasoning_item_of_a_splice_keeps_the_item_that_followed_it():
    turn = {"reasoning": THOUGHT, "text": PROSE, "calls": [WRITE]}
    first = rendered("openai-responses", True, **turn, fault=CUT_CALL)
    second = rendered("openai-responses", True, **turn).replace(b"cutproof0", b"second0")
    last_event = Script(first, second).ask("openai-responses").text.rpartition("data: ")[2]
    items = json.loads(last_event)["response"]["output"]
    assert [(item["type"], "second" in item["id"]) for item in items] == [
        ("reasoning", False),
        ("message", False),
        ("reasoning", True),
        ("message", True),
        ("function_call", True),
    ]


def test_a_prefilled_answer_is_not_continued():
    messages = [*sample("anthropic")[1]["messages"], {"role": "assistant", "content": '{"summary": "'}]
    upstream = cut_then_whole("anthropic", False, TEXT)
    assert read("anthropic", upstream.ask("anthropic", False, messages=messages), False).stop is Stop.OUTPUT_LIMIT


ROW = "0,0,0,0,0,0,0,0\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("matrix:\n" + ROW * 5, ROW * 5 + "end"),
        (ROW * 2, ROW * 3),
        ("matrix:\n" + ROW, ROW),
        ("matrix:\n" + ROW * 2 + ROW[:7], ROW[7:] + ROW),
        ("| a | b |\n| not set | not set |\n", "| not set | not set |\n"),
        ("log:\nretry of the upload failed", "\nretry of the upload failed\n"),
        ("<p>Hi</p>\n</blockquote>\n", "</blockquote>\n"),
        ("<b>x</b></span></div>", "</span></div></body>"),
        ("<tr><td>none</td><td>0</td>", "<td>none</td><td>0</td></tr>"),
        ("rows = [[1, 2, 3, 4, 5], ", "[1, 2, 3, 4, 5], [6]]"),
        ("I will not shout.\n" * 3, "I will not shout.\n" * 3),
        ("Sing: la di da, la di da, la di da, ", "la di da, la di da, done"),
    ],
)
def test_text_that_may_be_meant_twice_stays(before, after):
    assert join_text(before, after) == before + after


@pytest.mark.parametrize(
    ("earlier", "repeated", "rest"),
    [
        ("id,date,sum\n16,2024-01-02,41\n", "17,2024-01-03,5", "5\n"),
        ("First.\n", "The second line is a sentence.\n", "Third."),
        ("def f():\n", "    total = compute(a, ", "b)"),
        ("河流始于高地。", "它们汇成溪流，切割出山谷，最后", "流入大海。"),
        ("", "a,b\n1,2\n3,4\n", "5,6\n"),
    ],
)
def test_a_repeat_that_cannot_be_meant_goes(earlier, repeated, rest):
    assert join_text(earlier + repeated, repeated + rest) == earlier + repeated + rest


def test_rows_survive_a_join_at_the_wire(dialect, stream):
    fault = {"cut": {"in": "text", "keep": len(ROW) * 5}}
    upstream = Script(rendered(dialect, stream, text=ROW * 9, fault=fault), rendered(dialect, stream, text=ROW * 4))
    assert read(dialect, upstream.ask(dialect, stream), stream).text == ROW * 9
