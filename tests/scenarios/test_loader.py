import subprocess
import sys

import pytest

from cutproof.scenarios.documents import DocumentError
from cutproof.scenarios.loader import find_scenario, load_scenario, select_scenarios

CALL = "turns:\n  - calls:\n      - tool: write\n        args: {path: a.txt, content: hello}\n"


@pytest.fixture
def load(tmp_path):
    def load(source):
        (path := tmp_path / "s.yaml").write_bytes(source if isinstance(source, bytes) else source.encode())
        return load_scenario(path)

    return load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_windows_files_and_non_ascii_text_just_work(load, encoding, newline):
    source = "turns:\n  - text: |\n      déjà 豆 🌱\n      off\n".replace("\n", newline).encode(encoding)
    assert load(source).turns[0].text == "déjà 豆 🌱\noff\n"


def test_words_and_dates_stay_as_typed(load):
    scenario = load("turns:\n  - calls: [{tool: set, args: {light: off, day: 2026-01-02}}]")
    assert scenario.turns[0].calls[0].args == {"light": "off", "day": "2026-01-02"}


def test_escapes_that_a_json_encoder_wrote_are_read_as_json_means_them(load):
    scenario = load(
        '{"turns": [{"text": "\\ud83c\\udf31", "calls": [{"tool": "t", "args": {"a": "\\ud83c\\udf31"}}]}]}'
    )
    assert scenario.turns[0].text == scenario.turns[0].calls[0].args["a"] == "🌱"


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [
        ("", 1, "expected keys and values"),
        ("- text: hi", 1, "expected keys and values"),
        ("summary: x", 1, "turns: is required"),
        ("format: 2\nturns: [{text: a}]", 1, "it reads format 1"),
        ("turns:\n  - txet: a", 2, "did you mean 'text'?"),
        ("turns:\n  - text: 42", 2, "put the value in quotes"),
        ("turns:\n\t- text: a", 2, "not tabs"),
        ("summary:\u00a0a\nturns: []", 2, "no-break space"),
        ("summary:\nturns: [{text: a}]", 1, "summary: has no value"),
        ("turns:\n  - text: a\n    text: b", 3, "duplicate key"),
        ("turns: [{text: a}]\n---\nturns: []", 2, "single document"),
        ("turns:\n  - text: !!python/name:os.getcwd", 2, "not valid YAML"),
        (b"turns:\n  - text: caf\xe9\n", 2, "save the file as UTF-8"),
        ('turns:\n  - text: "a\x1b"\n', 2, "control character"),
        ('turns:\n  - text: "\\ud83c"\n', 2, "half of a surrogate pair"),
        ("files: {../a: x}\nturns: [{text: a}]", 1, "inside the work folder"),
        ("files: {a: x, a/b: y}\nturns: [{text: a}]", 1, "cannot also be a folder"),
        (CALL.replace("a.txt", "/tmp/a"), 4, "inside the work folder"),
        (CALL.replace("hello", "hello, n: .nan"), 4, "NaN"),
        (CALL.replace("hello", "hello, n: !!binary aGk="), 4, "JSON"),
        (CALL + "    fault: {end: rest}", 5, "did you mean 'reset'?"),
        (CALL + "    fault: {times: 0}", 5, "not a count from 1"),
        (CALL + "    fault: {pings: true}", 5, "goes with `end: stall`"),
        (CALL + "    fault: {status: 429}", 5, "goes with `end: http_error`"),
        (CALL + "    fault:\n      cut: {inside: contnet}", 6, "it has: path, content"),
        (CALL + "    fault:\n      cut: {inside: content, keep: 5}", 6, "nothing is cut"),
        (CALL + "    fault:\n      cut: {inside: content, tear: escape}", 6, "no escape"),
        (CALL + "    fault:\n      cut: {at: 99}", 6, "nothing is cut"),
        (CALL + "    fault:\n      cut: {at: 1, call: 2}", 6, "points at none"),
        (CALL + "    fault:\n      cut: {in: text}", 6, "no text to cut"),
        (CALL + "    fault:\n      cut: {byte: 3}", 6, "only a drop"),
        (CALL + "    fault:\n      cut: {at: 1, inside: path}", 6, "exactly one of"),
        (CALL + "    fault:\n      cut: {byte: 3}\n      end: eof\n      reported: stop", 8, "nothing can be reported"),
        ("turns:\n  - text: a\n    fault: {end: malformed}", 3, "needs a call"),
        ("turns: &a [*a]", 1, "nested deeper than 64"),
    ],
)
def test_a_slip_names_its_file_and_line(load, source, line, words):
    with pytest.raises(DocumentError) as raised:
        load(source)
    assert f"s.yaml:{line}: " in str(raised.value)
    assert words in str(raised.value)


def test_all_slips_are_listed_at_once(load):
    with pytest.raises(DocumentError) as raised:
        load("sumary: x\nturns:\n  - text: a\n    fault: {end: x}\n  - text: b\n    fault: {cut: {in: reasoning}}")
    assert [line.split(":")[1] for line in str(raised.value).splitlines()] == ["1", "4", "6"]


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
def test_the_stated_limits_hold_under_a_cap_on_memory(tmp_path):
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 30)]
    merges = [f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}" for n in range(1, 30)]
    sources = {
        "aliases": ("\n".join(["a0: &a0 [x]", *levels]), "once its aliases are expanded"),
        "merges": ("\n".join(["a0: &a0 {x: y}", *merges]), "once its aliases are expanded"),
        "deep": ("turns: " + "[" * 70 + "]" * 70, "nested deeper than 64"),
        "deeper": ("turns: " + "{a: " * 3000, "nested deeper than 64"),
        "large": ("#" * (4 * 1024 * 1024 + 1), "larger than 4 MiB"),
    }
    for name, (source, _) in sources.items():
        (tmp_path / f"{name}.yaml").write_text(source)
    code = (
        "import resource as r; r.setrlimit(r.RLIMIT_DATA, (256 << 20,) * 2); from cutproof.__main__ import main; main()"
    )
    outcome = subprocess.run([sys.executable, "-c", code, "lint", tmp_path], capture_output=True, text=True)
    assert outcome.returncode == 2
    for line, (name, (_, words)) in zip(outcome.stderr.splitlines(), sorted(sources.items()), strict=True):
        assert f"{name}.yaml:" in line and words in line


def test_a_flood_of_values_is_stopped_while_it_is_read(load, monkeypatch):
    monkeypatch.setattr("cutproof.scenarios.yaml_text.MOST_VALUES", 100)
    with pytest.raises(DocumentError, match=r"s\.yaml:1: more than 100 keys and values"):
        load("turns: [" + "1, " * 200 + "never closed")


def test_a_folder_adds_ids_by_path_and_skips_hidden_files(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "one.yml").write_text(CALL)
    (tmp_path / "mine" / "._one.yml").write_bytes(b"\0\5")
    assert [scenario.id for scenario in select_scenarios(["mine/*"], [tmp_path])] == ["mine/one"]
    assert find_scenario("mine/one", [tmp_path]).id == "mine/one"


def test_a_folder_cannot_replace_a_built_in_scenario(tmp_path):
    (tmp_path / "limit").mkdir()
    (tmp_path / "limit" / "text.yaml").write_text(CALL)
    with pytest.raises(DocumentError, match="the id limit/text is taken"):
        select_scenarios([], [tmp_path])
