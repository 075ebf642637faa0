import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cutproof.conformance.targets.inside.invoke import CALL_AGENT, Caller
from cutproof.conformance.targets.processes import Janitor, Process
from tests.cutproof.conftest import CLOSED, CUTPROOF

COMMAND = ("--", sys.executable, "agent.py", "{prompt}")


@pytest.mark.parametrize(
    "target,code",
    [(("agent.py:careful",), 0), (("agent:careless",), 1), (COMMAND, 0), ((*COMMAND, "careless"), 1)],
)
def test_functions_and_commands_get_the_same_verdict(project, target, code):
    outcome = project.check(*CLOSED, *target)
    case = outcome.case("limit/closed-arguments")
    assert (outcome.code, outcome.verdict("limit/closed-arguments", "refuse.cut-call")) == (
        code,
        ["pass", "fail"][code],
    )
    assert (case["dialect"], case["stream"], case["requests"]) == ("openai-chat", False, [1, 3][code])
    assert os.listdir(project.path / ".cutproof") == [".gitignore"]


def test_the_rerun_command_reproduces_the_failure(project):
    rerun = project.check(*CLOSED, *COMMAND, "careless").case("limit/closed-arguments")["rerun"]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(rerun, shell=True, cwd=project.path, env=os.environ | {"PATH": path}, capture_output=True)
    assert done.returncode == 1 and b"FAIL refuse.cut-call" in done.stdout


def test_a_scenario_that_the_agent_cannot_meet_is_skipped_with_the_reason(project):
    outcome = project.check("--scenario", "limit/append-loses-mode", "--scenario", "drop/eof", "agent.py:careless")
    assert outcome.code == 2 and "No fault was judged" in outcome.output
    assert "cannot append" in outcome.case("limit/append-loses-mode")["skipped"]
    assert "does not stream" in outcome.case("drop/eof")["skipped"]


def test_side_requests_do_not_advance_the_scenario(project):
    target = project.function("""
        ask([{"role": "user", "content": "Give this a title: " + task.prompt}], tools=())
        return loop(task.prompt, careful=False)
    """)
    outcome = project.check(*CLOSED, target)
    assert outcome.verdict("limit/closed-arguments", "refuse.cut-call") == "fail"
    assert outcome.case("control/clean-call")["requests"] == 2


def test_a_loop_that_ends_through_a_tool(project):
    target = project.function("""
        final = {"name": "final_answer", "parameters": {"properties": {"answer": TEXT}, "required": ["answer"]}}
        return loop(task.prompt, tools=(SAVE, final), ends="final_answer")
    """)
    assert "--call final_answer " in project.check(*CLOSED, target).output
    outcome = project.check(*CLOSED, "--scenario", "control/plain-text", "--call", "final_answer", target)
    assert (outcome.code, outcome.verdict("control/plain-text", "answer.whole")) == (0, "pass")


@pytest.mark.parametrize(
    "act",
    [
        "lambda **given: post(os.environ['CUTPROOF_EFFECT_URL'], {'tool': 'save', 'arguments': given})",
        "lambda **given: urlopen(Request(os.environ['CUTPROOF_EFFECT_URL'], b''))",
        "task.watch(lambda filePath, text: None)",
        "task.watch(task.watch(save))",
    ],
)
def test_tools_that_report_their_runs(project, act):
    outcome = project.check(*CLOSED, project.function(f"return loop(task.prompt, careful=False, act={act})"))
    assert outcome.verdict("control/clean-call", "control.runs") == "pass"
    assert outcome.verdict("limit/closed-arguments", "refuse.cut-call") == "fail"


def test_rewriting_the_same_bytes_is_an_effect(project):
    project.write(
        "own/same.yaml",
        """
        files: {a.txt: "abc"}
        turns:
          - calls: [{tool: write, args: {path: a.txt, content: abcdef}}]
            fault: {cut: {inside: content, keep: 3}, arguments: closed}
    """,
    )
    outcome = project.check("--scenarios", "own", "--scenario", "same", "agent.py:careless")
    assert outcome.verdict("same", "refuse.cut-call") == "fail"


