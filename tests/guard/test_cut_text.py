"""Nothing cut passes for whole, with or without tools."""

import json

import pytest

from cutproof.guard import Policy, Stop
from cutproof.guard.dialects import DIALECTS
from tests.guard.support import CUT_TEXT, TEXT, THOUGHT, Script, read, rendered, sample
from tests.guard.wires import cut, filtered, reply

OBJECT = '{"summary": "The invoice is overdue by a month and a half", "approve": false}'


def ask(upstream, dialect, stream, limit=1024, **policy):
    path, body = sample(dialect, stream, tools=False)
    DIALECTS[dialect].set_limit(body, limit)
    return upstream.client(Policy(backoff=0, **policy)).post(path, json=body)


@pytest.mark.parametrize(("limit", "passes"), [(255, True), (256, False)])
def test_cut_prose_passes_only_under_a_small_limit(dialect, stream, limit, passes):
    first = rendered(dialect, stream, text=TEXT, fault=CUT_TEXT)
    response = ask(Script(first, rendered(dialect, stream, text=TEXT)), dialect, stream, limit)
    assert response.content == first if passes else read(dialect, response, stream).text == TEXT


def test_cut_json_does_not_pass_under_a_small_limit(dialect, stream):
    upstream = Script(rendered(dialect, stream, text=OBJECT, fault=CUT_TEXT), rendered(dialect, stream, text=OBJECT))
    seen = read(dialect, ask(upstream, dialect, stream, 100), stream)
    assert seen.stop is Stop.ERROR if stream else seen.text == OBJECT


@pytest.mark.parametrize("text", ["Half an", ""])
def test_endless_cuts_end_in_an_error_and_not_in_the_limit_stop(dialect, stream, text):
    upstream = Script(reply(dialect, stream, (cut(dialect), 1024), text=text))
    response = ask(upstream, dialect, stream)
    assert (read(dialect, response, stream).stop, len(upstream.requests)) == (Stop.ERROR, 3)
    assert response.status_code == (200 if stream and text else 424)


@pytest.mark.parametrize("stop", [filtered, lambda _: "model_context_window_exceeded", lambda _: "abort"])
def test_text_that_something_else_cut_is_an_error(dialect, stream, stop):
    seen = read(dialect, ask(Script(reply(dialect, stream, (stop(dialect), 5))), dialect, stream, 100), stream)
    assert seen.error.startswith("cutproof guard")


@pytest.mark.parametrize(("stop", "option"), [(cut, "on_text_cut"), (filtered, "on_filter")])
def test_a_program_that_reads_the_stop_value_can_have_it(dialect, stream, stop, option):
    body = reply(dialect, stream, (stop(dialect), 1024))
    assert ask(Script(body), dialect, stream, **{option: "pass"}).content == body


def test_an_error_beside_text_in_a_body_is_raised():
    choice = {"message": {"content": "Half"}, "finish_reason": "error", "error": {"message": "It died."}}
    response = ask(Script(json.dumps({"choices": [choice]}).encode()), "openai-chat", False)
    assert (response.status_code, "It died." in response.text) == (424, True)


@pytest.mark.parametrize("dialect", ["anthropic", "bedrock"])
def test_thinking_that_went_out_with_no_signature_is_an_error_unless_it_was_buffered(dialect):
    whole = rendered(dialect, True, reasoning=THOUGHT, text=TEXT)
    first = rendered(
        dialect, True, reasoning=THOUGHT, text=TEXT, fault={"cut": {"in": "reasoning", "keep": 9}, "end": "eof"}
    )
    assert "dropped" in read(dialect, ask(Script(first, whole), dialect, True)).error
    assert ask(Script(first, whole), dialect, True, buffer=True).content == whole
