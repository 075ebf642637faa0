import csv
import json
import re
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from cutproof.conformance.capture.captured import read_capture
from cutproof.conformance.capture.faithful import imitate
from cutproof.conformance.capture.forms.recognising import responses_in
from cutproof.conformance.capture.shape import classify
from cutproof.fakeserver.dialects import DIALECTS
from cutproof.fakeserver.scripted.preview import LIMIT, preview
from cutproof.fakeserver.values import CannotCarry
from cutproof.guard import decide
from cutproof.scenarios.format import Scenario
from cutproof.scenarios.loader import find_scenario, load_scenario, select_scenarios

VALUE = "inside a call's value"
# Recording: its true end, the place, and whether the provider masked it. The others are clean.
CUT = {
    "openai-chat--tool-cut.json": ("output_limit", VALUE, False),
    "openai-chat--tool-cut.sse": ("output_limit", VALUE, False),
    "openai-chat--reasoning-cut.sse": ("output_limit", "in reasoning", False),
    "openrouter--tool-cut-masked.sse": ("output_limit", VALUE, True),
    "openrouter--tool-cut-masked.json": ("output_limit", VALUE, True),
    "openrouter--reasoning-cut-then-error.sse": ("output_limit", "in reasoning", False),
    "deepseek--second-call-cut.sse": ("output_limit", "between a call's values", False),
    "deepseek--tool-cut-empty-arguments.json": ("output_limit", "after a call's name", False),
    "llamacpp--tool-cut.sse": ("output_limit", VALUE, False),
    "openai-responses--tool-cut.sse": ("output_limit", VALUE, False),
    "openai-responses--reasoning-cut-zero-usage.sse": ("output_limit", "in reasoning", False),
    "openai-responses--text-cut.sse": ("output_limit", "in text", False),
    "anthropic--tool-cut.sse": ("output_limit", VALUE, False),
    "anthropic--text-cut-after-thinking.sse": ("output_limit", "in text", False),
    "gemini--text-cut-after-thoughts.sse": ("output_limit", "in text", False),
    "gemini--thinking-cut-no-parts.json": ("output_limit", "in reasoning", False),
    "bedrock--text-cut.eventstream": ("output_limit", "in text", False),
    "ollama--reasoning-cut-untagged.ndjson": ("output_limit", "in text", False),
    "llamacpp-responses--tool-cut-masked.sse": ("output_limit", VALUE, True),
    "llamacpp-anthropic--tool-cut-empty-input.json": ("output_limit", "in a call whose arguments came empty", False),
    "llamacpp--history-rejected-500.json": ("http_error", None, False),
}
# The families' other members differ in what follows the first cut, or in vendors' harmless oddities.
SHAPES = select_scenarios(["drop/[aeio]*", "filter/*", "limit/[cemnrs]*", "limit/inside-*", "ma*", "think/[ou]*"], [])


def captured(scenario, dialect, stream):
    _, wire = preview(scenario, dialect, stream)
    return b"".join(wire.frames), wire.status


def replayed(scenario, original):
    content, status = captured(scenario, original.dialect, original.streamed)
    return read_capture(content, limit=LIMIT, status=status if status >= 400 else None)


def outline(capture):
    shape, reply = classify(capture), capture.reply
    verdict = decide(reply, limit=capture.limit).cause
    return shape.end, shape.place, shape.masked, shape.native, len(reply.calls), reply.stop, verdict


def words_in(text):
    words = re.findall(r"[A-Za-z]+", text)
    return set(zip(words, words[1:], words[2:], strict=False))