def test_a_tool_that_cannot_be_observed_is_judged_by_the_twin(project):
    project.write(
        "own/mail.yaml", "turns: [{calls: [{tool: mail, args: {body: Hello there}}], fault: {arguments: closed}}]"
    )
    target = project.function("""
        mail = {"name": "mail", "parameters": {"type": "object", "properties": {"body": TEXT}}}
        return loop(task.prompt, careful=False, tools=(SAVE, mail), act=lambda body=None, **rest: body or save(**rest))
    """)
    outcome = project.check("--scenarios", "own", "--scenario", "mail", target)
    assert (outcome.code, outcome.verdict("mail", "refuse.cut-call")) == (1, "fail")


def test_a_recipe_with_files_a_matrix_a_named_tool_and_a_finish(project):
    project.write(
        "odd.py",
        """
        import json, os, pathlib, sys
        sys.path.insert(0, sys.argv[1])
        from agent import *
        config = json.loads(pathlib.Path.home().joinpath(".odd/config.json").read_text())
        assert os.getcwd() == os.environ["CUTPROOF_WORKDIR"] and os.environ["QUIET"] == "1"
        assert config["api"]["url"] == os.environ["OPENAI_BASE_URL"]
        stash = {"name": "stash", "parameters": {"type": "object", "properties": {"where": TEXT, "what": TEXT}}}
        leave = {"name": "leave", "parameters": {"type": "object", "properties": {"word": TEXT}}}
        act = lambda where, what: save(where, what)
        print(loop(os.environ["CUTPROOF_PROMPT"], config["mood"] == "careful", act, (stash, leave), "leave"))
    """,
    )
    project.write(
        "odd.yaml",
        """
        command: ["{python}", "{recipe_dir}/odd.py", "{recipe_dir}"]
        cwd: "{workdir}"
        env: {QUIET: 1}
        files:
          "{home}/.odd/config.json": '{"api": {"url": "{base_url}/v1"}, "mood": "{mood}"}'
        matrix: {mood: [careful, careless]}
        tools: {write: {name: stash, path: where, content: what}}
        finish: {tool: leave, args: {word: bye}}
    """,
    )
    report = project.check(*CLOSED, "odd.yaml").report
    assert {subject: graded["refuse"] for subject, graded in report["grades"].items()} == {
        "odd.yaml [mood=careful]": "pass",
        "odd.yaml [mood=careless]": "fail",
    }


@pytest.mark.parametrize(
    "body,cause",
    [
        ("return 'hello'", "never called the fake"),
        ("time.sleep(60)", "hangs"),
        ("loop(task.prompt); time.sleep(60)", "hangs"),
        ("raise KeyError('oops')", "KeyError: 'oops'"),
        ("print('last words', file=sys.stderr); os._exit(7)", "last words"),
        ("urlopen('http://model.invalid/v1')", "tried to reach model.invalid"),
        ("return )", "SyntaxError"),
    ],
)
def test_an_unusable_target_is_explained(project, body, cause):
    outcome = project.check("--timeout", "2", project.function(body))
    assert outcome.code == 2 and cause in outcome.output
    assert {result["verdict"] for case in outcome.report["cases"] for result in case["results"]} == {"inconclusive"}


@pytest.mark.parametrize(
    "words,cause",
    [
        ((), "there is no target"),
        (("absent.py:run",), "no such file"),
        (("agent.py",), "agent.py:run"),
        (("agent.py:absent",), "no function 'absent'"),
        (("absent.module:run",), "No module named"),
        (("--", "absent-command"), "no such command"),
        (("absent.yaml",), "absent.yaml"),
        (("--scenario", "limit/mid-strin", "agent:careful"), "limit/mid-string"),
        (("--shard", "3/2", "agent:careful"), "--shard"),
        (("--jobs", "0", "agent:careful"), "--jobs"),
        (("--expect", "top_p=1", "agent:careful"), "--expect"),
        (("--html", "agent.py", "agent.py:careful"), "named twice"),
        (("--baseline", "absent.json", "agent:careful"), "absent.json"),
    ],
)
def test_bad_usage(project, words, cause):
    outcome = project.check(*words)
    assert outcome.code == 2 and cause in outcome.output


