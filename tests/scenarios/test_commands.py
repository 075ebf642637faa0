import json

import pytest
from typer.testing import CliRunner

from cutproof.cli import app
from cutproof.fakeserver.scripted.preview import preview
from cutproof.scenarios.catalogue import BUILT_IN, built_in_files
from cutproof.scenarios.loader import find_scenario


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_list_has_a_line_for_each_scenario():
    assert [line.split()[0] for line in run("list").stdout.splitlines()] == list(built_in_files())


def test_a_users_text_cannot_steer_the_terminal(tmp_path):
    (tmp_path / "mine.yaml").write_text('summary: "[red]\\e]0;title\\a"\nturns: [{text: a}]')
    assert run("list", "mine", "--scenarios", tmp_path).stdout == "mine  [red]\\x1b]0;title\\x07\n"


def test_show_writes_the_exact_bytes_to_a_pipe():
    _, wire = preview(find_scenario("drop/reset"), "bedrock", stream=True)
    outcome = run("show", "drop/reset", "--dialect", "bedrock")
    assert outcome.stdout_bytes == b"".join(wire.frames)
    assert "breaks: reset" in outcome.stderr


def test_show_takes_a_turn_and_a_limit():
    def shown(*options):
        return json.loads(run("show", "limit/mid-string", "--dialect", "anthropic", "--no-stream", *options).stdout)

    assert shown("--limit", 99)["usage"]["output_tokens"] == 99
    assert shown("--turn", 2)["content"][0]["text"] == "Done."


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["list", "limits/*"], "no scenario matches"),
        (["list", "--scenarios", "nowhere"], "no such folder"),
        (["show", "limit/text", "--dialect", "antropic"], "did you mean 'anthropic'?"),
        (["show", "limit/text", "--turn", "2"], "past the last turn"),
        (["show", "masked/openrouter", "--dialect", "gemini"], "openrouter speaks openai-chat"),
        (["lint", "nothing.yaml"], "nothing.yaml: No such file"),
    ],
)
def test_bad_input_exits_2_with_a_message(arguments, words):
    outcome = run(*arguments)
    assert outcome.exit_code == 2
    assert words in outcome.stderr


def test_lint_passes_the_built_in_files():
    assert run("lint", BUILT_IN).stdout == f"{len(built_in_files())} files, no slips\n"


def test_lint_goes_on_after_a_slip_and_finds_what_nothing_can_play(tmp_path):
    (tmp_path / "a.yaml").write_text("turn: []")
    (tmp_path / "b.yaml").write_text("dialects: [ollama]\nturns: [{text: ab, fault: {end: filtered}}]")
    outcome = run("lint", tmp_path)
    assert outcome.exit_code == 2
    assert "a.yaml:1: turn: unknown key; did you mean 'turns'?" in outcome.stderr
    assert "b.yaml:1: no dialect can play this: the ollama wire cannot carry a filtered stop" in outcome.stderr