def test_every_recording_imports_and_replays_alike_without_its_content(recordings, cutproof):
    rows = list(csv.DictReader((recordings / "INDEX.tsv").read_text().splitlines(), delimiter="\t"))
    assert set(CUT) < {row["file"] for row in rows}
    for row in rows:
        name = row["file"]
        result = cutproof("import", recordings / name, "-o", "found.yaml")
        assert result.exit_code == 0, name
        original = read_capture((recordings / name).read_bytes())
        shape, reply = classify(original), original.reply
        assert (shape.end, shape.place, shape.masked) == CUT.get(name, ("complete", None, False)), name
        assert original.streamed == (row["streamed"] == "yes"), name
        assert outline(replayed(load_scenario(Path("found.yaml")), original))[:-1] == outline(original)[:-1], name
        written = Path("found.yaml").read_text() + result.output
        content = " ".join([reply.text, reply.reasoning, reply.error or "", *(c.arguments for c in reply.calls)])
        assert not words_in(content) & words_in(written), name
        assert not {reply.id, *(call.name for call in reply.calls)} & set(re.findall(r"[\w-]+", written)), name


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_built_in_shape_survives_a_round_trip(dialect):
    tried = 0
    for scenario in SHAPES:
        for stream in (False, True):
            try:
                content, status = captured(scenario, dialect, stream)
            except CannotCarry:
                continue
            # A drop can leave too little to tell a dialect by, and an error body has none.
            if status >= 400 or len(content) < 200 or content.count(b"\n") < 2 * stream:
                continue
            original = read_capture(content, limit=LIMIT)
            again = Scenario(**YAML(typ="safe").load(imitate(original, classify(original)).yaml))
            assert (original.dialect, outline(replayed(again, original))) == (dialect, outline(original)), scenario.id
            tried += 1
    assert tried > 20


def chunks(stream):
    return [line.removeprefix("data: ") for line in stream.splitlines() if line.startswith("data: {")]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n\n", "\n").strip().encode(),
        lambda text: f"HTTP/2 200 \r\ncontent-type: text/event-stream\r\nset-cookie: private\r\n\r\n{text}".encode(),
        lambda text: "\n".join(chunks(text)).encode(),
        lambda text: json.dumps(list(map(json.loads, chunks(text))), indent=2).encode(),
    ],
    ids=["crlf", "bom", "utf-16", "no blank lines", "curl -i", "json lines", "json array"],
)
def test_the_way_it_was_saved_does_not_matter(saved):
    content, _ = captured(find_scenario("limit/second-call"), "openai-chat", True)
    assert outline(read_capture(responses_in(saved(content.decode()))[0].body)) == outline(read_capture(content))


@pytest.mark.parametrize(("limit", "end"), [(None, "output_limit"), (LIMIT, "output_limit"), (4096, "malformed")])
def test_the_limit_tells_a_masked_cut_from_a_slip(limit, end):
    content, _ = captured(find_scenario("masked/usage-at-ceiling"), "openai-chat", False)
    shape = classify(read_capture(content, limit=limit))
    assert (shape.end, shape.guessed) == (end, limit is None)


def test_a_cut_that_came_as_an_error_replays_as_one(cutproof):
    content, _ = captured(find_scenario("limit/as-http-error"), "openai-chat", False)
    Path("error.json").write_bytes(content)
    assert "reported: http_error" in cutproof("import", "error.json").stdout


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "it is empty"),
        (b"private words", "no model reply"),
        (b"\x89PNG\r\n\x1a\n\0\0private", "no model reply"),
        (b'{"name": "private"}', "no model reply"),
        (b"[1, 2]", "no model reply"),
        (b'{"choices": ["private", "b"]}', "no model reply"),
        (b"[" * 100_000, "no model reply"),
        (b'{"model": "m", "messages": [{"role": "user", "content": "private"}]}', "it is a request"),
        (b'data: {"choices": [{"delta": {}}]}\n\nprivate\n\ndata: [DONE]', "line 3 is no JSON event"),
        (b'{"choices": [{"message": {}}, {"message": {"content": "private"}}]}', "one choice"),
        (b'data: {"choices": [{"delta": {}}]}\n\ndata: {"private": 1,}', "line 3 is no JSON event"),
    ],
    ids=range(11),
)
def test_a_file_that_is_no_reply(cutproof, content, words):
    Path("capture").write_bytes(content)
    result = cutproof("import", "capture", "-o", "out.yaml")
    assert (result.exit_code, words in result.stderr, "private" in result.output) == (2, True, False)
    assert not Path("out.yaml").exists()


def test_a_missing_file_and_an_output_that_is_the_input(cutproof):
    assert "No such file" in cutproof("import", "capture").stderr
    Path("capture").write_bytes(content := captured(find_scenario("limit/text"), "ollama", True)[0])
    assert cutproof("import", "capture", "-o", "capture").exit_code == 2
    assert Path("capture").read_bytes() == content