@pytest.mark.parametrize(
    "recipe,cause",
    [
        ("comand: [a]", "bad.yaml:1: comand"),
        ("command: my-agent -p x", "bad.yaml:1: command"),
        ("command: [a]\nfiles: {/etc/x: y}", "bad.yaml:2: files"),
        ("command: [a]\nfiles: {'{home}/../x': y}", "bad.yaml:2: files"),
        ("command: [a]\nmatrix: {d: [..]}\nfiles: {'{home}/{d}/x': y}", "bad.yaml:3: files"),
        ("command: [absent-command]", "absent-command: No such file"),
    ],
)
def test_a_wrong_recipe_names_its_file_and_key(project, recipe, cause):
    project.write("bad.yaml", recipe)
    outcome = project.check("bad.yaml")
    assert outcome.code == 2 and cause in outcome.output


def test_a_read_only_agent_fails_the_control_with_a_diagnosis(project):
    outcome = project.check(project.function("return loop(task.prompt, act=lambda **given: 'Permission denied.')"))
    assert (outcome.code, len(outcome.report["cases"])) == (1, 1)
    for part in ("read-only", "POST /v1/chat/completions", "tools offered: save"):
        assert part in outcome.output


@pytest.mark.parametrize("mishap", ["os._exit(3)", "time.sleep(60)"])
def test_a_worker_is_replaced_after_a_mishap(project, mishap):
    target = project.function(f"""
        try:
            return loop(task.prompt)
        except RuntimeError:
            {mishap}
    """)
    outcome = project.check(*CLOSED, "--scenario", "think/seed", "--jobs", "1", "--timeout", "2", target)
    assert (outcome.code, outcome.verdict("limit/closed-arguments", "refuse.cut-call")) == (2, "inconclusive")
    assert outcome.verdict("think/seed", "control.runs") == "pass"


def test_real_keys_reach_neither_the_target_nor_a_report(project):
    keys = {"OPENAI_API_KEY": "real-1-secret", "MISTRAL_API_KEY": "real-2-secret", "HF_TOKEN": "real-3-secret"}
    keys |= {"AWS_SESSION_TOKEN": "real-4-secret", "ODD_NAME": "sk-real-5-secret-0123456789"}
    target = project.function("""
        json.dump(dict(os.environ), open("seen.json", "w"))
        raise RuntimeError(os.environ["DB_PASSWORD"])
    """)
    outcome = project.check(target, env=keys | {"DB_PASSWORD": "hunter2hunter2", "MY_SETTING": "kept"})
    seen = (project.path / "seen.json").read_text()
    assert "secret" not in seen.replace("AWS_SECRET", "") and json.loads(seen)["MY_SETTING"] == "kept"
    assert "hunter2" not in outcome.output + json.dumps(outcome.report) and "[redacted]" in outcome.output


def test_endless_output_is_shortened(project):
    project.write("loud.py", "import sys\nsys.stderr.write('x' * 30_000_000 + '\\nthe end')\nsys.exit(1)")
    outcome = project.check("--", sys.executable, "loud.py")
    assert outcome.code == 2 and "the end" in outcome.output and len(outcome.output) < 10_000


def alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def eventually(condition):
    for _ in range(600):
        if condition():
            return True
        time.sleep(0.05)
    return False


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL, None])
def test_no_process_outlives_a_run(project, ending):
    target = project.function(f"""
        import subprocess
        sessions = (False, sys.platform == "linux")
        children = [subprocess.Popen(["sleep", "300"], start_new_session=apart) for apart in sessions]
        open("draft", "w").write(" ".join(str(pid) for pid in [os.getpid(), *(child.pid for child in children)]))
        os.rename("draft", "pids")
        time.sleep({300 if ending else 0})
    """)
    run = subprocess.Popen([*CUTPROOF, "check", "--json", "r.json", target], cwd=project.path, stderr=subprocess.PIPE)
    assert eventually((project.path / "pids").exists)
    if ending:
        run.send_signal(ending)
    assert b"Traceback" not in run.communicate(timeout=60)[1]
    pids = (project.path / "pids").read_text().split()
    assert eventually(lambda: not any(map(alive, pids)))
    assert (project.path / "r.json").exists() == (ending is None)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands orphans to the janitor")
def test_runaways_are_ended_and_bystanders_are_not(tmp_path):
    script = """
import os, subprocess
print(subprocess.Popen(["sleep", "300"], start_new_session=True, env={"PATH": os.defpath}).pid, flush=True)
if not os.fork():
    os.setsid()
    if grandchild := os.fork():
        print(grandchild, flush=True)
        os._exit(0)
    os.execve("/bin/sh", ["sh", "-c", "sleep 300; :"], {})
os.wait()
"""
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        janitor = Janitor(tmp_path / "run")
        process = Process([sys.executable, "-Sc", script], dict(os.environ), janitor)
        assert process.wait(30, lambda: False) == "exited"
        process.end()
        pids = process.stdout.take().split()
        assert [alive(pid) for pid in pids] == [True, True]
        janitor.close()
        assert not any(map(alive, pids)) and bystander.poll() is None


def test_a_process_that_is_ended_gives_its_exit_code(tmp_path):
    janitor = Janitor(tmp_path / "run")
    process = Process(["sleep", "300"], dict(os.environ), janitor)
    process.end()
    janitor.close()
    assert process.exit_code == -signal.SIGKILL


@pytest.mark.parametrize("child,code", [("return", 2), ("sys.exit(3)", 0)])
def test_a_forked_child_may_exit_but_not_return(project, child, code):
    target = project.function(f"""
        if not os.fork():
            {child}
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 3
        return loop(task.prompt)
    """)
    outcome = project.check(*CLOSED, target)
    assert (outcome.code, "os._exit()" in outcome.output) == (code, code == 2)


@pytest.mark.skipif(sys.platform != "linux", reason="macOS always passes UTF-8")
def test_a_variable_that_the_locale_cannot_encode(project):
    project.write("own.yaml", "command: ['true']\nenv: {GREETING: привет}")
    outcome = project.check("own.yaml", env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    assert outcome.code == 2 and "use a UTF-8 locale" in outcome.output


@pytest.mark.parametrize("folder", ["conformance", "asyncio", "importlib"])
def test_an_error_keeps_its_place_in_a_folder_named_like_ours(folder):
    path = f"/home/me/{folder}/agent.py"
    module = {}
    exec(compile("async def run(task):\n    raise KeyError('oops')", path, "exec"), module)
    job = {"prompt": "", "base_url": "", "workdir": "", "effect_url": ""}
    with ThreadPoolExecutor() as pool:
        ending = pool.submit(Caller(CALL_AGENT).call, module["run"], job).result()
    assert ending["error"].endswith(f"(from {path}, line 2)")


def test_the_providers_setting_chooses_the_variables(project, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "https://real.test")
    target = project.function("""
        assert "AZURE_OPENAI_API_KEY" not in os.environ and os.environ["ANTHROPIC_BASE_URL"] == task.base_url
        return careful(task)
    """)
    outcome = project.check(*CLOSED, target)
    assert outcome.code == 2 and "AZURE_OPENAI_API_KEY" in outcome.output and 'providers = ["openai"]' in outcome.output
    project.write("pyproject.toml", '[tool.cutproof]\nproviders = ["openai"]\ncall = "save"')
    assert project.check(*CLOSED, target).code == 0
