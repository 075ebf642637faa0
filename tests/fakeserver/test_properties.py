"""For any payload, cut and chunking, read back from the bytes alone."""

import json
from itertools import product

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from cutproof.fakeserver.dialects import DIALECTS
from cutproof.fakeserver.scripted.preview import preview
from cutproof.fakeserver.values import CannotCarry
from cutproof.scenarios.format import DROPS, Scenario
from cutproof.scenarios.jsontext import compact_json
from tests.fakeserver.wires import events

TEXT = st.text('au "\\/\n\r\t\0\x85\u2028{}[],:é豆🌱', max_size=30)
LEAVES = st.none() | st.booleans() | st.integers(-(10**9), 10**9) | st.floats(-1e30, 1e30) | TEXT
VALUES = st.recursive(LEAVES, lambda v: st.lists(v, max_size=3) | st.dictionaries(TEXT, v, max_size=2), max_leaves=4)
ARGS = st.dictionaries(st.text('abé"', min_size=1, max_size=3), VALUES, min_size=1, max_size=3)
CHUNKS = st.none() | st.integers(1, 12)
STOPS = ("finish_reason", "stop_reason", "stopReason", "finishReason", "done_reason", "reason")


def found(value, key):
    if isinstance(value, dict) and value.get(key) is not None:
        yield value[key]
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else []:
        yield from found(inner, key)


def read(scenario, dialect, stream, limit=1024):
    """The text, the arguments as text or as objects, and the stop value."""
    sent = events(b"".join(preview(scenario, dialect, stream, limit=limit)[1].frames))
    stop = next((value for key in STOPS for value in found(sent[-3:], key)), None)
    if dialect == "openai-responses" and stream:
        text, arguments = (
            [event["delta"] for event in sent if event["type"] == f"response.{kind}.delta"]
            for kind in ("output_text", "function_call_arguments")
        )
    else:
        text = found(sent, "content" if dialect in ("openai-chat", "ollama") else "text")
        key = {"anthropic": "partial_json" if stream else "input", "bedrock": "input", "gemini": "args"}
        arguments = list(found(sent, key.get(dialect, "arguments")))
    return "".join(text), "".join(arguments) if all(type(a) is str for a in arguments) else arguments, stop


@pytest.mark.parametrize("dialect", DIALECTS)
@settings(max_examples=25)
@given(prose=TEXT, args=ARGS, chunk=CHUNKS, data=st.data())
def test_a_cut_call_is_a_prefix_of_what_was_meant_on_both_paths(dialect, prose, args, chunk, data):
    meant = compact_json(args)
    at = data.draw(st.integers(0, len(meant) - 1))
    turn = {"text": prose, "calls": [{"tool": "act", "args": args}], "chunk_chars": chunk, "fault": {"cut": {"at": at}}}
    streamed, whole = (read(Scenario(turns=[turn]), dialect, stream) for stream in (True, False))
    assert streamed[0] == whole[0] == prose
    assert streamed[2] == whole[2] is not None
    if dialect in ("gemini", "ollama"):
        assert streamed[1] == whole[1] == ""
    elif dialect in ("anthropic", "bedrock"):
        # An unstreamed body holds an object: exactly the keys that the stream got through.
        prefixes = [dict(list(args.items())[:count]) for count in range(len(args) + 1)]
        assert streamed[1] == meant[:at]
        assert whole[1] == [[p for p in prefixes if not p or len(compact_json(p)) - 1 <= at][-1]]
    else:
        assert streamed[1] == whole[1] == meant[:at]


@pytest.mark.parametrize("dialect", DIALECTS)
@settings(max_examples=25)
@given(text=st.lists(TEXT, min_size=1).map("".join), chunk=CHUNKS, limit=st.integers(16, 24))
def test_the_limit_keeps_four_bytes_a_token_and_never_half_a_character(dialect, text, chunk, limit):
    scenario = Scenario(turns=[{"text": text, "chunk_chars": chunk}])
    streamed, whole = (read(scenario, dialect, stream, limit) for stream in (True, False))
    assert streamed == whole
    assert whole[0] == text.encode()[: limit * 4].decode(errors="ignore")


@pytest.mark.parametrize("dialect", DIALECTS)
@settings(max_examples=25)
@given(args=ARGS, chunk=CHUNKS, byte=st.integers(0, 1500))
def test_a_drop_at_any_byte_sends_a_prefix_with_no_stop_value(dialect, args, chunk, byte):
    def play(byte):
        fault = {"cut": {"byte": byte}, "end": "close"}
        turn = {"text": "Here.", "calls": [{"tool": "act", "args": args}], "chunk_chars": chunk, "fault": fault}
        exchange, wire = preview(Scenario(turns=[turn]), dialect, stream=True)
        return exchange, b"".join(wire.frames)

    (exchange, sent), (_, everything) = play(byte), play(10**9)
    assert everything.startswith(sent) and len(sent) <= byte
    assert not [value for key in STOPS for value in found(events(everything), key)]
    assert compact_json(args).startswith(exchange.meant_calls[0].arrived)


@st.composite
def scenarios(draw):
    """Any mix of the format's keys, most of which make no sense."""
    pick = lambda *choices: draw(st.sampled_from(choices))  # noqa: E731
    write = {"tool": "write", "args": {"path": "a.txt", "content": draw(TEXT)}}
    calls = [pick(write, {"tool": "act", "args": draw(ARGS)}, {"tool": "no-args"}) for _ in range(pick(1, 1, 2, 0))]
    key, number = pick(*(calls[-1].get("args", "?") if calls else "?")), draw(st.integers(0, 12))
    cut = pick(
        None,
        {"before_key": key},
        {"inside": key},
        {"inside": key, "tear": pick("escape", "frame", "character")},
        {"at": number},
        {"in": pick("reasoning", "signature", "text", "text_after")},
        {"after_call": 1},
        {"event": number},
        {"byte": number * 50},
    )
    fault = {
        "cut": cut,
        "arguments": pick("raw", "raw", "closed", "closed", "empty", "dropped"),
        "end": pick("output_limit", "context_full", "filtered", "malformed", "unknown", "http_error", *sorted(DROPS)),
        "reported": pick(None, None, None, "stop", "tool_calls", "output_limit", "malformed", "http_error"),
        "usage": pick(None, "zero", "absent"),
    }
    turn = {part: draw(TEXT) for part in ("reasoning", "text", "text_after")}
    turn |= {"calls": calls, "fault": fault, "quirks": pick([], ["keep_alive"], ["split_bytes", "slow"])}
    return {"vendor": pick(None, None, None, "llama.cpp", "minimax", "openrouter"), "turns": [turn]}


@settings(max_examples=60)
@given(keys=scenarios())
def test_whatever_loads_is_played_or_skipped_with_a_reason(keys):
    try:
        scenario = Scenario(**keys)
    except ValueError:
        assume(False)
    for dialect, stream in product(DIALECTS, (True, False)):
        try:
            exchange, _ = preview(scenario, dialect, stream)
        except CannotCarry as reason:
            assert str(reason)
            continue
        assert exchange.faulted
        for call in exchange.meant_calls:
            if call.state == "raw":
                assert call.arguments.startswith(call.arrived)
            elif call.state in ("closed", "empty"):
                assert json.loads(call.arrived).keys() <= call.args.keys()
