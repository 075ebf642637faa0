"""A request for several choices: no cut call comes out of any of them, and whole replies pass."""

import json
from itertools import zip_longest

import openai
import pytest
from google import genai

from cutproof.guard.dialects import DIALECTS
from cutproof.guard.dialects.framing import DONE
from tests.guard.support import LIMIT, SCHEMA, Script
from tests.guard.wires import ARGUMENTS, clean, cut, framed, reply

FUNCTION = {"name": "write_file", "parameters": SCHEMA}
TWO = {"openai-chat": {"n": 2}, "gemini": {"generationConfig": {"candidateCount": 2, "maxOutputTokens": LIMIT}}}


@pytest.fixture(params=list(TWO))
def dialect(request):
    return request.param


def choice(dialect, stream, stop, *, tokens=20, **said):
    """The events of a reply with one choice, or else its body as one event."""
    body = reply(dialect, stream, (stop, tokens), **said)
    framing = DIALECTS[dialect].framing()
    return [framing.decode(frame) for frame in framing.split(body)] if stream else [json.loads(body)]


def together(dialect, stream, first, second):
    key = "candidates" if dialect == "gemini" else "choices"
    for event in second:
        for each in event.get(key, ()):
            each["index"] = 1
    if not stream:
        return json.dumps({**first[0], key: first[0][key] + second[0][key]}).encode()
    events = [event for pair in zip_longest(first, second) for event in pair if event and event is not DONE]
    return framed(dialect, events + [DONE] * (dialect == "openai-chat"))


def two_calls(dialect, stream, stops, **said):
    return together(dialect, stream, *(choice(dialect, stream, stop, call=True, **said) for stop in stops))


def calls_through_the_sdk(dialect, stream, upstream, seen):
    if dialect == "gemini":
        options = {"httpx_client": upstream.client(), "base_url": "http://127.0.0.1"}
        client = genai.Client(api_key="dummy", http_options=options)
        config = {"candidate_count": 2, "tools": [{"function_declarations": [{"name": "write_file"}]}]}
        asked = {"model": "m", "contents": "Go.", "config": config}
        models = client.models
        for event in models.generate_content_stream(**asked) if stream else [models.generate_content(**asked)]:
            parts = [part for each in event.candidates for part in each.content.parts or ()]
            seen += [part.function_call.args for part in parts if part.function_call]
        return
    client = openai.OpenAI(base_url="http://127.0.0.1/v1", api_key="dummy", http_client=upstream.client())
    tools = [{"type": "function", "function": FUNCTION}]
    answer = client.chat.completions.create(model="m", messages=[], tools=tools, n=2, stream=stream)
    for event in answer if stream else [answer]:
        messages = [each.delta if stream else each.message for each in event.choices]
        seen += [json.loads(call.function.arguments) for each in messages for call in each.tool_calls or ()]


@pytest.mark.parametrize("text", ["", "Hello."])
@pytest.mark.parametrize("order", [1, -1])
def test_no_call_comes_out_if_either_choice_is_cut(dialect, stream, order, text):
    upstream = Script(two_calls(dialect, stream, [clean(dialect), cut(dialect)][::order], text=text))
    seen = []
    with pytest.raises((openai.APIError, genai.errors.APIError), match="cutproof guard"):
        calls_through_the_sdk(dialect, stream, upstream, seen)
    assert (seen, len(upstream.requests)) == ([], 1 if stream and text else 3)


def test_it_is_asked_for_again_while_nothing_has_gone_out(dialect, stream):
    stops = ([clean(dialect), cut(dialect)], [clean(dialect)] * 2)
    upstream = Script(*(two_calls(dialect, stream, each, text="") for each in stops))
    calls_through_the_sdk(dialect, stream, upstream, seen := [])
    assert (seen, len(upstream.requests)) == ([ARGUMENTS] * 2, 2)


def test_one_choices_stop_value_does_not_end_the_other(dialect):
    body = two_calls(dialect, True, [clean(dialect), None])
    assert b"MARK" not in Script(body.replace(b"data: [DONE]\n\n", b"")).ask(dialect, **TWO[dialect]).content


@pytest.mark.parametrize(("tokens", "passes"), [(20, True), (LIMIT, True), (2 * LIMIT, False)])
def test_usage_is_the_sum_of_the_choices(dialect, stream, tokens, passes):
    body = two_calls(dialect, stream, [clean(dialect)] * 2, tokens=tokens)
    content = Script(body).ask(dialect, stream, **TWO[dialect]).content
    assert (content == body, b"MARK" in content) == (passes, passes)


@pytest.mark.parametrize("other", [cut, clean])
def test_a_cut_choice_is_asked_for_afresh_or_else_an_error(dialect, stream, other):
    first = together(dialect, stream, choice(dialect, stream, cut(dialect)), choice(dialect, stream, other(dialect)))
    whole = together(dialect, stream, *(choice(dialect, stream, clean(dialect)) for _ in "ab"))
    upstream = Script(first, whole)
    response = upstream.ask(dialect, stream, **TWO[dialect])
    if stream:
        assert (b"cutproof guard" in response.content, len(upstream.requests)) == (True, 1)
    else:
        assert response.content == whole
