"""Real providers' bytes, through the readers and through the transport."""

import csv
import re

import pytest

from cutproof.guard import Cause, Policy, decide, read_reply
from cutproof.guard.dialects import DIALECTS
from tests.guard.support import Canned, Script, going_on, read, rendered, sample

IMITATORS = {"llamacpp-responses": "openai-responses", "llamacpp-anthropic": "anthropic"}


def load(folder, pattern):
    with (folder / "INDEX.tsv").open() as index:
        rows = [row for row in csv.DictReader(index, delimiter="\t") if re.search(pattern, row["file"])]
    assert rows
    for row in rows:
        dialect = row["dialect"] if row["dialect"] in DIALECTS else IMITATORS.get(row["dialect"], "openai-chat")
        limit = re.search(r"=(\d+)", row["request ceiling"])
        data = (folder / row["file"]).read_bytes()
        yield row["file"], dialect, row["streamed"] == "yes", int(limit[1]) if limit else 4096, data


def ask(upstream, dialect, stream, limit, policy=None, **changes):
    path, body = sample(dialect, stream)
    DIALECTS[dialect].set_limit(body, limit)
    return upstream.client(policy).post(path, json=body | changes)


def test_every_cut_is_caught(recordings):
    for name, dialect, stream, limit, data in load(recordings, "-cut"):
        reply = read_reply(dialect, data, streamed=stream)
        decision = decide(reply, limit=limit)
        assert (decision.cause, decision.run) == (Cause.OUTPUT_LIMIT, reply.calls[:-1]), name
        for policy in (Policy(), Policy(buffer=True)):
            upstream = Script(data)
            seen = read(dialect, ask(upstream, dialect, stream, limit, policy), stream)
            assert (seen.calls, len(upstream.requests)) == ((), 3), name
            assert "output limit" in seen.error, name


def test_with_the_gate_off_a_cut_ends_flagged_and_without_calls(recordings):
    for name, dialect, stream, limit, data in load(recordings, "-cut"):
        seen = read(dialect, ask(Script(data), dialect, stream, limit, Policy(on_cut="off")), stream)
        assert (seen.calls, seen.stop, seen.terminal) == ((), "output_limit", True), name


@pytest.mark.parametrize("size", [1, 7, 1 << 20])
def test_every_clean_recording_is_unchanged(recordings, size):
    for name, dialect, stream, limit, data in load(recordings, "clean|two-finish"):
        upstream = Script(Canned([data[start : start + size] for start in range(0, len(data), size)]))
        assert ask(upstream, dialect, stream, limit).content == data, name
        assert len(upstream.requests) == 1, name


def test_recorded_cut_text_is_spliced_to_its_continuation(recordings):
    for name, dialect, _, _, data in load(recordings, "text-cut|cut-untagged"):
        first = read_reply(dialect, data, streamed=True)
        rest = rendered(dialect, True, text=going_on(first.text, " The end."))
        seen = read(dialect, ask(Script(data, rest), dialect, True, 4096))
        assert (seen.text, seen.stop, seen.error) == (f"{first.text} The end.", "end", None), name
