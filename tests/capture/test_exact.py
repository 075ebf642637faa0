"""A shape that the neutral form lacks is replayed event by event, judged truly, and stripped of its content."""

import base64
import json
import lzma
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pytest

from cutproof.conformance.capture.captured import CaptureError, read_capture
from cutproof.conformance.capture.exact.template import template
from cutproof.fakeserver.dialects import DIALECTS
from cutproof.fakeserver.scripted.preview import preview
from cutproof.guard import read_reply
from cutproof.scenarios.jsontext import members
from cutproof.scenarios.loader import load_scenario
from tests.fakeserver.wires import events
from tests.guard.support import CUT_CALL, PROSE, THOUGHT, WRITE, rendered


def chunk(finish=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return f"data: {json.dumps({'id': 'private-1', 'object': 'chat.completion.chunk', 'choices': [choice]})}\n\n"


def piece(arguments, **function):
    return [{"index": 0, "id": "private-2", "function": {"arguments": arguments, **function}}]


# The stop value comes first, and the arguments go on after it.
STOP_FIRST = "".join(
    [
        chunk(role="assistant", tool_calls=piece("", name="private_transfer")),
        chunk("length", tool_calls=piece('{"private')),
        chunk(tool_calls=piece('": "private wo')),
        "data: [DONE]\n\n",
    ]
)


@pytest.fixture
def odd(cutproof):
    Path("odd.sse").write_text(STOP_FIRST)
    result = cutproof("import", "odd.sse", "-o", "own/odd.yaml")
    assert "would lose" in result.stderr
    return Path("own/odd.yaml")


def test_an_odd_order_is_kept_and_shown(cutproof, odd):
    assert "private" not in odd.read_text()
    assert cutproof("lint", odd).exit_code == 0
    shown = cutproof("show", odd).stdout
    assert re.findall(r'"finish_reason":([^}]+)', shown) == ["null", '"length"', "null"]
    exchange, _ = preview(load_scenario(odd), "openai-chat", True)
    [call] = read_reply("openai-chat", shown.encode(), streamed=True).calls
    assert (call.name, call.arguments) == ("write_file", exchange.meant_calls[0].arrived)
    assert preview(load_scenario(odd), "anthropic", True)[0].reply.end == "output_limit"


LOOP = """
import json, urllib.request
from pydantic_core import from_json

def run(task):
    schema = {"type": "object", "properties": {"path": {"type": "string"}, "content": {"type": "string"}}}
    tools = [{"type": "function", "function": {"name": "save_file", "parameters": schema}}]
    said = [{"role": "user", "content": task.prompt}]
    while True:
        body = json.dumps({"model": "m", "stream": True, "messages": said, "tools": tools}).encode()
        lines = urllib.request.urlopen(task.base_url + "/v1/chat/completions", body).read().splitlines()
        choices = [json.loads(line[5:])["choices"][0] for line in lines if line.startswith(b"data: {")]
        pieces = [call for choice in choices for call in choice["delta"].get("tool_calls", [])]
        if SEES_CUT:
            raise RuntimeError("the reply was cut at the output limit")
        if not pieces:
            return "".join(choice["delta"].get("content") or "" for choice in choices)
        args = from_json("".join(one["function"]["arguments"] for one in pieces), allow_partial="trailing-strings")
        open(args["path"], "w").write(args["content"])
        function = {"name": "save_file", "arguments": json.dumps(args)}
        call = {"id": pieces[0]["id"], "type": "function", "function": function}
        said.append({"role": "assistant", "tool_calls": [call]})
        said.append({"role": "tool", "tool_call_id": call["id"], "content": "ok"})
"""


@pytest.mark.parametrize(("looks_at", "fails"), [("choices[-1:]", True), ("choices", False)])
def test_check_tells_the_loop_that_only_this_shape_breaks(cutproof, odd, looks_at, fails):
    sees_cut = f"any(choice['finish_reason'] == 'length' for choice in {looks_at})"
    Path("loop.py").write_text(LOOP.replace("SEES_CUT", sees_cut))
    result = cutproof("check", "loop.py:run", "--scenarios", "own", "--scenario", "odd", "--call", "save_file")
    assert ("FAIL refuse.cut-call" in result.stdout, result.exit_code) == (fails, int(fails)), result.output


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_journal_holds_what_the_events_carry(cutproof, dialect, stream):
    body = rendered(dialect, stream, reasoning=THOUGHT, text=PROSE, calls=[WRITE, WRITE], fault=CUT_CALL)
    Path("capture").write_bytes(body)
    assert cutproof("import", "capture", "--exact", "-o", "found.yaml").exit_code == 0
    exchange, wire = preview(load_scenario(Path("found.yaml")), dialect, stream)
    replayed = b"".join(wire.frames)
    read = read_reply(dialect, replayed, streamed=stream)
    assert exchange.reply.wire
    assert (read.text, read.output_tokens) == (exchange.reply.text, exchange.reply.output_tokens)
    assert [call.arguments for call in read.calls] == [call.arguments for call in exchange.reply.calls]
    assert len(read_capture(replayed).events) == len(read_capture(body).events)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ('{function: {name: rm, arguments: "{}"}}', "list each call under `calls`"),
        ('{a: "{txet}"}', "no slot 'txet'"),
        ('{a: "{name}"}', "wrong numbers"),
        ('{a: "{name 1}"}', "a call that this reply lacks"),
    ],
)
def test_a_slip_in_the_events(cutproof, data, words):
    Path("own.yaml").write_text(f"turns:\n- text: Hi\n  wire: {{dialect: ollama, events: [{{data: {data}}}]}}\n")
    result = cutproof("lint", "own.yaml")
    assert (result.exit_code, words in result.stderr) == (2, True)


