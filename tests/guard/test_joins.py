"""A join needs proof, and only plain prose is joined."""

import json

import pytest

from cutproof.guard import Policy, Reply, Step, Stop, decide, join_text, read_reply
from cutproof.guard.dialects import DIALECTS
from cutproof.guard.dialects.prose import asks_for_structure, has_attachments
from cutproof.guard.text.joining import last_words, looks_structured
from tests.guard.support import (
    CUT_CALL,
    CUT_TEXT,
    PROSE,
    TEXT,
    THOUGHT,
    WRITE,
    Script,
    going_on,
    read,
    rendered,
    sample,
)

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
    assert (seen.text == TEXT, bool(seen.error)) == (not stream, stream)
    assert TEXT[:45] not in json.dumps(upstream.bodies[-1])


@pytest.mark.parametrize("text", [OBJECT, f"Here it is:\n```json\n{OBJECT}\n```"])
def test_json_that_has_not_gone_out_is_asked_for_afresh(dialect, stream, text):
    upstream = cut_then_whole(dialect, stream, text)
    assert read(dialect, upstream.ask(dialect, stream, Policy(buffer=True)), stream).text == text
    assert "Give all of it again" in json.dumps(upstream.bodies[1])


@pytest.mark.parametrize("tools", [True, False])
def test_json_that_has_gone_out_ends_in_an_error(dialect, tools):
    upstream = cut_then_whole(dialect, True, OBJECT)
    seen = read(dialect, upstream.ask(dialect, tools=tools))
    assert (seen.stop, "output limit" in seen.error, len(upstream.requests)) == (Stop.ERROR, True, 1)


def test_json_that_has_gone_out_and_drops_ends_in_an_error(dialect):
    upstream = cut_then_whole(dialect, True, OBJECT, {**CUT_TEXT, "end": "eof"})
    seen = read(dialect, upstream.ask(dialect))
    assert (seen.text, "dropped" in seen.error, len(upstream.requests)) == (OBJECT[:45], True, 1)


def test_a_cut_call_after_json_is_withheld_and_not_spliced(dialect):
    upstream = Script(rendered(dialect, True, text=OBJECT, calls=[WRITE], fault=CUT_CALL))
    seen = read(dialect, upstream.ask(dialect))
    assert (seen.calls, seen.stop, len(upstream.requests)) == ((), Stop.ERROR, 1)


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
def test_cited_text_is_asked_for_afresh_or_else_an_error(dialect, stream):
    first = altered(dialect, stream, rendered(dialect, stream, text=TEXT, fault=CUT_TEXT), cite)
    upstream = Script(first, rendered(dialect, stream, text="Shorter."))
    seen = read(dialect, upstream.ask(dialect, stream), stream)
    assert seen.stop is Stop.ERROR if stream else seen.text == "Shorter."


@pytest.mark.parametrize("dialect", CITING)
def test_no_text_is_put_in_front_of_a_cited_continuation(dialect, stream):
    rest = altered(dialect, stream, rendered(dialect, stream, text=TEXT), cite)
    response = Script(rendered(dialect, stream, text=TEXT, fault=CUT_TEXT), rest).ask(dialect, stream)
    assert (read(dialect, response, stream).stop, "example.com" in response.text) == (Stop.ERROR, False)


def test_blank_fields_and_a_calls_own_keys_are_no_attachments():
    assert not has_attachments({"annotations": [], "logprobs": {"content": None}, "input": {"image": "a.png"}})
    assert has_attachments({"output": {"message": {"content": [{"citationsContent": {"content": [1]}}]}}})


def test_a_join_keeps_reasoning(dialect, stream):
    first = rendered(dialect, stream, reasoning=THOUGHT, text=TEXT, fault=CUT_TEXT)
    second = rendered(dialect, stream, reasoning=THOUGHT, text=TEXT)
    seen = read(dialect, Script(first, second).ask(dialect, stream), stream)
    shown = read_reply(dialect, first, streamed=stream).reasoning
    assert (seen.text, seen.reasoning in (shown, shown * 2)) == (TEXT, True)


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


def test_reasoning_that_went_out_before_a_cut_call_is_not_left_without_its_item():
    first = rendered("openai-responses", True, reasoning=THOUGHT, calls=[WRITE], fault=CUT_CALL)
    second = rendered("openai-responses", True, reasoning=THOUGHT, calls=[WRITE]).replace(b"cutproof0", b"second0")
    frames = Script(first, second).ask("openai-responses").text.split("data: ")[1:]
    events = [json.loads(frame.partition("\n")[0]) for frame in frames]
    done = [event["item"] for event in events if event["type"] == "response.output_item.done"]
    assert done == events[-1]["response"]["output"]
    assert [(item["type"], "second" in item["id"]) for item in done] == [("reasoning", True), ("function_call", True)]


def test_a_prefilled_answer_is_not_continued():
    messages = [*sample("anthropic")[1]["messages"], {"role": "assistant", "content": '{"summary": "'}]
    upstream = cut_then_whole("anthropic", False, TEXT)
    assert read("anthropic", upstream.ask("anthropic", False, messages=messages), False).text == TEXT
    assert upstream.bodies[1]["messages"][-1] == messages[-1]


