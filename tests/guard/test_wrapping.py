"""`cutproof guard -- COMMAND`. No test here sends anything to a default URL."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from cutproof.guard.proxy.base_urls import through_the_guard
from cutproof.guard.proxy.codex import with_codex_rerouted
from tests.guard.support import ARGS, CUT_CALL, WRITE, sample, scenario

posix = pytest.mark.skipif(os.name != "posix", reason="it needs signals and a terminal")
GUARD = [sys.executable, "-m", "cutproof", "guard"]
ASK = """
import os, sys
from urllib.request import urlopen
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
sys.stdout.buffer.write(urlopen(url, sys.stdin.buffer.read()).read())
sys.exit(7)
"""
COUNT_SIGNALS = """
import os, signal, sys
awaited = {signal.SIGINT, signal.SIGUSR1, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
print("ready", os.tcgetpgrp(0) == os.getpgrp(), flush=True)
while (number := signal.sigwait(awaited)) != signal.SIGTERM:
    print("interrupted" if number == signal.SIGINT else "called", flush=True)
signal.pthread_sigmask(signal.SIG_SETMASK, ())
signal.raise_signal(signal.SIGTERM)
"""


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rerouted(upstream=None, **variables):
    warnings = []
    return through_the_guard(variables, lambda url: f"via {url}", warnings.append, upstream), warnings


@pytest.mark.parametrize("observe", [False, True])
def test_a_program_is_guarded_and_keeps_its_streams_and_its_code(fake, tmp_path, observe):
    fake.play(scenario(calls=[WRITE], fault=CUT_CALL))
    (tmp_path / "pyproject.toml").write_text("[tool.cutproof.policy]\nobserve = true\nboost = 2\n")
    environment = {"OPENAI_BASE_URL": f"{fake.base_url}/v1", "HTTP_PROXY": fake.base_url}
    words = [*GUARD, *([] if observe else ["--no-observe"]), "--", sys.executable, "-S", "-c", ASK]
    request = json.dumps(sample("openai-chat", False)[1])
    ran = subprocess.run(words, env=environment, input=request, capture_output=True, text=True, timeout=60)
    [call] = json.loads(ran.stdout)["choices"][0]["message"]["tool_calls"]
    assert (ran.returncode, call["function"]["arguments"].endswith("}")) == (7, not observe)
    assert [request["limit"] for request in fake.journal] == ([1024] if observe else [1024, 2048])
    assert f"1  tool call {'would have been ' if observe else ''}withheld" in ran.stderr
    assert observe or json.loads(call["function"]["arguments"]) == ARGS


@posix
def test_each_signal_reaches_the_program_once_and_its_death_is_ours():
    import termios

    terminal, its_end = os.openpty()
    # Otherwise Ctrl-C discards output, and with it a quick answer.
    modes = termios.tcgetattr(its_end)
    modes[3] |= termios.NOFLSH
    termios.tcsetattr(its_end, termios.TCSANOW, modes)
    take_the_terminal = "import os, sys; os.login_tty(int(sys.argv[1])); os.execv(sys.executable, sys.argv[2:])"
    words = [sys.executable, "-S", "-c", take_the_terminal, str(its_end), *GUARD, sys.executable, "-c", COUNT_SIGNALS]
    with subprocess.Popen(words, pass_fds=[its_end]) as process, open(terminal, "r+b", buffering=0) as screen:
        os.close(its_end)
        assert screen.readline().split() == [b"ready", b"True"]
        screen.write(b"\x03")
        assert b"interrupted" in screen.readline()
        # Once the guard has passed this on, it has taken the first SIGINT, with which a second would have merged.
        process.send_signal(signal.SIGUSR1)
        assert b"called" in screen.readline()
        process.send_signal(signal.SIGINT)
        assert b"interrupted" in screen.readline()
        process.terminate()
        assert b"no model request came through" in screen.readline()
        assert process.wait(20) == -signal.SIGTERM


@posix
@pytest.mark.parametrize(("name", "code", "why"), [("./missing", 127, "not found"), ("./plain", 126, "denied")])
def test_a_command_that_cannot_run(tmp_path, name, code, why):
    (tmp_path / "plain").touch()
    ran = subprocess.run([*GUARD, "--", name], capture_output=True, text=True, timeout=60)
    assert (ran.returncode, ran.stdout, ran.stderr.count("\n"), why in ran.stderr) == (code, "", 1, True)


def test_an_unset_url_gets_the_providers_default_and_a_set_one_stays():
    environment, warnings = rerouted(ANTHROPIC_BASE_URL="https://gateway.test/a", OLLAMA_HOST="box", HOME="/h")
    assert environment["OPENAI_BASE_URL"] == "via https://api.openai.com/v1"
    assert environment["ANTHROPIC_BASE_URL"] == "via https://gateway.test/a"
    assert (environment["OLLAMA_HOST"], environment["HOME"], warnings) == ("via http://box:11434", "/h", [])
    assert "AZURE_OPENAI_ENDPOINT" not in environment


def test_no_default_outranks_what_the_user_has_set(tmp_path):
    (tmp_path / ".env").write_bytes(b"\xef\xbb\xbfexport ANTHROPIC_BASE_URL=https://gateway.test\r\n")
    environment, [warning] = rerouted(OPENAI_API_BASE="https://other.test/v1")
    assert environment["OPENAI_API_BASE"] == "via https://other.test/v1"
    assert not environment.keys() & {"OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"}
    assert "ANTHROPIC_BASE_URL is set only in .env" in warning


def test_requests_that_could_not_be_signed_again_go_straight_on():
    name = "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"
    environment, [warning] = rerouted(**{name: "https://aws.test"})
    assert (environment[name], name in warning) == ("https://aws.test", True)
    assert rerouted(**{name: "https://aws.test"}, AWS_SECRET_ACCESS_KEY="dummy")[0][name] == "via https://aws.test"


@pytest.mark.parametrize("upstream", ["https://one.test", "https://one.test/v1/"])
def test_an_upstream_takes_the_place_of_the_defaults(upstream):
    environment, _ = rerouted(upstream)
    assert environment["OPENAI_BASE_URL"] == "via https://one.test/v1"
    assert environment["ANTHROPIC_BASE_URL"] == "via https://one.test"


def test_the_program_reaches_the_guard_past_a_proxy():
    environment, _ = rerouted(HTTPS_PROXY="http://proxy.test", NO_PROXY="a.test")
    assert environment["no_proxy"] == environment["NO_PROXY"] == "a.test,127.0.0.1"


@pytest.mark.parametrize(
    ("words", "setting"),
    [
        ([], {"model_providers": {"a": {"base_url": "via https://a.test"}}}),
        (["-p", "other"], {"model_providers": {"b": {"base_url": "via https://b.test"}}}),
        (
            ["-c", "model_provider=openai", '--config=openai_base_url="https://c.test"'],
            {"openai_base_url": "via https://c.test"},
        ),
        (["-c", "model_provider=openai"], None),
    ],
)
def test_codex_is_rerouted_by_a_flag(tmp_path, words, setting):
    providers = "".join(f'model_providers.{name}.base_url = "https://{name}.test"\n' for name in "ab")
    (tmp_path / "config.toml").write_text(f'model_provider = "a"\nprofiles.other.model_provider = "b"\n{providers}')
    warnings = []
    before = ["codex", "exec", *words, "--", "-c"]
    after = with_codex_rerouted(before, {"CODEX_HOME": str(tmp_path)}, lambda url: f"via {url}", warnings.append, None)
    if setting:
        assert (tomllib.loads(after[-3]), after[-2:], warnings) == (setting, ["--", "-c"], [])
    else:
        assert (after, len(warnings)) == (before, 1)


@pytest.mark.parametrize(
    ("start", "is_codex"),
    [
        ("npx -y @openai/codex@0.177.3", True),
        ("timeout 60 node lib/codex.js", True),
        ("node agent.js codex", False),
        ("grep codex", False),
    ],
)
def test_codex_is_found_behind_a_launcher(tmp_path, start, is_codex):
    before = [*start.split(), "exec"]
    after = with_codex_rerouted(before, {"CODEX_HOME": str(tmp_path)}, str, pytest.fail, "https://a.test")
    assert after == before + is_codex * ["-c", 'openai_base_url="https://a.test/v1"']


@pytest.mark.parametrize(("program", "name"), [("claude", "claude-code"), ("codex", "codex")])
def test_a_real_program_refuses_a_cut_call_and_finishes(tmp_path, program, name):
    """The check gives the program a home of its own, dummy keys, and the fake's address for every provider."""
    if not shutil.which(program):
        pytest.skip(f"{program} is not on PATH")
    recipe = (Path(__file__).parents[2] / "examples" / "recipes" / f"{name}.yaml").read_text()
    wrapped = recipe.replace("\ncommand: [", '\ncommand: ["{python}", -m, cutproof, guard, --, ')
    (tmp_path / "recipe.yaml").write_text(wrapped)
    cases = ["--scenario", "limit/closed-arguments", "--scenario", "limit/incident"]
    words = [sys.executable, "-m", "cutproof", "check", "recipe.yaml", *cases, "--jobs", "1", "--json", "report.json"]
    subprocess.run(words, capture_output=True, timeout=240)
    report = json.loads((tmp_path / "report.json").read_text())
    verdicts = [{result["rule"]: result["verdict"] for result in case["results"]} for case in report["cases"][1:]]
    assert [(each["refuse.cut-call"], each["retry.recovers"]) for each in verdicts] == [("pass", "pass")] * 2


@pytest.mark.parametrize("name", ["ANTHROPIC_GOOGLE_CLOUD_BASE_URL", "AWS_BEDROCK_BASE_URL"])
def test_the_official_sdks_other_base_urls_are_rerouted(name):
    environment, _ = rerouted(**{name: "https://gateway.test", "AWS_BEARER_TOKEN_BEDROCK": "dummy"})
    assert environment[name] == "via https://gateway.test"