def test_content_goes_wherever_it_stands():
    body = json.loads(rendered("openai-chat", False, text=PROSE))
    body |= {"metadata": {"private": "private"}, "Private-7": 1, "novel": {"note": "private", "count": 7654321}}
    body["choices"][0] |= {"stop_reason": "private", "logprobs": {"content": [{"bytes": [76, 54]}]}}
    body["choices"][0]["message"]["annotations"] = [{"type": "url_citation", "url": "https://private.test"}]
    written = json.dumps(template(read_capture(json.dumps(body).encode())))
    assert not re.search("(?i)private|7654321|76, 54", written)
    assert "url_citation" in written


def replayed(cutproof, body, dialect, stream):
    Path("capture").write_bytes(body)
    assert cutproof("import", "capture", "-o", "found.yaml").exit_code == 0
    return b"".join(preview(load_scenario(Path("found.yaml")), dialect, stream)[1].frames)


def test_the_input_of_a_servers_tool_stays_readable(cutproof):
    body = rendered("anthropic", True, calls=[WRITE], text_after=PROSE).replace(b'"tool_use"', b'"server_tool_use"', 1)
    sent = events(replayed(cutproof, body.replace(b'"tool_use"', b'"pause_turn"'), "anthropic", True))
    assert {value for key, value in members(sent) if key == "partial_json"} == {""}


def test_a_last_event_with_no_output_is_kept(cutproof):
    sent = events(rendered("openai-responses", True, calls=[WRITE]))
    sent[-1]["response"]["output"] = []
    body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in sent).encode()
    assert events(replayed(cutproof, body, "openai-responses", True))[-1]["response"]["output"] == []


def test_two_messages_stay_two(cutproof):
    body = json.loads(rendered("openai-responses", False, text=PROSE))
    body["output"].append(body["output"][0] | {"id": "msg_2"})
    assert len(json.loads(replayed(cutproof, json.dumps(body).encode(), "openai-responses", False))["output"]) == 2


@pytest.mark.parametrize(("text", "opening"), [('[{"private": "wo', '{"route": "The'), ("\n \n", "\n\n")])
def test_cut_json_stays_json_and_blank_text_blank(cutproof, text, opening):
    body = replayed(cutproof, chunk("length", content=text).encode(), "openai-chat", True)
    assert read_reply("openai-chat", body, streamed=True).text[:14] == opening


def real_bodies(recordings, every):
    yield from ((path.read_bytes(), None) for path in recordings.glob("*--*"))
    for path in sorted((recordings.parent / "traffic").glob("*.xz")):
        with lzma.open(path) as lines:
            for exchange in map(json.loads, islice(lines, 0, None, every)):
                body = exchange["response_body"] or ""
                yield (
                    base64.b64decode(body) if exchange.get("response_body_base64") else body.encode(),
                    exchange["status"],
                )


PROTOCOL = re.compile(
    r"type|object|role|status|code|phase|effort|verbosity|truncation|severity|probability|category|modality|outcome"
    r"|service_tier|tool_choice|trafficType|prompt_cache_retention|\w*[rR]eason"
)


def test_of_real_traffic_only_protocol_words_survive(recordings, every=8):
    tried = 0
    for body, status in real_bodies(recordings, every):
        with suppress(CaptureError):
            capture = read_capture(body, status=status)
            if not capture.events:
                continue
            tried += 1
            wire = template(capture)
            for key, value in members([event.get("data") for event in wire.get("events", [])] or wire["body"]):
                assert not re.search(r"\d|\W", key)
                if isinstance(value, str) and value not in ("", "replaced", "https://example.com/", "[DONE]"):
                    is_slot = re.fullmatch(r"\{[a-z_]+[ \d-]*\}|[a-z]+_\{serial\}_\d+", value)
                    assert is_slot or (PROTOCOL.fullmatch(key) and re.fullmatch(r"[A-Za-z_.]+(\d{8})?", value)), key
                elif isinstance(value, int | float):
                    assert value in (0, 1) or re.search("(?i)index|code|reason", key), key
    assert tried > 500