ROW = "0,0,0,0,0,0,0,0\n"
HALF = TEXT[:70]
REST = TEXT[70:]
QUOTE = last_words(HALF)


def joined_at_the_wire(dialect, stream, before, *continuations, **options):
    fault = {"cut": {"in": "text", "keep": len(before)}}
    later = [rendered(dialect, stream, text=text) for text in continuations]
    upstream = Script(rendered(dialect, stream, text=f"{before} and more", fault=fault), *later)
    return read(dialect, upstream.ask(dialect, stream, **options), stream), upstream


@pytest.mark.parametrize("tools", [True, False])
def test_the_notice_ends_in_the_last_words_and_a_reply_that_begins_with_them_is_joined(dialect, stream, tools):
    seen, upstream = joined_at_the_wire(dialect, stream, HALF, QUOTE + REST, tools=tools)
    assert (seen.text, seen.stop, seen.error) == (TEXT, Stop.END, None)
    assert f'carry straight on:\\n\\n{QUOTE}"' in json.dumps(upstream.bodies[1])


@pytest.mark.parametrize("continuation", [REST, QUOTE, HALF, "Rivers start in the hills, and end in the sea."])
def test_a_reply_with_no_proof_is_a_failed_attempt(dialect, stream, continuation):
    seen, upstream = joined_at_the_wire(dialect, stream, HALF, continuation)
    assert (HALF.startswith(seen.text), "last words" in seen.error, len(upstream.requests)) == (True, True, 3)
    assert joined_at_the_wire(dialect, stream, HALF, continuation, QUOTE + REST)[0].text == TEXT


def test_a_continuation_that_is_cut_or_dropped_in_its_turn(dialect, stream):
    first = rendered(dialect, stream, text=TEXT, fault=CUT_TEXT)
    middle = going_on(TEXT[:45], TEXT[45:70])
    cut_again = rendered(dialect, stream, text=f"{middle}her", fault={"cut": {"in": "text", "keep": len(middle)}})
    last = rendered(dialect, stream, text=QUOTE + REST)
    whole = rendered(dialect, stream, text=TEXT)
    for later in ([cut_again, last], [whole[: len(whole) // 2], whole]):
        assert read(dialect, Script(first, *later).ask(dialect, stream), stream).text == TEXT


@pytest.mark.parametrize(
    "continuation",
    [
        TEXT,
        f"...{QUOTE}{REST}",
        f"Sure, here is the rest:\n\n{QUOTE}{REST}",
        f"Rivers start in the hills. So: {QUOTE}{REST}",
        f"<think>I must begin with {QUOTE} and go on.</think>\n{QUOTE}{REST}",
    ],
)
def test_what_stands_before_the_last_words_is_removed(continuation):
    assert join_text(HALF, continuation) == TEXT


@pytest.mark.parametrize(
    ("before", "continuation"),
    [
        ("- 2 eggs\n- 1 teaspoon", "1/2 teaspoon vanilla extract"),
        (HALF, f"{QUOTE} \n"),
        (HALF, f'"{QUOTE}"{REST}'),
        (HALF, f"**...{QUOTE}**{REST}"),
        (HALF, f"{QUOTE}... {REST}"),
        (HALF, f"<think>{QUOTE} and so on</think>{REST}"),
        ("It is", " late. It is dark."),
        ("matrix:\n" + ROW * 5, ROW * 9),
    ],
)
def test_these_are_no_proof(before, continuation):
    with pytest.raises(ValueError, match="last words"):
        join_text(before, continuation)


@pytest.mark.parametrize(
    ("before", "rest"),
    [
        ("matrix:\n" + ROW * 5, ROW * 5 + "end"),
        (ROW * 2 + ROW[:7], ROW[7:] + ROW),
        ("Steps:\n1. Open the door of the safe.\nTurn the key one step left.\n", "Turn the key one step left.\nPull."),
        (
            "I will not shout in the corridors of this school.\n" * 3,
            "I will not shout in the corridors of this school.\n",
        ),
        ("河流始于高地。它们汇成溪流，切割出山谷，" * 2 + "经过平原，经过城市，经过田野，最后", "流入大海。"),
        ('He said "', 'yes".'),
    ],
)
def test_no_more_than_the_quote_is_removed(before, rest):
    assert join_text(before, going_on(before, rest)) == join_text(before, before + rest) == before + rest


def test_the_library_keeps_the_text_through_a_failed_attempt():
    first = decide(Reply(text=HALF, stop=Stop.OUTPUT_LIMIT), tools=[])
    second = decide(Reply(text=REST, stop=Stop.END), previous=first, tools=[])
    third = decide(Reply(text=QUOTE + REST, stop=Stop.END), previous=second, tools=[])
    assert [(each.step, each.cause, each.text) for each in (first, second, third)] == [
        (Step.CONTINUE, "output_limit", HALF),
        (Step.RETRY, "not_continued", HALF),
        (Step.PROCEED, None, TEXT),
    ]
    assert second.notice.endswith(QUOTE)
