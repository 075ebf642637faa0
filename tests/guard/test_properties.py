"""Whatever the upstream sends, and in whatever pieces, no cut call gets out and no whole one is lost."""

import httpx2
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from cutproof.guard import Policy, decide, read_reply
from cutproof.guard.dialects import DIALECTS
from tests.guard.support import (
    ARGS,
    CUT_CALL,
    CUT_TEXT,
    NAMES,
    PROSE,
    TEXT,
    THOUGHT,
    WRITE,
    Canned,
    Script,
    chunked,
    read,
    rendered,
)

dialects = st.sampled_from(NAMES)
positions = st.integers(0, 20_000)
chunkings = st.lists(positions, max_size=30)
turns = st.fixed_dictionaries(
    {"calls": st.sampled_from([[WRITE], [WRITE, WRITE]])},
    optional={"text": st.just(PROSE), "reasoning": st.just(THOUGHT), "text_after": st.just("That is all.")},
)
policies = st.builds(
    Policy, backoff=st.just(0), buffer=st.booleans(), on_cut=st.sampled_from(["continue", "fail", "off"])
)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | st.sampled_from(["", "x", "\ud83d"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "text"]), inner),
    max_leaves=3,
)


@given(dialects, st.booleans(), turns, chunkings, policies)
def test_a_clean_reply_passes_byte_for_byte(dialect, stream, turn, cuts, policy):
    body = rendered(dialect, stream, **turn)
    assert Script(Canned(chunked(body, cuts))).ask(dialect, stream, policy).content == body


@settings(max_examples=200)
@given(dialects, st.booleans(), turns, positions, chunkings, st.booleans(), st.booleans())
def test_after_a_drop_at_any_byte_each_call_arrives_whole_and_once(dialect, stream, turn, at, cuts, reset, buffer):
    body = rendered(dialect, stream, **turn)
    first = chunked(body[: at % len(body)], cuts) + ([httpx2.ReadError("reset")] if reset else [])
    upstream = Script(Canned(first), Canned(chunked(body, cuts)))
    partial = read_reply(dialect, body[: at % len(body)], streamed=stream)
    # Half of Claude's thinking has no signature, so no retry can follow it.
    assume(buffer or not DIALECTS[dialect].signs_reasoning or partial.replayable_reasoning or not partial.reasoning)
    seen = read(dialect, upstream.ask(dialect, stream, Policy(backoff=0, buffer=buffer)), stream)
    assert [call.parse() for call in decide(seen).run] == [ARGS] * len(turn["calls"])
    assert seen.text == turn.get("text", "") + turn.get("text_after", "")


@settings(max_examples=200)
@given(dialects, st.booleans(), turns, st.integers(0, 70), chunkings, policies)
def test_a_call_cut_at_any_character_is_never_released(dialect, stream, turn, at, cuts, policy):
    body = rendered(dialect, stream, **turn, fault={"cut": {"at": at}})
    response = Script(Canned(chunked(body, cuts))).ask(dialect, stream, policy)
    assert read(dialect, response, stream).calls == ()
    assert b"notes.txt" not in response.content


@settings(max_examples=200)
@given(dialects, st.booleans(), positions, st.binary(max_size=8), st.integers(0, 8), chunkings, policies)
def test_damaged_bytes_never_crash_or_release_a_broken_call(dialect, stream, at, noise, lost, cuts, policy):
    body = rendered(dialect, stream, text=PROSE, calls=[WRITE])
    damaged = body[: at % len(body)] + noise + body[at % len(body) + lost :]
    seen = read(dialect, Script(Canned(chunked(damaged, cuts))).ask(dialect, stream, policy), stream)
    assert decide(seen).run == seen.calls


def replace_leaf(value, path, new):
    """Follow a path of arbitrary numbers into a JSON value, and put another value at its end."""
    if not path or not value or not isinstance(value, dict | list):
        return new
    key = (list(value) if isinstance(value, dict) else range(len(value)))[path[0] % len(value)]
    changed = value.copy()
    changed[key] = replace_leaf(value[key], path[1:], new)
    return changed


@settings(max_examples=200)
@given(dialects, st.integers(0, 2), positions, st.lists(st.integers(0, 9), min_size=1), json_values, policies)
def test_a_value_of_the_wrong_type_never_crashes_or_releases_a_broken_call(dialect, victim, at, path, value, policy):
    framing = DIALECTS[dialect].framing
    bodies = [
        rendered(dialect, True, reasoning=THOUGHT, text=TEXT, fault=CUT_TEXT),
        rendered(dialect, True, text=PROSE, calls=[WRITE], fault=CUT_CALL),
        rendered(dialect, True, reasoning=THOUGHT, text=PROSE, calls=[WRITE]),
    ]
    frames = framing().split(bodies[victim])
    event = replace_leaf(framing.decode(frames[at % len(frames)]), path, value)
    if isinstance(event.get("type", ""), str) and event.get("type") != "\ud83d":
        frames[at % len(frames)] = framing.encode(event)
    bodies[victim] = b"".join(frames)
    damaged = read_reply(dialect, bodies[victim], streamed=True)
    released = decide(damaged).run
    # The damage may hide a cut, but never makes the decision release a call that is open, nameless or no object.
    assert all(call.closed and call.name and (call.freeform or type(call.parse()) is dict) for call in released)
    assert damaged.terminal or not released
    seen = read(dialect, Script(*bodies).ask(dialect, True, policy))
    assert decide(seen).run == seen.calls
